"""Plays a recording at the model's pace. The caller's thread decodes while the model computes."""

import contextlib
import math
from collections import deque
from collections.abc import Generator, Iterator

from tide_edge.events import Event, MarkEvent, WarningEvent
from tide_edge.hub.speech_models import despite_downloads
from tide_edge.runtime.clock import Incoming, Place
from tide_edge.runtime.jobs import Steps
from tide_edge.runtime.lane import Lane
from tide_edge.runtime.perceiver import Break
from tide_edge.runtime.pipeline import Pipeline
from tide_edge.sources.frames import Frame
from tide_edge.sources.shots import Shot
from tide_edge.sources.source import Reading
from tide_edge.sources.tracks import end_of, order_of
from tide_edge.support.times import SLACK

Events = Generator[Event, None, None]

_FRAMES_AHEAD, _ITEMS_AHEAD, _SHOT_PIXELS_AHEAD = 3, 64, 2**25


class Playback:
    """`marks` are in the recording's own time. Those that it passes are removed."""

    def __init__(
        self, lane: Lane, pipeline: Pipeline, reading: Reading, place: Place, marks: deque[float]
    ) -> None:
        self._lane, self._pipeline, self._reading = lane, pipeline, reading
        self._entries = self._read(place, marks)
        self._ahead: deque[Incoming | Break | Event | Exception] = deque()

    def events(self) -> Events:
        with contextlib.closing(self._reading):
            while self._has_entry():
                entry = self._ahead[0]
                if not isinstance(entry, Event | Exception):
                    despite_downloads(self._take_while_reading)
                    yield from self._lane.drain()
                    continue
                self._ahead.popleft()
                if isinstance(entry, Exception):
                    raise entry
                self._lane.events.announce(entry)
                self._lane.run(self._reach(entry))
                yield entry

    def _read(self, place: Place, marks: deque[float]) -> Iterator[Incoming | Event | Exception]:
        resumed_after, fps = place.last, self._pipeline.settings.fps
        held: list[Incoming] = []  # shots from after a mark, which a glimpse may yet precede
        try:
            for item in self._reading:
                if isinstance(item, WarningEvent):
                    yield item
                    continue
                is_wanted = order_of(item) > resumed_after
                if isinstance(item, Shot) and marks and marks[0] < item.time - SLACK:
                    held += [place.incoming(item, fps)] * is_wanted
                    continue
                while marks and marks[0] < end_of(item) - SLACK:
                    yield MarkEvent(round(marks.popleft() + place.offset, 6))
                    next_mark = marks[0] + place.offset + SLACK if marks else math.inf
                    while held and held[0].item.time <= next_mark:
                        yield held.pop(0)
                if is_wanted:
                    yield place.incoming(item, fps)
            yield from held
        except Exception as error:  # to be raised once all that came before it has been taken
            yield error

    def _read_one(self) -> bool:
        entry = next(self._entries, None)
        self._ahead.extend([] if entry is None else [entry])
        return entry is not None

    def _has_entry(self) -> bool:
        with self._pipeline.timed():
            return bool(self._ahead) or self._read_one()

    def _take_while_reading(self) -> None:
        job = self._lane.submit(self._take())
        try:
            while not job.is_done and self._has_room() and self._read_one():
                pass
            self._lane.result_of(job)
        finally:
            self._lane.stop(job)

    def _has_room(self) -> bool:
        items = [entry.item for entry in self._ahead.copy() if isinstance(entry, Incoming)]
        frames = sum(isinstance(item, Frame) for item in items)
        shots = sum(item.area for item in items if isinstance(item, Shot))
        return frames < _FRAMES_AHEAD and shots < _SHOT_PIXELS_AHEAD and len(items) < _ITEMS_AHEAD

    def _take(self) -> Steps[None]:
        """Stop at the first item that causes events, as the caller may ask a question there."""
        for _ in range(len(self._ahead)):
            if self._lane.events.unread or isinstance(self._ahead[0], Event | Exception):
                return
            yield from self._pipeline.take(self._ahead)

    def _reach(self, event: Event) -> Steps[None]:
        yield from self._pipeline.settle()
        if isinstance(event, MarkEvent):
            self._pipeline.clock.reach(event.t)
