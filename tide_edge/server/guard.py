"""Checks each request, before any route sees it."""

from fastapi import HTTPException, Request
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tide_edge.server import limits
from tide_edge.server.access import Access
from tide_edge.server.limits import RefusedError
from tide_edge.server.replies import failure

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob:; object-src 'none'; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_PAGES = ("/", "/docs")
_OPEN = (*_PAGES, "/health", "/api/sign-in")  # these and /static tell nothing of any stream


class Guard:
    """ASGI middleware."""

    def __init__(self, app: ASGIApp, access: Access, max_upload: int) -> None:
        self._app, self._access, self._max_upload = app, access, max_upload

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, most, received = Request(scope), self._most_bytes(scope["path"]), 0

        async def receive_counted() -> Message:
            nonlocal received
            message = await receive()
            if (received := received + len(message.get("body", b""))) > most:
                raise HTTPException(413, str(limits.too_large(most)))  # FastAPI lets only this by
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        try:
            self._check(request)
            if int(request.headers.get("content-length", 0)) > most:
                raise limits.too_large(most)
        except RefusedError as error:
            await failure(error.status, str(error))(scope, receive, send_with_headers)
        else:
            await self._app(scope, receive_counted, send_with_headers)

    def _check(self, request: Request) -> None:
        headers, path = request.headers, request.scope["path"]
        if not self._access.knows(host := headers.get("host", "")):
            raise RefusedError(403, "this Host is not the server's; --allow-host adds a name")
        origins = (f"{scheme}://{host}".lower() for scheme in ("http", "https"))
        is_foreign = "origin" in headers and headers["origin"].lower() not in origins
        # A picture in a foreign page is fetched without an Origin. A link to the page is fine.
        is_link = request.method == "GET" and path in _PAGES
        if is_foreign or (headers.get("sec-fetch-site", "").endswith("-site") and not is_link):
            raise RefusedError(403, "requests from another origin are refused")
        if not (path in _OPEN or path.startswith("/static/") or self._access.admits(request)):
            raise RefusedError(401, "this needs the server's token, as `Authorization: Bearer`")

    def _most_bytes(self, path: str) -> int:
        if path == "/api/uploads":
            return self._max_upload
        has_pictures = path.endswith(("/chat/completions", "/frame.jpg"))
        return limits.BODY_WITH_PICTURES if has_pictures else limits.BODY
