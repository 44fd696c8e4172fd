"""A stream's objects, and their crops."""

from typing import Annotated, Any

from fastapi import APIRouter, Path, Query, Request, Response
from fastapi.responses import JSONResponse

from tide_edge.archive.objects import Objects, labels_named
from tide_edge.query.periods import between
from tide_edge.query.wording.phrases import course
from tide_edge.server import limits
from tide_edge.server.queues import Ticket
from tide_edge.server.service import TheService, TheStream
from tide_edge.site.errors import NotFoundError

router = APIRouter(prefix="/api/streams/{stream}/objects", tags=["Objects"])

Record = dict[str, Any]


@router.get("", response_model=list[Record])
async def objects(
    service: TheService,
    stream: TheStream,
    request: Request,
    label: Annotated[str | None, Query(description="A class, such as person or animal.")] = None,
    start: str | None = None,
    end: str | None = None,
    limit: Annotated[int, Query(ge=1, le=limits.OBJECTS, description="The newest.")] = 1000,
    before: Annotated[int | None, Query(description="Only lower ids, for the next page.")] = None,
) -> Response:
    """List the people, vehicles and animals of a period, in the order in which they were found.

    Each has `when` and `course` in words, and `best`, the time of its crop. The header
    `X-Total-Count` says how many there are without the `limit`.
    """
    labels = () if label is None else labels_named(label)

    def work(_: Ticket) -> Response:
        seen = Objects(reader := between(stream.archive, start, end))
        ids = [one for one in seen.ids(labels) if before is None or one < before]
        records = [
            one.to_dict()
            | {"when": reader.label_span(one.t0, one.t1), "course": course(one)}
            | {"best": seen.time_of_crop(one.id)}
            for one in seen.with_ids(ids[-limit:])
        ]
        return JSONResponse(records, headers={"X-Total-Count": str(len(ids))})

    return await service.chores.submit(request, "objects", work).result()


@router.get("/{number}.jpg")
def crop(stream: TheStream, number: Annotated[int, Path(ge=1, le=2**62)]) -> Response:
    """Give the best picture of the object with this id."""
    if (jpeg := Objects(stream.archive).crop(number)) is None:
        raise NotFoundError(f"the archive has no picture of object {number}")
    return Response(jpeg, media_type="image/jpeg")
