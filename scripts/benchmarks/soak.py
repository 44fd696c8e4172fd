"""Streams for hours of stream time, with questions, alerts and saves. Nothing may grow.

    python -m scripts.benchmarks.soak                    a day through the small Qwen3.5 test model
    python -m scripts.benchmarks.soak --hours 1 --loop VIDEO --early PHOTO --late PHOTO

The second form runs the default model on looped footage, with one photograph early in it and
another at its end, and asks about both. A picture that comes round again is not encoded again.
"""

import argparse
import itertools
import math
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np
import psutil

from scripts.benchmarks.reuse import reuse_results
from scripts.twins import files_of
from tide_edge import AlertEvent, Model, Session, Source, UnitEvent
from tide_edge.sources.frames import Frame
from tide_edge.units import Pixels

_PERIODS = 24  # the first is the warm-up, and the second the yardstick
_MEMORY_GROWTH, _TIME_GROWTH = 0.02, 0.10


@dataclass
class Period:
    unit_ms: list[float] = field(default_factory=list)
    yardstick_ms: list[float] = field(default_factory=list)
    memory_mib: float = 0.0
    position: int = 0


def drawn(fps: float) -> Iterator[Pixels]:
    """Yield a scene that changes about every ten seconds."""
    rng = np.random.default_rng(0)
    while True:
        blocks = cv2.resize(rng.integers(0, 256, (6, 8, 3), np.uint8), (128, 96))
        yield from [np.asarray(blocks, np.uint8)] * math.ceil(rng.exponential(10) * fps)


def looped(options: argparse.Namespace, count: int) -> Iterator[Pixels]:
    def frames(path: str) -> list[Pixels]:
        items = Source(path, audio=False).read(options.fps, 0, math.inf)
        return [item.pixels for item in items if isinstance(item, Frame)]

    early, late = frames(options.early)[0], frames(options.late)[0]
    for index, frame in zip(range(count), itertools.cycle(frames(options.loop))):
        yield late if index >= count - 2 else early if index - count // 50 in (0, 1) else frame


def soak(session: Session, frames: Iterator[Pixels], count: int, folder: Path) -> list[Period]:
    """A unit's time is also taken against a question to a session that never changes, so that the
    machine's own swings cancel."""
    periods, alerts = [Period() for _ in range(_PERIODS)], 0
    idle, each = Session(session.model, budget=session.budget, archive=False), count // _PERIODS
    for index, frame in zip(range(count), frames, strict=False):
        period, began = periods[min(index // each, _PERIODS - 1)], time.process_time()
        events = session.push(frame)
        alerts += sum(isinstance(event, AlertEvent) for event in events)
        if any(isinstance(event, UnitEvent) for event in events):
            period.unit_ms.append(1e3 * (time.process_time() - began))
            if len(period.unit_ms) % 8 == 1:
                began = time.process_time()
                idle.logits("Is anything there?")
                period.yardstick_ms.append(1e3 * (time.process_time() - began))
            period.position = max(period.position, int(session.context.ledger.positions().max()))
        if index % each == each // 2:
            session.ask("What is happening?", max_tokens=8, remember=bool(session.alerts))
            session.save(folder / "soak.tide")
            period.memory_mib = psutil.Process().memory_info().rss / 2**20
    summary = session.summary()
    print(f"{summary.units} units, {summary.evictions} evictions, {alerts} alerts")
    return periods


def judge(periods: list[Period], budget: int) -> bool:
    def cost(some: list[Period]) -> float:
        units = statistics.median(ms for period in some for ms in period.unit_ms)
        return units / statistics.median(ms for period in some for ms in period.yardstick_ms)

    first = periods[1].memory_mib
    memory = max(period.memory_mib for period in periods[1:]) / first - 1
    slower = cost(periods[-4:]) / cost(periods[1:5]) - 1
    position = max(period.position for period in periods)
    print(
        f"after the warm-up: memory {memory:+.1%} from {first:.0f} MiB, time a unit {slower:+.1%}"
    )
    print("MiB in each period:", *(f"{period.memory_mib:.1f}" for period in periods))
    print(f"highest position {position}, with a budget of {budget}")
    return memory < _MEMORY_GROWTH and slower < _TIME_GROWTH and position < budget


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--hours", type=float, default=24)
    parser.add_argument("--fps", type=float, default=1)
    parser.add_argument("--threads", type=int, default=1)
    for name in ("--loop", "--early", "--late"):
        parser.add_argument(name)
    options = parser.parse_args()
    count = round(options.hours * 3600 * options.fps)
    if options.loop:
        reuse_results(model := Model(threads=options.threads), of_index=False)
        session = Session(model, fps=options.fps, archive=False)
        frames = looped(options, count)
    else:
        weights, projector = files_of("qwen3.5-small")
        model = Model(weights, mmproj=projector, threads=options.threads)
        session = Session(model, budget=500, fps=options.fps, alerts=["a cat"], archive=False)
        frames = drawn(options.fps)
    with tempfile.TemporaryDirectory() as folder:
        is_flat = judge(soak(session, frames, count, Path(folder)), session.budget)
    questions = ("What is in the last frame?", "What animal appeared in the video?")
    for question in questions if options.loop else ():
        print(f"{question} {session.ask(question, max_tokens=40).text}")
    sys.exit(not is_flat)


if __name__ == "__main__":
    main()
