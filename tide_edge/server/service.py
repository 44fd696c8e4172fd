"""All that the routes work with."""

from dataclasses import dataclass, field
from typing import Annotated

from fastapi import Depends, Path, Request

from tide_edge.runtime.errands import Errands
from tide_edge.server.folder import DataFolder
from tide_edge.server.listeners import Listeners
from tide_edge.server.loading import Loading
from tide_edge.server.stream import Stream
from tide_edge.server.streams import Streams
from tide_edge.server.waiting import Waiting


@dataclass
class Service:
    data: DataFolder
    loading: Loading
    streams: Streams
    listeners: Listeners
    max_upload: int  # bytes
    waiting: Waiting = field(default_factory=Waiting)  # for the language model
    chores: Waiting = field(default_factory=Waiting)  # apart, so that the page works under load

    def errands(self) -> Errands:
        model = self.loading.model
        return Errands(model, model.scheduler)


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


TheService = Annotated[Service, Depends(_service)]


async def _stream(
    service: TheService, stream: Annotated[str, Path(description="A stream's name or id.")]
) -> Stream:
    return service.streams.find(stream)


TheStream = Annotated[Stream, Depends(_stream)]
