"""Puts a session's alerts and troubles into an outbox, and keeps a courier for each output."""

import contextlib
import math
import queue
import secrets
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tide_edge.alerts.cooldown import Cooldown
from tide_edge.alerts.courier import Courier
from tide_edge.alerts.delivery import Destination
from tide_edge.alerts.notices import Notice
from tide_edge.alerts.outbox import Account, Outbox
from tide_edge.alerts.troubles import Troubles
from tide_edge.archive.curtain import painted
from tide_edge.archive.objects import Objects
from tide_edge.errors import StorageError
from tide_edge.events import AlertEndEvent, AlertEvent, Event
from tide_edge.session import Session
from tide_edge.site.captioner import Captioner
from tide_edge.site.lookout import Lookout
from tide_edge.units import Picture

_PATIENCE = 8.0  # seconds that an alert waits for its sentence, before it goes without one
_MOST_UNDESCRIBED = 100  # past this, the rest skip their sentences, which empties the queue at once
_BEAT = 0.5  # seconds between two looks for trouble


@dataclass(frozen=True)
class _Draft:
    """A notice that is in the outbox, and not yet released. The times are monotonic."""

    number: int
    notice: Notice
    encoded: Picture | None = None
    described_by: float = 0.0
    due: float = 0.0


class Notifier:
    """It never holds the session up. As a subscriber, it keeps the outputs told of what occurs.

    `on_notice` is called with each alert once it has its sentence, on a thread of the notifier's.
    """

    def __init__(
        self,
        session: Session,
        outbox: Outbox,
        stream: str,
        cooldown: float,
        warn: Callable[[str], None],
        on_notice: Callable[[Notice], None] = lambda _: None,
        lookout: Lookout | None = None,
    ) -> None:
        self.outbox, self.stream, self.cooldown = outbox, stream, Cooldown(cooldown)
        self.couriers: dict[str, Courier] = {}  # by their destinations' keys
        self._session, self._warn, self._on_notice = session, warn, on_notice
        self._captioner, self._lookout = Captioner(session, warn), lookout or Lookout(session)
        self._drafts: queue.SimpleQueue[_Draft | None] = queue.SimpleQueue()
        self._drafting = threading.Lock()  # so that drafts are in the order of their numbers
        self._urgent = 0  # the last alert about an object, for which no sentence may be waited
        self._shown: dict[str, bool] | None = None
        self._showing = threading.Lock()
        self._is_closed = threading.Event()
        self._thread = threading.Thread(target=self._run, name="tide-edge-notifier", daemon=True)
        self._thread.start()
        threading.Thread(target=self._keep_watch, name="tide-edge-lookout", daemon=True).start()
        session.record.pass_alerts_to(self._take)

    def __call__(self, _: Event) -> None:
        self.show_alerts()

    def send_to(self, destinations: Sequence[Destination], stream: str | None = None) -> None:
        """Replace the outputs, or the stream's name. One that stays keeps what waits for it."""
        with self._showing:
            is_renamed, self.stream = stream not in (None, self.stream), stream or self.stream
            wanted, old = {one.key: one for one in destinations}, self.couriers
            for key in old.keys() - wanted.keys():
                old[key].close(0, for_good=True)
            for account in self.outbox.open_accounts(list(wanted.values())):
                self._tell_of(account, "not delivered to {}, which is no longer an output")
            for key in wanted.keys() & old.keys():
                if is_renamed or wanted[key].url != old[key].destination.url:
                    old[key].redirect(wanted[key])
            self.couriers = {
                key: old.get(key) or Courier(self.outbox, one, self._dressed, self._warn)
                for key, one in wanted.items()
            }
            self._shown = None
        self.show_alerts()

    def show_alerts(self) -> None:
        """Tell the destinations if the alerts have changed. Any event does this too."""
        with self._showing:
            occurring = self._session.occurring
            alerts = {text: text in occurring for text in self._session.alerts}
            for courier in self.couriers.values() if alerts != self._shown else ():
                courier.destination.show(self.stream, alerts)
            self._shown = alerts

    def test(self, courier: Courier) -> None:
        """Send an alert named "a test" at once, or raise the `DeliveryError`."""
        notice, _ = self._captioner.notice_of(AlertEvent(self._session.time, "a test", 1.0))
        courier.send([notice.but(id=secrets.token_hex(12), description="This is a test.")])
        courier.hurry()

    def close(self, patience: float, *, for_good: bool = False) -> None:
        """Go on delivering for so many seconds at most. What is left waits for the next start."""
        if self._is_closed.is_set():
            return
        deadline = time.monotonic() + patience
        self._is_closed.set()
        self._drafts.put(None)
        self._thread.join(patience / 2)
        self.outbox.release(self.outbox.last)
        for courier in self.couriers.values():
            courier.close(deadline, for_good=for_good)
        is_kept = not for_good and self.outbox.flush()
        for courier in self.couriers.values():
            sequel = ", and will be sent after the next start" * is_kept
            self._tell_of(courier.account, "not delivered to {}" + sequel)

    def _take(self, event: AlertEvent | AlertEndEvent) -> None:
        notice, encoded = self._captioner.notice_of(event)
        hold, now = self.cooldown.hold(event), time.monotonic()
        is_described = not (hold or notice.object) and self._drafts.qsize() < _MOST_UNDESCRIBED
        with self._drafting:
            number, notice = self.outbox.put(notice.but(is_repeat=bool(hold)))
            self._urgent = number if notice.object and notice.is_for_people else self._urgent
            self._drafts.put(
                _Draft(number, notice, encoded, now + _PATIENCE * is_described, now + hold)
            )

    def _keep_watch(self) -> None:
        troubles = Troubles(self.outbox.troubles, time.time())
        while not self._is_closed.wait(_BEAT):
            self.outbox.flush()
            present, t = self._lookout() if self.couriers else {}, round(self._session.time, 3)
            with self._drafting, self.outbox.changed:
                for notice in troubles.follow(present, t, time.time(), _BEAT):
                    self._drafts.put(_Draft(*self.outbox.put(notice.but(id=secrets.token_hex(12)))))

    def _run(self) -> None:
        """A notice takes along any repeats that are held before it, which keeps the order."""
        last, due = 0, math.inf
        while True:
            with contextlib.suppress(queue.Empty):
                wait = min(max(0.0, due - time.monotonic()), threading.TIMEOUT_MAX)
                if (draft := self._drafts.get(timeout=wait)) is None:
                    return
                if isinstance(draft.notice.event, AlertEvent):
                    self._describe(draft, draft.notice.event)
                last, due = draft.number, min(due, draft.due)
            if time.monotonic() >= due:
                self.outbox.release(last)
                due = math.inf

    def _describe(self, draft: _Draft, alert: AlertEvent) -> None:
        notice, jpeg = draft.notice, draft.notice.jpeg

        def has_time() -> bool:
            return time.monotonic() < draft.described_by and self._urgent < draft.number

        if text := jpeg and self._captioner.sentence(jpeg, draft.encoded, has_time):
            self.outbox.amend(draft.number, notice := notice.but(description=text))
            if recorder := self._session.record.recorder:
                recorder.describe(alert, text)
        self._on_notice(notice.but(stream=self.stream))

    def _dressed(self, notice: Notice) -> Notice:
        """A mask may have been added while the notice waited."""
        try:
            jpeg = notice.jpeg and self._masked(notice.jpeg, notice.object)
        except StorageError:
            jpeg = None
        return notice.but(stream=self.stream, jpeg=jpeg)

    def _masked(self, jpeg: bytes, object_id: int | None) -> bytes | None:
        """Only the archive knows where in the picture a crop lies."""
        masks, reader = self._session.masks, self._session.archive
        if object_id and masks.areas:
            return Objects(reader).crop(object_id) if reader else None
        return painted(jpeg, masks)

    def _tell_of(self, account: Account, fate: str) -> None:
        if left := account.waiting:
            notices = "1 notice was" if left == 1 else f"{left} notices were"
            self._warn(f"{notices} {fate.format(account.name)}")
