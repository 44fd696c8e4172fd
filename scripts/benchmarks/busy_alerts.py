"""How late an alert comes on a live feed, while long answers are written one after another.

The feed shows a still field at 10 frames a second. A ball crosses it for 2 s, several times.
"""

import argparse
import statistics
import threading
import time
from dataclasses import dataclass, field

from tide_edge import AlertEvent, AnswerEvent, Feed, Model, Session
from tide_edge.sources import demo_video
from tide_edge.support.times import Stopwatch

_ALERT = "a red ball"
_QUESTION = "Write a long and detailed story about this place."
_LASTS = 2.0  # seconds


@dataclass
class Trial:
    unit: float  # the seconds that one new frame takes to encode, store and judge
    shown: list[float]  # when each event began
    raised: list[float] = field(default_factory=list)  # when each alert reached the caller
    answers: list[AnswerEvent] = field(default_factory=list)


def unit_seconds(model: Model) -> float:
    with Session(model, alerts=[_ALERT], archive=False) as session:
        stopwatch = Stopwatch()
        pushes = (session.push(demo_video.field(at)) for at in range(3))
        return statistics.median(stopwatch.lap_ms() for _ in pushes) / 1e3


def run(model: Model, events: int) -> Trial:
    unit = unit_seconds(model)
    gap = round(_LASTS + 8 * unit) + 0.3  # so that the events fall at different points of a tick
    trial = Trial(unit, [gap * (index + 0.6) for index in range(events)])
    session, feed, empty = (
        Session(model, alerts=[_ALERT], archive=False),
        Feed(),
        demo_video.field(9),
    )

    def capture() -> None:
        while (now := feed.now()) < trial.shown[-1] + 5 * unit:
            since = [now - began for began in trial.shown if 0 <= now - began < _LASTS]
            feed.put(demo_video.field(2 + since[0]) if since else empty)
            time.sleep(0.1)
        feed.close()
        session.cancel()

    def ask() -> None:
        while feed.rest(0):
            trial.answers.append(session.ask(_QUESTION))

    threads = [threading.Thread(target=work) for work in (capture, ask)]
    threads[0].start()
    with session:
        for event in session.stream(feed):
            if threads[1].ident is None:
                threads[1].start()
            if isinstance(event, AlertEvent):
                trial.raised.append(feed.now())
        for thread in threads:
            thread.join()
    return trial


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=2)
    with Model() as model:
        trial = run(model, parser.parse_args().events)
    print(f"a unit takes {trial.unit:.2f} s to encode, store and judge")
    lengths = [f"{one.tokens} tokens in {one.total_ms / 1e3:.0f} s" for one in trial.answers]
    print(f"answers: {', '.join(lengths)}")
    print(f"{len(trial.raised)} alerts for {len(trial.shown)} events")
    for raised in trial.raised:
        delay = raised - max((began for began in trial.shown if began < raised), default=0.0)
        print(f"alert at {raised:.1f} s: {delay:.2f} s, or {delay / trial.unit:.2f} units, late")


if __name__ == "__main__":
    main()
