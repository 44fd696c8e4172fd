"""Errors and server-sent events, as they go out."""

import contextlib
import json
from collections.abc import AsyncGenerator
from typing import Any

from fastapi.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from tide_edge.errors import InputError, StorageError, TideError
from tide_edge.server.limits import RefusedError
from tide_edge.site.errors import ConflictError, NotFoundError, NotReadyError

_STATUSES: dict[type[TideError], int] = {NotFoundError: 404, ConflictError: 409, NotReadyError: 503}
_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


class Json(Response):
    """In ASCII, so that no text can fail to be encoded."""

    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return json.dumps(content).encode()


def status_of(error: TideError) -> int:
    if isinstance(error, RefusedError):
        return error.status
    if status := _STATUSES.get(type(error)):
        return status
    return 400 if isinstance(error, InputError) else 507 if isinstance(error, StorageError) else 500


def error_record(status: int, message: str) -> dict[str, Any]:
    """Every route fails in OpenAI's form, which its clients show to their users."""
    kind = _TYPES.get(status, "invalid_request_error" if status < 500 else "server_error")
    return {"error": {"message": message, "type": kind, "param": None, "code": str(status)}}


def failure(status: int, message: str) -> Response:
    headers = {"Retry-After": "5"} if status in (429, 503) else {}
    headers |= {"WWW-Authenticate": "Bearer"} if status == 401 else {}
    return Json(error_record(status, message), status, headers)


def sse(record: dict[str, Any]) -> str:
    """A record with an `event` field is sent under that name."""
    name = f"event: {record['event']}\n" if "event" in record else ""
    return f"{name}data: {json.dumps(record)}\n\n"


class EventStream(StreamingResponse):
    """Closes its generator however it ends."""

    def __init__(self, first: str, rest: AsyncGenerator[str, None]) -> None:
        async def lines() -> AsyncGenerator[str, None]:
            yield first
            try:
                async for line in rest:
                    yield line
            except TideError as error:
                yield sse(error_record(status_of(error), str(error)))

        super().__init__(
            lines(), headers={"X-Accel-Buffering": "no"}, media_type="text/event-stream"
        )
        self._rest = rest

    @classmethod
    async def of(cls, lines: AsyncGenerator[str, None]) -> "EventStream":
        """Wait for the first line, so that an early failure still gets its status."""
        return cls(await anext(lines), lines)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with contextlib.aclosing(self._rest):
            await super().__call__(scope, receive, send)
