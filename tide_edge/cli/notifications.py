"""What `--notify` does for `run` and `webcam`."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from tide_edge import config
from tide_edge.alerts.notices import Destination
from tide_edge.cli import flags
from tide_edge.session import Session
from tide_edge.site.notifier import Notifier
from tide_edge.sources.names import name_of
from tide_edge.support.times import seconds

_LAST_DELIVERY = 20.0  # seconds that waiting notices get when the command has finished


@dataclass(frozen=True)
class Notifications:
    stream: str
    destinations: Sequence[Destination]
    cooldown: float

    @classmethod
    def of(cls, options: flags.Watching, source: str) -> "Notifications | None":
        cooldown = seconds(options.cooldown or config.COOLDOWN, "--cooldown")
        if not options.notify:
            return None
        from tide_edge.alerts.destinations import destinations_at  # which is slow to import

        return cls(options.name or name_of(source), destinations_at(options.notify), cooldown)

    @contextlib.contextmanager
    def during(self, session: Session, warn: Callable[[str], None]) -> Iterator[None]:
        notifier = Notifier(session, self.stream, self.cooldown, warn)
        notifier.send_to(self.destinations)
        session.subscribe(notifier)
        try:
            yield
        finally:
            notifier.close(_LAST_DELIVERY)
