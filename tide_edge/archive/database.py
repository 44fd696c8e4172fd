"""The archive's SQLite file: one connection that writes, and others that read beside it."""

import contextlib
import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tide_edge.archive.schema import PAGE_BYTES, SCHEMA, VERSION
from tide_edge.errors import DamageError, NewerFormatError, StorageError
from tide_edge.support.fork_guard import delaying_forks

_COPIED_AT_ONCE = 256  # pages

_open: "weakref.WeakSet[Database]" = weakref.WeakSet()
_listing = threading.RLock()  # over `_open` and `_paused`
_paused = contextlib.ExitStack()


def _pause() -> None:
    """A fork waits for work on any database, or the child could inherit SQLite's locks held."""
    _listing.acquire()
    for database in list(_open):
        _paused.enter_context(database._alone())


def _resume() -> None:
    _paused.close()
    _listing.release()


os.register_at_fork(before=_pause, after_in_parent=_resume, after_in_child=_resume)


class Database:
    """Threads may share it. Every failure is a `StorageError`.

    Readers of a file never hold up its writer. A temporary database has no name by which to open
    it again, nor has one that a save has since removed, so there they take turns.
    """

    def __init__(self, path: Path | None) -> None:
        """Open a file that exists. With None, make an empty database that no folder lists.

        SQLite unlinks such a file as soon as it has made it, so not even a crash leaves it behind.
        """
        self.path = path
        self._name = f"the archive {path.parent}" if path else "the temporary archive"
        self._lock = threading.RLock()  # over the connection that writes
        self._readers = threading.Condition()  # over the next three
        self._idle: list[sqlite3.Connection] = []
        self._reading, self._is_closed = 0, False
        with _listing:
            _open.add(self)
        with self._lock, self._explained("open"):
            self._connection = self._connect()
            weakref.finalize(self, _close_all, self._idle, self._connection).atexit = False
            if path is None:
                self._connection.executescript(SCHEMA)
            if (version := self.version) > VERSION:
                raise NewerFormatError(
                    f"{self._name} has format {version}, not {VERSION}; it needs a newer tide-edge"
                )
            if version < 1:
                raise DamageError(f"cannot open {self._name}: it is empty, or not an archive")
            self.value("SELECT count(*) FROM clocks")

    @property
    def version(self) -> int:
        return int(self.value("PRAGMA user_version"))

    def rows(self, query: str, *values: object) -> list[Any]:
        with self._explained("read"), self._reader() as connection:
            return connection.execute(query, values).fetchall()

    def value(self, query: str, *values: object) -> Any:
        """Return the first column of the first row, or None."""
        return next((row[0] for row in self.rows(query, *values)), None)

    @contextlib.contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with self._lock, self._explained("write"), self._connection:
            yield self._connection

    def used_bytes(self) -> int:
        pages = self.value("PRAGMA page_count") - self.value("PRAGMA freelist_count")
        return int(pages) * PAGE_BYTES

    def begin_writing(self, log_bytes: int) -> None:
        """Use a write-ahead log, so that other processes can read while this one writes."""
        with self.transaction() as connection:
            connection.executescript(
                f"""PRAGMA journal_mode = WAL;
                PRAGMA synchronous = NORMAL;
                PRAGMA wal_autocheckpoint = {log_bytes // PAGE_BYTES};
                PRAGMA journal_size_limit = {log_bytes};"""
            )

    def end_writing(self) -> None:
        """Leave one file, which opens on a read-only disk too. While others read, the log stays."""
        with contextlib.suppress(StorageError), self._alone(), self.transaction() as connection:
            _close_all(self._idle)
            connection.executescript("PRAGMA busy_timeout = 0; PRAGMA journal_mode = DELETE;")

    def sync(self) -> None:
        """Put what has been written onto the disk, so that it outlasts a power cut."""
        with self._explained("write"), self._reader() as connection:  # so that writing goes on
            connection.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()

    def copy(self, path: Path | None) -> "Database":
        """Return a copy in a new file that only its owner can read, or a temporary one."""
        try:
            if path is None:
                self._back_up((copy := Database(None))._connection)
                return copy
            path.parent.mkdir(mode=0o700, exist_ok=True)
            partial = path.with_suffix(".partial")  # so that a file with the real name is whole
            os.close(os.open(partial, os.O_CREAT | os.O_TRUNC | os.O_WRONLY, 0o600))
            with contextlib.closing(sqlite3.connect(partial)) as target:
                self._back_up(target)
                target.execute("PRAGMA journal_mode = DELETE")
            return Database(partial.replace(path))
        except (OSError, sqlite3.Error) as error:
            cause = getattr(error, "strerror", None) or error
            where = f"the archive {path.parent}" if path else "a temporary archive"
            raise StorageError(f"cannot write {where}: {cause}") from None

    def close(self) -> None:
        with self._alone():
            self._is_closed = True
            _close_all(self._idle, self._connection)

    def _connect(self) -> sqlite3.Connection:
        target = f"{self.path.absolute().as_uri()}?mode=rw" if self.path else ""
        connection = sqlite3.connect(target, uri=True, check_same_thread=False)
        connection.execute("PRAGMA trusted_schema = OFF")
        return connection

    @contextlib.contextmanager
    def _reader(self) -> Iterator[sqlite3.Connection]:
        if (connection := self._lend()) is None:
            with self._lock:
                yield self._connection
            return
        try:
            yield connection
        finally:
            with self._readers:
                self._idle.append(connection)
                self._reading -= 1
                self._readers.notify_all()

    def _lend(self) -> sqlite3.Connection | None:
        """Return a connection for one reader, or None if the database cannot be opened again."""
        if self.path is None:
            return None
        with self._readers:
            if self._is_closed:
                raise StorageError(f"cannot read {self._name}: it is closed")
            try:
                connection = self._idle.pop() if self._idle else self._connect()
            except sqlite3.OperationalError:
                return None
            self._reading += 1
            return connection

    @contextlib.contextmanager
    def _alone(self) -> Iterator[None]:
        with self._lock, self._readers:
            self._readers.wait_for(lambda: not self._reading)
            yield

    def _back_up(self, target: sqlite3.Connection) -> None:
        """Writing goes on between the parts, and SQLite carries it over into the copy."""

        def give_way(*_: int) -> None:
            self._lock.release()
            time.sleep(0)
            self._lock.acquire()

        with self._lock:
            self._connection.backup(target, pages=_COPIED_AT_ONCE, progress=give_way)

    @contextlib.contextmanager
    def _explained(self, verb: str) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            # A full disk or a failed read is an `OperationalError`, which is a subclass.
            kind = DamageError if type(error) is sqlite3.DatabaseError else StorageError
            raise kind(f"cannot {verb} {self._name}: {error}") from None


@delaying_forks()  # a database that is being collected has already left `_open`
def _close_all(idle: list[sqlite3.Connection], *others: sqlite3.Connection) -> None:
    for connection in (*idle, *others):
        connection.close()
    idle.clear()
