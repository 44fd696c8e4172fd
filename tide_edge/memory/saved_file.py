"""The saved-memory file: nested records and arrays, with a checksum. See docs/saving.md."""

import contextlib
import functools
import hashlib
import json
import math
import os
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from tide_edge.errors import InputError, NewerFormatError
from tide_edge.memory.upgrades import upgraded
from tide_edge.support.atomic_files import check_writable, replacing
from tide_edge.units import State

VERSION = 3
MAX_BYTES = 2**36
MAX_INDEX_BYTES = 2**26

_MAGIC = b"TIDEEDGE"
_HEAD = struct.Struct("<8sI")  # the magic and the version
_LENGTH = struct.Struct("<Q")  # of the index
_DIGEST_BYTES = 32
_ARRAY = "$array"
_TYPES = {"|u1", "|b1", "<i4", "<i8", "<f4", "<f8"}


def check_target(path: Path) -> None:
    """Refuse a path that cannot be written, or where a file of another kind would be replaced."""
    check_writable(path)
    if path.exists() and path.stat().st_size and not is_saved_memory(path):
        raise InputError(f"{path} exists and is not a saved memory, so it will not be replaced")


def is_saved_memory(path: Path) -> bool:
    with contextlib.suppress(OSError), path.open("rb") as file:
        return file.read(len(_MAGIC)) == _MAGIC
    return False


def write(path: Path, state: State) -> None:
    """Write `state`. A function in it stands for an array, so that only one is made at a time."""
    with replacing(path, is_private=True) as file:
        digest = hashlib.sha256()

        def put(data: Any) -> None:
            digest.update(data)
            file.write(data)

        def store(value: Any) -> Any:
            array = np.asarray(value() if callable(value) else value)
            if array.dtype.str not in _TYPES:
                raise TypeError(f"cannot save {value!r}")
            reference = {_ARRAY: [file.tell(), array.dtype.str, array.shape]}
            put(array.ravel().view(np.uint8))
            return reference

        put(_HEAD.pack(_MAGIC, VERSION))
        index = json.dumps(state, default=store, allow_nan=False).encode()
        put(index + _LENGTH.pack(len(index)))
        file.write(digest.digest())


@contextlib.contextmanager
def read(path: Path) -> Iterator[State]:
    """Give the state in today's format, with each array as a function that reads the open file.

    A state that turns out not to make sense, by raising in the block, is reported as damage.
    """
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a saved memory")
        with path.open("rb") as file:
            version, data_end, index = _verified(file, path)

            def resolve(record: dict[str, Any]) -> Any:
                if _ARRAY not in record:
                    return record
                return functools.partial(_array, file, data_end, *record[_ARRAY])

            yield upgraded(json.loads(index, object_hook=resolve), version)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from None
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError) as e:
        raise InputError(f"{path} is damaged: its contents make no sense ({e!r})") from None


def _verified(file: BinaryIO, path: Path) -> tuple[int, int, bytes]:
    """Return the format, where the arrays end, and the index."""
    size, head = os.fstat(file.fileno()).st_size, file.read(_HEAD.size)
    if not head or not _MAGIC.startswith(head[: len(_MAGIC)]):
        raise InputError(f"{path} is {'not a saved memory' if head else 'empty'}")
    if size > MAX_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_BYTES // 2**30} GiB")
    damaged = InputError(f"{path} is damaged: it was cut short or altered")
    length_at = size - _DIGEST_BYTES - _LENGTH.size
    if length_at < _HEAD.size:
        raise damaged
    if (version := _HEAD.unpack(head)[1]) > VERSION:
        raise NewerFormatError(
            f"{path} has format {version}, not {VERSION}; it needs a newer tide-edge"
        )
    file.seek(length_at)
    (length,) = _LENGTH.unpack(file.read(_LENGTH.size))
    if not version or length > min(MAX_INDEX_BYTES, length_at - _HEAD.size):
        raise damaged

    file.seek(0)
    digest, signed = hashlib.sha256(), size - _DIGEST_BYTES
    while block := file.read(min(2**20, signed - file.tell())):
        digest.update(block)
    if digest.digest() != file.read():
        raise damaged
    file.seek(length_at - length)
    return version, length_at - length, file.read(length)


def _array(file: BinaryIO, end: int, offset: int, kind: str, shape: list[int]) -> NDArray[Any]:
    if kind not in _TYPES or min([offset, *shape]) < 0:
        raise ValueError("no such array")
    if offset + math.prod(shape) * np.dtype(kind).itemsize > end:
        raise ValueError("an array lies outside the file")
    file.seek(offset)
    return np.fromfile(file, kind, math.prod(shape)).reshape(shape)
