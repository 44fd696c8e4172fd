"""A session's one stream of events, for whoever drives the session and for any subscribers."""

import threading
from collections import deque
from collections.abc import Callable

from tide_edge.events import Event, WarningEvent

Subscriber = Callable[[Event], object]


class EventStream:
    """Subscribers are called by threads that wait on the session, and never by the scheduler.

    So a slow subscriber holds up no other session, and a subscriber may itself use the session.
    """

    def __init__(self) -> None:
        self.unread: deque[Event] = deque()  # what `stream` or `push` has yet to hand over
        self._undelivered: deque[tuple[Subscriber, Event]] = deque()
        self._subscribers: tuple[Subscriber, ...] = ()
        self._delivering = threading.Lock()
        self._deliverer: int | None = None
        self._warned: set[str] = set()

    def publish(self, event: Event) -> None:
        self.unread.append(event)
        self.announce(event)

    def announce(self, event: Event) -> None:
        """Tell only the subscribers, of an event that its own caller gets by other means."""
        self._undelivered.extend((subscriber, event) for subscriber in self._subscribers)

    def warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            self.publish(WarningEvent(message))

    def drain(self) -> list[Event]:
        """Precondition: the scheduler's lock is held, or this is a job."""
        return [self.unread.popleft() for _ in range(len(self.unread))]

    def subscribe(self, subscriber: Subscriber) -> Callable[[], None]:
        """The subscriber first hears of what is still unread. Return a function that ends this."""

        def own(event: Event) -> object:  # the same subscriber may be given twice
            return subscriber(event)

        def unsubscribe() -> None:
            self._subscribers = tuple(one for one in self._subscribers if one is not own)
            self.deliver()

        self._undelivered.extend((own, event) for event in self.unread.copy())
        self._subscribers += (own,)
        return unsubscribe

    @property
    def can_deliver(self) -> bool:
        return bool(self._undelivered) and self._deliverer is None

    def deliver(self) -> None:
        """Call the subscribers in order, one at a time. What they raise is raised here."""
        me = threading.get_ident()
        if self._deliverer == me:  # a subscriber is using the session
            return
        with self._delivering:
            self._deliverer = me
            try:
                while self._undelivered:
                    subscriber, event = self._undelivered.popleft()
                    subscriber(event)
            finally:
                self._deliverer = None

    def inherit(self) -> None:
        """Forget a delivery that a thread was making when the process forked."""
        if self._deliverer != threading.get_ident():
            self._delivering, self._deliverer = threading.Lock(), None
