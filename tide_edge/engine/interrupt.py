"""Lets one thread cut short another's encoding or prefill. Work on a GPU runs to its end."""

import contextlib
import ctypes
import threading
from collections.abc import Iterator

from tide_edge.engine.library import native
from tide_edge.errors import EngineError

_heeded = threading.local()


class Interrupted(Exception):
    """The work was abandoned, and changed nothing."""


class Interrupt:
    def __init__(self) -> None:
        self._flag = ctypes.c_bool()

    def set(self) -> None:
        self._flag.value = True

    def clear(self) -> None:
        self._flag.value = False

    @contextlib.contextmanager
    def heeded(self) -> Iterator[None]:
        """While the flag is set, this thread's native work raises `Interrupted`."""
        native().tide_heed(self._flag)
        _heeded.flag = self._flag
        try:
            yield
        except EngineError:
            if self._flag.value:
                raise Interrupted from None
            raise
        finally:
            native().tide_heed(None)
            _heeded.flag = None


def is_interrupted() -> bool:
    """Whether this thread heeds a flag that is set, which would explain an `EngineError`."""
    return bool(getattr(_heeded, "flag", None))
