"""Where a session's archive lies: in a temporary file, or in the folder beside a saved memory."""

import contextlib
import os
import threading
from collections.abc import Iterator
from pathlib import Path
from sqlite3 import Connection

import filelock

from tide_edge.archive import folder
from tide_edge.archive.database import Database
from tide_edge.errors import StorageError

_LOG_BYTES = 2**26  # at most; saving also empties the log

_inherited: list[object] = []  # by a fork; closing these would disturb the parent


class Store:
    """An archive is temporary, or borrowed from a saved memory, or kept beside one and claimed."""

    def __init__(self, size: int, database: Database | None = None) -> None:
        self.size = size
        self.home: Path | None = None  # the folder in which to keep it, from the next save there
        self._database = database or Database(None)
        self._claim: filelock.BaseFileLock | None = None
        self._lock, self._process = threading.RLock(), os.getpid()

    @property
    def database(self) -> Database:
        self._leave_parent()
        return self._database

    @property
    def lock(self) -> threading.RLock:
        """Is held while writing, so that nothing goes to a database that is being replaced."""
        self._leave_parent()
        return self._lock

    @property
    def is_borrowed(self) -> bool:
        return self.database.path is not None and self._claim is None

    @property
    def room(self) -> int:
        """The bytes that the tables may take. The rest of the size is for the log."""
        return self.size - 2 * self._log_bytes

    @contextlib.contextmanager
    def transaction(self) -> Iterator[Connection]:
        with self.lock:
            if self.is_borrowed:
                raise StorageError("the archive belongs to a saved memory")
            with self.database.transaction() as db:
                yield db

    def borrow(self, path: Path) -> None:
        self._replace(folder.open_current(path))

    def make_writable(self) -> None:
        """Take over a borrowed archive if this session saves to its memory, and else copy it."""
        with self.lock:
            path = self.database.path
            if not path or self._claim:
                return
            if path.parent == self.home and (claim := folder.try_lock(path)):
                self._keep(claim)
            else:
                self._replace(self.database.copy(None))

    def clear(self) -> None:
        self._replace(Database(None))

    @contextlib.contextmanager
    def saving(self, memory: Path) -> Iterator[str]:
        """Put the archive beside `memory`, and give the name for the block to write into it."""
        place, path = folder.folder_beside(memory), self.database.path
        with contextlib.ExitStack() as undo:
            if not (path and path.parent == place and path.exists()):
                undo.callback(folder.remove, path := folder.new_file(memory))
                if place == self.home:
                    self._move_to(path)
                    undo.pop_all()  # as it is the archive now, whatever becomes of the memory
                else:
                    self.database.copy(path).close()
            elif self._claim:
                self.database.sync()
            yield path.stem
            undo.pop_all()
        folder.remove_others(memory, path.stem)

    def close(self) -> None:
        with self.lock:
            self._let_go()
            self.database.close()

    @property
    def _log_bytes(self) -> int:
        return min(_LOG_BYTES, self.size // 16)

    def _leave_parent(self) -> None:
        if self._process != os.getpid():
            _inherited.append((self._database, self._claim))
            self._database, self._claim = Database(None), None
            self._lock, self._process = threading.RLock(), os.getpid()

    def _move_to(self, path: Path) -> None:
        with self.lock, contextlib.ExitStack() as undo:
            undo.callback((copy := self.database.copy(path)).close)
            if (claim := folder.try_lock(path)) is None:
                raise StorageError(f"another run is writing the archive {path.parent}")
            undo.callback(claim.release)
            copy.begin_writing(self._log_bytes)
            undo.pop_all()
            self._replace(copy)
            self._claim = claim

    def _keep(self, claim: filelock.BaseFileLock) -> None:
        self._claim = claim
        with contextlib.suppress(StorageError):  # on a full disk, each write then says so
            self.database.begin_writing(self._log_bytes)

    def _replace(self, database: Database) -> None:
        """The old one stays open for as long as another thread is reading it."""
        with self.lock:
            self._let_go()
            self._database = database

    def _let_go(self) -> None:
        database = self.database
        if self._claim:
            database.end_writing()
            self._claim.release()
        self._claim = None
