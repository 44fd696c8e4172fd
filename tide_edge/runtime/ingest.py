"""Perceives a live source as it comes, on a thread of its own, and notices when it falls silent."""

import math
import threading
import time as wall
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from tide_edge.errors import StorageError
from tide_edge.events import Cause, WarningEvent
from tide_edge.perception.freeze import Freeze
from tide_edge.runtime.clock import Incoming, Place
from tide_edge.runtime.perceiver import Break, Entry
from tide_edge.runtime.pipeline import Pipeline
from tide_edge.sources.frames import Frame
from tide_edge.sources.live.feed import Feed
from tide_edge.sources.shots import Shot
from tide_edge.sources.tracks import Item, order_of
from tide_edge.support.times import SLACK, STALL

_BEAT = 0.5  # seconds between two looks at a source that is silent
_LEAP = 2.0  # seconds between two frames' times; silence gets longer, as frames may be late
_PAUSE = 1.0  # seconds between two sources that are no gap
_GLANCE = 0.002  # seconds between two looks at the model, for an item that may wait for it


@dataclass(frozen=True)
class Nature:
    """What kind of source fills a feed."""

    is_recording: bool  # a file at its own speed, which misses nothing when it is late
    is_now: bool  # it keeps pace with the clock, so the archive gets its time of day
    is_patient: bool  # an item that is early may wait for the model until its time

    @property
    def is_camera(self) -> bool:
        return self.is_now and not self.is_recording


