"""Shows a session at work: a progress bar, events and answers."""

import math
import time
from collections.abc import Sequence

from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

from tide_edge.cli.printable import printable
from tide_edge.cli.terminal import console, note, print_json
from tide_edge.events import Event, MarkEvent, SkipEvent, UnitEvent, WarningEvent
from tide_edge.media.video import Video
from tide_edge.session import Session
from tide_edge.times import clock

_LINE_EVERY = 30.0  # seconds between progress lines, where stderr is no terminal


class Watcher:
    def __init__(self, session: Session, as_json: bool) -> None:
        self._session = session
        self._as_json = as_json
        stderr = console(stderr=True)
        self._bar = Progress(
            BarColumn(bar_width=20),
            TextColumn("{task.description}", markup=False),
            TimeRemainingColumn(),
            console=stderr,
            transient=True,
            redirect_stdout=False,
            auto_refresh=False,
            disable=as_json or not stderr.is_interactive,
        )
        self._last_line = time.monotonic()

    def watch(
        self, video: Video, start: float, end: float, timed: Sequence[tuple[float, str]]
    ) -> None:
        """Stream the video, asking each of the `timed` questions as it comes due."""
        timed = sorted(timed, key=lambda pair: pair[0])
        events = self._session.stream(video, start=start, end=end, marks=[at for at, _ in timed])
        questions = (question for _, question in timed)
        last = min(video.duration or math.inf, end)
        task = self._bar.add_task("", total=None if math.isinf(last) else max(0, last - start))
        try:
            self._resume()
            for event in events:
                if isinstance(event, MarkEvent):
                    self._pause()
                    self._warn_if_unreached(event.t)
                    self.answer(next(questions), announce=True)
                    self._resume()
                    continue
                self.report(event)
                if isinstance(event, UnitEvent | SkipEvent):
                    status = self._status(event.t1, last)
                    self._bar.update(task, completed=event.t1 - start, description=status)
                    self._bar.refresh()
                    self._log_now_and_then(status)
        finally:
            self._pause()
            events.close()

    def answer(self, question: str, *, announce: bool) -> None:
        if self._as_json:
            self.report(self._session.ask(question))
            return
        if announce:
            note(f"[{clock(self._session.time)}] {question}")
        pieces = self._session.ask_stream(question)
        for piece in pieces:
            print(printable(piece), end="", flush=True)
        print(flush=True)
        if pieces.answer.truncated:
            note("warning: the answer was cut short; --max-tokens allows a longer one")

    def report(self, event: Event) -> None:
        if self._as_json:
            print_json(event.to_dict())
        if isinstance(event, WarningEvent):
            note(f"warning: {event.message}")

    def _warn_if_unreached(self, mark: float) -> None:
        now = self._session.time
        if mark > now + 1 / self._session.fps:
            self.report(
                WarningEvent(f"the stream ended before {clock(mark)}, so asking at its end")
            )

    def _status(self, now: float, last: float) -> str:
        summary = self._session.summary()
        speed = summary.media_seconds / max(summary.wall_seconds, 1e-3)
        place = clock(now) + (f" of {clock(max(now, last))}" if math.isfinite(last) else "")
        cells = f"{len(self._session.context):,}/{summary.budget:,} cells"
        return f"{place}  {speed:.2f}x real time  {cells}"

    def _log_now_and_then(self, status: str) -> None:
        is_due = time.monotonic() >= self._last_line + _LINE_EVERY
        if is_due and self._bar.disable and not self._as_json:
            self._last_line = time.monotonic()
            note(status)

    def _pause(self) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def _resume(self) -> None:
        self._bar.start()
