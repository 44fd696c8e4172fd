"""A live source five times too fast for the model: lag, memory, and the wait for an answer.

Frames come from VIDEO, and none is skipped. Times are also given in units' time.
"""

import argparse
import itertools
import math
import statistics
import threading

import psutil

from tide_edge import Feed, Model, Session, Source, UnitEvent
from tide_edge.sources.frames import Frame
from tide_edge.support.times import Stopwatch

_SPEED, _BUDGET = 5, 640
_QUESTION = "What is there now?"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video")
    parser.add_argument("--units", type=int, default=40)
    options = parser.parse_args()
    items = Source(options.video, audio=False).read(1, 0, math.inf)
    frames = [item.pixels for item in itertools.islice(items, 30) if isinstance(item, Frame)]
    model = Model()
    with Session(model, budget=_BUDGET, every_frame=True, archive=False) as calm:
        stopwatch = Stopwatch()
        unit = statistics.median(stopwatch.lap_ms() for _ in map(calm.push, frames[:9])) / 1e3
        prefill = calm.ask(_QUESTION, max_tokens=1).first_token_ms / 1e3

    session, feed = (
        Session(model, budget=_BUDGET, fps=_SPEED / unit, every_frame=True, archive=False),
        Feed(),
    )
    waits: list[float] = []

    def capture() -> None:
        for frame in itertools.cycle(frames):
            feed.put(frame)
            if not feed.rest(unit / _SPEED / 4):
                return

    def ask() -> None:
        while feed.rest(2.3 * unit):
            waits.append(session.ask(_QUESTION, max_tokens=1).first_token_ms / 1e3)

    threads = [threading.Thread(target=work, daemon=True) for work in (capture, ask)]
    threads[0].start()
    lags, memory, costs = [], [], []
    for event in session.stream(feed):
        if isinstance(event, UnitEvent):
            costs.append((event.encode_ms + event.prefill_ms + event.score_ms) / 1e3)
            lags.append(feed.now() - event.t0)
            memory.append(psutil.Process().memory_info().rss / 2**20)
            if len(lags) == options.units * 3 // 4:
                threads[1].start()
            if len(lags) == options.units:
                break
    for thread in threads:
        thread.join()

    unit = statistics.median(costs)  # the machine may have changed its speed since the trial

    def spread(values: list[float]) -> str:
        middle, most = statistics.median(values), max(values)
        return f"median {middle / unit:.2f} units, most {most / unit:.2f}"

    settled = options.units * 3 // 8
    print(f"a unit takes {unit:.2f} s, and the question's own prefill {prefill:.2f} s")
    print(f"age of a frame when it is in the memory: {spread(lags)}")
    print(f"first token, less its prefill: {spread([wait - prefill for wait in waits])}")
    print(f"memory: {memory[settled]:.0f} MiB at unit {settled}, {memory[-1]:.0f} at the end")
    print(f"{session.summary().dropped} frames dropped")


if __name__ == "__main__":
    main()
