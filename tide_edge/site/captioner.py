"""Finds an alert's time and picture, and has the model write a sentence about it."""

import contextlib
import time
from collections.abc import Callable

from tide_edge.alerts.notices import Notice
from tide_edge.archive.blobs import jpeg_of, pixels_of
from tide_edge.archive.objects import Objects
from tide_edge.errors import StorageError, TideError
from tide_edge.events import AlertEndEvent, AlertEvent
from tide_edge.query.timeline import CAPTION, LINE_TOKENS, first_sentence
from tide_edge.runtime.errands import Errands
from tide_edge.runtime.jobs import Work
from tide_edge.session import Session
from tide_edge.units import Picture
from tide_edge.vlm.chat import Conversation, Part, Turn
from tide_edge.vlm.decoder import Decoding


class Captioner:
    def __init__(self, session: Session, warn: Callable[[str], None]) -> None:
        self._session, self._warn = session, warn
        # As an alert's work, a sentence does not wait behind other people's questions.
        self._errands = Errands(session.model, session.model.scheduler, Work.ALERT)

    def notice_of(self, event: AlertEvent | AlertEndEvent) -> tuple[Notice, Picture | None]:
        """Return a notice without its sentence, and its picture's encoding if that was kept."""
        session = self._session
        shown = event.t + (session.model.family.frames_in_unit(session.fps) - 1) / session.fps
        notice = Notice(event, time.time(), is_of_a_recording=session.feed is None)
        with contextlib.suppress(StorageError):  # of which the session has warned
            if reader := session.archive:
                if unix := reader.unix_at(event.t):
                    notice = Notice(event, unix)
                if event.object and (crop := Objects(reader).crop(event.object)):
                    return notice.but(jpeg=crop), None
                if (still := reader.at(shown)) and still.t1 >= event.t:
                    return notice.but(jpeg=reader.jpeg(still)), reader.encoding(still)
        frames = (pixels for at in (shown, event.t) if (pixels := session.frame_at(at)) is not None)
        return notice.but(jpeg=next(map(jpeg_of, frames), None)), None

    def sentence(self, jpeg: bytes, encoded: Picture | None, has_time: Callable[[], bool]) -> str:
        """Return as much of it as there is time for."""
        decoding = Decoding(self._session.model.vocabulary, LINE_TOKENS)

        def goes_on() -> bool:
            return has_time() and ". " not in decoding.text

        try:
            if goes_on():
                picture: Part = encoded or pixels_of(jpeg)
                self._errands.reply(Conversation([Turn([picture, CAPTION])]), decoding, goes_on)
        except TideError as error:
            if not self._session.closed:
                self._warn(f"an alert goes without its description: {error}")
        text = " ".join(decoding.text.split())
        return text and first_sentence(text)
