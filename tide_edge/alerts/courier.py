"""Takes the outbox's notices to one destination, in order, on a thread of its own."""

import threading
import time
from collections.abc import Callable, Sequence

from tide_edge.alerts.delivery import DeliveryError, Destination
from tide_edge.alerts.digest import pictured
from tide_edge.alerts.notices import LATE, Notice
from tide_edge.alerts.outbox import Outbox
from tide_edge.errors import InputError

_FIRST_RETRY, _LAST_RETRY = 0.5, 30.0  # seconds
_LAST_RETRY_IF_REFUSED = 300.0  # services ban whoever keeps failing to sign in, or to slow down
_LONGEST_WAIT = 3600.0  # that a destination may ask for
_PACE = 1.0  # seconds between two messages to a person, which is Telegram's limit for a chat
_FEW, _DIGEST = 3, 5000  # notices that go to a person one by one, and the most in one digest
_SUSPECT = 3  # failed attempts, after which the picture may be the cause of any answer


class Courier:
    """It warns when deliveries begin to fail, and not of each attempt.

    `dress` gives a notice the stream's name and masks, as they are when it is sent.
    """

    def __init__(
        self,
        outbox: Outbox,
        destination: Destination,
        dress: Callable[[Notice], Notice],
        warn: Callable[[str], None],
    ) -> None:
        self.destination, self.account = destination, outbox.accounts[destination.key]
        self.sent = 0
        self.trouble: str | None = None  # why the last attempt failed
        self.remark: str | None = None  # why the last picture was left out
        self._outbox, self._dress, self._warn = outbox, dress, warn
        self._failures, self._is_stopped = 0, False
        self._rest = threading.Event()  # set to cut a pause short
        threading.Thread(target=self._run, name="tide-edge-courier", daemon=True).start()

    def redirect(self, destination: Destination) -> None:
        """Go on with the same output, which has another password or another name for the stream."""
        old, self.destination = self.destination, destination
        old.close(for_good=True)
        self._rest.set()

    def send(self, notices: Sequence[Notice]) -> None:
        """Make one attempt. If the picture may be what is refused, make another without it."""
        destination, notices = self.destination, list(map(self._dress, notices))
        try:
            destination.check_privacy()  # as an earlier release may have stored the address
            destination.send(notices)
        except InputError as error:
            raise DeliveryError(str(error), 403) from None
        except DeliveryError as error:
            is_suspect = error.status >= 500 and self._failures >= _SUSPECT
            if not (
                any(one.jpeg for one in notices) and (error.is_about_the_message or is_suspect)
            ):
                raise
            destination.send([one.but(jpeg=None) for one in notices])
            if self.remark != str(error):
                self._warn(f"alerts go to {destination.name} without their pictures: {error}")
            self.remark = str(error)
        else:
            self.remark = None if any(one.jpeg for one in notices) else self.remark

    def hurry(self) -> None:
        """Try again now."""
        if self.trouble:
            self._rest.set()

    def close(self, deadline: float, *, for_good: bool = False) -> None:
        """Go on delivering until the deadline at most."""
        with (changed := self._outbox.changed):
            changed.wait_for(lambda: not self._is_behind, deadline - time.monotonic())
            self._is_stopped = True
            changed.notify_all()
        self._rest.set()
        self.destination.close(for_good=for_good)

    @property
    def _is_behind(self) -> bool:
        return self.account.reached < self._outbox.released

    def _run(self) -> None:
        while True:
            with self._outbox.changed:
                self._outbox.changed.wait_for(lambda: self._is_behind or self._is_stopped)
            if self._is_stopped:
                return
            self._rest.wait(self._deliver())
            self._rest.clear()

    def _deliver(self) -> float:
        """Send what comes next, and return the seconds to pause for."""
        is_for_people = self.destination.is_read_by_people
        last, notices = self._next()
        try:
            if notices:
                self.send(notices)
        except Exception as error:  # a library's fault must not end the deliveries
            failure = (
                error
                if isinstance(error, DeliveryError)
                else DeliveryError(f"a fault ({type(error).__name__})")
            )
            # A service that refuses even plain text refuses the address, which may be put right.
            is_final = failure.is_about_the_message and not is_for_people
            self._complain(failure, is_final=is_final)
            if not is_final:
                return self._backoff(failure)
            self._outbox.settle(self.account, last, notices, str(failure))
        else:
            self.trouble = None if notices else self.trouble
            with self._outbox.changed:  # so that `close` returns with the count complete
                self._outbox.settle(self.account, last, notices)
                self.sent += len(notices)  # last, so that no kill repeats what is shown as sent
        self._failures = 0
        return _PACE if notices and is_for_people else 0.0

    def _next(self) -> tuple[int, list[Notice]]:
        """Return one notice or a digest's, and the number that sending them reaches."""
        outbox = self._outbox
        last, due = outbox.due(self.account, _DIGEST if self.account.is_read_by_people else 1)
        if 1 < len(due) <= _FEW and not all(one.is_repeat for _, one in due):
            last, due = due[0][0], due[:1]
        shown = pictured([one for _, one in due]) if len(due) > 1 else [0]
        notices = []
        for place, (number, one) in enumerate(due):
            jpeg, delay = outbox.picture(number) if place in shown else None, time.time() - one.unix
            is_late = delay >= LATE or number <= outbox.inherited
            notices.append(one.but(jpeg=jpeg, delay=max(0.0, delay), is_late=is_late))
        return last, notices

    def _complain(self, failure: DeliveryError, *, is_final: bool) -> None:
        # One that asks for a pause may name another length each time.
        if str(failure) != self.trouble and not (failure.wait and self.trouble):
            sequel = "that one is given up" if is_final else "trying again"
            self._warn(f"cannot send an alert to {self.destination.name}: {failure}; {sequel}")
        self.trouble = str(failure)

    def _backoff(self, failure: DeliveryError) -> float:
        longest = _LAST_RETRY_IF_REFUSED if 400 <= failure.status < 500 else _LAST_RETRY
        self._failures += 1
        pause = min(_FIRST_RETRY * 2.0 ** min(self._failures - 1, 16), longest)
        return max(pause, min(failure.wait, _LONGEST_WAIT))
