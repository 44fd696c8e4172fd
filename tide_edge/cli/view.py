"""Where a watched session is shown: as lines here, or on a screen."""

from abc import ABC, abstractmethod

from tide_edge.cli.progress import Bar
from tide_edge.cli.terminal import print_json
from tide_edge.cli.word_wrap import WordWrap
from tide_edge.events import (
    AlertEndEvent,
    AlertEvent,
    AnswerEvent,
    Event,
    Evidence,
    GapEvent,
    SummaryEvent,
    WarningEvent,
    WordsEvent,
)
from tide_edge.session import Session
from tide_edge.support.times import clock, written

_SPANS = 6  # of each kind of evidence


class View(ABC):
    def __init__(self, session: Session) -> None:
        self._session = session

    @abstractmethod
    def working(self, message: str) -> None:
        """Show what is being done for an answer, until that begins."""

    @abstractmethod
    def note(self, message: str) -> None: ...

    @abstractmethod
    def alert(self, message: str) -> None: ...

    @abstractmethod
    def question(self, time: float, text: str, *, announce: bool) -> None: ...

    @abstractmethod
    def piece(self, text: str) -> None: ...

    @abstractmethod
    def progress(self, summary: SummaryEvent) -> None: ...

    def show(self, event: Event) -> None:
        if isinstance(event, WarningEvent):
            self.note(f"warning: {event.message}")
        elif isinstance(event, WordsEvent):
            self.note(f"[{clock(event.t)}] heard: {event.text}")
        elif isinstance(event, AlertEvent):
            what = f"{event.condition} ({event.confidence:.0%}){_which(event)}"
            self.alert(f"[{clock(event.t)}] alert: {what}")
        elif isinstance(event, AlertEndEvent):
            self.note(f"[{clock(event.t)}] over: {event.condition}{_which(event)}")
        elif isinstance(event, GapEvent) and (event.cause != "dropped" or self._session.archive):
            self.note(f"[{clock(event.t0)}] gap until {clock(event.t1)}: {event.cause}")
        elif isinstance(event, AnswerEvent):
            self.piece("\n")
            if event.understood and self._session.archive:
                self.note(f"understood as: {event.understood}")
            if event.evidence:
                self.note(self._evidence(event.evidence))
            if event.truncated:
                self.note("warning: the answer was cut short; --max-tokens allows a longer one")

    def _evidence(self, evidence: list[Evidence]) -> str:
        reader, parts = self._session.archive, []
        for kind, name in (("picture", "seen"), ("words", "said")):
            spans = [
                reader.label_span(one.t0, one.t1)
                if reader
                else f"{written(one.t0)}-{written(one.t1)}"
                for one in evidence
                if one.kind == kind
            ]
            more = f" and {len(spans) - _SPANS} more" * (len(spans) > _SPANS)
            parts += [f"{name} {', '.join(spans[:_SPANS])}{more}"] * bool(spans)
        return f"evidence: {'; '.join(parts)}"


def _which(event: AlertEvent | AlertEndEvent) -> str:
    return f", object {event.object}" if event.object else ""


class Lines(View):
    """Answers and alerts go to stdout, or with `as_json` every record does."""

    def __init__(self, session: Session, bar: Bar, as_json: bool) -> None:
        super().__init__(session)
        self.extent: tuple[float, float] | None = None  # of the stream, if its end is known
        self._bar, self._as_json, self._out = bar, as_json, WordWrap()
        self._is_mid_line = False

    def show(self, event: Event) -> None:
        if self._as_json:
            print_json(event.to_dict())
        if not self._as_json or isinstance(event, WarningEvent):
            super().show(event)

    def note(self, message: str) -> None:
        self._bar.note(message)

    def working(self, message: str) -> None:
        self._bar.show(message, 0, None)

    def alert(self, message: str) -> None:
        self.piece("\n" * self._is_mid_line + f"{message}\n")

    def question(self, time: float, text: str, *, announce: bool) -> None:
        self._bar.hide()
        if announce and not self._as_json:
            self.note(f"[{clock(time)}] {text}")

    def piece(self, text: str) -> None:
        if not self._as_json:
            self._bar.hide()
            self._out.write(text)
            self._is_mid_line = not text.endswith("\n")

    def progress(self, summary: SummaryEvent) -> None:
        if self._is_mid_line:
            return
        session, now = self._session, self._session.time
        place = clock(now) + (f" of {clock(max(now, self.extent[1]))}" if self.extent else "")
        speed = f"{summary.media_seconds / max(summary.wall_seconds, 1e-3):.2f}x real time"
        pace = f"lag {session.lag:.1f} s, {summary.dropped} dropped" if session.feed else speed
        first, last = self.extent or (now, now)
        status = f"{place}  {pace}  {len(session.context):,}/{summary.budget:,} cells"
        self._bar.show(status, now - first, last - first or None)
