"""Slow work for requests. It waits in bounded queues, and ends if its client leaves."""

import asyncio
import contextlib
import threading
from collections.abc import AsyncGenerator, Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Generic, TypeVar

from fastapi import Request

from tide_edge.server import limits
from tide_edge.server.limits import RefusedError

T = TypeVar("T")

_END = object()
_CLIENT_LEFT = 499  # as nginx logs it; nobody is there to read it


class Ticket:
    """What a piece of work has of its client. Any thread may use it."""

    def __init__(self, emit: Callable[[Any], None]) -> None:
        self.emit = emit  # hands over a part of the result
        self.is_cancelled = False
        self._on_cancel: Callable[[], None] = lambda: None

    def on_cancel(self, action: Callable[[], None]) -> None:
        self._on_cancel = action
        if self.is_cancelled:
            action()

    def cancel(self) -> None:
        self.is_cancelled = True
        self._on_cancel()


class Task(Generic[T]):
    """Precondition: the request's body has been read."""

    def __init__(
        self, request: Request, queue: ThreadPoolExecutor, work: Callable[[Ticket], T]
    ) -> None:
        self._loop = asyncio.get_running_loop()
        self._parts: asyncio.Queue[Any] = asyncio.Queue()
        self.ticket = Ticket(self._emit)
        self.future: Future[T] = queue.submit(work, self.ticket)
        self.future.add_done_callback(lambda _: self._emit(_END))
        self._watcher = asyncio.create_task(self._cancel_on_leaving(request))

    async def parts(self) -> AsyncGenerator[Any, None]:
        """Yield what the work emits, and then its result."""
        try:
            while (part := await self._parts.get()) is not _END:
                yield part
        finally:
            self._watcher.cancel()
            self._cancel()
        if self.future.cancelled():
            raise RefusedError(_CLIENT_LEFT, "the request was cancelled")
        yield self.future.result()

    async def result(self) -> T:
        async for _ in self.parts():
            pass
        return self.future.result()

    def _emit(self, part: object) -> None:
        with contextlib.suppress(RuntimeError):  # the server has stopped
            self._loop.call_soon_threadsafe(self._parts.put_nowait, part)

    def _cancel(self) -> None:
        if not self.future.done():
            self.ticket.cancel()
            self.future.cancel()

    async def _cancel_on_leaving(self, request: Request) -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        self._cancel()


class Queues:
    """Each queue does one thing at a time, in order. Only the event loop's thread submits."""

    def __init__(self) -> None:
        self.finished = self.cancelled = self.refused = 0
        self._queues: dict[Hashable, ThreadPoolExecutor] = {}
        self._tasks: dict[Task[Any], Hashable] = {}
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._tasks)

    def submit(self, request: Request, queue: Hashable, work: Callable[[Ticket], T]) -> Task[T]:
        with self._lock:
            if len(self._tasks) >= limits.WAITING:
                self.refused += 1
                raise RefusedError(429, f"{limits.WAITING} requests are waiting; try again soon")
            if queue not in self._queues:
                self._queues[queue] = ThreadPoolExecutor(1, "tide-edge-request")
            self._tasks[task := Task(request, self._queues[queue], work)] = queue
        task.future.add_done_callback(lambda _: self._finish(task))
        return task

    def _finish(self, task: Task[Any]) -> None:
        with self._lock:
            if (queue := self._tasks.pop(task)) not in self._tasks.values():
                self._queues.pop(queue).shutdown(wait=False)
            self.cancelled += task.ticket.is_cancelled
            self.finished += not task.ticket.is_cancelled
