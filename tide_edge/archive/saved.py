"""Opens the archive of a saved memory for reading, without the language model."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from tide_edge.archive.database import Database
from tide_edge.archive.reader import Reader
from tide_edge.archive.store import file_named
from tide_edge.errors import InputError
from tide_edge.memory import saved_file


@contextlib.contextmanager
def archive_of(memory: Path) -> Iterator[Reader]:
    with saved_file.read(memory) as state:
        if "name" not in (kept := state.get("archive") or {}):
            raise InputError(f"{memory} was saved without an archive; `tide-edge ask` still works")
        path = file_named(memory, kept)
    if not path.exists():
        raise InputError(f"the archive {path.parent} is missing; keep it beside {memory.name}")
    with contextlib.closing(Database(path)) as database:
        yield Reader(database)
