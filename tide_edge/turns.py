"""A lock that can be taken again by its holder, and that lets questions go first."""

import contextlib
import threading
from collections.abc import Callable, Iterator


class Turns:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._holder: int | None = None
        self._urgent = 0  # threads that wait to go first

    @contextlib.contextmanager
    def take(self, *, urgent: bool = False, unless: Callable[[], object] = bool) -> Iterator[bool]:
        """Give True with the turn, or False without it as soon as `unless` returns true."""
        me = threading.get_ident()
        if self._holder == me:
            yield True
            return

        def is_free() -> bool:
            return self._holder is None and (urgent or not self._urgent)

        try:
            with self._changed:
                self._urgent += urgent
                try:
                    self._changed.wait_for(lambda: unless() or is_free())
                finally:
                    self._urgent -= urgent
                if is_free():
                    self._holder = me
            yield self._holder == me
        finally:
            with self._changed:
                self._holder = None if self._holder == me else self._holder
                self._changed.notify_all()

    def wake(self) -> None:
        """Have those that wait look at their `unless` again."""
        with self._changed:
            self._changed.notify_all()
