"""All that the routes work with."""

from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Annotated

from fastapi import Depends, Path, Request

from tide_edge.runtime.errands import Errands
from tide_edge.server.listeners import Listeners
from tide_edge.server.queues import Queues
from tide_edge.site.site import Site
from tide_edge.site.stream import Stream

VERSION = version("tide-edge")


@dataclass
class Service:
    site: Site
    listeners: Listeners
    max_upload: int  # bytes
    waiting: Queues = field(default_factory=Queues)  # for the language model
    chores: Queues = field(default_factory=Queues)  # apart, so that the page works under load

    def errands(self) -> Errands:
        model = self.site.loader.model
        return Errands(model, model.scheduler)


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


TheService = Annotated[Service, Depends(_service)]


async def _stream(
    service: TheService, stream: Annotated[str, Path(description="A stream's name or id.")]
) -> Stream:
    return service.site.find(stream)


TheStream = Annotated[Stream, Depends(_stream)]
