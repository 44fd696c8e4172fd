"""Times tide-edge and the unpatched pin on the start of one video, with the same model files.

Each is a whole process, from loading to the first token of an answer. The pin is built into
build/baseline on first use, and reads video through the `ffmpeg` and `ffprobe` programs.
"""

import argparse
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
from tide_edge.engine.system import default_threads
from tide_edge.hub.resolve import resolve

Command = list[str | Path]
_QUESTION = "What happens?"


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


def one_tile_projector(projector: Path, target: Path) -> Path:
    """Copy the projector, telling mtmd to shrink each frame to one tile and not cut it up."""
    shutil.copyfile(projector, target)
    fields = gguf.GGUFReader(target, "r+").fields
    longest_edge = fields["clip.vision.preproc_image_size"]
    longest_edge.parts[longest_edge.data[0]][0] = fields["clip.vision.image_size"].contents()
    return target


def timed(command: Command) -> tuple[float, float]:
    """Return a command's seconds and its peak memory in MiB."""
    with tempfile.TemporaryFile() as log:
        started = time.perf_counter()
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            log.seek(0)
            sys.exit(f"{command[0]} failed:\n{log.read().decode(errors='replace')[-2000:]}")
    return time.perf_counter() - started, usage.ru_maxrss / (
        2**20 if sys.platform == "darwin" else 2**10
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("video", type=Path)
    parser.add_argument("--seconds", type=int, default=3)
    parser.add_argument("--baseline", type=Path, default=pin.ROOT / "build" / "baseline")
    options = parser.parse_args()
    if not (shutil.which("ffmpeg") and shutil.which("ffprobe")):
        sys.exit("llama-mtmd-cli needs ffmpeg and ffprobe on the PATH")
    program, threads = build_baseline(options.baseline), str(default_threads())
    files = resolve(defaults.MODEL, None, None, None).files

    with tempfile.TemporaryDirectory() as folder:
        clip = Path(folder, "clip.mp4")
        cut: Command = ["-i", options.video, "-t", str(options.seconds), "-an", "-q:v", "2", clip]
        subprocess.run(["ffmpeg", "-v", "error", *cut], check=True)
        one_tile = one_tile_projector(files.projector, Path(folder, "mmproj.gguf"))
        theirs: Command = [program, "-m", files.model, "-t", threads, "-p", _QUESTION, "-n", "1"]
        theirs += ["--video", clip, "--video-fps", "1", "--mmproj"]
        ours: Command = [sys.executable, "-m", "tide_edge", "run", clip, "--every-frame"]
        ours += ["--threads", threads, "-q", _QUESTION, "--max-tokens", "1"]
        results = {
            "`tide-edge run --every-frame`": timed(ours),
            "the pin, at one tile a frame": timed([*theirs, one_tile]),
            "`llama-mtmd-cli --video --video-fps 1`": timed([*theirs, files.projector]),
        }

    base = next(iter(results.values()))[0]
    print("| Program | Seconds for a second of video | Against ours | Peak memory, MiB |")
    print("|---|---|---|---|")
    for name, (seconds, memory) in results.items():
        print(
            f"| {name} | {seconds / options.seconds:.2f} | {seconds / base:.1f}x | {memory:.0f} |"
        )


if __name__ == "__main__":
    main()
