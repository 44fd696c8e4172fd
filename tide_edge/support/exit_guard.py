"""Keeps daemon threads out of OpenCV while the interpreter exits.

Before 3.14, Python may end a daemon thread by unwinding its stack when it next asks for the GIL.
OpenCV asks from a C++ destructor, which cannot be unwound, so the process would abort.
"""

import atexit
import contextlib
import os
import threading
import time
from collections.abc import Iterator

from tide_edge.support.fork_guard import delaying_forks

_PATIENCE = 2.0  # seconds, as a camera can stall

_inside: list[int] = []  # threads; with no lock, which a fork could leave held
_delaying: list[int] = []  # threads that the exit waits for, and that wait for a daemon's work
_is_exiting = False


@contextlib.contextmanager
def using_opencv() -> Iterator[None]:
    """Forks and the exit wait for the block. After the exit, a daemon thread ends quietly at it."""
    _inside.append(me := threading.get_ident())
    try:
        if _is_exiting and not _delaying and threading.current_thread().daemon:
            raise SystemExit
        with delaying_forks():
            yield
    finally:
        _inside.remove(me)


@contextlib.contextmanager
def delaying_exit() -> Iterator[None]:
    """Let daemon threads go on while an exit handler waits in the block for their work."""
    if not _is_exiting or threading.current_thread().daemon:
        yield
        return
    _delaying.append(me := threading.get_ident())
    try:
        yield
    finally:
        _delaying.remove(me)
        _wait()


@atexit.register
def _wait() -> None:
    global _is_exiting
    _is_exiting, deadline = True, time.monotonic() + _PATIENCE
    while _inside and time.monotonic() < deadline:
        time.sleep(0.001)


os.register_at_fork(after_in_child=_inside.clear)
