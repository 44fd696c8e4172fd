"""Keeps forks apart from work in libraries whose own locks a child would inherit held.

OpenCV also takes such a lock to free a thread's storage, after Python counts that thread as ended.
So a fork waits for the threads that are ending too. Only Linux, which forks by default, lists them.
"""

import contextlib
import os
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from pathlib import Path

_PATIENCE = 2.0  # seconds, as a camera can stall, and either side may hold what the other needs

# Threads. These have no lock, which a fork could leave held.
_inside: list[int] = []
_forking: list[int] = []
_ending: set[int] = set()  # by the system's ids

_this_thread = threading.local()


class _Life:
    """Is freed by the thread that owns it, as that thread ends."""


@contextlib.contextmanager
def delaying_forks() -> Iterator[None]:
    """A fork waits for the block and for its thread's end, and the block waits for a fork."""
    if not hasattr(_this_thread, "life"):
        _this_thread.life = _Life()
        weakref.finalize(_this_thread.life, _note_ending).atexit = False
    with _apart_from_forks():
        yield


@contextlib.contextmanager
def _apart_from_forks() -> Iterator[None]:
    me, deadline = threading.get_ident(), time.monotonic() + _PATIENCE
    may_wait = me not in _inside and me not in _forking
    _inside.append(me)  # before looking, so that either we see the fork or it sees us
    while may_wait and _forking and time.monotonic() < deadline:
        _inside.remove(me)
        _wait_until(lambda: not _forking)
        _inside.append(me)
    try:
        yield
    finally:
        _inside.remove(me)


def _note_ending() -> None:
    with _apart_from_forks():
        _forget_ended()
        _ending.add(threading.get_native_id())


def _forget_ended() -> None:
    _ending.difference_update(
        [task for task in _ending.copy() if not Path(f"/proc/self/task/{task}").exists()]
    )


def _wait_until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + _PATIENCE
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.001)


def _others_are_clear() -> bool:
    _forget_ended()
    return set(_inside) <= set(_forking) and not _ending


def _before_fork() -> None:
    _forking.append(threading.get_ident())
    _wait_until(_others_are_clear)


def _in_parent() -> None:
    _forking.remove(threading.get_ident())


def _in_child() -> None:
    _inside[:] = [thread for thread in _inside if thread == threading.get_ident()]
    _forking.clear()
    _ending.clear()


os.register_at_fork(before=_before_fork, after_in_parent=_in_parent, after_in_child=_in_child)
