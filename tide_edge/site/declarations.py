"""The streams that the command line and the config file ask for.

The page can change these too; see `revisions.py` for how the two are reconciled.
"""

import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import field_validator

from tide_edge.alerts.destinations import private
from tide_edge.errors import InputError
from tide_edge.site.config import Choices, StreamSettings, Strict, explained
from tide_edge.sources.container import Location
from tide_edge.sources.names import name_of
from tide_edge.support.text_files import read_bytes

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

Values = dict[str, Any]

_CAMERA = re.compile(r"/dev/video\d+|(camera|pi):\d+")
_MOST_BYTES = 2**20


@dataclass(frozen=True)
class Declaration:
    """`key` finds the stream again at the next start, even if it has been renamed."""

    key: str
    values: Values
    may_be_renamed: bool = False  # if another stream has its name


class _Entry(Choices):
    source: str

    @field_validator("notify")
    @classmethod
    def _are_private(cls, urls: list[str]) -> list[str]:
        return list(map(private, urls))


class _File(Strict):
    streams: dict[str, _Entry] = {}


def of_source(source: str, *, realtime: bool) -> Declaration:
    values = _source(source, Path())
    name = name_of(source if values["kind"] == "url" else values["source"])
    key = Location(values["source"]).identity if values["kind"] == "url" else values["source"]
    return Declaration(f"source {key}", values | {"name": name, "realtime": realtime}, True)


def of_file(path: Path) -> list[Declaration]:
    """A relative path in the file starts from the file's folder."""
    try:
        table = tomllib.loads(read_bytes("the config file", path, _MOST_BYTES).decode("utf-8-sig"))
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8, which TOML must be; save it as that") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None
    if isinstance(table.get("streams"), list):
        raise InputError(f"{path}: begin each stream with [streams.NAME], not [[streams]]")
    found = []
    with explained(f"{path}: "):
        for name, entry in _File.model_validate(table).streams.items():
            values = entry.model_dump() | _source(entry.source, path.parent) | {"name": name}
            values = StreamSettings.model_validate(values).model_dump()
            found.append(Declaration(key_of_name(values["name"]), values))
    return found


def key_of_name(name: str) -> str:
    return f"name {name}"


def _source(source: str, folder: Path) -> Values:
    location = Location(source := source.strip())
    if location.is_stdin or not source:
        raise InputError("a served stream needs a source that can be opened again, and not stdin")
    if location.is_url or _CAMERA.fullmatch(source):
        return {"kind": "url" if location.is_url else "camera", "source": source}
    return {"kind": "file", "source": os.path.abspath(folder / location.path.expanduser())}  # noqa: PTH100
