"""A stream's alerts: keeps the session and its notifier to the stream's settings."""

from collections.abc import Callable
from typing import Any

from tide_edge.alerts.destinations import destinations_at
from tide_edge.alerts.notices import Notice
from tide_edge.alerts.outbox import Outbox
from tide_edge.events import AlertEvent, Event
from tide_edge.session import Session
from tide_edge.site.config import StreamSettings
from tide_edge.site.lookout import Lookout
from tide_edge.site.notifier import Notifier


class AlertRelay:
    """A subscriber. `publish` gets a `notice` record for each alert that is sent."""

    def __init__(
        self,
        session: Session,
        settings: StreamSettings,
        warn: Callable[[str], None],
        publish: Callable[[dict[str, Any]], None],
        lookout: Lookout,
    ) -> None:
        self.count = 0  # of alerts, since the server started
        self._session, self._publish = session, publish
        assert session.record.recorder
        outbox = Outbox(session.record.recorder.store)
        self.notifier = Notifier(
            session, outbox, settings.name, settings.cooldown, warn, self._sent, lookout
        )

    def __call__(self, event: Event) -> None:
        self.count += isinstance(event, AlertEvent)
        self.notifier(event)

    def apply(self, settings: StreamSettings) -> None:
        session, notifier = self._session, self.notifier
        notifier.send_to(destinations_at(settings.notify), settings.name)
        notifier.cooldown.seconds = settings.cooldown
        for condition in set(session.alerts) - set(settings.alerts):
            session.remove_alert(condition)
        for condition in settings.alerts:
            if condition not in session.alerts:
                session.add_alert(condition)
        notifier.show_alerts()

    def _sent(self, notice: Notice) -> None:
        self._publish(notice.record() | {"event": "notice"})
