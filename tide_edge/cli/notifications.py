"""What `--notify` does for `run` and `webcam`."""

import contextlib
import hashlib
import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tide_edge import config
from tide_edge.alerts.delivery import Destination
from tide_edge.alerts.outbox import Outbox
from tide_edge.archive import folder
from tide_edge.archive.outbox import take_over
from tide_edge.archive.saved import archive_of
from tide_edge.archive.store import Store
from tide_edge.cli import flags, signals
from tide_edge.errors import TideError
from tide_edge.session import Session
from tide_edge.site.notifier import Notifier
from tide_edge.sources.container import Location
from tide_edge.sources.names import name_of
from tide_edge.support.homes import data_home
from tide_edge.support.times import seconds

# Seconds that waiting notices get when the command has finished, and when it is stopped.
_LAST_DELIVERY, _AFTER_A_SIGNAL = 20.0, 1.0


@dataclass(frozen=True)
class Notifications:
    """Unless an archive is saved, the outbox lies in the user's data folder, under `key`."""

    stream: str
    destinations: Sequence[Destination]
    cooldown: float
    key: str
    save: Path | None
    resume: Path | None

    @classmethod
    def of(cls, options: flags.Watching, source: str) -> "Notifications | None":
        cooldown = seconds(options.cooldown or config.COOLDOWN, "--cooldown")
        if not options.notify:
            return None
        from tide_edge.alerts.destinations import destinations_at, private  # slow to import

        destinations = destinations_at(map(private, options.notify))
        place = getattr(options, "camera", None) or Location(source).identity
        key = hashlib.sha256(os.fsencode(place)).hexdigest()[:16]
        save, resume = (Path(one) if one else None for one in (options.save, options.resume))
        return cls(options.name or name_of(source), destinations, cooldown, key, save, resume)

    @contextlib.contextmanager
    def during(self, session: Session, warn: Callable[[str], None]) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            if (recorder := session.record.recorder) and self.save:
                outbox = self._saved_outbox(recorder.store, self.save)
            else:
                outbox = stack.enter_context(self._own_outbox(warn, keeps_pictures=bool(recorder)))
            notifier = Notifier(session, outbox, self.stream, self.cooldown, warn)
            notifier.send_to(self.destinations)
            session.subscribe(notifier)
            with signals.on_signal(lambda: notifier.close(_AFTER_A_SIGNAL)):
                try:
                    yield
                finally:
                    notifier.close(_LAST_DELIVERY)

    def _saved_outbox(self, store: Store, save: Path) -> Outbox:
        """A memory that is not resumed is set aside, and what waits in it is taken along."""
        if self.resume is None:
            with contextlib.suppress(TideError), archive_of(save) as old, store.transaction() as db:
                take_over(db, old.database)
        return Outbox(store, goes_on=self.resume is not None)

    @contextlib.contextmanager
    def _own_outbox(self, warn: Callable[[str], None], *, keeps_pictures: bool) -> Iterator[Outbox]:
        """It is an archive with nothing else in it, and is removed once nothing waits."""
        store, path = Store(config.archive_bytes(config.ARCHIVE_SIZE)), None
        try:
            path = _claim(store, data_home() / "outboxes", self.key)
        except (OSError, TideError) as error:
            warn(f"notices that wait will not outlast this run: {error}")
        outbox = Outbox(store, goes_on=False, keeps_pictures=keeps_pictures)

        def close() -> None:
            store.close()
            if path and not any(account.waiting for account in outbox.accounts.values()):
                folder.remove_others(path, None)

        with signals.always(close):
            yield outbox


def _claim(store: Store, home: Path, key: str) -> Path:
    """Several runs may watch one source at once, and each takes the first place that is free."""
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    places = (home / f"{key}-{number}" for number in itertools.count(1))
    path = next(itertools.filterfalse(folder.is_being_written, places))
    store.home = folder.folder_beside(path)
    if file := folder.newest_file(path):
        store.borrow(file)
        store.make_writable()
    else:
        with store.saving(path):
            pass
    return path
