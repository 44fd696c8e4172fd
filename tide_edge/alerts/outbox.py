"""Delivers notices to one destination in order, on a thread of its own, and tries again."""

import threading
from collections import deque
from collections.abc import Callable
from time import monotonic

from tide_edge.alerts.notices import DeliveryError, Destination, Notice

MOST_WAITING = 100  # notices; past this the oldest is given up
_LONGEST_WAIT = 3600.0  # seconds, after which a notice is given up
_FIRST_RETRY, _LAST_RETRY = 0.5, 30.0


class Outbox:
    """It warns when deliveries begin to fail, and not of each attempt."""

    def __init__(self, destination: Destination, warn: Callable[[str], None]) -> None:
        self.destination, self._warn = destination, warn
        self.sent = self.lost = 0
        self.trouble: str | None = None  # why the last attempt failed
        self._waiting: deque[tuple[Notice, float]] = deque()  # each with when it is given up
        self._changed = threading.Condition()
        self._is_closed = False
        threading.Thread(target=self._run, name="tide-edge-outbox", daemon=True).start()

    def __len__(self) -> int:
        return len(self._waiting)

    def put(self, notice: Notice) -> None:
        with self._changed:
            if len(self._waiting) == MOST_WAITING:
                del self._waiting[1]  # the first may be on its way
                self.lost += 1
            self._waiting.append((notice, monotonic() + _LONGEST_WAIT))
            self._changed.notify_all()

    def close(self, deadline: float, *, for_good: bool = False) -> None:
        """Go on delivering until the deadline at most."""
        with self._changed:
            self._changed.wait_for(lambda: not self._waiting, deadline - monotonic())
            self._is_closed, left = True, len(self._waiting)
            self._changed.notify_all()
        if left:
            notices = "1 notice was" if left == 1 else f"{left} notices were"
            self._warn(f"{notices} not delivered to {self.destination.name}")
        self.destination.close(for_good=for_good)

    def _run(self) -> None:
        retry = _FIRST_RETRY
        while first := self._first():
            notice, expiry = first
            failure = self._attempt(notice)
            with self._changed:
                if failure and not failure.is_final and monotonic() < expiry:
                    self._changed.wait_for(lambda: self._is_closed, retry)
                    retry = min(2 * retry, _LAST_RETRY)
                    continue
                self._waiting.popleft()
                self.sent, self.lost = self.sent + (not failure), self.lost + bool(failure)
                retry = _FIRST_RETRY
                self._changed.notify_all()

    def _first(self) -> tuple[Notice, float] | None:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._is_closed)
            return None if self._is_closed else self._waiting[0]

    def _attempt(self, notice: Notice) -> DeliveryError | None:
        try:
            self.destination.send(notice)
        except DeliveryError as error:
            if str(error) != self.trouble:
                sequel = "" if error.is_final else "; trying again"
                self._warn(f"cannot send an alert to {self.destination.name}: {error}{sequel}")
            self.trouble = str(error)
            return error
        self.trouble = None
        return None
