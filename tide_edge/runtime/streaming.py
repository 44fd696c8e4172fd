"""What `Session.stream` does: fits a source into the session's time, and plays or follows it."""

import functools
import math
from collections import deque
from collections.abc import Iterable, Iterator

from tide_edge.errors import InputError
from tide_edge.events import MarkEvent
from tide_edge.hub.speech_models import despite_downloads
from tide_edge.runtime.clock import Place
from tide_edge.runtime.lane import Lane
from tide_edge.runtime.live import Live
from tide_edge.runtime.pipeline import Flush, Pipeline
from tide_edge.runtime.recording import Events, Recording
from tide_edge.sources.frames import Ticks
from tide_edge.sources.live.camera import Camera
from tide_edge.sources.live.capture import Capture, Pace, Reading
from tide_edge.sources.live.feed import Feed
from tide_edge.sources.source import Source
from tide_edge.support.times import SLACK

_SPEECH_BACKLOG = 30.0  # seconds of sound that may wait; it costs little until an utterance ends


class Streaming:
    def __init__(self, lane: Lane, pipeline: Pipeline) -> None:
        self.live: Live | None = None
        self.resumes = False  # whether the same recording goes on from the saved place
        self._lane, self._pipeline = lane, pipeline
        self._fps = pipeline.settings.fps
        self._source: object = None  # the one that is being streamed

    @property
    def is_streaming(self) -> bool:
        return self._source is not None

    def run(
        self,
        source: Source | Camera | Feed,
        start: float | None,
        end: float,
        marks: Iterable[float],
        realtime: bool,
    ) -> Events:
        lane, due, token = self._lane, deque(marks), object()
        try:
            lane.call(lambda: self._claim(token))
            fingerprint = source.location.fingerprint() if isinstance(source, Source) else ""
            is_recording = isinstance(source, Source) and not source.is_live
            place = lane.call(lambda: self._place(fingerprint, start, is_recording=is_recording))
            own = Ticks(self._fps, place.start)
            first = own.time_of(max(0, own.at_or_before(place.last[0])))
            if not (isinstance(source, Source) and is_recording) or realtime:
                yield from self._follow(source, place, first, end, due, realtime)
            elif end > first + SLACK:
                reading = self._read(source, end, first)
                yield from Recording(lane, self._pipeline, reading, place, due).events()
            despite_downloads(lambda: lane.run(self._pipeline.take(deque([Flush(ending=True)]))))
            yield from lane.drain()
            for mark in due:
                lane.events.announce(event := MarkEvent(round(mark + place.offset, 6)))
                yield event
        finally:
            if self._source is token:
                self._source = None
                source.close()

    def _claim(self, token: object) -> None:
        if self._source is not None:
            raise InputError("the session is streaming already; close that stream first")
        self._source = token

    def _place(self, fingerprint: str, start: float | None, *, is_recording: bool) -> Place:
        """Settle how the source's times map to the session's."""
        clock = self._pipeline.clock
        place, self.resumes = clock.place if self.resumes else None, False
        if place is None or place.source != fingerprint or start is not None:
            start = start or 0.0
            follows = max(clock.next_time, self._pipeline.archived_time)
            offset = 0.0 if clock.first_time is None else follows - start
            place = Place(fingerprint, start, offset)
        clock.place = place if is_recording else None
        return place

    def _read(self, source: Source, end: float, start: float) -> Reading:
        family = self._pipeline.model.family
        hears = bool(family.unit_seconds)
        return source.read(self._fps, start, end, hears=hears, side=family.frame_side)

    def _follow(
        self,
        source: Source | Camera | Feed,
        place: Place,
        start: float,
        end: float,
        marks: deque[float],
        realtime: bool,
    ) -> Events:
        feed, family = source if isinstance(source, Feed) else Feed(), self._pipeline.model.family
        sound = 2 * family.unit_seconds if family.unit_seconds else _SPEECH_BACKLOG
        feed.set_pace(Ticks(self._fps, start), family.frames_in_unit(self._fps) + 1, sound)
        captures = list(self._captures(source, end, realtime))
        threads = [capture.start(feed, start, end) for capture in captures]
        is_now = all(one.pace is not Pace.PATIENT or one.reopens for one in captures)
        self.live = Live(self._lane, self._pipeline, feed, place, end, marks, is_now=is_now)
        try:
            yield from self.live.events()
        finally:
            self.live = None
            feed.close()
            for thread in threads:
                thread.join(0.5)  # one that is stuck in a read ends when that times out

    def _captures(self, source: object, end: float, realtime: bool) -> Iterator[Capture]:
        if isinstance(source, Camera):
            yield Capture(source.name, lambda _: source.read(self._fps), Pace.OWN, reopens=True)
            if microphone := source.microphone:
                yield Capture(microphone.name, lambda _: microphone.read(), Pace.OWN, reopens=True)
        elif isinstance(source, Source):
            is_on_demand = source.location.is_stdin or not source.location.scheme.startswith("rt")
            pace = Pace.CLOCK if realtime else Pace.PATIENT if is_on_demand else Pace.OWN
            reopens = source.is_live and source.location.is_url and source.duration is None
            read = functools.partial(self._read, source, math.inf if reopens else end)
            yield Capture(source.name, read, pace, reopens)
