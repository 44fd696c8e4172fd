"""Turns a session's alerts into notices, without ever holding the session up."""

import contextlib
import dataclasses
import math
import queue
import threading
from collections.abc import Callable, Sequence
from datetime import datetime
from time import monotonic

from tide_edge.alerts.notices import Destination, Notice
from tide_edge.alerts.outbox import MOST_WAITING, Outbox
from tide_edge.archive.blobs import jpeg_of, pixels_of
from tide_edge.errors import StorageError, TideError
from tide_edge.events import AlertEndEvent, AlertEvent, Event
from tide_edge.query.timeline import CAPTION, LINE_TOKENS, first_sentence
from tide_edge.runtime.errands import Errands
from tide_edge.runtime.jobs import Work
from tide_edge.session import Session
from tide_edge.support.times import SLACK, written
from tide_edge.units import Picture
from tide_edge.vlm.chat import Conversation, Part, Turn
from tide_edge.vlm.decoder import Decoding

_PATIENCE = 8.0  # seconds that an alert waits for its sentence, before it goes without one


class Notifier:
    """A subscriber. An alert within `cooldown` seconds of stream of the last one sent is not sent.

    `on_notice` is called with each notice as it goes out, on a thread of the notifier's.
    """

    def __init__(
        self,
        session: Session,
        stream: str,
        cooldown: float,
        warn: Callable[[str], None],
        on_notice: Callable[[Notice], None] = lambda _: None,
    ) -> None:
        self.stream, self.cooldown = stream, cooldown
        self.outboxes: tuple[Outbox, ...] = ()
        self._session, self._warn, self._on_notice = session, warn, on_notice
        # As an alert's work, a sentence does not wait behind other people's questions.
        self._errands = Errands(session.model, session.model.scheduler, Work.ALERT)
        self._undescribed: queue.SimpleQueue[tuple[Notice, Picture | None, float] | None]
        self._undescribed = queue.SimpleQueue()
        self._last_sent: dict[str, float] = {}
        self._muted: set[str] = set()  # occurrences that were not sent, and whose ends are not
        self._shown: dict[str, bool] | None = None
        self._showing = threading.Lock()
        self._thread = threading.Thread(target=self._run, name="tide-edge-notifier", daemon=True)
        self._thread.start()

    def __call__(self, event: Event) -> None:
        self.show_alerts()
        if (
            isinstance(event, AlertEvent | AlertEndEvent)
            and self._is_news(event)
            and self._is_due(event)
        ):
            # With so many waiting, the rest skip their sentences, which empties the queue at once.
            patience = _PATIENCE * (self._undescribed.qsize() < MOST_WAITING)
            self._undescribed.put((*self.notice_of(event), monotonic() + patience))

    @property
    def destinations(self) -> list[Destination]:
        return [outbox.destination for outbox in self.outboxes]

    def send_to(self, destinations: Sequence[Destination], stream: str | None = None) -> None:
        """Replace the destinations. Only new ones can learn of a new name for the stream."""
        with self._showing:
            old = {outbox.destination: outbox for outbox in self.outboxes}
            new = [old.pop(one) if one in old else Outbox(one, self._warn) for one in destinations]
            self.outboxes, self.stream, self._shown = tuple(new), stream or self.stream, None
        for outbox in old.values():
            outbox.close(0, for_good=True)
        self.show_alerts()

    def show_alerts(self) -> None:
        """Tell the destinations if the alerts have changed. Any event does this too."""
        with self._showing:
            occurring = self._session.occurring
            alerts = {text: text in occurring for text in self._session.alerts}
            for outbox in self.outboxes if alerts != self._shown else ():
                outbox.destination.show(self.stream, alerts)
            self._shown = alerts

    def notice_of(self, event: AlertEvent | AlertEndEvent) -> tuple[Notice, Picture | None]:
        """Return a notice without its sentence, and its picture's encoding if that was kept."""
        session = self._session
        shown = event.t + (session.model.family.frames_in_unit(session.fps) - 1) / session.fps
        notice = Notice(event, self.stream, datetime.now().astimezone(), written(event.t), None)
        with contextlib.suppress(StorageError):  # of which the session has warned
            if reader := session.archive:
                time = reader.time_of_day(event.t) or notice.time
                notice = dataclasses.replace(notice, time=time, label=reader.label(event.t))
                if (still := reader.at(shown)) and still.t1 >= event.t:
                    notice = dataclasses.replace(notice, jpeg=reader.jpeg(still))
                    return notice, reader.encoding(still)
        frames = (pixels for at in (shown, event.t) if (pixels := session.frame_at(at)) is not None)
        return dataclasses.replace(notice, jpeg=next(map(jpeg_of, frames), None)), None

    def close(self, patience: float, *, for_good: bool = False) -> None:
        """Wait so many seconds at most for what has yet to be delivered."""
        deadline = monotonic() + patience
        self._undescribed.put(None)
        self._thread.join(patience)
        for outbox in self.outboxes:
            outbox.close(deadline, for_good=for_good)

    def _is_news(self, event: AlertEvent | AlertEndEvent) -> bool:
        """After a kill, part of a stream is judged a second time."""
        return (recorder := self._session.record.recorder) is None or recorder.mark_told(event)

    def _is_due(self, event: AlertEvent | AlertEndEvent) -> bool:
        text = event.condition
        if isinstance(event, AlertEndEvent):
            was_muted = text in self._muted
            self._muted.discard(text)
            return not was_muted
        if event.t + SLACK < self._last_sent.get(text, -math.inf) + self.cooldown:
            self._muted.add(text)
            return False
        self._last_sent[text] = event.t
        return True

    def _run(self) -> None:
        while waiting := self._undescribed.get():
            notice = dataclasses.replace(waiting[0], description=self._sentence(*waiting))
            if isinstance(notice.event, AlertEvent) and (recorder := self._session.record.recorder):
                recorder.describe(notice.event, notice.description)
            for outbox in self.outboxes:
                outbox.put(notice)
            self._on_notice(notice)

    def _sentence(self, notice: Notice, encoded: Picture | None, deadline: float) -> str:
        if not isinstance(notice.event, AlertEvent) or not notice.jpeg or monotonic() >= deadline:
            return ""
        decoding = Decoding(self._session.model.vocabulary, LINE_TOKENS)

        def goes_on() -> bool:
            return monotonic() < deadline and ". " not in decoding.text

        try:
            picture: Part = encoded or pixels_of(notice.jpeg)
            self._errands.reply(Conversation([Turn([picture, CAPTION])]), decoding, goes_on)
        except TideError as error:
            if not self._session.closed:
                self._warn(f"an alert goes without its description: {error}")
        text = " ".join(decoding.text.split())
        return text and first_sentence(text)
