"""A session's place in the scheduler: its jobs, and how other threads wait for them."""

import contextlib
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from tide_edge.engine.interrupt import Interrupt
from tide_edge.errors import EngineError, InputError
from tide_edge.events import Event
from tide_edge.runtime.event_stream import EventStream
from tide_edge.runtime.jobs import Job, Steps, Work, in_one_step
from tide_edge.runtime.scheduler import Scheduler

T = TypeVar("T")

_OF_STREAMS = (Work.ALERT, Work.STREAM)
_CLOSED = "the session is closed"
_FORKED = (
    "another thread was using this session or model when the process forked; make a new one here, "
    "or start the process with multiprocessing.get_context('spawn')"
)


class Lane:
    """Queued jobs run one after another. A background job takes its steps in between theirs."""

    def __init__(self, scheduler: Scheduler) -> None:
        self.events = EventStream()
        self.interrupt = Interrupt()  # is set for the rest of one step at most
        self.used = dict.fromkeys(Work, 0.0)
        self.wake = scheduler.wake
        self._scheduler = scheduler
        self._on_shut: Callable[[], Callable[[], None] | None] = lambda: None
        self._queue: list[Job[Any]] = []
        self._background: list[Job[Any]] = []
        self._running: Job[Any] | None = None
        self._holder: int | None = None  # the only thread whose jobs may run
        self._is_closed = self._is_forked = False
        scheduler.add(self)

    def close_with_model(self, method: Callable[[], None]) -> None:
        """Have `method` called when the model is closed, if its object still exists by then."""
        self._on_shut = weakref.WeakMethod(method)
        self._scheduler.check_open()

    def submit(self, steps: Steps[T], *, in_background: bool = False) -> Job[T]:
        return self._add(Job(steps), self._background if in_background else self._queue)

    def run(self, steps: Steps[T]) -> T:
        return self.result_of(self.submit(steps))

    def call(self, action: Callable[[], T]) -> T:
        return self.run(in_one_step(action))

    def result_of(self, job: Job[T]) -> T:
        self.wait_until(lambda: job.is_done)
        return job.result()

    def wait_until(self, condition: Callable[[], object]) -> None:
        """Wait for the scheduler to make `condition` true, and meanwhile serve the subscribers."""
        self._check_not_forked()
        if self._holder == threading.get_ident():  # a subscriber may be waiting for the hold to end
            self._scheduler.wait_until(condition)
            return
        is_met: object = False
        while not is_met:
            self._scheduler.wait_until(lambda: condition() or self.events.can_deliver)
            is_met = condition()
            self.events.deliver()

    def drain(self) -> list[Event]:
        with self._scheduler.changed:
            return self.events.drain()

    @property
    def is_idle(self) -> bool:
        """Whether no job is queued."""
        return not self._queue

    def announce_if_idle(self, events: Sequence[Event]) -> bool:
        """For work done on the caller's thread, whose events must not mix with those of a job."""
        with self._scheduler.changed:
            self._check_not_forked()
            if self._queue or self._holder is not None or self._is_closed:
                return False
            for event in events:
                self.events.announce(event)
        self.events.deliver()
        return True

    def is_contended(self) -> bool:
        """Whether the first job is in the way of other work. Precondition: this is a `when`."""
        others = (lane for lane in self._scheduler.busy if lane is not self)
        return (
            len(self._queue) > 1
            or bool(self._background)
            or any(lane.has_stream_work() for lane in others)
        )

    def cut_short(self, job: Job[Any]) -> None:
        """Interrupt the job's step, if it is in one."""
        with self._scheduler.changed:
            if self._running is job:
                self.interrupt.set()

    def stop(self, job: Job[Any]) -> None:
        """End a job between two steps, and wait for that if this thread can."""
        with self._scheduler.changed:
            job.stopped_by = job.stopped_by or InputError("the work was stopped")
            self.cut_short(job)
            self.wake()
        if self._scheduler.can_wait and not self._is_forked:
            self._scheduler.wait_until(lambda: job.is_done)

    @contextlib.contextmanager
    def held(self, *, urgently: bool = False) -> Iterator[None]:
        """Let only this thread's jobs run. `urgently` interrupts a step, and jumps the queue."""
        me = threading.get_ident()
        if self._holder == me:
            self.call(lambda: None)  # which waits for an answer that this thread began
            yield
            return

        def grant() -> None:
            self._holder = me

        job = self._add(Job(in_one_step(grant), is_urgent=urgently), self._queue)
        try:
            self._scheduler.wait_until(lambda: job.is_done)
            job.result()
            yield
        finally:
            self.stop(job)
            with self._scheduler.changed:
                self._holder = None if self._holder == me else self._holder
                self.wake()

    def close(self) -> None:
        """End every job with an error, and refuse new ones."""
        with self._scheduler.changed:
            self._is_closed, jobs = True, self._background + self._queue
            for job in jobs:
                job.stopped_by = InputError(_CLOSED)
        for job in jobs:
            self.stop(job)

    # The rest is for the scheduler.

    def ready(self) -> Iterator[Job[Any]]:
        yield from (job for job in self._background + self._queue if job.stopped_by)
        yield from (job for job in self._next_jobs() if job.step.when())

    def has_stream_work(self) -> bool:
        return any(job.work in _OF_STREAMS and job.step.when() for job in self._next_jobs())

    def has_live_work(self) -> bool:
        """Whether its live source waits among the streams, and not as an alert's work."""
        is_live = any(job.work is Work.STREAM for job in self._background[:1])
        return is_live and self.has_stream_work()

    def begin_step(self, job: Job[Any]) -> None:
        self._running = job

    def end_step(self, job: Job[Any]) -> None:
        self._running = None
        self.interrupt.clear()
        if job.is_done:
            (self._queue if job in self._queue else self._background).remove(job)
            if not self._queue and not self._background:
                self._scheduler.busy.remove(self)

    def inherit(self) -> None:
        me = threading.get_ident()
        self.events.inherit()
        is_others = self._holder not in (None, me) or any(job.owner != me for job in self._queue)
        if self._running or self._background or is_others:
            self._is_forked = True
        if self._is_forked and self in self._scheduler.busy:
            self._scheduler.busy.remove(self)

    def shut(self) -> None:
        if on_shut := self._on_shut():
            on_shut()
        self.close()

    def _next_jobs(self) -> list[Job[Any]]:
        if self._holder is not None:
            return [job for job in self._queue[:1] if job.owner == self._holder]
        is_urgent = any(job.is_urgent for job in self._queue)
        return self._queue[:1] + ([] if is_urgent else self._background)

    def _add(self, job: Job[T], jobs: list[Job[Any]]) -> Job[T]:
        with self._scheduler.changed:
            self._check_not_forked()
            self._scheduler.check_can_wait()
            if self._is_closed:
                raise InputError(_CLOSED)
            self._scheduler.check_open()
            jobs.insert(self._place_of(job), job)
            if job.is_urgent and self._running and self._holder is None:
                self.interrupt.set()
            self._scheduler.activate(self)
        return job

    def _place_of(self, job: Job[Any]) -> int:
        """No job goes ahead of the holder's, or of an answer, which has cells in the KV cache."""
        if not job.is_urgent and job.owner != self._holder:
            return len(self._queue)
        is_answering = any(first.step.work is Work.ANSWER for first in self._queue[:1])
        place = int(is_answering and self._holder is None)
        while place < len(self._queue) and self._queue[place].owner == self._holder:
            place += 1
        return place

    def _check_not_forked(self) -> None:
        if self._is_forked:
            raise EngineError(_FORKED)
