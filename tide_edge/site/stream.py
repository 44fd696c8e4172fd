"""One stream of a site: its settings on the disk and, once the model is there, its session."""

import contextlib
import logging
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from time import monotonic
from typing import Any

from tide_edge.alerts.conditions import condition_of
from tide_edge.archive.blobs import pixels_of
from tide_edge.archive.exports import no_picture
from tide_edge.archive.objects import Objects
from tide_edge.archive.reader import Reader
from tide_edge.errors import StorageError, TideError
from tide_edge.events import (
    Event,
    PieceEvent,
    ProgressEvent,
    QuestionEvent,
    WarningEvent,
)
from tide_edge.model import Model
from tide_edge.outputs.overlay import with_objects
from tide_edge.session import Session
from tide_edge.site.alert_relay import AlertRelay
from tide_edge.site.config import StreamSettings
from tide_edge.site.errors import ConflictError, NotFoundError, NotReadyError
from tide_edge.site.folder import Manifest, StreamFolder
from tide_edge.site.journal import Journal
from tide_edge.site.lookout import Lookout
from tide_edge.site.recipe import Recipe
from tide_edge.site.supervisor import State, Supervisor
from tide_edge.sources.frames import Frame, fit, resize
from tide_edge.units import Pixels

Published = dict[str, Any]

_LAST_DELIVERY = 2.0  # seconds that waiting notices get when the server stops
_DRAWN_SIDE = 1200  # pixels
_TRIED = 4  # crops, in the trial of an alert
_NEWS = 600.0  # seconds
_FAILURES: dict[State, str] = {"lost": "camera lost", "failed": "failed"}

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Running:
    session: Session
    journal: Journal
    relay: AlertRelay
    supervisor: Supervisor


