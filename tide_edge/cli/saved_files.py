"""Saves where the user said, without ever replacing another run's memory."""

import itertools
import os
import threading
from collections.abc import Callable
from pathlib import Path

from tide_edge.archive.store import folder_beside, is_being_written
from tide_edge.errors import InputError, StorageError
from tide_edge.memory.saved_file import check_target


class SavedFiles:
    """Knows which files hold this run's memory. Any other is moved aside before it is written."""

    def __init__(self, resumed: Path | None, note: Callable[[str], None]) -> None:
        self._own = {_real(resumed)} if resumed else set()
        self._note, self._claiming = note, threading.Lock()

    def claim(self, path: Path) -> None:
        with self._claiming:
            if (real := _real(path)) in self._own:
                return
            check_free(path)
            if not _is_blank(real):
                aside = _set_aside(real)
                self._note(
                    f"warning: {path} held another run's memory, which is kept as {aside.name}; "
                    f"--resume {path} goes on from a memory instead"
                )
            self._own.add(real)


def check_free(path: Path) -> None:
    check_target(path)
    if is_being_written(path):
        raise InputError(f"another run is saving to {path}; stop it, or name another file")


def is_first_start(resume: str, save: str | None) -> bool:
    """Whether the file to resume from is the one that this run is about to make."""
    return save is not None and _real(Path(save)) == _real(Path(resume)) and _is_blank(Path(resume))


def _is_blank(path: Path) -> bool:
    return not path.exists() or not path.stat().st_size


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _set_aside(memory: Path) -> Path:
    """Rename door.tide to the first free door.N.tide, with its archive."""
    names = (memory.with_suffix(f".{number}{memory.suffix}") for number in itertools.count(1))
    aside, archive = next(n for n in names if not os.path.lexists(n)), folder_beside(memory)
    while archive.exists() and (os.path.lexists(aside) or folder_beside(aside).exists()):
        aside = next(names)
    try:
        # In this order, the next run completes a move that a kill has cut in two.
        if archive.exists():
            archive.rename(folder_beside(aside))
        memory.rename(aside)
    except OSError as error:
        raise StorageError(f"cannot keep {memory} as {aside.name}: {error.strerror}") from None
    return aside
