"""Works through a live source's backlog in the background, also while an answer is written."""

import math
from collections import deque
from concurrent.futures import Future

from tide_edge.events import DropEvent, MarkEvent
from tide_edge.hub.speech_models import Downloading
from tide_edge.runtime.clock import Place
from tide_edge.runtime.ingest import Ingest, Nature
from tide_edge.runtime.jobs import Job, Step, Steps, Work
from tide_edge.runtime.lane import Lane
from tide_edge.runtime.perceiver import Entry, Perceived
from tide_edge.runtime.pipeline import Pipeline
from tide_edge.runtime.playback import Events
from tide_edge.runtime.segment_queue import Mark
from tide_edge.sources.frames import Frame
from tide_edge.sources.live.feed import Feed
from tide_edge.sources.sound import Sound
from tide_edge.sources.tracks import end_of
from tide_edge.support.times import SLACK

_MOST_UNREAD = 1024  # events; with more, nobody is reading, and the work is left to wait
_MOST_PARKED = 3000  # pieces of sound, five minutes' worth, that wait for a speech model
# A question waits for so many frames, and for so many segments to be stored. If the model is
# further behind than that, the archive answers at once.
_MOMENT = 1.0  # seconds
_FEW_FRAMES, _FEW_STORES = 4, 8


class Live:
    """`end` and `marks` are in the feed's own time, and `place` ties that to the session's.

    While there are alerts, judging is one job and storing another, so that alerts can go first.
    """

    def __init__(
        self,
        lane: Lane,
        pipeline: Pipeline,
        feed: Feed,
        place: Place,
        end: float,
        marks: deque[float],
        nature: Nature,
    ) -> None:
        self.feed = feed
        self.ingest = Ingest(pipeline, feed, place, end, nature, lane.wake)
        self._lane, self._pipeline, self._backlog = lane, pipeline, pipeline.backlog
        self._place, self._marks = place, marks
        self._job: Job[None] | None = None
        self._next: Entry | None = None  # taken from the backlog, while marks come before it
        self._in_hand: deque[Entry] = deque()  # at most one, until it has been encoded
        self._parked: deque[Entry] = deque(maxlen=_MOST_PARKED)
        self._download: Future[None] | None = None
        self._passed: Mark | None = None  # the last that the caller has moved on from
        self._is_catching_up = False
        self._counted, self._reported = self._backlog.lost, pipeline.dropped

    @property
    def lag(self) -> float:
        """A source that is silent is not ahead."""
        is_waiting = self._backlog or self._next or self._in_hand or self.feed.peek()
        ahead = self.feed.reached + self._place.offset - self._pipeline.time
        return round(max(0.0, ahead), 3) if is_waiting or self._pipeline.mark else 0.0

    def events(self) -> Events:
        lane, pipeline, jobs = self._lane, self._pipeline, []
        if not self.ingest.runs_ahead:
            self.feed.on_news = lane.wake
        try:
            self.ingest.start()
            jobs.append(job := lane.submit(self._follow(), in_background=True))
            jobs.append(lane.submit(self._store(), in_background=True))
            self._job, is_done = job, False
            while not is_done:
                lane.wait_until(lambda: lane.events.unread or self._new_mark() or _any_done(jobs))
                is_done, mark, events = _any_done(jobs), self._new_mark(), lane.drain()
                lane.wake()
                yield from events
                if mark and not is_done:
                    lane.events.announce(event := MarkEvent(mark.time))
                    yield event
                    self._passed = mark
                    lane.wake()
            for one in filter(lambda one: one.is_done, jobs):
                one.result()
            if self.ingest.failure:
                raise self.ingest.failure
        finally:
            self.ingest.stop()
            for one in jobs:
                lane.stop(one)
            pipeline.frames.is_live = False

    def give_way(self) -> None:
        """For a question, abandon the frame that is being encoded if a newer one waits."""
        if self._job and self._lane.is_idle and self._holds_stale_frame():
            self._lane.cut_short(self._job)

    def await_record(self) -> None:
        """Wait until the record lacks at most a moment of what has come, but not for the model.

        Precondition: the ingest runs ahead.
        """
        perceiver, now = self._pipeline.perceiver, self.feed.reached

        def is_recent() -> bool:
            lately = now + self._place.offset - _MOMENT
            return perceiver.reached is not None and perceiver.time >= lately

        self._lane.wait_until(lambda: is_recent() or not self.ingest.is_behind(now))

    def catch_up(self) -> Steps[None]:
        """Let the record reach the present, and the model too if it is not far behind."""
        pipeline, ingest, now = self._pipeline, self.ingest, self.feed.reached
        self._leave_mark()
        if ingest.runs_ahead:
            yield Step(Work.QUICK, when=lambda: not ingest.is_behind(now))
        elif self._may_drop:
            self.feed.drop_backlog()
            if self._holds_stale_frame():
                self._in_hand.clear()
                pipeline.dropped += 1
        self._is_catching_up = self._backlog.frames <= _FEW_FRAMES
        try:
            while self._is_catching_up and self._is_behind(now):
                yield Step(self._work)
                self._step(math.inf if pipeline.alerts.conditions else now)
        finally:
            self._is_catching_up = False
        for _ in range(_FEW_STORES):
            if pipeline.can_store and not pipeline.is_stalled:
                yield Step(Work.STREAM)
                pipeline.store()

    def _follow(self) -> Steps[None]:
        pipeline = self._pipeline
        pipeline.frames.is_live = True
        try:
            while not self._is_finished:
                yield Step(self._work, when=self._has_work)
                self._step(math.inf)
        finally:
            pipeline.queue.remove_marks()

    def _store(self) -> Steps[None]:
        pipeline = self._pipeline
        while True:
            yield Step(
                Work.STREAM,
                when=lambda: pipeline.alerts.conditions and pipeline.can_store and self._may_go_on,
            )
            pipeline.store()

    @property
    def _work(self) -> Work:
        return Work.ALERT if self._pipeline.alerts.conditions else Work.STREAM

    @property
    def _may_go_on(self) -> bool:
        return not self._is_catching_up and len(self._lane.events.unread) < _MOST_UNREAD

    @property
    def _may_drop(self) -> bool:
        """Whether a question may pass over frames, which only an archive or an alert would miss."""
        pipeline = self._pipeline
        return not (pipeline.recorder or pipeline.alerts.conditions or pipeline.mark)

    @property
    def _is_finished(self) -> bool:
        if not self.ingest.is_over or self._next or self._in_hand or self._pipeline.has_own_work:
            return False
        return self.feed.is_handed_over or not (
            self._backlog or self._parked or self._pipeline.queue
        )

    def _has_work(self) -> bool:
        pipeline, ingest = self._pipeline, self.ingest
        if not self._may_go_on:
            return False
        if self._next or self._in_hand or self._backlog or self._is_finished:
            return True
        has_work = pipeline.has_own_work if pipeline.alerts.conditions else pipeline.has_work
        if has_work or (pipeline.mark and not self._new_mark()):
            return True
        if self._parked and not self._is_downloading():
            return True
        return not (ingest.runs_ahead or ingest.is_over) and self.feed.has_news

    def _step(self, until: float) -> None:
        pipeline = self._pipeline
        self._leave_mark()
        try:
            self._pick_up(until)
            pipeline.step(self._in_hand, stores=not pipeline.alerts.conditions)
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
        if not (self.ingest.runs_ahead or self._next or self._backlog):
            for warning in self.feed.warnings():
                self._lane.events.publish(warning)
            self.ingest.take_one(until)
        is_leaving = self.ingest.is_over and self.feed.is_handed_over
        if not (self._next or is_leaving) and self._waits_by(until):
            self._next = self._backlog.take()
        if (entry := self._next) is None:
            return
        item = entry.item if isinstance(entry, Perceived) else None
        mark = round(self._marks[0] + self._place.offset, 6) if self._marks else math.inf
        if item and mark < end_of(item) - SLACK:
            self._add_mark(mark)
        else:
            must_wait = isinstance(item, Sound) and self._is_downloading()
            if must_wait and len(self._parked) == _MOST_PARKED:
                oldest = self._parked[0]
                assert isinstance(oldest, Perceived)
                self._backlog.lose_sound(oldest.item.time)
            (self._parked if must_wait else self._in_hand).append(entry)
            self._next = None

    def _waits_by(self, until: float) -> bool:
        time = self._backlog.next_time
        return time is not None and time <= until + self._place.offset + SLACK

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
        pipeline = self._pipeline
        if pipeline.mark or pipeline.is_stalled:
            return False
        is_due = self.ingest.is_behind(now) or (
            self._waits_by(now) and not self.feed.is_handed_over
        )
        return bool(is_due or self._next or self._in_hand or pipeline.has_own_work)

    def _is_downloading(self) -> bool:
        return self._download is not None and not self._download.done()

    def _holds_stale_frame(self) -> bool:
        if not self._may_drop or self._pipeline.model.family.unit_seconds:
            return False
        items = (one.item for one in self._in_hand.copy() if isinstance(one, Perceived))
        return self.feed.has_frame and any(isinstance(item, Frame) for item in items)

    def _report_drops(self) -> None:
        pipeline, lost = self._pipeline, self.feed.dropped + self._backlog.lost
        pipeline.dropped += lost - self._counted
        if frames := pipeline.dropped - self._reported:
            pipeline.events.publish(DropEvent(pipeline.clock.time, frames, self.lag))
        self._counted, self._reported = lost, pipeline.dropped


def _any_done(jobs: list[Job[None]]) -> bool:
    return any(job.is_done for job in jobs)
