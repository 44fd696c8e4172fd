"""A stream's notices, numbered in order, and how far each output has got through them.

Every change is written to the archive at once. The newest notices are also held in memory, so that
they go out even when nothing can be written, which is just when a full disk must be reported.
"""

import contextlib
import dataclasses
import hashlib
import json
import secrets
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field

from tide_edge.alerts.delivery import Destination
from tide_edge.alerts.notices import Notice
from tide_edge.archive import outbox as table
from tide_edge.archive.store import Store
from tide_edge.errors import StorageError

SHOWN = 10  # of the notices that wait for an output, and of those that it refused

_PICTURES_HELD, _MOST_UNWRITTEN = 100, 10_000  # notices, in memory
_PICTURE_BYTES = 8 * 100_000  # of the archive's size for each, so that all take about an eighth


@dataclass
class Account:
    """An output has had all notices up to the number `reached`."""

    name: str
    is_read_by_people: bool
    reached: int
    waiting: int = 0
    lost: int = 0
    refused: list[list[str]] = field(default_factory=list)  # the last notices as JSON, and why

    def takes(self, notice: Notice) -> bool:
        return notice.is_for_people or not self.is_read_by_people


class Outbox:
    """Threads may share it. A notice is safe once it is `put`, and is sent once it is released.

    If the stream `goes_on` from the store's, an alert that a kill has it find again keeps its id.
    Unless it `keeps_pictures`, neither a picture nor its description goes to the disk.
    """

    def __init__(self, store: Store, *, goes_on: bool = True, keeps_pictures: bool = True) -> None:
        self.changed = threading.Condition()  # over all below
        self.accounts: dict[str, Account] = {}
        self.troubles: dict[str, str] = {}  # those that have been reported, and not yet their ends
        self.last = 0
        self._store, self._keeps_pictures = store, keeps_pictures
        self._origin = secrets.token_hex(8)
        with contextlib.suppress(StorageError, ValueError, LookupError, TypeError):
            if text := table.state(store.database):
                state = json.loads(text)
                self.last, self.troubles = int(state["last"]), dict(state["troubles"])
                self.accounts = {key: Account(**one) for key, one in state["accounts"].items()}
                self._origin = state["origin"] if goes_on else self._origin
        self.inherited = self.released = self.last  # the former were made by an earlier run
        self._held: dict[int, Notice] = {}
        self._held.update(self._read(self.last - 2 * SHOWN, self.last))
        self._unwritten: set[int] = set()
        self._is_dirty = False

    def open_accounts(self, destinations: Sequence[Destination]) -> list[Account]:
        """A new output begins with the next notice. Return the accounts of those that are gone."""
        with self.changed:
            old = self.accounts
            self.accounts = {
                one.key: old.get(one.key) or Account(one.name, one.is_read_by_people, self.last)
                for one in destinations
            }
            if self.accounts or old:
                self._save()
            return [account for key, account in old.items() if key not in self.accounts]

    def put(self, notice: Notice) -> tuple[int, Notice]:
        """Return its number, and the notice with its id."""
        event = notice.event
        which = [notice.object] * bool(notice.object)
        name = json.dumps([self._origin, event.event, event.t, notice.subject, *which])
        notice = notice.but(id=notice.id or hashlib.sha256(name.encode()).hexdigest()[:24])
        with self.changed:
            self.last += 1
            for account in self.accounts.values():
                account.waiting += account.takes(notice)
            self.amend(self.last, notice)
            return self.last, notice

    def amend(self, number: int, notice: Notice) -> None:
        with self.changed:
            if number > self._delivered:
                self._held[number] = notice
                self._unwritten.add(number)
                self._save()

    def release(self, number: int) -> None:
        """Let all notices up to this one be sent."""
        with self.changed:
            self.released = max(self.released, number)
            self.changed.notify_all()

    def due(self, account: Account, most: int) -> tuple[int, list[tuple[int, Notice]]]:
        """Return the last of the next so many numbers, and their notices for this output."""
        with self.changed:
            last = min(self.released, account.reached + most)
            return last, [one for one in self._read(account.reached, last) if account.takes(one[1])]

    def picture(self, number: int) -> bytes | None:
        if (held := self._held.get(number)) and held.jpeg:
            return held.jpeg
        with contextlib.suppress(StorageError):
            return table.picture(self._store.database, number)
        return None

    def settle(
        self, account: Account, number: int, notices: Sequence[Notice], refusal: str = ""
    ) -> None:
        """Note that the output has got as far as this number, and has had or refused these."""
        with self.changed:
            account.reached, account.waiting = number, max(0, account.waiting - len(notices))
            if refusal:
                account.lost += len(notices)
                refused = [[one.but(description="").to_json(), refusal] for one in notices]
                account.refused = (account.refused + refused)[-SHOWN:]
            if number == self.last:  # so any others were deleted with the archive, or never fitted
                account.lost, account.waiting = account.lost + account.waiting, 0
            self._save()
            self.changed.notify_all()

    def undelivered(self, account: Account) -> list[tuple[Notice, str]]:
        """Return the last that were refused, with why, and the last that wait. This never waits."""
        held = sorted(self._held.copy().items())
        waiting = [one for number, one in held if number > account.reached and account.takes(one)]
        refused = [(Notice.from_json(text), cause) for text, cause in account.refused]
        return refused + [(one, "") for one in waiting[-SHOWN:]]

    def flush(self) -> bool:
        """Try again to write what could not be, and return whether all is written."""
        with self.changed:
            if self._is_dirty:
                self._save()
            return not self._is_dirty

    @property
    def _delivered(self) -> int:
        return min((one.reached for one in self.accounts.values()), default=self.last)

    def _read(self, after: int, last: int) -> list[tuple[int, Notice]]:
        found = {number: one for number, one in self._held.items() if after < number <= last}
        if len(found) < last - after:
            with contextlib.suppress(StorageError):
                for number, text in table.notices(self._store.database, after + 1, last):
                    with contextlib.suppress(ValueError, LookupError, TypeError):  # it is damaged
                        found.setdefault(number, Notice.from_json(text))
        return sorted(found.items())

    def _save(self) -> None:
        self._is_dirty = True
        with contextlib.suppress(StorageError):  # of which the recorder warns
            self._write()
            self._unwritten, self._is_dirty = set(), False
        self._trim()

    def _write(self) -> None:
        accounts = {key: dataclasses.asdict(one) for key, one in self.accounts.items()}
        state = {"origin": self._origin, "last": self.last, "troubles": self.troubles}
        with self._store.transaction() as db:
            table.settle(db, json.dumps(state | {"accounts": accounts}), self._delivered)
            for number in sorted(one for one in self._unwritten if one > self._delivered):
                notice = self._held[number]
                if notice.jpeg and not self._keeps_pictures:
                    notice = notice.but(jpeg=None, description="")
                table.put(db, number, notice.to_json(), notice.jpeg)
                table.drop_picture(db, number - self._store.size // _PICTURE_BYTES - 1)

    def _trim(self) -> None:
        """What is not on the disk loses its picture first, and only much later its place."""
        recent, first = (
            self.last - _PICTURES_HELD,
            max(self._delivered, self.last - _MOST_UNWRITTEN),
        )
        self._unwritten = {number for number in self._unwritten if number > first}
        self._held = {
            number: notice.but(jpeg=None) if notice.jpeg and number <= recent else notice
            for number, notice in self._held.items()
            if number > first and (number > recent or number in self._unwritten)
        }
