"""The folder beside a saved memory, in which its archive lies.

It holds a database under the name that the memory gives. A new one is written first, then the
memory that names it, and only then is the old one removed. So a kill at any moment leaves a memory
with its own archive. Without a memory, the newest database is the archive.
"""

import contextlib
import itertools
import os
import re
import secrets
from pathlib import Path

import filelock

from tide_edge.archive.database import Database
from tide_edge.archive.migrations import migrate
from tide_edge.archive.schema import VERSION
from tide_edge.errors import DamageError, StorageError

_NAME = re.compile(r"[0-9a-f]{16}")
_SUFFIX = ".archive"


def folder_beside(memory: Path) -> Path:
    return Path(f"{os.path.realpath(memory)}{_SUFFIX}")


def memory_beside(path: Path) -> Path:
    """Return the memory's path, whether that or its archive's folder is given."""
    return path.with_suffix("") if path.suffix == _SUFFIX and path.is_dir() else path


def file_named(memory: Path, name: str) -> Path:
    """Return the database of that name, which need not exist."""
    if not _NAME.fullmatch(name):
        raise ValueError("the archive's name is not one of ours")
    return folder_beside(memory) / f"{name}.sqlite"


def new_file(memory: Path) -> Path:
    return file_named(memory, secrets.token_hex(8))


def newest_file(memory: Path) -> Path | None:
    files = (path for path in folder_beside(memory).glob("*.sqlite") if _NAME.fullmatch(path.stem))
    return max(files, key=lambda path: path.stat().st_mtime, default=None)


def open_current(path: Path) -> Database:
    """Open a database in today's format. If it cannot be changed where it lies, a copy is."""
    database = Database(path)
    if database.version == VERSION:
        return database
    try:
        if lock := try_lock(path):  # or else an earlier release is still writing it
            with contextlib.ExitStack() as stack:
                stack.callback(lock.release)
                migrate(database)
            return database
    except DamageError:
        raise
    except StorageError:  # as on a disk that is read-only or full
        pass
    with contextlib.closing(database):
        migrate(copy := database.copy(None))
    return copy


def set_aside(memory: Path, *, with_archive: bool) -> Path:
    """Rename door.tide to the first free door.N.tide, and return that. It may be missing."""
    names = (memory.with_suffix(f".{number}{memory.suffix}") for number in itertools.count(1))
    archive = folder_beside(memory)
    moves_archive = with_archive and archive.exists()
    # In the order below, the next run completes a move that a kill has cut in two.
    completes = with_archive and not moves_archive
    aside = next(
        name
        for name in names
        if not os.path.lexists(name) and (completes or not folder_beside(name).exists())
    )
    try:
        if moves_archive:
            archive.rename(folder_beside(aside))
        if memory.exists():
            memory.rename(aside)
    except OSError as error:
        raise StorageError(f"cannot keep {memory} as {aside.name}: {error.strerror}") from None
    return aside


def remove_others(memory: Path, name: str | None) -> None:
    """Remove the archives of the memories that `memory` replaced, unless a session writes them."""
    folder = folder_beside(memory)
    for other in {path.stem for path in folder.glob("*")}:  # a kill may leave any of its files
        if other != name and _NAME.fullmatch(other) and (lock := try_lock(path := folder / other)):
            lock.release()
            remove(path)
    with contextlib.suppress(OSError):
        folder.rmdir()


def is_being_written(memory: Path) -> bool:
    """Whether some session, in any process, is writing the archive beside `memory`."""
    for path in folder_beside(memory).glob("*.lock"):
        if (lock := try_lock(path)) is None:
            return True
        lock.release()
    return False


def try_lock(path: Path) -> filelock.BaseFileLock | None:
    lock = filelock.FileLock(path.with_suffix(".lock"), mode=0o600, thread_local=False)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        return None
    except OSError as error:
        raise StorageError(f"cannot lock the archive {path.parent}: {error.strerror}") from None
    return lock


def remove(path: Path) -> None:
    for part in path.parent.glob(f"{path.stem}.*"):
        with contextlib.suppress(OSError):
            part.unlink()
