"""Bounded samples of an endless series."""

from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class Thinned(Generic[T]):
    """Keeps one item for each of at most `most` equal runs: the first, or the highest by `key`."""

    def __init__(self, most: int, key: Callable[[T], float] = lambda _: 0.0) -> None:
        self.items: list[T] = []
        self._most, self._key = most, key
        self._run = 1  # items in each
        self._seen = 0

    def add(self, item: T) -> None:
        if self._seen == self._most * self._run:
            pairs = (self.items[first : first + 2] for first in range(0, len(self.items), 2))
            self.items, self._run = [max(pair, key=self._key) for pair in pairs], 2 * self._run
        if self._seen % self._run:
            self.items[-1] = max(self.items[-1], item, key=self._key)
        else:
            self.items.append(item)
        self._seen += 1
