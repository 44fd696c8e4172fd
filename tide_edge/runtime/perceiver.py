"""The first stage: from an item of the stream to the record. It never uses the language model."""

import contextlib
import dataclasses
import math
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from tide_edge.alerts.conditions import condition_of
from tide_edge.archive import coverage
from tide_edge.archive.recorder import Recorder
from tide_edge.config import Settings
from tide_edge.errors import StorageError
from tide_edge.events import Cause, GapEvent
from tide_edge.perception.continuity import Continuity
from tide_edge.perception.motion import Change
from tide_edge.perception.objects.zones import Zones
from tide_edge.perception.observer import Observation, Observer
from tide_edge.runtime.announcer import Announcer
from tide_edge.runtime.clock import Incoming
from tide_edge.runtime.event_stream import EventStream
from tide_edge.runtime.object_watch import ObjectWatch, Sighting
from tide_edge.sources.frames import Frame
from tide_edge.sources.masks import Masks
from tide_edge.sources.shots import Shot
from tide_edge.sources.tracks import Item
from tide_edge.support.times import SLACK
from tide_edge.units import Words

_LONG_DROP = 10.0  # seconds; through a shorter one, what was in view is taken to have stayed
_LONG_STALL = 15.0  # seconds; until then, the frames may only be late
_REMEMBERED_GAPS = 1000  # without an archive


@dataclass(frozen=True)
class Perceived(Incoming):
    """An item that is in the record. Without an archive, nothing is `seen` in a frame."""

    seen: Observation | None = None


@dataclass(frozen=True)
class Break:
    """A gap begins, and nothing that was going on is known to last through it."""

    time: float


Entry = Perceived | Break | Sighting


