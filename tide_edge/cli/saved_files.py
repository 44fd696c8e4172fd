"""Saves where the user said, without ever replacing another run's memory."""

import os
import threading
from collections.abc import Callable
from pathlib import Path

from tide_edge.archive.folder import is_being_written, memory_beside, newest_file, set_aside
from tide_edge.errors import InputError
from tide_edge.memory.saved_file import check_target


class SavedFiles:
    """Knows which files hold this run's memory. Any other is moved aside before it is written."""

    def __init__(self, resumed: Path | None, note: Callable[[str], None]) -> None:
        self._own = {_real(memory_beside(resumed))} if resumed else set()
        self._note, self._claiming = note, threading.Lock()

    def claim(self, path: Path) -> None:
        with self._claiming:
            if (real := _real(path)) in self._own:
                return
            check_free(path)
            if not _is_blank(real) or newest_file(real):
                aside = set_aside(real, with_archive=True)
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
