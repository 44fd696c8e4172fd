"""Times tide-edge, the unpatched pin and transformers on one video, in one run.

tide-edge watches all of it. The others take the same time for any frame, so they get only its
start. The pin's program cannot make fewer than two tiles of a frame, so for one tile its kernels
run under our loop, after a prompt that fills the cache. The pin is built into build/baseline on
first use, and reads video through the `ffmpeg` and `ffprobe` programs.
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
from tide_edge import defaults
from tide_edge.engine.library import KERNELS_VARIABLE
from tide_edge.engine.system import default_threads
from tide_edge.hub.resolve import resolve

Command = list[str | Path]
_CACHED = 2000  # cells; about the mean under the default budget, over two minutes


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


def ours(video: Path, *flags: str, kernels: str = "tide") -> tuple[float, float]:
    """Return the seconds for a second of video, without loading, and the memory."""
    program = ["env", f"{KERNELS_VARIABLE}={kernels}", sys.executable, "-m", "tide_edge"]
    _, memory, out = timed([*program, "run", video, "--json", *flags])
    *_, answer, summary = map(json.loads, out.splitlines())
    whole = [unit["t0"] for unit in summary["kept"] if unit["whole"]]
    print(f"{answer['text']}\nKept whole: {whole}", file=sys.stderr)
    return summary["wall_seconds"] / summary["media_seconds"], memory


def pins(program: Path, video: Path, folder: Path) -> dict[str, tuple[float, float]]:
    """Loading is taken out by the difference from a run on one frame at two tiles."""
    files = resolve(defaults.MODEL, None, None, None).files
    two_tiles = two_tile_projector(files.projector, folder / "mmproj.gguf")

    def run(projector: Path, frames: int) -> tuple[float, float, str]:
        clip = folder / f"{frames}.mp4"
        cut: Command = ["-i", video, "-r", "1", "-frames:v", str(frames), "-an", "-q:v", "2", clip]
        subprocess.run(["ffmpeg", "-v", "error", "-y", *cut], check=True)
        asking = ["-t", str(default_threads()), "-p", "What happens?", "-n", "1", "--no-warmup"]
        watching: Command = ["--mmproj", projector, "--video", clip, "--video-fps", "1"]
        return timed([program, "-m", files.model, "-c", str(defaults.BUDGET), *asking, *watching])

    tiled, short, long = run(files.projector, 1), run(two_tiles, 1), run(two_tiles, 3)
    each = (long[0] - short[0]) / 2
    return {
        "the pin, at two tiles a frame": (each, long[1]),
        "the pin, `llama-mtmd-cli --video --video-fps 1`": (tiled[0] - short[0] + each, tiled[1]),
    }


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

    brief = ["--every-frame", "--end", start, "--max-tokens", "1", "--system", "so " * _CACHED]
    results = {
        "`tide-edge run`": ours(video),
        "`tide-edge run --every-frame`": ours(video, *brief),
        "the pin's kernels, at one tile a frame": ours(video, *brief, kernels="upstream"),
    }
    with tempfile.TemporaryDirectory() as folder:
        results |= pins(program, video, Path(folder))
    _, memory, out = timed([sys.executable, "-m", "scripts.reference", video, start])
    results["transformers, F32, at one tile a frame"] = (float(out) / options.seconds, memory)

    base = next(iter(results.values()))[0]
    print("| Program | Seconds for a second of video | Against ours | Peak memory, MiB |")
    print("|---|---|---|---|")
    for name, (seconds, memory) in results.items():
        print(f"| {name} | {seconds:.2f} | {seconds / base:.1f}x | {memory:.0f} |")


if __name__ == "__main__":
    main()
