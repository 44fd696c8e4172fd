"""Where a session's archive lies, and how it stays in step with saved memories.

The folder beside a saved memory holds a database under the name that the memory gives. A new one is
written first, then the memory that names it, and only then is the old one removed. So a kill at any
moment leaves a memory with its own archive.
"""

import contextlib
import dataclasses
import os
import re
import secrets
from collections.abc import Iterator
from pathlib import Path

import filelock

from tide_edge.archive import writer
from tide_edge.archive.database import Database
from tide_edge.archive.writer import Checkpoint
from tide_edge.errors import StorageError
from tide_edge.units import State

_NAME = re.compile(r"[0-9a-f]{16}")
_LOG_BYTES = 2**26  # at most; saving also empties the log

_inherited: list[object] = []  # by a fork; closing these would disturb the parent


def folder_beside(memory: Path) -> Path:
    return Path(f"{os.path.realpath(memory)}.archive")


def file_named(memory: Path, state: State) -> Path:
    """Return the database that the memory's state names, which need not exist."""
    if not _NAME.fullmatch(name := state["name"]):
        raise ValueError("the archive's name is not one of ours")
    return folder_beside(memory) / f"{name}.sqlite"


class Store:
    """An archive is temporary, or borrowed from a saved memory, or kept beside one and locked."""

    def __init__(self, size: int, database: Database | None = None) -> None:
        self.size = size
        self.home: Path | None = None  # the folder in which to keep it, from the next save there
        self.saved: Checkpoint | None = None  # of a loaded memory, until the stream goes on
        self._database = database or Database(None)
        self._lock: filelock.BaseFileLock | None = None
        self._process = os.getpid()

    @property
    def database(self) -> Database:
        if self._process != os.getpid():
            _inherited.append((self._database, self._lock))
            self._database, self._lock, self._process = Database(None), None, os.getpid()
            self.saved = None
        return self._database

    @property
    def is_borrowed(self) -> bool:
        return self.database.path is not None and self._lock is None

    @property
    def room(self) -> int:
        """The bytes that the tables may take. The rest of the size is for the log."""
        return self.size - 2 * self._log_bytes

    def checkpoint(self) -> Checkpoint:
        with self.database.transaction() as db:
            return writer.checkpoint(db)

    def borrow(self, path: Path, state: State) -> None:
        self._replace(Database(path))
        self.saved = Checkpoint(**state["checkpoint"])

    def make_writable(self) -> None:
        """Take over a borrowed archive if this session saves to its memory, and else copy it."""
        path = self.database.path
        if not path or self._lock:
            return
        if path.parent == self.home and (lock := _try_lock(path)):
            self._keep(self.database, lock)
        else:
            self._replace(self.database.copy(None))

    def clear(self) -> None:
        self._replace(Database(None))
        self.saved = None

    @contextlib.contextmanager
    def saving(self, memory: Path) -> Iterator[State]:
        """Put the archive beside `memory`, and give the state for the block to write into it."""
        folder, path = folder_beside(memory), self.database.path
        state = {"checkpoint": dataclasses.asdict(self.saved or self.checkpoint())}
        if path and path.parent == folder and path.exists():
            if self._lock:
                self.database.sync()
            yield state | {"name": path.stem}
        else:
            path = folder / f"{secrets.token_hex(8)}.sqlite"
            with self._copied(path):
                yield state | {"name": path.stem}
        remove_others(memory, path.stem)

    def close(self) -> None:
        self._let_go()
        self.database.close()

    @property
    def _log_bytes(self) -> int:
        return min(_LOG_BYTES, self.size // 16)

    @contextlib.contextmanager
    def _copied(self, path: Path) -> Iterator[None]:
        """In the home folder, the copy becomes the archive once the block has succeeded."""
        with contextlib.ExitStack() as undo:
            undo.callback(_remove, path)
            copy = self.database.copy(path)
            undo.callback(copy.close)
            yield
            undo.pop_all()
        if path.parent == self.home and (lock := _try_lock(path)):
            self._replace(copy)
            self._keep(copy, lock)
        else:
            copy.close()

    def _keep(self, database: Database, lock: filelock.BaseFileLock) -> None:
        self._lock = lock
        database.begin_writing(self._log_bytes)

    def _replace(self, database: Database) -> None:
        """The old one stays open for as long as another thread is reading it."""
        self._let_go()
        self._database = database

    def _let_go(self) -> None:
        database = self.database
        if self._lock:
            database.end_writing()
            self._lock.release()
        self._lock = None


def remove_others(memory: Path, name: str | None) -> None:
    """Remove the archives of the memories that `memory` replaced, unless a session writes them."""
    folder = folder_beside(memory)
    for other in {path.stem for path in folder.glob("*")}:  # a kill may leave any of its files
        if other != name and _NAME.fullmatch(other) and (lock := _try_lock(path := folder / other)):
            lock.release()
            _remove(path)
    with contextlib.suppress(OSError):
        folder.rmdir()


def is_being_written(memory: Path) -> bool:
    """Whether some session, in any process, is writing the archive beside `memory`."""
    for path in folder_beside(memory).glob("*.lock"):
        if (lock := _try_lock(path)) is None:
            return True
        lock.release()
    return False


def _try_lock(path: Path) -> filelock.BaseFileLock | None:
    lock = filelock.FileLock(path.with_suffix(".lock"), mode=0o600, thread_local=False)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        return None
    except OSError as error:
        raise StorageError(f"cannot lock the archive {path.parent}: {error.strerror}") from None
    return lock


def _remove(path: Path) -> None:
    for part in path.parent.glob(f"{path.stem}.*"):
        with contextlib.suppress(OSError):
            part.unlink()
