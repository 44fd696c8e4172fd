"""A served stream's alerts: keeps the session to its settings, and writes and sends each one."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from tide_edge.alerts.destinations import destinations_at
from tide_edge.alerts.notices import Notice
from tide_edge.errors import StorageError
from tide_edge.events import AlertEndEvent, AlertEvent, Event
from tide_edge.session import Session
from tide_edge.site.config import StreamSettings
from tide_edge.site.journal import Journal
from tide_edge.site.notifier import Notifier


class AlertRelay:
    """A subscriber. `publish` gets a `notice` record for each alert that is sent."""

    def __init__(
        self,
        session: Session,
        journal: Journal,
        settings: StreamSettings,
        warn: Callable[[str], None],
        publish: Callable[[dict[str, Any]], None],
    ) -> None:
        self.count = 0  # of alerts, since the server started
        self._session, self._journal, self._warn, self._publish = session, journal, warn, publish
        self.notifier = Notifier(session, settings.name, settings.cooldown, warn, self._sent)
        self._urls: list[str] = []

    def __call__(self, event: Event) -> None:
        is_news = True
        if isinstance(event, AlertEvent | AlertEndEvent):
            with self._tolerated():
                is_news = self._journal.note(event)
            self.count += is_news and isinstance(event, AlertEvent)
        if is_news:
            self.notifier(event)

    def apply(self, settings: StreamSettings) -> None:
        session, notifier = self._session, self.notifier
        if (settings.name, settings.notify) != (notifier.stream, self._urls):
            # An address that stays keeps what waits for it.
            same = self._urls if settings.name == notifier.stream else []
            kept = dict(zip(same, notifier.destinations, strict=False))
            new = dict(zip(settings.notify, destinations_at(settings.notify), strict=True))
            notifier.send_to([kept.get(url, new[url]) for url in new], settings.name)
            self._urls = settings.notify
        notifier.cooldown = settings.cooldown
        for condition in set(session.alerts) - set(settings.alerts):
            session.remove_alert(condition)
        for condition in settings.alerts:
            if condition not in session.alerts:
                session.add_alert(condition)
        notifier.show_alerts()

    def catch_up(self) -> None:
        """Settle which alerts go on. After a kill, a live memory is older than its journal."""
        session, reader = self._session, self._session.archive
        unended = {one.condition: one.t for one in self._journal.occurrences() if one.end is None}
        reached = ((reader and reader.extent()) or (0.0, 0.0))[1]
        for condition in unended.keys() - set(session.occurring):
            self._journal.note(AlertEndEvent(max(reached, unended[condition]), condition))
        for condition in set(session.occurring) - unended.keys():
            session.remove_alert(condition)
            session.add_alert(condition)

    def _sent(self, notice: Notice) -> None:
        if isinstance(notice.event, AlertEvent):
            with self._tolerated():
                self._journal.describe(notice.event, notice.description)
            self._publish(notice.record() | {"event": "notice"})

    @contextlib.contextmanager
    def _tolerated(self) -> Iterator[None]:
        try:
            yield
        except StorageError as error:
            self._warn(str(error))
