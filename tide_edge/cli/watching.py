"""Watches a stream for the user: asks what is due, shows what happens, and keeps the files."""

import argparse
import contextlib
import math
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tide_edge import archive
from tide_edge.cli import stopping
from tide_edge.cli.view import View
from tide_edge.errors import InputError, StorageError, real_number
from tide_edge.events import Event, EvictEvent, MarkEvent, SkipEvent, UnitEvent, WarningEvent
from tide_edge.live.camera import Camera
from tide_edge.media.source import Source
from tide_edge.report.page import check_page
from tide_edge.report.run import RunReport
from tide_edge.session import Session
from tide_edge.sizing import check_question
from tide_edge.times import LATEST, SLACK, clock, interval, seconds


@dataclass(frozen=True)
class Plan:
    """What the command line asks of a stream. It is checked before the model is loaded."""

    start: float | None = None
    end: float = math.inf
    questions: Sequence[str] = ()
    timed: Sequence[tuple[float, str]] = ()
    every: float = math.inf
    alerts: Sequence[str] = ()
    save: Path | None = None
    save_every: float = math.inf
    report: Path | None = None
    realtime: bool = False

    @classmethod
    def of(cls, options: argparse.Namespace) -> "Plan":
        start, end = interval(options.start or 0, options.end)
        timed = [(seconds(at, "the time of --ask-at"), text) for at, text in options.ask_at]
        if early := [at for at, _ in timed if at < start]:
            raise InputError(f"--ask-at {clock(early[0])} is before the start, {clock(start)}")
        if options.every and not options.question:
            raise InputError("--every repeats the -q questions; give at least one")
        if options.save:
            check_memory_file(Path(options.save))
        if options.report:
            check_page(Path(options.report))
        return cls(
            start=None if options.start is None else start,
            end=end,
            questions=options.question,
            timed=sorted(timed, key=lambda pair: pair[0]),
            every=_period("--every", options.every) if options.every else math.inf,
            alerts=options.alert,
            save=Path(options.save) if options.save else None,
            save_every=_period("--save-every", options.save_every),
            report=Path(options.report) if options.report else None,
            realtime=getattr(options, "realtime", False),
        )

    @property
    def asked(self) -> list[str]:
        return [*self.questions, *(text for _, text in self.timed)]


def check_memory_file(path: Path) -> None:
    archive.check_writable(path)
    if path.exists() and path.stat().st_size and not archive.is_archive(path):
        raise InputError(f"{path} exists and is not a saved memory, so it will not be replaced")


def _period(flag: str, text: str) -> float:
    return real_number(flag, seconds(text, flag), 0.01, LATEST)


class Watcher:
    """`answer` may be called from another thread while `watch` runs."""

    def __init__(self, session: Session, plan: Plan, view: View, title: str) -> None:
        self.session, self.plan, self.view = session, plan, view
        self.has_begun = threading.Event()  # something has been seen, or nothing will be
        self.is_quit = False
        self._report = RunReport(session, title) if plan.report else None
        self._speaking = threading.RLock()
        self._saved_at = time.monotonic()
        for question in plan.asked:  # now, and not after an hour of watching
            check_question(session.model, question)
        for condition in plan.alerts:
            session.add_alert(condition)

    @contextlib.contextmanager
    def keeping_files(self) -> Iterator[None]:
        """Write the files on leaving, whether by the end, an error or a signal."""
        with contextlib.ExitStack() as paused:

            def stop() -> None:
                if self.plan.save or self._report:
                    paused.enter_context(self.session.paused())
                    self._write_files()

            with stopping.on_signal(stop):
                try:
                    yield
                finally:
                    self._write_files()
        self.show(self.session.summary())

    def watch(self, source: Source | Camera) -> None:
        session, plan = self.session, self.plan
        timed, comment_at = iter(plan.timed), None
        marks = [at for at, _ in plan.timed]
        events = session.stream(
            source, start=plan.start, end=plan.end, marks=marks, realtime=plan.realtime
        )
        try:
            for event in events:
                self.has_begun.set()
                if not isinstance(event, MarkEvent):
                    self.show(event)
                if self.is_quit and not isinstance(event, EvictEvent):  # whose unit comes next
                    break
                if isinstance(event, MarkEvent):
                    self._answer_at(event.t, next(timed)[1])
                elif isinstance(event, UnitEvent | SkipEvent):
                    comment_at = self._comment(comment_at or event.t0 + plan.every)
                    self._between_units()
        finally:
            self.has_begun.set()
            events.close()

    def ask_at_the_end(self) -> None:
        for question in self.plan.questions:
            self.answer(
                question, announce=len(self.plan.asked) > 1 or math.isfinite(self.plan.every)
            )

    def quit(self) -> None:
        self.is_quit = True
        self.session.cancel()
        if feed := self.session.feed:
            feed.close()

    def answer(self, question: str, *, announce: bool, remember: bool = False) -> None:
        with self._speaking:
            pieces = self.session.ask_stream(question, remember=remember)
            self.view.question(self.session.time, question, announce=announce)
            for piece in pieces:
                self.view.piece(piece)
            for event in (pieces.answer, *pieces.events):
                self.show(event)

    def show(self, event: Event) -> None:
        with self._speaking:
            if self._report:
                self._report.add(event)
            self.view.show(event)

    def _answer_at(self, mark: float, question: str) -> None:
        session = self.session
        if mark > session.time + 1 / session.fps:
            self.show(WarningEvent(f"the stream ended before {clock(mark)}, so asking at its end"))
        self.answer(question, announce=True)

    def _comment(self, due: float) -> float:
        """Ask the questions if they are due, and return when they next are."""
        now, every = self.session.time, self.plan.every
        if now < due - SLACK:
            return due
        for question in self.plan.questions:
            self.answer(question, announce=True)
        return due + every * (1 + (now + SLACK - due) // every)

    def _between_units(self) -> None:
        summary = self.session.summary()
        with self._speaking:
            self.view.progress(summary)
        if self.plan.save and time.monotonic() >= self._saved_at + self.plan.save_every:
            try:
                self.session.save(self.plan.save)
            except StorageError as error:  # there may be room again later
                self.show(WarningEvent(str(error)))
            self._saved_at = time.monotonic()

    def _write_files(self) -> None:
        plan = self.plan
        try:
            # A run that saw nothing must not replace a memory.
            if plan.save and (self.session.summary().media_seconds or not plan.save.exists()):
                self.session.save(plan.save)
        finally:
            if self._report and plan.report:
                self._report.write(plan.report)
