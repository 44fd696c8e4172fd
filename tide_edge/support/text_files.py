"""Reads a text file in whatever form an editor or a spreadsheet saved it."""

import codecs
import re
from pathlib import Path

from tide_edge.errors import InputError


def read_bytes(what: str, path: Path, max_bytes: int) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(f"cannot read {what} {path}: {error.strerror}") from None
    if len(data) > max_bytes:
        raise InputError(f"{what} {path} is over the limit of {max_bytes // 2**20} MiB")
    return data


def read_text(what: str, path: Path, max_bytes: int) -> str:
    """Return the text with plain newlines. It may be UTF-8, UTF-16 or Western Windows text."""
    data = read_bytes(what, path, max_bytes)
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    # In Western text, letters beyond ASCII stand alone or in pairs. In other scripts they run on.
    is_western = not re.search(rb"[\x80-\xff]{4}", data)
    for encoding in ["utf-16"] if is_wide else ["utf-8-sig"] + ["cp1252"] * is_western:
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError:
            continue
        if "\0" not in text:
            return re.sub(r"\r+\n?", "\n", text).rstrip("\x1a")
    raise InputError(f"{what} {path} is not text in an encoding that can be told; save it as UTF-8")
