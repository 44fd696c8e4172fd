"""Adding, changing and deleting streams, and what a browser's camera posts."""

import shutil
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import AfterValidator, Field

from tide_edge.alerts.destinations import private
from tide_edge.errors import InputError, StorageError
from tide_edge.server.addresses import checked_output, checked_source
from tide_edge.server.limits import RefusedError
from tide_edge.server.service import TheService, TheStream
from tide_edge.site.browser_camera import BrowserCamera
from tide_edge.site.config import (
    Address,
    Alerts,
    Cooldown,
    Masks,
    Name,
    StreamSettings,
    Strict,
    Zones,
)
from tide_edge.site.folder import StreamFolder
from tide_edge.site.stream import Stream
from tide_edge.site.views import StreamView, view_of
from tide_edge.sources.names import name_of
from tide_edge.sources.untrusted import check_recording

router = APIRouter(prefix="/api", tags=["Streams"])

Output = Annotated[Address, AfterValidator(checked_output), AfterValidator(private)]

_SPARE_BYTES = 2**28  # of the disk, which an upload leaves for the other streams
_RAW_BODY = {"requestBody": {"content": {"application/octet-stream": {}}, "required": True}}


class Changes(Strict):
    name: Name | None = None
    source: Annotated[Address, AfterValidator(checked_source)] | None = Field(
        None, description="An rtsp, rtmp or http URL."
    )
    alerts: Alerts | None = None
    masks: Masks | None = Field(None, description="Each is X,Y,W,H in pixels or percent.")
    zones: Zones | None = Field(None, description="Each is NAME=X,Y,X,Y,X,Y...")
    notify: list[Output] | None = Field(None, description="Webhook, MQTT and Apprise URLs.")
    cooldown: Cooldown | None = None


class NewStream(Changes):
    kind: Literal["url", "browser"] = Field("url", description="Frames are posted to a browser's.")
    audio: bool = True


@router.get("/streams")
async def list_streams(service: TheService) -> list[StreamView]:
    """List the streams."""
    return list(map(view_of, service.site))


@router.post("/streams", status_code=201)
def add_stream(service: TheService, new: NewStream) -> StreamView:
    """Add a camera. One that cannot be reached is `lost`, and is tried again."""
    if (new.kind == "url") != (new.source is not None):
        raise InputError("a stream needs either a source, or the kind `browser`")
    name = new.name or (name_of(new.source) if new.source else "camera")
    settings = StreamSettings.of(new.model_dump(exclude_none=True) | {"name": name})
    return view_of(service.site.add(settings, may_be_renamed=new.name is None))


@router.post("/uploads", status_code=201, openapi_extra=_RAW_BODY)
async def upload(
    service: TheService,
    request: Request,
    name: Name | None = None,
    filename: Annotated[str, Query(max_length=255)] = "upload",
    alert: Annotated[list[str], Query()] = [],  # noqa: B006
) -> StreamView:
    """Add a recording, which is the request's whole body. It is named after `filename`."""
    values = {"name": name or name_of(f"./{filename}"), "kind": "upload", "alerts": alert}
    settings, may_be_renamed = StreamSettings.of(values), name is None
    service.site.free_name(settings.name, may_be_renamed=may_be_renamed)
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise RefusedError(415, "send the file itself as the body, and not as a form")
    folder = service.site.data.new()

    def add() -> Stream:
        check_recording(folder.upload, "the upload")
        return service.site.add(settings, may_be_renamed=may_be_renamed, folder=folder)

    try:
        await _receive(request, folder)
        return view_of(await run_in_threadpool(add))
    finally:
        if not folder.manifest.exists():
            folder.remove()


@router.get("/streams/{stream}")
async def show_stream(stream: TheStream) -> StreamView:
    """Tell of one stream."""
    return view_of(stream)


@router.patch("/streams/{stream}")
def change_stream(service: TheService, stream: TheStream, changes: Changes) -> StreamView:
    """Replace the settings that are given. The memory stays."""
    if changes.source and stream.settings.kind != "url":
        raise InputError("only a stream from a URL can be given another source")
    return view_of(service.site.change(stream, changes.model_dump(exclude_none=True)))


@router.delete("/streams/{stream}", status_code=204)
def delete_stream(service: TheService, stream: TheStream) -> None:
    """Delete a stream with its memory, archive, chat and any upload."""
    service.site.remove(stream)


@router.put("/streams/{stream}/frame.jpg", status_code=204, openapi_extra=_RAW_BODY)
async def put_frame(stream: TheStream, request: Request) -> None:
    """Give a `browser` stream its next frame, as a JPEG, PNG or WebP."""
    await run_in_threadpool(_browser(stream).add_picture, await request.body())


@router.post("/streams/{stream}/sound", status_code=204, openapi_extra=_RAW_BODY)
async def post_sound(stream: TheStream, request: Request) -> None:
    """Give a `browser` stream its next sound: 16-bit little-endian samples, mono, at 16 kHz."""
    await run_in_threadpool(_browser(stream).add_sound, await request.body())


def _browser(stream: Stream) -> BrowserCamera:
    if (browser := stream.running.supervisor.browser) is None:
        raise RefusedError(409, "this stream has a source of its own")
    return browser


async def _receive(request: Request, folder: StreamFolder) -> None:
    room = shutil.disk_usage(folder.path).free - _SPARE_BYTES
    full = StorageError("the server's disk has no room for the upload")
    if int(request.headers.get("content-length", 0)) > room:
        raise full
    try:
        with folder.upload.open("wb") as file:
            async for chunk in request.stream():
                if file.tell() + len(chunk) > room:
                    raise full
                await run_in_threadpool(file.write, chunk)
    except OSError as error:
        raise StorageError(f"cannot store the upload: {error.strerror}") from None
