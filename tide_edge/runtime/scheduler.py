"""One thread that does all of a model's computing, a step at a time, for all of its sessions."""

import os
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from time import perf_counter
from typing import Any, Protocol

from tide_edge.errors import EngineError, InputError
from tide_edge.runtime.jobs import Job, Work
from tide_edge.support.exit_guard import delaying_exit

_ANSWER_SHARE = 2 / 3  # the seconds that answers are owed for each second that streams take
_REST_SHARE = 1 / 3  # and that all other work is owed for each second that alerts take
_MOST_SAVED = 3.0  # seconds that answers save up while none is asked for, so that one starts soon
_MOST_DEBT = 0.2  # seconds; answers that ran while no stream had work do not pay for more
# Seconds for which a session that was quiet may go ahead of busy ones. That is enough for a frame
# or an alert's sentence, and a long quiet earns no more.
_MOST_CREDIT = 1.5
_LINGER = 0.002  # seconds that a session's thread gets to bring its next job


class Client(Protocol):
    """What the scheduler needs of a session's lane. All is called with the scheduler's lock."""

    used: dict[Work, float]  # seconds of computing

    def ready(self) -> Iterator[Job[Any]]: ...
    def has_stream_work(self) -> bool: ...
    def has_live_work(self) -> bool: ...
    def begin_step(self, job: Job[Any]) -> None: ...
    def end_step(self, job: Job[Any]) -> None: ...
    def inherit(self) -> None: ...
    def shut(self) -> None: ...


class Scheduler:
    """Alerts go first, and streams and answers share the rest of the time.

    Within each kind, the session that has had least goes next.
    """

    def __init__(self) -> None:
        self.changed = threading.Condition()
        self.busy: list[Client] = []  # the lanes that have jobs
        self._lanes: weakref.WeakSet[Client] = weakref.WeakSet()
        self._is_stopped = False
        self._owed = 0.0  # seconds, to answers
        self._owed_by_alerts = 0.0
        self._level = dict.fromkeys(Work, 0.0)  # the most that a lane had used as its step began
        # What the last lane to run out of jobs had used, and when it did.
        self._rested = (dict.fromkeys(Work, 0.0), 0.0)
        self._thread: threading.Thread | None = None
        self._start()
        _schedulers.add(self)

    @property
    def can_wait(self) -> bool:
        """False on the scheduler's own thread, and once Python has ended its daemon threads."""
        return threading.current_thread() is not self._thread and not sys.is_finalizing()

    def add(self, lane: Client) -> None:
        with self.changed:
            self.check_open()
            self._lanes.add(lane)

    def check_open(self) -> None:
        if self._is_stopped:
            raise InputError("the model is closed")

    def activate(self, lane: Client) -> None:
        """Say that the lane has a job. Precondition: the lock is held."""
        if lane not in self.busy:
            self.busy.append(lane)
        self._start()
        self.changed.notify_all()

    def wake(self) -> None:
        with self.changed:
            self.changed.notify_all()

    def check_can_wait(self) -> None:
        if not self.can_wait:
            raise EngineError("a session cannot be used from a policy or signal, or after the exit")

    def wait_until(self, condition: Callable[[], object]) -> None:
        self.check_can_wait()
        with delaying_exit(), self.changed:
            self.changed.wait_for(condition)

    def stop(self) -> None:
        """Shut every lane, and let the thread end."""
        with self.changed:
            self._is_stopped, lanes = True, list(self._lanes)
            self.changed.notify_all()
        for lane in lanes:
            lane.shut()

    def _start(self) -> None:
        if self._thread is None:
            self._thread = threading.Thread(target=self._run, name="tide-edge-model", daemon=True)
            self._thread.start()

    def _run(self) -> None:
        while self._run_step():  # in a call of its own, so that an idle thread holds no session
            pass

    def _run_step(self) -> bool:
        with self.changed:
            if (chosen := self._await_job()) is None:
                self._thread = None
                return False
            lane, job = chosen
            lane.begin_step(job)
        work, began = job.work, perf_counter()
        is_done = job.advance()
        with self.changed:
            self._charge(lane, work, perf_counter() - began)
            job.is_done = is_done
            lane.end_step(job)
            if lane not in self.busy:
                self._rested = (dict(lane.used), perf_counter())
            self.changed.notify_all()
        return True

    def _await_job(self) -> tuple[Client, Job[Any]] | None:
        while self.busy or not self._is_stopped:
            chosen = self._choose()
            pause = self._pause_before(*chosen) if chosen else None
            if pause == 0:
                return chosen
            del chosen
            self.changed.wait(pause)
        return None

    def _choose(self) -> tuple[Client, Job[Any]] | None:
        slow = (Work.ANSWER, Work.STREAM) if self._owed > 0 else (Work.STREAM, Work.ANSWER)
        is_owed = self._owed_by_alerts > 0
        order = (Work.QUICK, *((*slow, Work.ALERT) if is_owed else (Work.ALERT, *slow)))
        ready = [(lane, job) for lane in self.busy for job in lane.ready()]

        def rank(pair: tuple[Client, Job[Any]]) -> tuple[int, float]:
            return order.index(work := pair[1].work), pair[0].used[work]

        return min(ready, key=rank, default=None)

    def _pause_before(self, lane: Client, job: Job[Any]) -> float:
        """Wait a moment for a session that has had less time and has only just run out of jobs.

        Otherwise one that pushes many small things would get one of them for each long step.
        """
        used, since = self._rested
        if job.work is Work.QUICK or used[job.work] >= lane.used[job.work]:
            return 0
        return max(0, since + _LINGER - perf_counter())

    def _charge(self, lane: Client, work: Work, seconds: float) -> None:
        if work is Work.QUICK:
            return
        level = self._level[work] = max(self._level[work], lane.used[work])
        lane.used[work] = max(lane.used[work], level - _MOST_CREDIT) + seconds
        if work is Work.ALERT:
            self._owed_by_alerts = min(self._owed_by_alerts + seconds * _REST_SHARE, _MOST_DEBT)
            return
        self._owed_by_alerts = max(self._owed_by_alerts - seconds, -_MOST_CREDIT)
        if work is Work.ANSWER:
            self._owed = max(self._owed - seconds, -_MOST_DEBT)
        else:
            # A camera that waits falls behind, so answers count as one rival among those.
            rivals = 1 + sum(other.has_live_work() for other in self.busy if other is not lane)
            earned = seconds * _ANSWER_SHARE / rivals
            self._owed = min(self._owed + earned, max(earned, _MOST_SAVED))

    def _inherit(self) -> None:
        """A fork leaves the other threads behind, with any work of theirs half done."""
        self.changed, self._thread = threading.Condition(), None
        for lane in list(self._lanes):
            lane.inherit()


_schedulers: weakref.WeakSet[Scheduler] = weakref.WeakSet()


def _after_fork() -> None:
    for scheduler in list(_schedulers):
        scheduler._inherit()


os.register_at_fork(after_in_child=_after_fork)
