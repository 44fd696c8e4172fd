"""Writing a file so that a kill or a full disk leaves the old one whole."""

import contextlib
import os
import re
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import psutil

from tide_edge.errors import InputError, StorageError


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Give a file that takes the place of `path` only once it is whole and on the disk."""
    target = Path(os.path.realpath(path))
    partial = target.with_name(f".{target.name[:100]}.{os.getpid()}-{secrets.token_hex(4)}.partial")
    try:
        if target.exists() and not target.is_file():
            raise StorageError(f"cannot write {path}: it is not a plain file")
        _remove_abandoned(target)
        with partial.open("xb") as file:
            if target.exists():
                partial.chmod(target.stat().st_mode & 0o777)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        raise StorageError(f"cannot write {path}: {error.strerror or error}") from None
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def check_writable(path: Path) -> None:
    """Refuse now, and not after an hour's work, a file that could not be written then."""
    folder = Path(os.path.realpath(path)).parent
    if path.exists() and not path.is_file():
        raise InputError(f"cannot write {path}: it is not a plain file")
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"cannot write {path}: its folder is missing or read-only")


def _remove_abandoned(target: Path) -> None:
    """Delete what processes that were killed while writing have left."""
    pattern = re.compile(rf"\.{re.escape(target.name[:100])}\.(\d{{1,9}})-[0-9a-f]{{8}}\.partial")
    for other in target.parent.glob(".*.partial"):
        if (match := pattern.fullmatch(other.name)) and not psutil.pid_exists(int(match[1])):
            other.unlink(missing_ok=True)
