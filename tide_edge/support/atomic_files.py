"""Writing a file so that a kill or a full disk leaves the old one whole."""

import contextlib
import fcntl
import functools
import os
import re
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from tide_edge.errors import InputError, StorageError


@contextlib.contextmanager
def replacing(path: Path, *, is_private: bool = False) -> Iterator[BinaryIO]:
    """Give a file that takes the place of `path` only once it is whole and on the disk.

    It keeps the mode of any file that it replaces. Only its owner can read a new one that
    `is_private`.
    """
    target = Path(os.path.realpath(path))
    try:
        if target.exists() and not target.is_file():
            raise StorageError(f"cannot write {path}: it is not a plain file")
        _remove_abandoned(target)
        with _partial_file(target, 0o600 if is_private else 0o666) as (partial, file):
            if target.exists():
                partial.chmod(target.stat().st_mode & 0o777)
            yield file
            file.flush()
            os.fsync(file.fileno())
            partial.replace(target)
    except OSError as error:
        raise StorageError(f"cannot write {path}: {error.strerror or error}") from None


def check_writable(path: Path) -> None:
    """Refuse now, and not after an hour's work, a file that could not be written then."""
    folder = Path(os.path.realpath(path)).parent
    if path.exists() and not path.is_file():
        raise InputError(f"cannot write {path}: it is not a plain file")
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"cannot write {path}: its folder is missing or read-only")


@contextlib.contextmanager
def _partial_file(target: Path, mode: int) -> Iterator[tuple[Path, BinaryIO]]:
    """A lock shows that the writer lives. A process id would not, as containers reuse them."""
    while True:
        name = f".{target.name[:100]}.{os.getpid()}-{secrets.token_hex(4)}.partial"
        partial = target.with_name(name)
        try:
            with open(partial, "xb", opener=functools.partial(os.open, mode=mode)) as file:
                with contextlib.suppress(OSError):  # some file systems have no locks
                    fcntl.flock(file, fcntl.LOCK_EX)
                if partial.exists():  # or another writer came upon it before it was locked
                    yield partial, file
                    return
        finally:
            with contextlib.suppress(OSError):
                partial.unlink()


def _remove_abandoned(target: Path) -> None:
    """Delete what processes that were killed while writing have left."""
    pattern = re.compile(rf"\.{re.escape(target.name[:100])}\.\d+-[0-9a-f]{{8}}\.partial")
    for other in target.parent.glob(".*.partial"):
        if pattern.fullmatch(other.name):
            with contextlib.suppress(OSError), other.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                other.unlink()
