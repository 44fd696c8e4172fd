"""Reads a text file in whatever form an editor or a spreadsheet saved it."""

import logging
import re
from pathlib import Path

from tide_edge.errors import InputError

# What editors and spreadsheets write. Each rarer candidate makes a short file's guess worse.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "cp932", "cp949", "gb18030", "big5", "koi8-r"),
    *("cp874", "iso8859-2", *(f"cp{page}" for page in range(1250, 1258))),
)
_HEAD_START = {"cp1252": 0.012}  # of confidence; a few accents tell too little to go against it

_log = logging.getLogger(__name__)


def read_bytes(what: str, path: Path, max_bytes: int) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(f"cannot read {what} {path}: {error.strerror}") from None
    if len(data) > max_bytes:
        raise InputError(f"{what} {path} is over the limit of {max_bytes // 2**20} MiB")
    return data


def read_text(what: str, path: Path, max_bytes: int, encoding: str | None = None) -> str:
    """Return the text with plain newlines. If a legacy encoding was detected, that is logged."""
    data = read_bytes(what, path, max_bytes)
    used = _detected(data) if encoding is None else encoding
    try:
        text = data.decode(used)
    except LookupError:
        raise InputError(f"unknown encoding {used!r}; give one such as cp1250") from None
    except ValueError:
        text = "\0"
    if "\0" in text:
        raise InputError(
            f"{what} {path} is not text in the encoding {used}; "
            "name its own with --encoding, or save it as UTF-8"
        )
    if encoding is None and not used.startswith("utf"):
        _log.warning("%s is not Unicode, and was read as %s; --encoding names another", path, used)
    return re.sub(r"\r+\n?", "\n", text).removeprefix("\ufeff").rstrip("\x1a")


def _detected(data: bytes) -> str:
    import chardet  # which most runs have no need of

    telling = b"".join(line for line in data.splitlines(keepends=True) if not line.isascii())
    guesses = chardet.detect_all(
        telling, ignore_threshold=True, include_encodings=_ENCODINGS, compat_names=False
    )
    best = max(
        guesses, key=lambda one: one["confidence"] + _HEAD_START.get(str(one["encoding"]), 0)
    )
    return best["encoding"] or "utf-8"
