"""Runs a source a little ahead of the model, on a thread of its own."""

from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")


def read_ahead(items: Iterator[T], depth: int = 3) -> Generator[T, None, None]:
    """Yield `items`, none of which may be None. Once closed, the source is no longer in use."""
    pool = ThreadPoolExecutor(1, "tide-edge-decode")

    def pull() -> T | None:
        return next(items, None)

    try:
        waiting = deque(pool.submit(pull) for _ in range(depth))
        while (item := waiting.popleft().result()) is not None:
            waiting.append(pool.submit(pull))
            yield item
    finally:
        pool.shutdown(cancel_futures=True)