class Stream:
    """`publish` gets the stream's events as records, on whichever thread they come."""

    def __init__(
        self, folder: StreamFolder, manifest: Manifest, publish: Callable[[Published], None]
    ) -> None:
        self.folder, self.manifest = folder, manifest
        self.started: Running | None = None
        self.picture_size: tuple[int, int] | None = None  # of the archive's last, at the start
        self._warning = ("", 0.0)  # the last one, and when it came
        self._publish, self._failure = publish, ""
        self._lock = threading.RLock()  # over starting, changing and closing
        self._is_closed = False

    @property
    def settings(self) -> StreamSettings:
        return self.manifest.settings

    @property
    def state(self) -> State:
        if started := self.started:
            return started.supervisor.state
        return "failed" if self._failure else "loading"

    @property
    def message(self) -> str:
        return started.supervisor.message if (started := self.started) else self._failure

    @property
    def is_recording(self) -> bool:
        return self.state in ("live", "watching")

    @property
    def is_in_trouble(self) -> bool:
        at_ease = ("ended", "waiting", *["connecting"] * self.settings.is_file)
        return not self.is_recording and self.state not in at_ease

    @property
    def warning(self) -> str:
        """The last warning, for as long as it is news."""
        message, since = self._warning
        return message if monotonic() < since + _NEWS else ""

    @property
    def running(self) -> Running:
        if (started := self.started) is None:
            if self._failure or self._is_closed:
                raise ConflictError(f"the stream cannot be used: {self._failure or 'it is gone'}")
            raise NotReadyError("the stream is waiting for the model")
        return started

    @property
    def archive(self) -> Reader:
        if (reader := self.running.session.archive) is None:
            raise ConflictError("the stream keeps no archive")
        return reader

    def frame(self, time: float | None) -> Frame:
        """Return the archive's frame at a time, or with None the present. A gap has none."""
        session, reader = self.running.session, self.archive
        gap = session.outage if time is None else reader.gap_at(time)
        if time is None and not gap and (frame := session.preview()):
            return frame
        if gap := gap or (reader.outage() if time is None and not self.settings.is_file else None):
            raise NotFoundError(no_picture(reader, gap))
        if (still := reader.last() if time is None else reader.at(time) or reader.first()) is None:
            raise NotFoundError("the stream has no picture yet")
        return Frame(still.t0, pixels_of(reader.jpeg(still)))

    def marked(self, time: float | None, side: int, whole: int | None) -> Pixels:
        """Return `frame` with its objects drawn on it, and with the `whole` path of one of them."""
        frame, session, objects = self.frame(time), self.running.session, Objects(self.archive)
        if time is None and session.feed:
            shown = list(session.in_view)
            at = max((one.path[-1][0] for one in shown), default=0.0)
        else:
            # A picture that is older than a tick still stands for the time that was asked for.
            at = time if time is not None and time > frame.time + 1 / session.fps else frame.time
            shown = objects.at(at)
        shown += objects.with_ids([whole]) if whole and all(o.id != whole for o in shown) else ()
        sizes = objects.sizes([one.id for one in shown])
        # Lines and letters on a small picture would be blurred when a browser enlarges it.
        pixels = fit(frame.pixels, side, side)
        zoom = max(1, min(side, _DRAWN_SIDE) // max(pixels.shape[:2])) if shown else 1
        pixels = resize(pixels, zoom * pixels.shape[0], zoom * pixels.shape[1])
        return with_objects(pixels, shown, sizes, at, whole)

    def trial(self, text: str, time: float | None, judge: Callable[[str, Frame], float]) -> float:
        """Return an alert's confidence in one frame, whatever its least stay and its hours."""
        frame, session = self.frame(time), self.running.session
        condition, at = (
            condition_of(text, session.zones.names),
            frame.time if time is None else time,
        )
        objects = Objects(self.archive.within(at - 1, at + 1))
        if (subject := condition.subject) is None or not objects.were_followed():
            return judge(condition.scene, frame)
        seen = [one for one in objects.at(at) if condition.zone in (None, *one.zones)]
        if any(one.label in subject.sure for one in seen):
            return 1.0
        crops = [objects.crop(one.id) for one in seen if one.label in subject.may_be][-_TRIED:]
        shown = (Frame(at, pixels_of(jpeg)) for jpeg in crops if jpeg)
        return max((judge(condition.words, crop) for crop in shown), default=0.0)

    def start(self, model: Model, recipe: Recipe) -> None:
        """A failure, such as a memory that a later release wrote, is this stream's alone."""
        with self._lock, contextlib.ExitStack() as undo:
            if self._is_closed or self.started:
                return
            settings = self.settings
            try:
                journal = undo.enter_context(contextlib.closing(Journal(self.folder.journal)))
                session = recipe.session(model, self.folder.memory, self.manifest, self._warn)
                undo.enter_context(session)
                if recorder := session.record.recorder:
                    journal.hand_alerts_to(recorder.store)
                lookout = Lookout(session, lambda: _FAILURES.get(self.state))
                relay = AlertRelay(session, settings, self._warn, self._tell, lookout)
                undo.callback(relay.notifier.close, 0)
                session.subscribe(relay)
                session.subscribe(self._on_event)
                _apply(settings, session, relay)
                with contextlib.suppress(StorageError):  # which is no reason to stop recording
                    if (reader := session.archive) and (still := reader.last()):
                        self.picture_size = pixels_of(reader.jpeg(still)).shape[:2]
            except TideError as error:
                self._failure = str(error)
                self._warn(self._failure)
                return
            supervisor = Supervisor(session, settings, self.folder, self._warn)
            self.started = Running(session, journal, relay, supervisor)
            supervisor.start()
            undo.pop_all()

    def change(self, changes: Callable[[StreamSettings], Mapping[str, Any]]) -> None:
        """Store what `changes` makes of the settings, and apply all of it but a new source."""
        with self._lock:
            settings = self.settings.changed(changes(self.settings))
            self.folder.write(manifest := self.manifest.model_copy(update={"settings": settings}))
            self.manifest = manifest
            if started := self.started:
                _apply(settings, started.session, started.relay)

    def close(self, *, for_good: bool = False) -> None:
        """Save the memory, unless the stream is being deleted."""
        with self._lock:
            started, self.started, self._is_closed = self.started, None, True
        if started is None:
            return
        started.supervisor.stop()
        with contextlib.ExitStack() as stack:
            stack.callback(started.journal.close)
            stack.enter_context(started.session.paused())
            stack.callback(started.session.release)
            patience = 0 if for_good else _LAST_DELIVERY
            stack.callback(started.relay.notifier.close, patience, for_good=for_good)
            if not for_good and started.supervisor.state != "ended":  # which has been saved
                started.session.save(self.folder.memory)

    def _on_event(self, event: Event) -> None:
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


def _apply(settings: StreamSettings, session: Session, relay: AlertRelay) -> None:
    if tuple(settings.zones) != session.settings.zones:
        session.set_zones(settings.zones)
    relay.apply(settings)
    if tuple(settings.masks) != session.settings.masks:
        session.set_masks(settings.masks)
