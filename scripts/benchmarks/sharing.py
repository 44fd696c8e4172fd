"""One session against four on the same model: units a second, fairness and threads.

Each session has a thread that pushes the frames of VIDEO, and none is skipped. The two cases take
turns, so that the machine's wandering falls on both.
"""

import argparse
import itertools
import math
import threading
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import psutil

from tide_edge import Model, Session, Source
from tide_edge.sources.frames import Frame
from tide_edge.units import Pixels

_SESSIONS = 4
_BUDGET = 300  # which is soon full, so that a unit costs the same however many a session has had


def run(
    model: Model, frames: Sequence[Pixels], count: int, units: int
) -> tuple[float, list[int], int]:
    """Return the units a second, each session's number of units, and the most threads at once."""
    sessions = [
        Session(model, budget=_BUDGET, every_frame=True, archive=False) for _ in range(count)
    ]
    done: list[int] = []
    threads: list[int] = []
    together = threading.Barrier(
        _SESSIONS
    )  # the benchmark's own threads are the same in both cases

    def push(index: int) -> None:
        together.wait()
        for frame in itertools.cycle(frames) if index < count else ():
            if len(done) >= units:
                break
            sessions[index].push(frame)
            done.append(index)
            threads.append(psutil.Process().num_threads())
        together.wait()

    began = time.perf_counter()
    with ThreadPoolExecutor(_SESSIONS) as pool:
        list(pool.map(push, range(_SESSIONS)))
    rate = len(done) / (time.perf_counter() - began)
    for session in sessions:
        session.close()
    return rate, sorted(Counter(done).values()), max(threads)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video")
    parser.add_argument("--units", type=int, default=20, help="in each round")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    items = Source(options.video, audio=False).read(1, 0, math.inf)
    frames = [item.pixels for item in itertools.islice(items, 12) if isinstance(item, Frame)]
    totals: dict[int, float] = {1: 0.0, _SESSIONS: 0.0}
    with Model() as model:
        run(model, frames, 1, 2)
        for count in [*totals] * options.rounds:
            rate, shares, threads = run(model, frames, count, options.units)
            totals[count] += rate
            print(f"{count} at once: {rate:.3f} units a second, shared {shares}, {threads} threads")
    print(f"{_SESSIONS} sessions make {totals[_SESSIONS] / totals[1]:.1%} of one's units a second")


if __name__ == "__main__":
    main()
