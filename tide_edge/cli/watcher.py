"""Watches a stream for the user: shows the session's events, and keeps the files."""

import contextlib
import math
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tide_edge.cli import flags, signals
from tide_edge.cli.notifications import Notifications
from tide_edge.cli.saved_files import SavedFiles, check_free, is_first_start
from tide_edge.cli.view import View
from tide_edge.errors import InputError
from tide_edge.events import (
    Event,
    EvictEvent,
    MarkEvent,
    PieceEvent,
    ProgressEvent,
    QuestionEvent,
    SkipEvent,
    UnitEvent,
    WarningEvent,
)
from tide_edge.outputs.page import check_page
from tide_edge.outputs.run_report import RunReport
from tide_edge.session import Session
from tide_edge.sources.live.camera import Camera
from tide_edge.sources.source import Source
from tide_edge.support.times import clock, interval, period, seconds
from tide_edge.vlm.prompt import check_question


@dataclass(frozen=True)
class Plan:
    """What the command line asks of a stream. It is checked before the model is loaded."""

    start: float | None = None
    end: float = math.inf
    questions: Sequence[str] = ()
    about: tuple[str | None, str | None] = (None, None)  # the period that questions are about
    timed: Sequence[tuple[float, str]] = ()
    every: float = math.inf
    alerts: Sequence[str] = ()
    resume: Path | None = None
    save: Path | None = None
    save_every: float = math.inf
    report: Path | None = None
    realtime: bool = False
    sending: Notifications | None = None

    @classmethod
    def of(cls, options: flags.Watching, source: str, *, realtime: bool = False) -> "Plan":
        start, end = interval(options.start or 0, options.end)
        timed = [
            (seconds(at, "the time of --ask-at"), text) for at, text in flags.pairs(options.ask_at)
        ]
        if early := [at for at, _ in timed if at < start]:
            raise InputError(f"--ask-at {clock(early[0])} is before the start, {clock(start)}")
        if options.every and not options.question:
            raise InputError("--every repeats the -q questions; give at least one")
        if options.save:
            check_free(Path(options.save))
        if options.report:
            check_page(Path(options.report))
        resume = options.resume
        return cls(
            start=None if options.start is None else start,
            end=end,
            questions=options.question or (),
            timed=timed,
            every=period(options.every, "--every") if options.every else math.inf,
            alerts=options.alert or (),
            resume=Path(resume) if resume and not is_first_start(resume, options.save) else None,
            save=Path(options.save) if options.save else None,
            save_every=period(options.save_every, "--save-every"),
            report=Path(options.report) if options.report else None,
            realtime=realtime,
            sending=Notifications.of(options, source),
        )

    @property
    def asked(self) -> list[str]:
        return [*self.questions, *(text for _, text in self.timed)]


class Watcher:
    """`answer` may be called from another thread while `watch` runs."""

    def __init__(self, session: Session, plan: Plan, view: View, title: str) -> None:
        self.session, self.plan, self.view = session, plan, view
        self.has_begun = threading.Event()  # something has been seen, or nothing will be
        self.files = SavedFiles(plan.resume, lambda message: self.view.note(message))
        self.is_quit = False
        self.pending: str | None = None  # a question that waits for the model to catch up
        self._report = RunReport(session, title) if plan.report else None
        self._announces = True  # whether a question is shown before its answer
        for question in plan.asked:  # now, and not after an hour of watching
            check_question(session.model, question)
        for condition in plan.alerts:
            session.add_alert(condition)
        if self._report:
            session.subscribe(self._report.add)
        session.subscribe(self._show)
        if plan.save:
            session.autosave(plan.save, plan.save_every)

    @contextlib.contextmanager
    def keeping_files(self) -> Iterator[None]:
        """Write the files on leaving, whether by the end, an error or a signal."""
        with contextlib.ExitStack() as paused:

            def stop() -> None:
                if self.plan.save or self._report:
                    paused.enter_context(self.session.paused())
                    self._write_files()

            with self._sending(), signals.on_signal(stop):
                try:
                    yield
                finally:
                    self._write_files()
        self.view.show(self.session.summary())

    def watch(self, source: Source | Camera) -> None:
        plan = self.plan
        events = self.session.stream(
            source,
            start=plan.start,
            end=plan.end,
            realtime=plan.realtime,
            ask_at=plan.timed,
            ask_every=(plan.every, plan.questions) if math.isfinite(plan.every) else None,
        )
        try:
            for event in events:
                self.has_begun.set()
                if self.is_quit and not isinstance(event, EvictEvent):  # whose unit comes next
                    break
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

    def answer(self, question: str, *, announce: bool) -> None:
        self._announces, self.pending = announce, question
        try:
            start, end = self.plan.about
            self.session.ask(question, start=start, end=end)
        finally:
            self.pending = None

    def _sending(self) -> contextlib.AbstractContextManager[None]:
        if (sending := self.plan.sending) is None:
            return contextlib.nullcontext()
        return sending.during(self.session, lambda text: self.view.show(WarningEvent(text)))

    def _show(self, event: Event) -> None:
        if isinstance(event, QuestionEvent):
            self.pending = None if event.question == self.pending else self.pending
            self.view.question(event.t, event.question, announce=self._announces)
        elif isinstance(event, PieceEvent):
            self.view.piece(event.text)
        elif isinstance(event, ProgressEvent):
            self.view.working(event.message)
        elif not isinstance(event, MarkEvent):
            self.view.show(event)
        if isinstance(event, UnitEvent | SkipEvent):
            self.view.progress(self.session.summary())
            if self.plan.save:  # the autosave subscribed later, so its first save is yet to come
                self.files.claim(self.plan.save)

    def _write_files(self) -> None:
        plan = self.plan
        try:
            # A run that saw nothing must not replace a memory.
            if plan.save and (self.session.summary().media_seconds or not plan.save.exists()):
                self.files.claim(plan.save)
                self.session.save(plan.save)
        finally:
            if self._report and plan.report:
                self._report.write(plan.report)
