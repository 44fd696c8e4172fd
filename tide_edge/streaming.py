"""Drives a watch from a source: a recording at the model's pace, or a live one at its own."""

import contextlib
import dataclasses
import functools
import math
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass

from tide_edge.engine.interrupt import Interrupt, Interrupted
from tide_edge.errors import InputError
from tide_edge.events import DropEvent, Event, MarkEvent, WarningEvent
from tide_edge.live.camera import Camera
from tide_edge.live.capture import Capture, Pace, Reading
from tide_edge.live.feed import Feed
from tide_edge.media.ahead import read_ahead
from tide_edge.media.frames import Ticks
from tide_edge.media.source import Source, order_of
from tide_edge.media.tracks import Item, end_of
from tide_edge.times import SLACK
from tide_edge.watch import Watch

Events = Generator[Event, None, None]

_SPEECH_BACKLOG = 30.0  # seconds of sound that may wait; it costs little until an utterance ends
_POLL = 0.2  # seconds; what a question caught up on is yielded this soon


@dataclass
class Place:
    """How far a recording has been watched. Times are its own."""

    source: str  # its fingerprint
    start: float
    offset: float  # added to give the session's time
    last: tuple[float, int] = (-1.0, 0)  # the order of the last item taken


class Streaming:
    """`turn` gives the session to this thread. Nothing is yielded while it is held."""

    def __init__(self, watch: Watch, turn: Callable[[], AbstractContextManager[object]]) -> None:
        self.interrupt = Interrupt()
        self.feed: Feed | None = None
        self.place: Place | None = None
        self.resumes = False  # whether the same recording goes on from `place`
        self._watch = watch
        self._turn = turn
        self._ticks = Ticks(watch.settings.fps)
        self._offset = 0.0
        self._resumed_after = (-1.0, 0)  # items up to here were taken before the memory was saved
        self._marks: Iterator[float] = iter(())
        self._mark = math.inf
        self._is_at_mark = self._is_running = False
        self._counted = 0  # of the feed's dropped frames

    @property
    def lag(self) -> float:
        feed = self.feed
        return round(max(0.0, feed.reached + self._offset - self._watch.time), 3) if feed else 0.0

    def run(
        self,
        source: Source | Camera | Feed,
        start: float | None,
        end: float,
        marks: Iterable[float],
        realtime: bool,
    ) -> Events:
        with self._turn():
            if self._is_running:
                raise InputError("the session is streaming already; close that stream first")
            self._is_running = True
        try:
            first = self._begin(source, start)
            self._marks = iter(marks)
            self._mark = next(self._marks, math.inf)
            if isinstance(source, Source) and not source.is_live and not realtime:
                yield from self._play(source, first, end)
            else:
                yield from self._follow(source, first, end, realtime)
            with self._turn():
                self._watch.flush(ending=True)
                events = self._watch.drain()
            yield from events
            yield from self._pass_marks(math.inf)
        finally:
            self._is_running = False
            source.close()

    @property
    def is_stale(self) -> bool:
        """Whether a question should abandon the frame in hand, as a newer one waits."""
        feed = self.feed
        return bool(feed and feed.has_frame and not self._watch.model.family.unit_seconds)

    def catch_up(self) -> None:
        """Take the newest frame, and the sound up to it. Precondition: the turn is held."""
        if (feed := self.feed) is None or self._is_at_mark:
            return
        feed.drop_backlog()
        now = feed.reached
        while (item := feed.peek()) and item.time <= now and self._take_next(feed):
            pass

    def _begin(self, source: Source | Camera | Feed, start: float | None) -> float:
        """Settle how the source's times map to the session's, and return the time to read from."""
        is_recording = isinstance(source, Source) and not source.is_live
        fingerprint = source.location.fingerprint() if isinstance(source, Source) else ""
        with self._turn():
            saved, watch = self.place if self.resumes else None, self._watch
            self.resumes = False
            if saved is None or saved.source != fingerprint or start is not None:
                start = start or 0.0
                offset = 0.0 if watch.first_time is None else watch.next_time - start
                saved = Place(fingerprint, start, offset)
            self._resumed_after = saved.last
            self.place, self._offset = saved if is_recording else None, saved.offset
            self._ticks = Ticks(watch.settings.fps, saved.start + saved.offset)
        own = Ticks(watch.settings.fps, saved.start)
        return own.time_of(max(0, own.at_or_before(saved.last[0])))

    def _read(self, source: Source, end: float, start: float) -> Reading:
        hears = bool(self._watch.model.family.unit_seconds)
        return source.read(self._watch.settings.fps, start, end, hears=hears)

    def _play(self, source: Source, start: float, end: float) -> Events:
        if end <= start + SLACK:
            return
        reading = self._read(source, end, start)
        with contextlib.closing(reading), contextlib.closing(read_ahead(reading)) as items:
            while True:
                with self._watch.timed():
                    item = next(items, None)
                if item is None:
                    return
                if isinstance(item, WarningEvent):
                    yield item
                    continue
                yield from self._pass_marks(end_of(item))
                is_taken = False
                while not is_taken:
                    with self._turn():
                        is_taken, events = self._take(item), self._watch.drain()
                    yield from events

    def _follow(
        self, source: Source | Camera | Feed, start: float, end: float, realtime: bool
    ) -> Events:
        feed = source if isinstance(source, Feed) else Feed()
        fps, family = self._watch.settings.fps, self._watch.model.family
        frames = family.pictures_in_unit(fps) * family.frames_per_picture
        sound = 2 * family.unit_seconds if family.unit_seconds else _SPEECH_BACKLOG
        feed.set_pace(Ticks(fps, start), frames + 1, sound)
        threads = [one.start(feed, start, end) for one in self._captures(source, end, realtime)]
        self.feed, self._counted = feed, 0
        try:
            while feed.wait(_POLL):
                yield from feed.warnings()
                if item := feed.peek():
                    if item.time >= end - SLACK:
                        break
                    yield from self._pass_marks(end_of(item))
                with self._turn():
                    if not self._watch.events:  # what a question caught up on is told first
                        self._take_next(feed)
                    self._count_drops(feed)
                    events = self._watch.drain()
                yield from events
        finally:
            self.feed = None
            feed.close()
            for thread in threads:
                thread.join(0.5)  # one that is stuck in a read ends when that times out

    def _captures(self, source: object, end: float, realtime: bool) -> Iterator[Capture]:
        if isinstance(source, Camera):
            fps = self._watch.settings.fps
            yield Capture(source.name, lambda _: source.read(fps), Pace.OWN, reopens=True)
            if microphone := source.microphone:
                yield Capture(microphone.name, lambda _: microphone.read(), Pace.OWN, reopens=True)
        elif isinstance(source, Source):
            is_on_demand = source.location.is_stdin or not source.location.scheme.startswith("rt")
            pace = Pace.CLOCK if realtime else Pace.PATIENT if is_on_demand else Pace.OWN
            reopens = source.is_live and source.location.is_url and source.duration is None
            read = functools.partial(self._read, source, math.inf if reopens else end)
            yield Capture(source.name, read, pace, reopens)

    def _take(self, item: Item) -> bool:
        """Return False if the work was interrupted."""
        place = self.place
        if place and order_of(item) <= self._resumed_after:
            return True
        moved = dataclasses.replace(item, time=round(item.time + self._offset, 6))
        try:
            with self.interrupt.heeded():
                self._watch.take(moved, self._ticks)
        except Interrupted:
            return False
        if place:
            place.last = order_of(item)
        return True

    def _take_next(self, feed: Feed) -> bool:
        item = feed.pop()
        if item is None or self._take(item):
            return True
        feed.put_back(item)
        return False

    def _count_drops(self, feed: Feed) -> None:
        if frames := feed.dropped - self._counted:
            self._counted += frames
            self._watch.dropped += frames
            self._watch.events.append(DropEvent(self._watch.time, frames, self.lag))

    def _pass_marks(self, time: float) -> Events:
        while self._mark < time - SLACK:
            mark = round(self._mark + self._offset, 6)
            self._mark = next(self._marks, math.inf)
            if math.isfinite(time):
                self._watch.time = max(self._watch.time, mark)
            self._is_at_mark = True
            try:
                yield MarkEvent(mark)
            finally:
                self._is_at_mark = False
