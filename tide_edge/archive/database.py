"""The archive's SQLite file: its tables, its version and its one connection."""

import contextlib
import os
import sqlite3
import threading
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tide_edge.errors import InputError, StorageError

VERSION = 1
PAGE_BYTES = 2**14

_SCHEMA = f"""
PRAGMA temp_store = FILE;
PRAGMA page_size = {PAGE_BYTES};
PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA user_version = {VERSION};
CREATE TABLE pictures (id INTEGER PRIMARY KEY, t0 REAL NOT NULL, t1 REAL NOT NULL, novelty REAL);
CREATE INDEX pictures_by_time ON pictures (t0);
CREATE TABLE jpegs (id INTEGER PRIMARY KEY, jpeg BLOB NOT NULL);
CREATE TABLE vectors (id INTEGER PRIMARY KEY, entry BLOB NOT NULL);
CREATE TABLE encodings (id INTEGER PRIMARY KEY, columns INTEGER, scales BLOB, levels BLOB);
CREATE TABLE words (id INTEGER PRIMARY KEY, t REAL NOT NULL, text TEXT NOT NULL, spoken INTEGER);
CREATE INDEX words_by_time ON words (t);
CREATE VIRTUAL TABLE words_index USING fts5 (text, tokenize = 'porter unicode61');
CREATE TABLE alerts (id INTEGER PRIMARY KEY, t REAL NOT NULL, condition TEXT, confidence REAL);
CREATE TABLE clocks (t REAL PRIMARY KEY, unix REAL NOT NULL);
"""

_open: "weakref.WeakSet[Database]" = weakref.WeakSet()
_paused = contextlib.ExitStack()


def _pause() -> None:
    """A fork waits for work on any database, or the child could inherit SQLite's locks held."""
    for database in list(_open):
        _paused.enter_context(database._lock)


os.register_at_fork(before=_pause, after_in_parent=_paused.close, after_in_child=_paused.close)


class Database:
    """Threads may share it. Every failure is a `StorageError`."""

    def __init__(self, path: Path | None) -> None:
        """Open a file that exists. With None, make an empty database that no folder lists.

        SQLite unlinks such a file as soon as it has made it, so not even a crash leaves it behind.
        """
        self.path = path
        self._name = f"the archive {path.parent}" if path else "the temporary archive"
        self._lock = threading.RLock()
        _open.add(self)
        with self._lock, self._explained("open"):
            target = f"{path.absolute().as_uri()}?mode=rw" if path else ""
            self._connection = sqlite3.connect(target, uri=True, check_same_thread=False)
            weakref.finalize(self, self._connection.close).atexit = False
            self._connection.executescript("PRAGMA trusted_schema = OFF;" if path else _SCHEMA)
            if (version := self.value("PRAGMA user_version")) > VERSION:
                raise InputError(
                    f"{self._name} has format {version}, not {VERSION}; it needs a newer tide-edge"
                )
            self.value("SELECT count(*) FROM clocks")

    def rows(self, query: str, *values: object) -> list[Any]:
        with self._lock, self._explained("read"):
            return self._connection.execute(query, values).fetchall()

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
        with contextlib.suppress(StorageError), self.transaction() as connection:
            connection.executescript("PRAGMA busy_timeout = 0; PRAGMA journal_mode = DELETE;")

    def sync(self) -> None:
        """Put what has been written onto the disk, so that it outlasts a power cut."""
        with self.transaction() as connection:
            connection.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()

    def copy(self, path: Path | None) -> "Database":
        """Return a copy in a new file that only its owner can read, or a temporary one."""
        try:
            if path:
                path.parent.mkdir(mode=0o700, exist_ok=True)
                os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
                with self._lock, contextlib.closing(sqlite3.connect(path)) as target:
                    self._connection.backup(target)
                    target.execute("PRAGMA journal_mode = DELETE")
                return Database(path)
            copy = Database(None)
            with self._lock:
                self._connection.backup(copy._connection)
            return copy
        except (OSError, sqlite3.Error) as error:
            cause = getattr(error, "strerror", None) or error
            where = f"the archive {path.parent}" if path else "a temporary archive"
            raise StorageError(f"cannot write {where}: {cause}") from None

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    @contextlib.contextmanager
    def _explained(self, verb: str) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise StorageError(f"cannot {verb} {self._name}: {error}") from None
