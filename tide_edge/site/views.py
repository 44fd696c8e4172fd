"""What a site tells of its streams. Nothing here waits, and nothing is secret."""

from dataclasses import dataclass, field
from pathlib import Path

from tide_edge.alerts.courier import Courier
from tide_edge.alerts.destinations import destination_at
from tide_edge.alerts.outbox import Outbox
from tide_edge.events import GapEvent
from tide_edge.site.config import Kind, StreamSettings
from tide_edge.site.stream import Stream
from tide_edge.site.supervisor import State
from tide_edge.support.redaction import redacted

_SEEING = ("live", "watching", "not recording")


@dataclass(frozen=True)
class UndeliveredView:
    """`refusal` says why it was given up, and is empty for one that waits."""

    id: str
    label: str
    subject: str
    refusal: str


@dataclass(frozen=True)
class OutputView:
    """`sent` counts from the server's start. `undelivered` lists the newest that are not.

    `trouble` is why the last attempt failed, and `remark` why the last picture was left out.
    """

    name: str
    sent: int = 0
    waiting: int = 0
    lost: int = 0
    trouble: str | None = None
    remark: str | None = None
    undelivered: list[UndeliveredView] = field(default_factory=list)


@dataclass
class StreamView:
    """`time`, `duration` and `lag` are seconds. `message` says why it is lost or has failed.

    `outage` is the gap that it is in. `mask_areas` are the masks' left, top, width and height, as
    shares of the picture, and `zone_corners` each zone's corners, by its name.
    """

    id: str
    name: str
    kind: Kind
    source: str
    state: State
    message: str
    warning: str
    alerts: list[str]
    masks: list[str]
    zones: list[str]
    cooldown: float
    audio: bool
    mask_areas: list[list[float]] = field(default_factory=list)
    zone_corners: dict[str, list[tuple[float, float]]] = field(default_factory=dict)
    has_objects: bool = False  # whether they are followed
    outputs: list[OutputView] = field(default_factory=list)
    occurring: list[str] = field(default_factory=list)
    time: float = 0.0
    duration: float | None = None
    lag: float = 0.0
    dropped: int = 0
    cells: int = 0
    budget: int = 0
    has_picture: bool = False
    outage: GapEvent | None = None


def view_of(stream: Stream) -> StreamView:
    settings, started = stream.settings, stream.started
    view = StreamView(
        id=stream.folder.id,
        source=_shown_source(settings),
        state=stream.state,
        message=stream.message,
        warning=stream.warning,
        **settings.model_dump(
            include={"name", "kind", "alerts", "masks", "zones", "cooldown", "audio"}
        ),
    )
    if started is None:
        view.outputs = [OutputView(destination_at(url).name) for url in settings.notify]
        return view
    session, summary = started.session, started.session.summary()
    notifier = started.relay.notifier
    view.outputs = [_output(notifier.outbox, one) for one in notifier.couriers.values()]
    view.occurring = list(session.occurring) if view.state in _SEEING else []
    view.time, view.duration, view.lag = session.time, started.supervisor.duration, session.lag
    view.dropped, view.cells, view.budget = summary.dropped, len(session.context), session.budget
    view.outage, view.has_objects = session.outage, session.settings.objects
    if size := session.frame_size or stream.picture_size:
        view.has_picture = True
        view.mask_areas = session.masks.shares(size)
        zones = session.zones
        view.zone_corners = {zone.name: zone.corners(zones.size or size) for zone in zones.all}
    return view


def _output(outbox: Outbox, courier: Courier) -> OutputView:
    account = courier.account
    undelivered = [
        UndeliveredView(notice.id, notice.label, notice.subject, refusal)
        for notice, refusal in outbox.undelivered(account)
    ]
    counts = (courier.sent, account.waiting, account.lost)
    return OutputView(account.name, *counts, courier.trouble, courier.remark, undelivered)


def _shown_source(settings: StreamSettings) -> str:
    if settings.kind == "file":
        return Path(settings.source).name
    return redacted(settings.source) if settings.kind == "url" else settings.source
