"""Ownership of the library's objects."""

import ctypes
import weakref
from collections.abc import Callable

from tide_edge.errors import InputError


class Pointer(ctypes.c_void_p):
    """The address of a native object, which is freed when the last reference to this goes."""


class Handle:
    """Owns a native object until it is closed.

    A call that is under way holds the `pointer` that it was given, and an object holds its
    `parent`. So any thread may close a handle at any time, and nothing is freed while in use.
    """

    def __init__(
        self, what: str, address: int, free: Callable[[int], None], parent: Pointer | None = None
    ) -> None:
        self._what = what
        self._pointer: Pointer | None = Pointer(address)
        finalizer = weakref.finalize(self._pointer, lambda _parent: free(address), parent)
        # At exit a daemon thread may still be inside the library, which itself frees what is left.
        finalizer.atexit = False

    @property
    def pointer(self) -> Pointer:
        if (pointer := self._pointer) is None:
            raise InputError(f"the {self._what} is closed")
        return pointer

    def close(self) -> None:
        self._pointer = None
