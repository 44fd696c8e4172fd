"""Questions that are asked as a stream passes certain times."""

import contextlib
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from tide_edge.errors import InputError, check_text
from tide_edge.events import AnswerEvent, MarkEvent, SkipEvent, UnitEvent, WarningEvent
from tide_edge.runtime.pipeline import Pipeline
from tide_edge.runtime.playback import Events
from tide_edge.support.times import SLACK, clock, period, seconds

Time = float | str


@dataclass(frozen=True)
class Schedule:
    """`stops` are the marks in order, each with its question, or None if it is to be yielded."""

    stops: Sequence[tuple[float, str | None]]
    period: float = math.inf
    repeated: Sequence[str] = ()

    @classmethod
    def of(
        cls,
        marks: Iterable[Time],
        ask_at: Iterable[tuple[Time, str]],
        ask_every: tuple[Time, str | Iterable[str]] | None,
    ) -> "Schedule":
        stops: list[tuple[float, str | None]] = [(seconds(at, "a mark"), None) for at in marks]
        for at, text in map(_pair, ask_at):
            stops.append((seconds(at, "a question's time"), check_text("the question", text)))
        stops.sort(key=lambda stop: stop[0])
        if ask_every is None:
            return cls(stops)
        every, texts = _pair(ask_every)
        is_many = isinstance(texts, Iterable) and not isinstance(texts, str)
        return cls(stops, period(every, "the period"), list(texts) if is_many else [texts])

    @property
    def questions(self) -> list[str]:
        return [*self.repeated, *(text for _, text in self.stops if text is not None)]

    def run(self, events: Events, pipeline: Pipeline, ask: Callable[[str], AnswerEvent]) -> Events:
        """Pass on the events of a stream that has `stops` as its marks, with the answers added."""
        stops, due = iter(self.stops), None
        with contextlib.closing(events):
            for event in events:
                if isinstance(event, MarkEvent) and (text := next(stops)[1]) is not None:
                    if event.t > pipeline.time + 1 / pipeline.settings.fps:
                        late = f"the stream ended before {clock(event.t)}, so asking at its end"
                        pipeline.events.announce(warning := WarningEvent(late))
                        yield warning
                    yield ask(text)
                    continue
                yield event
                if self.repeated and isinstance(event, UnitEvent | SkipEvent):
                    due, now = due or event.t0 + self.period, pipeline.time
                    if now >= due - SLACK:
                        yield from map(ask, self.repeated)
                        due += self.period * (1 + (now + SLACK - due) // self.period)


def _pair(given: object) -> tuple[Any, Any]:
    if not isinstance(given, tuple | list) or len(given) != 2:
        raise InputError(f"a timed question is a time and a text as a pair, not {given!r}")
    return given[0], given[1]
