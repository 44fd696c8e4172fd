"""One served stream: its settings on the disk and, once the model is there, its session."""

import contextlib
import logging
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from time import monotonic
from typing import Any

from tide_edge.archive.blobs import pixels_of
from tide_edge.archive.reader import Reader
from tide_edge.config import ARCHIVE_SIZE
from tide_edge.errors import TideError
from tide_edge.events import (
    Event,
    PieceEvent,
    ProgressEvent,
    QuestionEvent,
    SkipEvent,
    UnitEvent,
    WarningEvent,
)
from tide_edge.model import Model
from tide_edge.server.limits import RefusedError
from tide_edge.session import Session
from tide_edge.site.alert_relay import AlertRelay
from tide_edge.site.config import StreamSettings
from tide_edge.site.folder import Record, StreamFolder
from tide_edge.site.journal import Journal
from tide_edge.site.supervisor import State, Supervisor
from tide_edge.sources.frames import Frame

Published = dict[str, Any]

_LAST_DELIVERY = 2.0  # seconds that waiting notices get when the server stops
_NEWS = 600.0  # seconds

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Recipe:
    """How sessions are made. `arguments` gives a new session's, each time with its own policy."""

    arguments: Callable[[], dict[str, Any]]
    save_every: float
    archive_size: str | None = None

    def session(self, model: Model, folder: StreamFolder) -> Session:
        arguments = self.arguments()
        if not folder.memory.exists():
            return Session(model, archive_size=self.archive_size or ARCHIVE_SIZE, **arguments)
        session = Session.load(
            folder.memory,
            model,
            policy=arguments["policy"],
            signal=arguments["signal"],
            archive_size=self.archive_size,
        )
        for name in arguments.keys() & {"max_tokens", "temperature", "seed"}:
            setattr(session, name, arguments[name])
        return session


@dataclass(frozen=True)
class Running:
    session: Session
    journal: Journal
    alerting: AlertRelay
    watching: Supervisor


class Stream:
    """`publish` gets the stream's events as records, on whichever thread they come."""

    def __init__(
        self, folder: StreamFolder, record: Record, publish: Callable[[Published], None]
    ) -> None:
        self.folder, self.record = folder, record
        self.started: Running | None = None
        self.picture_size: tuple[float, float] | None = None  # the height and width
        self._warning = ("", 0.0)  # the last one, and when it came
        self._publish, self._failure = publish, ""
        self._lock = threading.RLock()  # over starting, changing and closing
        self._is_closed = False

    @property
    def settings(self) -> StreamSettings:
        return self.record.settings

    @property
    def state(self) -> State:
        if started := self.started:
            return started.watching.state
        return "failed" if self._failure else "loading"

    @property
    def message(self) -> str:
        return started.watching.message if (started := self.started) else self._failure

    @property
    def warning(self) -> str:
        """The last warning, for as long as it is news."""
        message, since = self._warning
        return message if monotonic() < since + _NEWS else ""

    @property
    def running(self) -> Running:
        if (started := self.started) is None:
            if self._failure or self._is_closed:
                raise RefusedError(
                    409, f"the stream cannot be used: {self._failure or 'it is gone'}"
                )
            raise RefusedError(503, "the stream is waiting for the model")
        return started

    @property
    def archive(self) -> Reader:
        if (reader := self.running.session.archive) is None:
            raise RefusedError(409, "the stream keeps no archive")
        return reader

    def frame(self, time: float | None) -> Frame:
        """Return the archive's frame at a time. With None, a live source's newest comes first."""
        feed, reader = self.running.session.feed, self.archive
        if time is None and feed and feed.newest_frame:
            return feed.newest_frame
        if (still := reader.last() if time is None else reader.at(time) or reader.first()) is None:
            raise RefusedError(404, "the stream has no picture yet")
        return Frame(still.t0, pixels_of(reader.jpeg(still)))

    def start(self, model: Model, recipe: Recipe) -> None:
        """A failure, such as a memory that another model made, is this stream's alone."""
        with self._lock, contextlib.ExitStack() as undo:
            if self._is_closed or self.started:
                return
            settings = self.settings
            try:
                journal = undo.enter_context(contextlib.closing(Journal(self.folder.journal)))
                session = undo.enter_context(recipe.session(model, self.folder))
                alerting = AlertRelay(session, journal, settings, self._warn, self._tell)
                undo.callback(alerting.notifier.close, 0)
                session.subscribe(alerting)
                session.subscribe(self._on_event)
                _apply(settings, session, alerting)
                if settings.kind not in ("file", "upload"):
                    alerting.catch_up()
                if (reader := session.archive) and (still := reader.last()):
                    self.picture_size = pixels_of(reader.jpeg(still)).shape[:2]
                session.autosave(self.folder.memory, recipe.save_every)
            except TideError as error:
                self._failure = str(error)
                self._warn(self._failure)
                return
            watching = Supervisor(session, settings, self.folder, self._warn)
            self.started = Running(session, journal, alerting, watching)
            watching.start()
            undo.pop_all()

    def change(self, changes: Callable[[StreamSettings], Mapping[str, Any]]) -> None:
        """Store what `changes` makes of the settings, and apply all of it but a new source."""
        with self._lock:
            settings = self.settings.changed(changes(self.settings))
            self.folder.write(record := self.record.model_copy(update={"settings": settings}))
            self.record = record
            if started := self.started:
                _apply(settings, started.session, started.alerting)

    def close(self, *, for_good: bool = False) -> None:
        """Save the memory, unless the stream is being deleted."""
        with self._lock:
            started, self.started, self._is_closed = self.started, None, True
        if started is None:
            return
        started.watching.stop()
        with contextlib.ExitStack() as stack:
            stack.callback(started.journal.close)
            patience = 0 if for_good else _LAST_DELIVERY
            stack.callback(started.alerting.notifier.close, patience, for_good=for_good)
            stack.enter_context(started.session.paused())
            stack.callback(started.session.release)
            if not for_good and started.watching.state != "ended":  # which has been saved
                started.session.save(self.folder.memory)

    def _on_event(self, event: Event) -> None:
        if isinstance(event, UnitEvent | SkipEvent) and (started := self.started):
            self.picture_size = started.session.frame_size or self.picture_size
        if isinstance(event, WarningEvent):
            self._warn(event.message)
        elif not isinstance(event, QuestionEvent | ProgressEvent | PieceEvent):
            self._tell(event.to_dict())

    def _warn(self, message: str) -> None:
        message = message.replace(str(self.folder.upload), "the upload")
        self._warning = (message, monotonic())
        _log.warning("warning: %s: %s", self.settings.name, message)
        self._tell(WarningEvent(message).to_dict())

    def _tell(self, record: Published) -> None:
        self._publish(record | {"stream": self.settings.name, "stream_id": self.folder.id})


def _apply(settings: StreamSettings, session: Session, alerting: AlertRelay) -> None:
    alerting.apply(settings)
    if tuple(settings.masks) != session.settings.masks:
        session.set_masks(settings.masks)
