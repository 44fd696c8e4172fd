"""A stream's alerts: keeps the session and its notifier to the stream's settings."""

from collections.abc import Callable
from typing import Any

from tide_edge.alerts.destinations import destinations_at
from tide_edge.alerts.notices import Notice
from tide_edge.events import AlertEvent, Event
from tide_edge.session import Session
from tide_edge.site.config import StreamSettings
from tide_edge.site.notifier import Notifier


class AlertRelay:
    """A subscriber. `publish` gets a `notice` record for each alert that is sent."""

    def __init__(
        self,
        session: Session,
        settings: StreamSettings,
        warn: Callable[[str], None],
        publish: Callable[[dict[str, Any]], None],
    ) -> None:
        self.count = 0  # of alerts, since the server started
        self._session, self._publish = session, publish
        self.notifier = Notifier(session, settings.name, settings.cooldown, warn, self._sent)
        self._urls: list[str] = []

    def __call__(self, event: Event) -> None:
        self.count += isinstance(event, AlertEvent)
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

    def _sent(self, notice: Notice) -> None:
        if isinstance(notice.event, AlertEvent):
            self._publish(notice.record() | {"event": "notice"})
