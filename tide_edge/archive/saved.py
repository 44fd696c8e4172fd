"""Finds and opens the archive of a saved memory for reading, without the language model."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from tide_edge.archive import folder
from tide_edge.archive.curtain import Curtain
from tide_edge.archive.reader import Reader
from tide_edge.errors import InputError, NewerFormatError
from tide_edge.memory import saved_file


def archive_file(path: Path) -> Path:
    """`path` is a saved memory, which may be missing or damaged, or its archive's folder."""
    memory = folder.memory_beside(path)
    try:
        with saved_file.read(memory) as state:
            name = (state["archive"] or {}).get("name")
            named = name and folder.file_named(memory, name)
    except NewerFormatError:
        raise
    except InputError:
        if (named := folder.newest_file(memory)) is None:
            raise
    if not named:
        raise InputError(f"{memory} was saved without an archive; `tide-edge ask` still works")
    if not named.exists():
        raise InputError(f"the archive {named.parent} is missing; keep it beside {memory.name}")
    return Path(named)


def stands_alone(path: Path) -> bool:
    """Whether the path names an archive, and no memory to go with it."""
    memory = folder.memory_beside(path)
    return memory != path or (not path.exists() and folder.newest_file(path) is not None)


@contextlib.contextmanager
def archive_of(path: Path) -> Iterator[Reader]:
    with contextlib.closing(folder.open_current(archive_file(path))) as database:
        yield Reader(database, curtain=Curtain.of(database))
