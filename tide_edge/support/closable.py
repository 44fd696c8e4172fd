"""What a model and a session share: they are closed once, and are then of no use."""

from abc import ABC, abstractmethod
from typing import TypeVar

from tide_edge.errors import InputError

_Self = TypeVar("_Self", bound="Closable")


class Closable(ABC):
    closed = False

    def close(self) -> None:
        """Free everything. Closing again raises `InputError`; leaving a `with` block does not."""
        self._check_open()
        self.release()

    def release(self) -> None:
        """Close, unless that has been done."""
        self.closed, me = True, object()
        # This is atomic without a lock, which a fork could leave held.
        if vars(self).setdefault("_closer", me) is me:
            self._release()

    def __enter__(self: _Self) -> _Self:
        self._check_open()
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    @abstractmethod
    def _release(self) -> None: ...

    def _check_open(self) -> None:
        if self.closed:
            raise InputError(f"the {type(self).__name__.lower()} is closed")
