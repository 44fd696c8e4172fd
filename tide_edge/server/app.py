"""The FastAPI application: the routes, the page's files, and the guard in front of them."""

import mimetypes
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp

from tide_edge.errors import TideError
from tide_edge.server.access import Access
from tide_edge.server.guard import Guard
from tide_edge.server.replies import Json, failure, status_of
from tide_edge.server.routes import alerts, moments, objects, openai, questions, status, streams
from tide_edge.server.service import VERSION, Service
from tide_edge.site.config import causes

_STATIC = Path(__file__).with_name("static")


def application(service: Service, access: Access) -> ASGIApp:
    mimetypes.add_type("text/javascript", ".js")  # a browser runs a module of no other type
    app = FastAPI(
        title="tide-edge",
        version=VERSION,
        default_response_class=Json,
        docs_url=None,  # FastAPI's own page needs the network
        redoc_url=None,
    )
    app.state.service, app.state.access = service, access
    for part in (status, streams, questions, moments, objects, alerts, openai):
        app.include_router(part.router)
    app.mount("/static", StaticFiles(directory=_STATIC))

    @app.get("/", include_in_schema=False)
    async def page(request: Request) -> Response:
        """Without the token, the page asks for it."""
        return FileResponse(_STATIC / "index.html", 200 if access.recognises(request) else 401)

    @app.get("/docs", include_in_schema=False)
    async def reference(request: Request) -> Response:
        return (
            FileResponse(_STATIC / "docs.html")
            if access.recognises(request)
            else await page(request)
        )

    for kind in (TideError, HTTPException, RequestValidationError, ClientDisconnect, Exception):
        app.add_exception_handler(kind, _explain)
    return Guard(app, access, service.max_upload)


async def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, TideError):
        return failure(status_of(error), str(error))
    if isinstance(error, HTTPException):
        return failure(error.status_code, error.detail)
    if isinstance(error, RequestValidationError):
        is_unread = isinstance(error.body, bytes)
        hint = "; send JSON, with Content-Type: application/json" * is_unread
        return failure(400, causes(error.errors()) + hint)
    if isinstance(error, ClientDisconnect):
        return failure(400, "the request was cut short")
    return failure(500, f"a fault in the server ({type(error).__name__}); its log shows where")