class Ingest:
    """`end` is in the feed's own time, and `place` ties that to the session's.

    With an archive it runs ahead of the model. Without one nothing can wait on the disk, so the
    model calls `take_one` when it is ready, and the thread only keeps watch.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        feed: Feed,
        place: Place,
        end: float,
        nature: Nature,
        wake: Callable[[], None],
    ) -> None:
        self.runs_ahead = pipeline.recorder is not None
        self.is_over = False
        self.failure: BaseException | None = None
        self._pipeline, self._perceiver, self._feed = pipeline, pipeline.perceiver, feed
        self._place, self._resumed_after, self._end = place, place.last, end
        self._nature, self._wake = nature, wake
        self._freeze = Freeze() if nature.is_camera else None
        self._taking: float | None = None  # the time of the item in hand
        self._has_begun = self._has_warned = False
        # A time of the stream, and the moment at which it was there.
        self._mark = (place.start + place.offset, wall.monotonic())
        self._is_tied = False  # whether the stream's time goes on by the clock from the record's
        self._stop, self._lock = threading.Event(), threading.Lock()
        self._thread = threading.Thread(target=self._run, name="tide-edge-ingest", daemon=True)

    def start(self) -> None:
        if self._nature.is_camera:
            self._go_on_by_the_clock()
        if not (self._nature.is_recording or self._is_tied) and self._perceiver.reached:
            self._put([Break(self._perceiver.end)])  # nobody knows how long ago that was
        if watch := self._perceiver.objects:
            watch.is_live = True
        self._thread.start()

    def stop(self) -> None:
        self._stop.set()
        if self._thread.is_alive() and self._thread is not threading.current_thread():
            with self._lock:  # so that nothing is written after this
                pass
        if watch := self._perceiver.objects:
            watch.is_live = False

    def is_behind(self, time: float) -> bool:
        """Whether something up to this time of the feed has yet to be perceived."""
        item = self._feed.peek()  # first, as an item is in hand before it leaves the feed
        times = [self._taking, item.time if item else None]
        return not self.is_over and any(one is not None and one <= time for one in times)

    def take_one(self, until: float = math.inf) -> None:
        with self._lock:
            if self.is_over or self._stop.is_set():
                return
            if (item := self._feed.peek()) is None:
                self.is_over = self._feed.is_over()
            elif item.time >= self._end - SLACK:
                self.is_over = True
            elif item.time <= until:
                self._taking = item.time
                try:
                    if (item := self._feed.pop()) and order_of(item) > self._resumed_after:
                        self._perceive(item)
                finally:
                    self._taking = None

    def _run(self) -> None:
        try:
            while not (self.is_over or self._stop.is_set()):
                if not self.runs_ahead:
                    self._stop.wait(_BEAT)
                elif self._may_wait():
                    self._stop.wait(_GLANCE)
                    continue
                else:
                    self._feed.await_news(_BEAT)
                    self.take_one()
                for warning in self._feed.warnings():
                    self._pipeline.events.publish(warning)
                self._keep_watch()
                self._wake()
        except Exception as error:  # to be raised on the thread that watches
            self.failure = error
        finally:
            self.is_over |= self.runs_ahead or self.failure is not None
            self._wake()

    def _may_wait(self) -> bool:
        item = self._feed.peek() if self._nature.is_patient and self._pipeline.backlog else None
        return item is not None and item.time > self._place.start + self._feed.now()

    def _perceive(self, item: Item) -> None:
        perceiver, place = self._perceiver, self._place
        if isinstance(item, Shot) and not self._has_begun:
            return
        if not self._has_begun and self._is_tied:  # however long the source took to begin
            place.offset = max(self._now() - item.time, (perceiver.reached or 0.0) - item.time)
        self._has_begun = True
        incoming = place.incoming(item, self._pipeline.settings.fps)
        if perceiver.leads(item):
            self._keep_time(incoming, item)
        frozen = self._freeze.since(item) if self._freeze and isinstance(item, Frame) else None
        if frozen is not None:
            since = frozen + place.offset + 1 / self._pipeline.settings.fps
            self._interrupt("stalled", incoming.item.time, round(since, 6))
            return
        patience = math.inf if self._nature.is_recording else _LEAP
        self._put(perceiver.take(incoming, self._pipeline.alerts.conditions, patience))
        if self._has_warned and not perceiver.outage:
            self._has_warned = False
            self._pipeline.events.publish(WarningEvent("the source goes on again"))

    def _keep_time(self, incoming: Incoming, item: Item) -> None:
        feed, time = self._feed, incoming.item.time
        ago = feed.reached - item.time
        if self._nature.is_now and (recorder := self._pipeline.recorder):
            self._perceiver.go_on_from(incoming.item)  # which would remove the tie
            recorder.tie(time, wall.time() - ago)
        early = item.time - self._place.start - feed.now() if self._nature.is_patient else 0.0
        self._mark = (time, wall.monotonic() + max(0.0, early))

    def _now(self) -> float:
        return self._mark[0] + wall.monotonic() - self._mark[1]

    def _go_on_by_the_clock(self) -> None:
        """The time since the record ends is a gap."""
        recorder, outage = self._pipeline.recorder, self._perceiver.outage
        try:
            now = recorder.reader().time_at(wall.time()) if recorder else None
        except StorageError:
            return
        if now is None or (reached := self._perceiver.reached) is None:
            return
        self._mark, self._is_tied = (max(now, self._mark[0]), wall.monotonic()), True
        if outage or now > reached + _PAUSE:
            self._interrupt(outage.cause if outage else "server down", now)

    def _keep_watch(self) -> None:
        with self._lock:
            if self.is_over or self._stop.is_set() or self._nature.is_recording:
                return
            if cause := self._silence():
                if not (self._has_begun or self._is_tied) and (recorder := self._pipeline.recorder):
                    recorder.tie(self._now(), wall.time())
                    self._is_tied = True
                outage = self._perceiver.outage
                if not outage or outage.cause != cause or self._now() >= outage.t1 + _BEAT:
                    self._interrupt(cause, self._now())
            self._note_lost_sound()

    def _silence(self) -> Cause | None:
        """Return why nothing is being seen, if that is so."""
        feed, outage = self._feed, self._perceiver.outage
        if feed.has_frame:
            return None
        if feed.is_lost or (outage and outage.cause == "camera lost"):
            return "camera lost"
        is_awaited = self._perceiver.reached is not None and (self._has_begun or self._is_tied)
        if is_awaited and self._now() > self._mark[0] + self._perceiver.patience(STALL):
            return "stalled"
        return outage.cause if outage and not self._has_begun else None

    def _interrupt(self, cause: Cause, until: float, since: float | None = None) -> None:
        before = self._perceiver.outage
        self._put(self._perceiver.interrupt(cause, until, since))
        if cause == "stalled" and self._has_begun and self._perceiver.outage and not before:
            self._has_warned = True
            self._pipeline.events.publish(WarningEvent("the source has stalled"))

    def _note_lost_sound(self) -> None:
        """A frame that the model missed is still in the archive, but sound is not."""
        backlog, recorder = self._pipeline.backlog, self._pipeline.recorder
        if recorder and (lost := backlog.lost_sound) and lost[1] >= lost[0] + STALL:
            backlog.lost_sound = None
            self._pipeline.events.publish(self._perceiver.lose_sound(*lost))

    def _put(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            self._pipeline.backlog.put(entry, is_wanted=bool(self._pipeline.alerts.conditions))
