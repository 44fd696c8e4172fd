"""The change detector's and the gate's hits and false alarms, on footage made from FOLDER's photos.

The baseline is the detector of an earlier commit, read from git, with one frame for each tick.
"""

import argparse
import contextlib
import math
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from scripts import pin
from scripts.benchmarks.change_scenes import KINDS, Footage
from tide_edge import Model, Source, config
from tide_edge.archive.store import Store
from tide_edge.evaluation.archives import Indexer
from tide_edge.perception.embedder import Index
from tide_edge.perception.gate import JudgedFrame, Verdict
from tide_edge.perception.motion import Change, ChangeDetector
from tide_edge.sources.frames import Frame

_SIDES = ("baseline", "detector", "gate")


def earlier_detector(commit: str) -> Any:
    command = ["git", "-C", str(pin.ROOT), "show", f"{commit}:tide_edge/perception/motion.py"]
    module: dict[str, Any] = {}
    exec(subprocess.run(command, capture_output=True, check=True).stdout, module)
    return module["ChangeDetector"]


def by_earlier(detector: Any, frames: Sequence[Frame]) -> Iterator[float]:
    for frame in frames:
        if not frame.is_glimpse and detector.is_new([frame.pixels]):
            detector.take()
            yield frame.time


def by_detector(frames: Sequence[Frame]) -> Iterator[float]:
    detector = ChangeDetector.fresh(1)
    for frame in frames:
        if (detector := detector.after(frame.pixels)).change > Change.USUAL:
            yield frame.time


def by_gate(index: Index | None, frames: Sequence[Frame]) -> Iterator[float]:
    with contextlib.closing(Store(config.archive_bytes(config.ARCHIVE_SIZE))) as store:
        for frame in map(Indexer(store, index, config.Settings(fps=1)).take, frames):
            assert isinstance(frame, JudgedFrame)
            if frame.verdict is Verdict.PASSED:
                yield frame.time


def score(footage: Footage, times: Sequence[float]) -> tuple[int, int]:
    """The first frame, and the one after a visit, are neither a hit nor a false alarm."""
    hits = sum(any(t0 <= time < t1 for time in times) for t0, t1 in footage.news)
    free = [(0.0, 0.0), *((t0, math.ceil(t1) if t1 - t0 != 1 else t0) for t0, t1 in footage.news)]
    return hits, sum(not any(t0 <= time <= t1 for t0, t1 in free) for time in times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--against", default="1c631f6", metavar="COMMIT")
    parser.add_argument("--clips", type=int, default=8, help="of each kind")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    options, model = parser.parse_args(), Model()
    earlier, index = earlier_detector(options.against), model.index.get(print)
    files = sorted(options.folder.glob("*.jpg"))
    sides = " | ".join(f"{side}: hits, false alarms, ms a frame" for side in _SIDES)
    print(f"| Kind | News | {sides} |\n|---|---|---|---|---|")
    for kind in options.kinds:
        totals: Counter[tuple[str, str]] = Counter()
        news = count = 0
        for clip in range(options.clips):
            rng = np.random.default_rng([options.seed, list(KINDS).index(kind), clip])
            chosen = (files[index] for index in rng.permutation(len(files))[:2])
            footage = KINDS[kind]([np.asarray(cv2.imread(str(f)))[..., ::-1] for f in chosen], rng)
            with tempfile.TemporaryDirectory() as folder:
                source = Source(footage.write(Path(folder, "clip.mp4")))
                items = source.read(1, 0, math.inf, glimpses=True)
                frames = [item for item in items if isinstance(item, Frame)]
            news, count = news + len(footage.news), count + len(frames)
            runs = (by_earlier(earlier(), frames), by_detector(frames), by_gate(index, frames))
            for side, run in zip(_SIDES, runs, strict=True):
                began = time.perf_counter()
                hits, false = score(footage, list(run))
                totals[side, "us"] += round(1e6 * (time.perf_counter() - began))
                totals.update({(side, "hits"): hits, (side, "false"): false})
        for side in _SIDES:
            totals[side, "us"] //= count
        cells = (
            f"{totals[side, 'hits']}, {totals[side, 'false']}, {totals[side, 'us'] / 1e3:.1f}"
            for side in _SIDES
        )
        print(f"| {kind} | {news} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
