"""A stream's alerts, and the outputs that they are sent to."""

import dataclasses
from typing import Annotated, Any

from fastapi import APIRouter, Body, Request

from tide_edge.alerts.delivery import DeliveryError
from tide_edge.alerts.destinations import destination_at
from tide_edge.alerts.rules import FIRES
from tide_edge.server.limits import RefusedError
from tide_edge.server.queues import Ticket
from tide_edge.server.routes.streams import Output
from tide_edge.server.service import TheService, TheStream
from tide_edge.site.config import Condition, StreamSettings
from tide_edge.site.limits import KEPT
from tide_edge.site.views import StreamView, view_of
from tide_edge.support.times import LATEST

router = APIRouter(prefix="/api/streams/{stream}", tags=["Alerts"])

Record = dict[str, Any]
TheCondition = Annotated[Condition, Body(embed=True)]


@router.get("/alerts")
def occurrences(stream: TheStream) -> list[Record]:
    """List the times that alerts have fired, oldest first, each with its end and its sentence."""
    found = (reader := stream.archive).occurrences(KEPT)
    return [dataclasses.asdict(one) | {"label": reader.label(one.t)} for one in found]


@router.post("/alerts", status_code=201)
def add_alert(stream: TheStream, condition: TheCondition) -> StreamView:
    """Watch for something from now on."""
    stream.change(lambda settings: {"alerts": [*settings.alerts, condition]})
    return view_of(stream)


@router.delete("/alerts")
def remove_alert(stream: TheStream, condition: Condition) -> StreamView:
    """Stop watching for something. The times that it fired stay."""

    def without(settings: StreamSettings) -> Record:
        if condition not in settings.alerts:
            raise RefusedError(404, f"there is no alert {condition!r}")
        return {"alerts": [text for text in settings.alerts if text != condition]}

    stream.change(without)
    return view_of(stream)


@router.post("/alerts/try")
async def try_alert(
    service: TheService,
    stream: TheStream,
    request: Request,
    condition: TheCondition,
    t: Annotated[float | None, Body(ge=0, le=LATEST, description="Default: now.")] = None,
) -> Record:
    """Give an alert's `confidence` in one frame, and the `threshold` at which it fires."""

    def work(_: Ticket) -> float:
        return stream.trial(condition, t, service.errands().confidence)

    confidence = await service.waiting.submit(request, "trials", work).result()
    return {"condition": condition, "confidence": confidence, "threshold": FIRES}


@router.post("/outputs", status_code=201)
def add_output(stream: TheStream, url: Annotated[Output, Body(embed=True)]) -> StreamView:
    """Send alerts to a webhook, an MQTT broker or an Apprise URL."""
    stream.change(lambda settings: {"notify": [*settings.notify, url]})
    return view_of(stream)


@router.delete("/outputs/{index}")
def remove_output(stream: TheStream, index: int) -> StreamView:
    """Remove the output at this place in the stream's `outputs`, from 0."""

    def without(settings: StreamSettings) -> Record:
        gone = _url(settings, index)
        return {"notify": [url for url in settings.notify if url != gone]}

    stream.change(without)
    return view_of(stream)


@router.post("/outputs/{index}/test")
async def test_output(
    service: TheService, stream: TheStream, request: Request, index: int
) -> Record:
    """Send one alert named "a test", and give the `trouble` that it met, if any."""
    notifier = stream.running.relay.notifier
    if not (courier := notifier.couriers.get(destination_at(_url(stream.settings, index)).key)):
        raise RefusedError(409, "the outputs were changed meanwhile")

    def work(_: Ticket) -> str | None:
        try:
            notifier.test(courier)
        except DeliveryError as error:
            return str(error)
        return None

    return {"trouble": await service.chores.submit(request, "tests", work).result()}


def _url(settings: StreamSettings, index: int) -> str:
    if not 0 <= index < len(settings.notify):
        raise RefusedError(404, f"there is no output {index}")
    return settings.notify[index]
