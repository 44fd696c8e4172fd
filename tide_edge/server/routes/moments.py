"""A stream's pictures, timeline and downloads."""

import math
import re
import tempfile
from collections.abc import Iterator
from typing import Annotated, Any, BinaryIO, Literal
from urllib.parse import quote

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse

from tide_edge.archive import exports
from tide_edge.archive.blobs import jpeg_of
from tide_edge.errors import InputError
from tide_edge.query.periods import between
from tide_edge.server import limits
from tide_edge.server.queues import Ticket
from tide_edge.server.service import TheService, TheStream
from tide_edge.site.timeline import timeline_of
from tide_edge.sources.frames import MAX_SIDE, fit
from tide_edge.support.times import LATEST

router = APIRouter(prefix="/api/streams/{stream}", tags=["Moments"])

Record = dict[str, Any]

_TYPES = {
    "jpg": "image/jpeg",
    "mp4": "video/mp4",
    "srt": "application/x-subrip",
    "vtt": "text/vtt",
    "txt": "text/plain",
}
_CHUNK = 2**18  # bytes


@router.get("/frame.jpg")
def frame(
    stream: TheStream,
    t: Annotated[float | None, Query(ge=0, le=LATEST, description="Default: now.")] = None,
    side: Annotated[int | None, Query(ge=16, description="The most pixels each way.")] = None,
    boxes: Annotated[bool, Query(description="Draw the objects and their paths.")] = False,
    path: Annotated[
        int | None, Query(ge=1, le=2**62, description="With all of this one's.")
    ] = None,
) -> Response:
    """Give the picture at a time, from the archive, or the newest frame. A gap has none."""
    side = side or MAX_SIDE
    pixels = stream.marked(t, side, path) if boxes else fit(stream.frame(t).pixels, side, side)
    return Response(jpeg_of(pixels), media_type="image/jpeg")


@router.get("/timeline")
async def timeline(
    service: TheService,
    stream: TheStream,
    request: Request,
    start: str | None = None,
    end: str | None = None,
    last: Annotated[float | None, Query(gt=0, description="Only so many seconds.")] = None,
) -> Record:
    """List a period's scenes, events, alerts, words and gaps, and what the cache holds of it.

    `clocks` ties times to the server's time of day, which is counted like a Unix time, and
    `zones` names the time zone of each.
    """

    def work(_: Ticket) -> Record:
        reader = between(stream.archive, start, end)
        if last and (span := reader.span()):
            reader = reader.within(max(span[0], span[1] - last), math.inf)
        return timeline_of(stream.running.session, reader)

    return await service.chores.submit(request, "timelines", work).result()


@router.get("/export.{suffix}")
async def export(
    service: TheService,
    stream: TheStream,
    request: Request,
    suffix: Literal["jpg", "mp4", "srt", "vtt", "txt"],
    start: str | None = None,
    end: str | None = None,
) -> Response:
    """Download the first frame, a clip or the transcript of a period."""

    def work(_: Ticket) -> tuple[BinaryIO, int, str]:
        reader = between(stream.archive, start, end)
        first, last = reader.extent() or (0.0, 0.0)
        if suffix == "mp4" and last - first > limits.CLIP:
            raise InputError(
                f"a clip can last {limits.CLIP:.0f} s at most; give a start and an end"
            )
        # No folder lists it, so nothing is left behind whatever happens.
        file: Any = tempfile.TemporaryFile(dir=service.site.data.path)  # noqa: SIM115
        exports.write(reader, f".{suffix}", file)
        when = f" {reader.label(first)}" * (start is not None)
        return file, file.seek(0, 2), re.sub(r'[/\\:*?"<>|]', "-", f"{stream.settings.name}{when}")

    file, size, name = await service.chores.submit(request, "exports", work).result()
    disposition = f"attachment; filename*=UTF-8''{quote(name, '')}.{suffix}"
    headers = {"Content-Disposition": disposition, "Content-Length": str(size)}
    return StreamingResponse(_chunks(file), headers=headers, media_type=_TYPES[suffix])


def _chunks(file: BinaryIO) -> Iterator[bytes]:
    with file:
        file.seek(0)
        yield from iter(lambda: file.read(_CHUNK), b"")
