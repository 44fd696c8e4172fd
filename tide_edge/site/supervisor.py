"""Keeps one session watching its source, on a thread of its own, and knows how that is going."""

import contextlib
import logging
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Literal

from tide_edge.errors import ContextFullError, EngineError, TideError
from tide_edge.session import Session
from tide_edge.site.browser_camera import BrowserCamera
from tide_edge.site.config import StreamSettings
from tide_edge.site.folder import StreamFolder
from tide_edge.sources.live.camera import Camera
from tide_edge.sources.live.feed import Feed
from tide_edge.sources.source import Source

State = Literal[
    "loading",
    "connecting",
    "live",
    "lost",
    "stalled",
    "not recording",
    "waiting",
    "watching",
    "ended",
    "failed",
]

_OUTAGES: dict[str, State] = {"camera lost": "lost", "stalled": "stalled"}
_FIRST_RETRY, _LAST_RETRY = 1.0, 8.0  # seconds

_log = logging.getLogger(__name__)


class Supervisor:
    """A camera that cannot be opened is tried again and again. A file is tried once."""

    def __init__(
        self,
        session: Session,
        settings: StreamSettings,
        folder: StreamFolder,
        warn: Callable[[str], None],
    ) -> None:
        self.duration: float | None = None  # of a recording, if it says
        self.browser = BrowserCamera() if settings.kind == "browser" else None
        self._session, self._settings, self._folder, self._warn = session, settings, folder, warn
        self._state: State = "connecting"
        self._failure = ""  # why it is lost, or has failed
        self._stop = threading.Event()

    def start(self) -> None:
        threading.Thread(target=self._run, name="tide-edge-stream", daemon=True).start()

    @property
    def state(self) -> State:
        session, state = self._session, self._state
        feed, outage, recorder = session.feed, session.outage, session.record.recorder
        if state == "live" and self.browser and not self.browser.is_sending:
            return "waiting"
        if state == "live" and feed and feed.is_lost:
            return "lost"
        if state == "live" and outage and not self.browser:
            return _OUTAGES.get(outage.cause, "connecting")
        if state in ("live", "watching") and recorder and recorder.trouble:
            return "not recording"
        return state

    @property
    def message(self) -> str:
        recorder = self._session.record.recorder
        if self.state == "not recording" and recorder and recorder.trouble:
            return f"the archive cannot be written ({recorder.trouble})"
        return self._failure

    def stop(self) -> None:
        """Say that the session is about to be closed, which is what ends the thread."""
        self._stop.set()

    def _run(self) -> None:
        while not self._stop.is_set():
            try:
                self._watch(self._connect() if self._state == "lost" else self._open())
                return
            except Exception as error:  # one stream's failure must not go unseen, or reach another
                if self._stop.is_set():
                    return
                self._fail(error)
            if self._state == "failed":
                return

    def _connect(self) -> Source | Camera | Feed:
        """Until the camera opens, the session watches a lost feed, which keeps its record true."""
        found: Future[Source | Camera | Feed] = Future()
        (lost := Feed()).lose()
        found.add_done_callback(lambda _: lost.hand_over())
        threading.Thread(
            target=self._retry, args=(found,), name="tide-edge-retry", daemon=True
        ).start()
        try:
            if not self._session.record.is_of_a_recording:  # which would lose its place
                self._follow(lost, realtime=False)
        except TideError as error:
            if self._stop.is_set() or not self._is_loss(error):
                raise
            self._fail(error)
        return found.result()

    def _retry(self, found: "Future[Source | Camera | Feed]") -> None:
        pause = _FIRST_RETRY
        while not self._stop.wait(pause):
            try:
                found.set_result(self._open())
                return
            except Exception as error:
                if not self._is_loss(error):
                    found.set_exception(error)
                    return
                self._fail(error)
            pause = min(2 * pause, _LAST_RETRY)
        found.cancel()

    def _watch(self, source: Source | Camera | Feed) -> None:
        realtime, is_live = self._settings.realtime, True
        if isinstance(source, Source):
            realtime |= source.is_snapshot
            is_live, self.duration = source.is_live or realtime, source.duration
        with contextlib.closing(source):
            self._state, self._failure = "live" if is_live else "watching", ""
            self._follow(source, realtime=realtime)
        if not self._stop.is_set():
            self._session.save(self._folder.memory)
            self._state = "ended"

    def _follow(self, source: Source | Camera | Feed, *, realtime: bool) -> None:
        with contextlib.closing(self._session.stream(source, realtime=realtime)) as events:
            for _ in events:
                if self._stop.is_set():
                    return

    def _open(self) -> Source | Camera | Feed:
        settings = self._settings
        if self.browser:
            return self.browser.feed
        if settings.kind == "camera":
            return Camera(settings.source.removeprefix("camera:"))
        path = self._folder.upload if settings.kind == "upload" else settings.source
        return Source(path, audio=settings.audio)

    def _is_loss(self, error: Exception) -> bool:
        is_ours = isinstance(error, ContextFullError | EngineError)
        return (
            self._settings.kind in ("url", "camera")
            and isinstance(error, TideError)
            and not is_ours
        )

    def _fail(self, error: Exception) -> None:
        state: State = "lost" if self._is_loss(error) else "failed"
        _log.debug("%s failed", self._settings.name, exc_info=error)
        message = str(error) if isinstance(error, TideError) else _fault(error)
        if message != self._failure:
            self._warn(message + "; trying again" * (state == "lost"))
        self._state, self._failure = state, message


def _fault(error: Exception) -> str:
    """Name the error and its place, but not its text, which may hold a camera's password."""
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"a fault ({type(error).__name__} in {Path(place.filename).name}, line {place.lineno})"