class Perceiver:
    """A live source has a thread that calls it. Any other can wait, so the model's thread does."""

    def __init__(
        self,
        settings: Settings,
        recorder: Recorder | None,
        events: EventStream,
        announce: Announcer,
    ) -> None:
        self.recorder, self._events = recorder, events
        self._period = 1 / settings.fps
        self.observer = Observer(self._period, events.warn_once)
        self.objects = ObjectWatch(recorder, self.observer, announce, events) if recorder else None
        self.masks = Masks().replaced(settings.masks)
        self.time = 0.0  # the latest that it has reached
        self.newest: Frame | None = None  # the last frame, unless a gap has begun since
        # The time of a loaded memory, until the first frame shows where the stream goes on.
        self.resumes_from: float | None = None
        self._continuity = Continuity(self._period)
        self._past_gaps: deque[GapEvent] = deque(maxlen=_REMEMBERED_GAPS)
        self._is_afresh = False  # whether the next frame must be kept, whatever it shows
        self._told: Change | None = None  # by the tracker, of the frame that is being taken
        self._has_broken = False  # whether the model has been told of the outage
        self._lock = threading.RLock()
        self.set_zones(settings.zones)

    @property
    def outage(self) -> GapEvent | None:
        return self._continuity.outage

    @property
    def gaps(self) -> list[GapEvent]:
        """The last gaps of this run, for a session that has no archive to ask."""
        return [*self._past_gaps.copy(), *filter(None, [self.outage])]

    @property
    def reached(self) -> float | None:
        """Up to which the record accounts for the time, apart from an outage that goes on."""
        if self._continuity.reached is None and self.recorder:
            try:
                span = self.recorder.reader().span()
            except StorageError:  # which writing will report
                return None
            self._continuity.reached = span and span[1]
        return self._continuity.reached

    @property
    def end(self) -> float:
        """The time at which the record ends."""
        return outage.t1 if (outage := self.outage) else self.reached or 0.0

    def leads(self, item: Item) -> bool:
        return self._continuity.leads(item)

    def patience(self, least: float) -> float:
        return self._continuity.patience(least)

    def take(
        self, incoming: Incoming, alerts: Iterable[str] = (), patience: float = math.inf
    ) -> list[Entry]:
        """Record an item, and return what the model has to do about it.

        A longer leap in time than `patience` is a gap. An interrupted call can be made again.
        """
        item, seen, entries = incoming.item, None, []
        with self._lock:
            if isinstance(item, Shot):
                return list(self._follow(item, alerts))
            self.go_on_from(item)
            if isinstance(item, Frame):
                item = self._masked(item)
            if self.leads(item):
                since = self.reached
                gap = self._continuity.gap_before(item, patience)
                if self.recorder and isinstance(item, Frame):
                    seen = self._look(item, alerts, follows_gap=gap is not None)
                entries = self._end_gap(gap, item.time)
                self._note(item, seen, item.time if gap or since is None else since)
            elif self.recorder and isinstance(item, Words) and not item.spoken:
                self.recorder.add_words(item)  # what is spoken is first joined into sentences
            self.time = max(self.time, item.time)
        return [*entries, Perceived(item, incoming.ticks, incoming.order, seen)]

    @property
    def takes_shots(self) -> bool:
        return self.objects is not None and self.objects.is_on

    @contextlib.contextmanager
    def watch(self) -> Iterator[ObjectWatch | None]:
        """Give the objects to another thread, while no item is being taken."""
        with self._lock:
            yield self.objects

    def set_zones(self, texts: Iterable[str]) -> None:
        with self._lock:
            self.zones = Zones(texts)
            if self.objects:
                self.objects.zones = self.zones

    def set_masks(self, masks: Masks) -> None:
        with self._lock:
            self.masks, self.newest = masks, self.newest and masks.cover(self.newest)
            if self.recorder:
                self.recorder.set_masks(masks)

    def interrupt(self, cause: Cause, until: float, since: float | None = None) -> list[Break]:
        """Note that nothing has been seen until now, or even `since` an earlier time."""
        with self._lock:
            before = self.outage
            self._has_broken &= before is not None
            if before and before.cause != cause:
                self._report(self._continuity.close())
            if not before and since is not None:
                self._continuity.reached = since
            if (start := self.reached) is not None and until <= start:
                return []
            outage = self._continuity.interrupt(cause, until)
            self.time, self.newest, self._is_afresh = max(self.time, outage.t1), None, True
            if self.recorder:
                self.recorder.add_gap(outage)
            is_sure = cause != "stalled" or since is not None or until > outage.t0 + _LONG_STALL
            if self._has_broken or not is_sure:
                return []
            self._has_broken = True
            self._lose_sight()
            return [Break((before or outage).t0)]

    def lose_sound(self, t0: float, t1: float) -> GapEvent:
        """Note that what was said in a past period is unknown. Any thread may call this."""
        gap, past = GapEvent(round(t0, 3), round(t1, 3), "not heard"), self._past_gaps
        with self._lock:
            past.extend(coverage.joined([past.pop(), gap] if past else [gap]))
            if self.recorder:
                self.recorder.lose_sound(gap.t0, gap.t1)
        return gap

    def finish(self, missing: float = 0.0) -> None:
        """The source has ended, and lacked so many seconds at its end."""
        with self._lock:
            if (end := self._continuity.reached) is None:
                return
            if self.recorder:
                self.recorder.end_sound(end)
            if self.objects:
                self.objects.finish()
            if missing:
                self.interrupt("damaged", end + missing)
            self._report(self._continuity.close())
            self._continuity.begin_source()

    def forget(self) -> None:
        with self._lock:
            if self.recorder:
                self.recorder.clear()
            if self.objects:
                self.objects.forget()
            self._continuity, self.newest = Continuity(self._period), None
            self._is_afresh, self.resumes_from = True, None
            self._past_gaps.clear()

    def follow_record(self) -> None:
        """Say that what comes next is new, and replaces nothing."""
        self.resumes_from, self._is_afresh = None, True

    def go_on_from(self, item: Item) -> None:
        """After a kill, the archive is ahead of the memory. What is watched again replaces that."""
        if self.resumes_from is None or self.recorder is None or not isinstance(item, Frame):
            return
        self.recorder.cut(item.time)
        try:
            last = self.recorder.reader().last()
        except StorageError:
            last = None
        self._is_afresh |= last is None or last.t0 > self.resumes_from + SLACK
        self._continuity.reached = self.resumes_from = None

    def _look(self, frame: Frame, alerts: Iterable[str], *, follows_gap: bool) -> Observation:
        recorder, watch, observer = self.recorder, self.objects, self.observer
        assert recorder and watch
        if observer.index:
            recorder.index_one_more(observer.vector_of)
        names, is_following = self.zones.names, watch.is_following
        alerts = [
            text for text in alerts if not (is_following and condition_of(text, names).subject)
        ]
        afresh = bool(follows_gap or self._is_afresh or recorder.trouble)
        self._told = self._told or watch.tell(frame.time)  # which an interrupt must not lose
        seen = observer.look(frame, alerts, afresh=afresh, told=self._told)
        watch.note(seen)
        self._told = None
        return dataclasses.replace(seen, is_followed=watch.is_following)

    def _follow(self, shot: Shot, alerts: Iterable[str]) -> list[Sighting]:
        """A shot counts only after a frame, which has told where the record stands."""
        if self.objects is None or self.newest is None:
            return []
        return self.objects.take(self.masks.cover_shot(shot), alerts)

    def _lose_sight(self) -> None:
        if self.objects:
            self.objects.lose_sight()

    def _masked(self, frame: Frame) -> Frame:
        if (masks := self.masks.meeting(frame)) != self.masks:
            self.set_masks(masks)
        for warning in masks.warnings():
            self._events.warn_once(warning)
        return masks.cover(frame)

    def _end_gap(self, gap: GapEvent | None, time: float) -> list[Entry]:
        """`gap` is what the item at this time shows, which may be less than the outage seemed."""
        outage = self.outage
        if self.recorder and outage and outage.t1 > time:
            self.recorder.retract(max(time, outage.t0))
        if gap is None:
            return []
        if self.recorder:
            self.recorder.add_gap(gap)
        self._report(gap)
        is_brief = gap.cause == "dropped" and gap.t1 - gap.t0 < _LONG_DROP
        if (outage and self._has_broken) or is_brief:
            return []
        self._lose_sight()
        return [Break(gap.t0)]

    def _note(self, item: Item, seen: Observation | None, since: float) -> None:
        self._continuity.note(item)
        if isinstance(item, Frame):
            self.newest, self._is_afresh = item, False
        if self.recorder and seen:
            self.recorder.add_frame(seen, since)
        elif self.recorder:
            self.recorder.add_sound(min(since, item.time), self._continuity.reached or 0.0)

    def _report(self, gap: GapEvent | None) -> None:
        if gap and gap.t1 > gap.t0:
            self._past_gaps.append(gap)
            self._events.publish(gap)
