"""Hands the streams' events, from any thread, to the clients that listen."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator

from tide_edge.server import limits
from tide_edge.server.limits import RefusedError
from tide_edge.site.stream import Published

_MOST_UNSENT = 1024  # events; a client that falls further behind is cut off, and connects again


class Listener:
    def __init__(self) -> None:
        self.is_behind = False
        self._loop = asyncio.get_running_loop()
        self._unsent: asyncio.Queue[Published] = asyncio.Queue(_MOST_UNSENT)

    def __call__(self, record: Published) -> None:
        with contextlib.suppress(RuntimeError):  # the server has stopped
            self._loop.call_soon_threadsafe(self._add, record)

    async def next(self, patience: float) -> Published | None:
        with contextlib.suppress(asyncio.TimeoutError):
            return await asyncio.wait_for(self._unsent.get(), patience)
        return None

    def _add(self, record: Published) -> None:
        try:
            self._unsent.put_nowait(record)
        except asyncio.QueueFull:
            self.is_behind = True


class Listeners:
    """`first` hears of every event, on the thread that publishes it."""

    def __init__(self, first: Callable[[Published], None]) -> None:
        self._first = first
        self._all: tuple[Listener, ...] = ()

    def __len__(self) -> int:
        return len(self._all)

    def publish(self, record: Published) -> None:
        self._first(record)
        for listener in self._all:
            listener(record)

    @contextlib.contextmanager
    def listening(self) -> Iterator[Listener]:
        if len(self._all) >= limits.LISTENERS:
            raise RefusedError(429, f"{limits.LISTENERS} clients are listening already")
        self._all += (listener := Listener(),)
        try:
            yield listener
        finally:
            self._all = tuple(one for one in self._all if one is not listener)
