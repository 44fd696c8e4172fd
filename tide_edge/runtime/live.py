"""Follows a live source in the background, so that it is watched while an answer is written."""

import math
from collections import deque
from concurrent.futures import Future

from tide_edge.events import DropEvent, MarkEvent
from tide_edge.hub.speech_models import Downloading
from tide_edge.runtime.clock import Incoming, Place
from tide_edge.runtime.jobs import Job, Step, Steps, Work
from tide_edge.runtime.lane import Lane
from tide_edge.runtime.pipeline import Pipeline
from tide_edge.runtime.playback import Events
from tide_edge.runtime.segment_queue import Mark
from tide_edge.sources.frames import Frame
from tide_edge.sources.live.feed import Feed
from tide_edge.sources.sound import Sound
from tide_edge.sources.tracks import end_of, order_of
from tide_edge.support.times import SLACK

_MOST_UNREAD = 1024  # events; with more, nobody is reading, and the feed is left to drop frames
_MOST_PARKED = 3000  # pieces of sound, five minutes' worth, that wait for a speech model


class Live:
    """`end` and `marks` are in the feed's own time, and `place` ties that to the session's.

    A feed that `is_now` keeps pace with the clock, so the archive gets its time of day.
    """

    def __init__(
        self,
        lane: Lane,
        pipeline: Pipeline,
        feed: Feed,
        place: Place,
        end: float,
        marks: deque[float],
        *,
        is_now: bool,
    ) -> None:
        self.feed = feed
        self._lane, self._pipeline = lane, pipeline
        self._place, self._resumed_after = place, place.last
        self._end, self._marks, self._is_now = end, marks, is_now
        self._job: Job[None] | None = None
        self._in_hand: deque[Incoming] = deque()  # at most one, until it has been encoded
        self._parked: deque[Incoming] = deque(maxlen=_MOST_PARKED)
        self._download: Future[None] | None = None
        self._passed: Mark | None = None  # the last that the caller has moved on from
        self._is_over = self._is_catching_up = False
        self._counted, self._reported = 0, pipeline.dropped  # the feed's drops, and the pipeline's

    @property
    def lag(self) -> float:
        return round(max(0.0, self.feed.reached + self._place.offset - self._pipeline.time), 3)

    def events(self) -> Events:
        lane, pipeline = self._lane, self._pipeline
        self.feed.on_news = lane.wake
        job = self._job = lane.submit(self._follow(), in_background=True)
        try:
            is_done = False
            while not is_done:
                lane.wait_until(lambda: lane.events.unread or self._new_mark() or job.is_done)
                is_done, mark, events = job.is_done, self._new_mark(), lane.drain()
                lane.wake()
                yield from events
                if mark and not is_done:
                    lane.events.announce(event := MarkEvent(mark.time))
                    yield event
                    self._passed = mark
                    lane.wake()
            job.result()
        finally:
            lane.stop(job)
            pipeline.frames.is_live = False

    def give_way(self) -> None:
        """For a question, abandon the frame that is being encoded if a newer one waits."""
        if self._job and self._lane.is_idle and self._holds_stale_frame():
            self._lane.cut_short(self._job)

    def catch_up(self) -> Steps[None]:
        """Take in what has come by now. Unless alerts need them all, only the newest frame."""
        pipeline, now = self._pipeline, self.feed.reached
        self._leave_mark()
        if not pipeline.alerts.conditions and not pipeline.mark:
            self.feed.drop_backlog()
            if self._holds_stale_frame():
                self._in_hand.clear()
                pipeline.dropped += 1
        self._is_catching_up = True
        try:
            while not (pipeline.mark or pipeline.is_stalled) and self._is_behind(now):
                yield Step(Work.STREAM)
                self._step(math.inf if pipeline.alerts.conditions else now)
        finally:
            self._is_catching_up = False

    def _follow(self) -> Steps[None]:
        pipeline = self._pipeline
        pipeline.frames.is_live = True
        try:
            while not self._is_over or self._in_hand or self._parked or pipeline.queue:
                yield Step(Work.STREAM, when=self._has_work)
                self._step(math.inf)
                self._is_over = self._is_over or self.feed.is_over()
        finally:
            pipeline.queue.remove_marks()

    def _has_work(self) -> bool:
        pipeline = self._pipeline
        if self._is_catching_up or len(self._lane.events.unread) >= _MOST_UNREAD:
            return False
        if self._in_hand or pipeline.has_work or (pipeline.mark and not self._new_mark()):
            return True
        if self._parked and not self._is_downloading():
            return True
        return not (self._parked or pipeline.queue) if self._is_over else self.feed.has_news

    def _step(self, until: float) -> None:
        self._leave_mark()
        for warning in self.feed.warnings():
            self._lane.events.publish(warning)
        try:
            self._pick_up(until)
            self._pipeline.step(self._in_hand)
        except Downloading as download:  # frames go on, and the sound waits for its model
            self._parked.extendleft(self._in_hand)
            self._in_hand.clear()
            self._download = download.done
            download.done.add_done_callback(lambda _: self._lane.wake())
        self._report_drops()

    def _pick_up(self, until: float) -> None:
        if self._in_hand:
            return
        if self._parked and not self._is_downloading():
            self._in_hand.append(self._parked.popleft())
            return
        if self._is_over or (item := self.feed.peek()) is None or item.time > until:
            return
        if item.time >= self._end - SLACK:
            self._is_over = True
        elif self._marks and self._marks[0] < end_of(item) - SLACK:
            self._add_mark(round(self._marks[0] + self._place.offset, 6))
        elif (item := self.feed.pop()) and order_of(item) > self._resumed_after:
            incoming = self._place.incoming(item, self._pipeline.settings.fps)
            if self._is_now and (recorder := self._pipeline.recorder):
                recorder.record_clock(incoming.item.time, ago=self.feed.reached - item.time)
            must_wait = isinstance(item, Sound) and self._is_downloading()
            (self._parked if must_wait else self._in_hand).append(incoming)

    def _add_mark(self, time: float) -> None:
        pipeline = self._pipeline
        pipeline.clock.reach(time)
        pipeline.queue.add(Mark(time, pipeline.present()))
        self._marks.popleft()

    def _new_mark(self) -> Mark | None:
        return mark if (mark := self._pipeline.mark) is not self._passed else None

    def _leave_mark(self) -> None:
        if self._pipeline.mark and not self._new_mark():
            self._pipeline.queue.pop()

    def _is_behind(self, now: float) -> bool:
        item = None if self._is_over else self.feed.peek()
        is_due = item is not None and item.time <= now
        return is_due or bool(self._in_hand) or self._pipeline.has_work

    def _is_downloading(self) -> bool:
        return self._download is not None and not self._download.done()

    def _holds_stale_frame(self) -> bool:
        pipeline = self._pipeline
        if pipeline.alerts.conditions or pipeline.model.family.unit_seconds or pipeline.mark:
            return False
        in_hand = self._in_hand.copy()
        return self.feed.has_frame and any(isinstance(one.item, Frame) for one in in_hand)

    def _report_drops(self) -> None:
        pipeline, in_feed = self._pipeline, self.feed.dropped
        pipeline.dropped += in_feed - self._counted
        if frames := pipeline.dropped - self._reported:
            pipeline.events.publish(DropEvent(pipeline.clock.time, frames, self.lag))
        self._counted, self._reported = in_feed, pipeline.dropped
