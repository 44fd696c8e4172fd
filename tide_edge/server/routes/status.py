"""The server's state and events, and signing in."""

import dataclasses
from collections.abc import AsyncGenerator
from time import monotonic
from typing import Annotated

from fastapi import APIRouter, Body, Request, Response
from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest

from tide_edge.alerts.topics import random_address
from tide_edge.server.access import Access
from tide_edge.server.limits import RefusedError
from tide_edge.server.metrics import Figures
from tide_edge.server.replies import EventStream, Json, sse
from tide_edge.server.service import VERSION, Service, TheService, TheStream
from tide_edge.site.model_loader import ModelStatus
from tide_edge.site.views import StreamView, view_of

router = APIRouter(tags=["Server"])

_STATUS_EVERY = 1.0  # seconds
_A_YEAR = 365 * 86400


@dataclasses.dataclass(frozen=True)
class StatusView:
    version: str
    model: ModelStatus
    streams: list[StreamView]
    waiting: int
    max_upload: int


def status_of(service: Service) -> StatusView:
    streams, model = list(map(view_of, service.site)), service.site.loader.status()
    return StatusView(VERSION, model, streams, len(service.waiting), service.max_upload)


@router.get("/health")
async def health(service: TheService) -> Response:
    """Answer 200 while every camera is being recorded, and else 503. This needs no token."""
    status = service.site.health
    return Json({"status": status}, 200 if status == "ok" else 503)


@router.get("/metrics")
async def metrics(service: TheService) -> Response:
    """Give the figures in Prometheus's text format."""
    registry = CollectorRegistry()
    registry.register(Figures(service))
    ProcessCollector(registry=registry)
    return Response(generate_latest(registry), media_type="text/plain; version=0.0.4")


@router.get("/api/status")
async def status(service: TheService) -> StatusView:
    """Tell of the model and every stream."""
    return status_of(service)


@router.get("/api/events")
async def events(service: TheService) -> Response:
    """Send every stream's records as server-sent events, and a `status` once a second."""
    return await EventStream.of(_events(service, None))


@router.get("/api/streams/{stream}/events")
async def events_of_one(service: TheService, stream: TheStream) -> Response:
    """Send one stream's records as server-sent events, until it is deleted."""
    return await EventStream.of(_events(service, stream.folder.id))


@router.post("/api/topics")
async def new_topic() -> dict[str, str]:
    """Make the `url` of an ntfy topic that nobody can guess. Nothing is stored or sent."""
    return {"url": random_address()}


@router.post("/api/sign-in")
async def sign_in(
    request: Request, response: Response, token: Annotated[str, Body(embed=True)]
) -> dict[str, str]:
    """Give a browser a cookie, and the `key` that it must add to each request's query."""
    access: Access = request.app.state.access
    if not access.signs_in(token.strip()):
        raise RefusedError(
            401, "that is not this server's token, or the link has been used or is old"
        )
    name, is_secure = access.cookie_name, request.headers.get("origin", "").startswith("https:")
    response.set_cookie(
        name, access.cookie, _A_YEAR, httponly=True, samesite="strict", secure=is_secure
    )
    response.delete_cookie("tide_edge_token")  # in which a browser may still hold the token itself
    return {"key": access.key}


async def _events(service: Service, only: str | None) -> AsyncGenerator[str, None]:
    with service.listeners.listening() as listener:
        due = 0.0
        while not listener.is_behind:
            if monotonic() >= due:
                due, now = monotonic() + _STATUS_EVERY, status_of(service)
                now.streams[:] = [view for view in now.streams if only in (None, view.id)]
                yield sse({"event": "status", **dataclasses.asdict(now)})
                if only and not now.streams:
                    return
            record = await listener.next(due - monotonic())
            if record and only in (None, record["stream_id"]):
                yield sse(record)
