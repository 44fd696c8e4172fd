"""Times tide-edge, the unpatched llama.cpp and transformers on one video, in one run.

Each row is compared with the row that is most like it, and names all that differs between the two.
Our loop watches the whole video four times: as it comes, then without the archive and its gate,
then without skipping frames, and then on llama.cpp's kernels too. The other programs cannot evict,
so they get only its start, and are compared with our loop on that start. llama.cpp's program is
built into build/baseline on first use, and reads video through `ffmpeg` and `ffprobe`.

A second table has the vision encoder alone, against OpenVINO, ONNX Runtime and PyTorch. It is that
of scripts.benchmarks.encoders, and needs `pip install ".[rivals]"`.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import gguf

from scripts import pin
from tide_edge import config
from tide_edge.engine.library import KERNELS_VARIABLE
from tide_edge.engine.system import default_threads
from tide_edge.hub.resolve import resolve

Command = list[str | Path]
Cost = tuple[float, float]  # seconds for a second of video, without loading, and peak MiB


def build_baseline(folder: Path) -> Path:
    program = folder / "bin" / "llama-mtmd-cli"
    if not program.exists():
        unwanted = "BUILD_TESTS BUILD_EXAMPLES BUILD_SERVER BUILD_APP OPENSSL USE_PREBUILT_UI"
        switches = [f"-DLLAMA_{name}=OFF" for name in unwanted.split()]
        jobs = ["--parallel", str(default_threads())]
        for command in (
            [
                "cmake",
                "-S",
                str(pin.clean()),
                "-B",
                str(folder),
                "-DCMAKE_BUILD_TYPE=Release",
                *switches,
            ],
            ["cmake", "--build", str(folder), "--target", program.name, *jobs],
        ):
            subprocess.run(command, stdout=sys.stderr, check=True)
    return program


def two_tile_projector(projector: Path, target: Path) -> Path:
    """Copy the projector, telling mtmd to make only an overview and one slice of each frame."""
    shutil.copyfile(projector, target)
    fields = gguf.GGUFReader(target, "r+").fields
    longest_edge = fields["clip.vision.preproc_image_size"]
    longest_edge.parts[longest_edge.data[0]][0] = fields["clip.vision.image_size"].contents()
    return target


def timed(command: Command) -> tuple[float, float, str]:
    """Return a command's seconds, its peak memory in MiB and its output."""
    with tempfile.TemporaryFile() as log, tempfile.TemporaryFile() as out:
        started = time.perf_counter()
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=out, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        log.seek(0)
        out.seek(0)
        if status:
            sys.exit(f"{command[0]} failed:\n{log.read().decode(errors='replace')[-2000:]}")
        memory = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        return seconds, memory, out.read().decode(errors="replace")


def ours(video: Path, *flags: str, kernels: str = "tide") -> Cost:
    program = ["env", f"{KERNELS_VARIABLE}={kernels}", sys.executable, "-m", "tide_edge"]
    _, memory, out = timed([*program, "run", video, "--json", *flags])
    *_, answer, summary = map(json.loads, out.splitlines())
    whole = [unit["t0"] for unit in summary["kept"] if unit["whole"]]
    print(f"{answer['text']}\nKept whole: {whole}", file=sys.stderr)
    return summary["wall_seconds"] / summary["media_seconds"], memory


def pins(program: Path, video: Path, folder: Path) -> tuple[Cost, Cost]:
    """Return the program's cost at two tiles a frame, which is its fewest, and at its default.

    Loading is taken out by the difference from a run on one frame at two tiles.
    """
    files = resolve(config.MODEL, None, None, None).files
    two_tiles = two_tile_projector(files.projector, folder / "mmproj.gguf")

    def run(projector: Path, frames: int) -> tuple[float, float, str]:
        clip = folder / f"{frames}.mp4"
        cut: Command = ["-i", video, "-r", "1", "-frames:v", str(frames), "-an", "-q:v", "2", clip]
        subprocess.run(["ffmpeg", "-v", "error", "-y", *cut], check=True)
        asking = ["-t", str(default_threads()), "-p", "What happens?", "-n", "1", "--no-warmup"]
        watching: Command = ["--mmproj", projector, "--video", clip, "--video-fps", "1"]
        return timed([program, "-m", files.model, "-c", str(config.BUDGET), *asking, *watching])

    tiled, short, long = run(files.projector, 1), run(two_tiles, 1), run(two_tiles, 3)
    each = (long[0] - short[0]) / 2
    return (each, long[1]), (tiled[0] - short[0] + each, tiled[1])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("video", type=Path)
    parser.add_argument("--seconds", type=int, default=6, help="of the start")
    parser.add_argument("--baseline", type=Path, default=pin.ROOT / "build" / "baseline")
    options = parser.parse_args()
    if not (shutil.which("ffmpeg") and shutil.which("ffprobe")):
        sys.exit("llama-mtmd-cli needs ffmpeg and ffprobe on the PATH")
    program, video, start = build_baseline(options.baseline), options.video, str(options.seconds)

    plainly = ("--no-archive", "--every-frame")
    gated, usual, every = ours(video), ours(video, "--no-archive"), ours(video, *plainly)
    upstream = ours(video, *plainly, kernels="upstream")
    brief = ours(video, *plainly, "--end", start)
    with tempfile.TemporaryDirectory() as folder:
        two_tiles, all_tiles = pins(program, video, Path(folder))
    _, memory, out = timed([sys.executable, "-m", "scripts.benchmarks.reference", video, start])
    reference = (float(out) / options.seconds, memory)

    rows: list[tuple[str, Cost, Cost | None, str]] = [
        ("`tide-edge run`", gated, None, ""),
        ("with `--no-archive`", usual, gated, "no index, and so no gate"),
        ("and `--every-frame`", every, usual, "still frames are not skipped"),
        ("and `TIDE_EDGE_KERNELS=upstream`", upstream, every, "llama.cpp's kernels"),
        (f"`--every-frame`, the first {start} s", brief, None, ""),
        ("transformers, the same frames", reference, brief, "PyTorch; F32; one batch"),
        ("`llama-mtmd-cli`, 3 frames", two_tiles, brief, "its loop and kernels; two tiles a frame"),
        ("`llama-mtmd-cli`, 1 frame", all_tiles, two_tiles, "its default tiles"),
    ]
    print("| Row | Program | Seconds for a second | Peak MiB | Time against | What differs |")
    print("|---|---|---|---|---|---|")
    costs = [row[1] for row in rows]
    for number, (name, (seconds, memory), base, differs) in enumerate(rows, 1):
        against = f"{seconds / base[0]:.1f}x row {costs.index(base) + 1}" if base else ""
        print(f"| {number} | {name} | {seconds:.2f} | {memory:,.0f} | {against} | {differs} |")
    print(flush=True)
    subprocess.run([sys.executable, "-m", "scripts.benchmarks.encoders", video], check=True)


if __name__ == "__main__":
    main()
