"""Keeps one session watching its source, on a thread of its own, and knows how that is going."""

import contextlib
import logging
import threading
from collections.abc import Callable
from typing import Literal

from tide_edge.errors import ContextFullError, EngineError, TideError
from tide_edge.session import Session
from tide_edge.site.browser_camera import BrowserCamera
from tide_edge.site.config import StreamSettings
from tide_edge.site.folder import StreamFolder
from tide_edge.sources.live.camera import Camera
from tide_edge.sources.live.feed import Feed
from tide_edge.sources.source import Source

State = Literal["loading", "connecting", "live", "lost", "waiting", "watching", "ended", "failed"]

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
        self.message = ""  # why it is lost, or has failed
        self.duration: float | None = None  # of a recording, if it says
        self.posting = BrowserCamera() if settings.kind == "browser" else None
        self._session, self._settings, self._folder, self._warn = session, settings, folder, warn
        self._state: State = "connecting"
        self._stop = threading.Event()

    def start(self) -> None:
        threading.Thread(target=self._run, name="tide-edge-stream", daemon=True).start()

    @property
    def state(self) -> State:
        feed = self._session.feed
        if self._state == "live" and feed and feed.is_lost:
            return "lost"
        if self._state == "live" and self.posting and not self.posting.is_sending:
            return "waiting"
        return self._state

    def stop(self) -> None:
        """Say that the session is about to be closed, which is what ends the thread."""
        self._stop.set()

    def _run(self) -> None:
        retry, is_camera = _FIRST_RETRY, self._settings.kind in ("url", "camera")
        while not self._stop.is_set():
            try:
                self._watch()
                return
            except Exception as error:  # one stream's failure must not go unseen, or reach another
                if self._stop.is_set():
                    return
                is_ours = isinstance(error, ContextFullError | EngineError)
                is_lost = is_camera and isinstance(error, TideError) and not is_ours
                self._fail("lost" if is_lost else "failed", error)
            if self._state == "failed" or self._stop.wait(retry):
                return
            retry = min(2 * retry, _LAST_RETRY)

    def _watch(self) -> None:
        session, source = self._session, self._open()
        realtime, is_live = self._settings.realtime, True
        if isinstance(source, Source):
            realtime |= source.is_snapshot
            is_live, self.duration = source.is_live or realtime, source.duration
        with contextlib.closing(source):
            events = session.stream(source, realtime=realtime)
            self._state, self.message = "live" if is_live else "watching", ""
            with contextlib.closing(events):
                for _ in events:
                    if self._stop.is_set():
                        return
        session.save(self._folder.memory)
        self._state = "ended"

    def _open(self) -> Source | Camera | Feed:
        settings = self._settings
        if self.posting:
            return self.posting.feed
        if settings.kind == "camera":
            return Camera(settings.source.removeprefix("camera:"))
        path = self._folder.upload if settings.kind == "upload" else settings.source
        return Source(path, audio=settings.audio)

    def _fail(self, state: State, error: Exception) -> None:
        _log.debug("%s failed", self._settings.name, exc_info=error)
        message = (
            str(error) if isinstance(error, TideError) else f"a fault ({type(error).__name__})"
        )
        if message != self.message:
            self._warn(message + "; trying again" * (state == "lost"))
        self._state, self.message = state, message
