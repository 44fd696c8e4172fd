"""One stream being watched: frames go in, answers come out. The CLI and the API both sit on it."""

import contextlib
import os
import threading
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from types import TracebackType

import numpy as np

from tide_edge import defaults
from tide_edge.answers import AnswerStream, Decoding
from tide_edge.context import Context
from tide_edge.errors import InputError, real_number, whole_number
from tide_edge.events import AnswerEvent, Event, MarkEvent, SummaryEvent, WarningEvent
from tide_edge.hub.resolve import PathLike
from tide_edge.intake import Intake
from tide_edge.media.ahead import read_ahead
from tide_edge.media.frames import Frame, Ticks, as_rgb
from tide_edge.media.video import Video
from tide_edge.model import Model
from tide_edge.retention import Policy, Signal
from tide_edge.retention.registry import make_policy, make_signal, name_of
from tide_edge.sizing import check_question, check_text, open_memory, settle_budget
from tide_edge.times import SLACK, Stopwatch, interval, seconds
from tide_edge.units import Floats, Unit


class Session:
    """A model's memory of one stream, never larger than `budget` cells.

    `model` is a `Model`, which stays open afterwards, or what `Model` takes, with `mmproj`, `quant`
    and `threads`. The other arguments are those of `tide-edge run`; see docs/api.md.
    """

    def __init__(
        self,
        model: Model | PathLike = defaults.MODEL,
        *,
        budget: int | None = None,
        policy: str | Policy = defaults.POLICY,
        policy_options: Mapping[str, object] | None = None,
        signal: str | Signal = defaults.SIGNAL,
        layout: str | None = None,
        cache_type: str = defaults.CACHE_TYPE,
        system: str | None = None,
        fps: float | None = None,
        every_frame: bool = False,
        max_tokens: int = defaults.MAX_TOKENS,
        mmproj: PathLike | None = None,
        quant: str | None = None,
        threads: int | None = None,
    ) -> None:
        self.policy, signal = make_policy(policy, policy_options), make_signal(signal)
        self.max_tokens = whole_number("max tokens", max_tokens, 1, 2**16)
        fps = None if fps is None else real_number("fps", fps, 0.001, 120)
        system = None if system is None else check_text("the system prompt", system)
        self._owns_model = not isinstance(model, Model)
        if not isinstance(model, Model):
            model = Model(model, mmproj=mmproj, quant=quant, threads=threads)
        elif (mmproj, quant, threads) != (None, None, None):
            raise InputError("the model is loaded already; give mmproj, quant and threads to Model")

        self.model = model
        self.fps = fps or model.family.fps
        prefix = model.family.prefix(system)
        self.budget = settle_budget(model, budget, self.policy, len(prefix))
        memory = open_memory(model, self.budget + self.max_tokens, layout, cache_type)
        self.context = Context(memory, prefix, self.policy, signal, self.budget)
        self.time = 0.0  # the latest that the stream has reached
        self._intake = Intake(model, self.context, self.fps, every_frame)
        self._first_time: float | None = None
        self._next_frame = 0.0  # when one is due
        self._busy_ms = 0.0
        self._warned: set[str] = set()
        self._answering: AnswerStream | None = None
        self._lock = threading.RLock()

    def stream(
        self,
        source: str | os.PathLike[str] | Video,
        *,
        start: float | str = 0.0,
        end: float | str | None = None,
        marks: Iterable[float | str] = (),
    ) -> Generator[Event, None, None]:
        """Watch a file or URL, yielding what happens. Questions may be asked between events.

        A `MarkEvent` is yielded as the stream passes each of `marks`, or at its end. A later source
        goes on from the time that the session has reached.
        """
        start, end = interval(start, end)
        due = sorted(seconds(mark, "a mark") for mark in marks)
        return self._watch(source if isinstance(source, Video) else Video(source), start, end, due)

    def push(
        self,
        frame: object = None,
        audio: object = None,
        text: str | None = None,
        time: float | None = None,
    ) -> list[Event]:
        """Add an RGB frame or words at `time`, in seconds, and return what happened.

        Frames that come faster than `fps` are passed over. Without a time, a frame is the next due.
        """
        pixels = None if frame is None else as_rgb(frame)
        text = None if text is None else check_text("the text", text)
        with self._exclusive(), self._timed():
            if time is None:
                time = self.time if pixels is None else max(self.time, self._next_frame)
            time = seconds(time, "the time")
            if time < self.time:
                raise InputError(f"time went backwards, from {self.time:g} s to {time:g} s")
            words = self.model.family.words(text) if text else []
            self.context.check_fits(Unit(time, time, words))

            events = self._budget_warning()
            if audio is not None:
                events += self._warn_once(f"{self.model.name} cannot hear, so audio is ignored")
            if pixels is not None and time >= self._next_frame - SLACK:
                events += self._add_frame(Frame(time, pixels), Ticks(self.fps))
            if words:
                events += self._intake.flush() + self._intake.add_spans(time, words)
            self._reach(time)
            return events

    def ask(
        self, question: str, *, max_tokens: int | None = None, remember: bool = False
    ) -> AnswerEvent:
        """Answer from what is remembered. With `remember`, question and answer stay as text."""
        with self._lock:
            pieces = self.ask_stream(question, max_tokens=max_tokens, remember=remember)
            for _ in pieces:
                pass
            return pieces.answer

    def ask_stream(
        self, question: str, *, max_tokens: int | None = None, remember: bool = False
    ) -> AnswerStream:
        """Like `ask`, but yield the text as it is written."""
        limit = self.max_tokens if max_tokens is None else whole_number("max tokens", max_tokens, 1)
        with self._exclusive():
            watch = Stopwatch()
            prompt, room = self._prompt(question)
            decoding = Decoding(self.model.vocabulary, min(limit, room), watch)
            pieces = self._answer(question, prompt, decoding, remember)
            self._answering = AnswerStream(pieces, self._lock)
            return self._answering

    def logits(self, question: str, reply: str = "") -> Floats:
        """Return the logits of the answer's next token, if it began with `reply`."""
        with self._exclusive():
            prompt, _ = self._prompt(question, check_text("the reply", reply))
            with self.context.aside(prompt) as (logits, _):
                return logits

    def weigh(self, question: str, choices: Sequence[str], reply: str = "") -> list[float]:
        """Return how likely each choice is to come next after `reply`; together they make 1."""
        tokens = [self.model.vocabulary.tokenize(check_text("a choice", c))[:1] for c in choices]
        if not choices or not all(tokens) or len(set(map(tuple, tokens))) < len(tokens):
            raise InputError("each choice must begin with a token of its own")
        logits = self.logits(question, reply)[np.ravel(tokens)].astype(float)
        weights = np.exp(logits - logits.max())
        return [float(weight) for weight in weights / weights.sum()]

    def summary(self) -> SummaryEvent:
        with self._lock:
            context, start = self.context, self._first_time
            return SummaryEvent(
                model=self.model.name,
                policy=name_of(self.policy),
                budget=self.budget,
                media_seconds=0.0 if start is None else max(self.time, self._next_frame) - start,
                wall_seconds=round(self._busy_ms / 1e3, 3),
                units=context.ledger.arrived,
                peak_cells=context.peak_cells,
                evictions=context.evictions,
                kept=context.ledger.kept(),
            )

    def close(self) -> None:
        """Free the memory, and the model if this session loaded it."""
        with self._lock:
            if self._answering:
                self._answering.close()
            self.context.memory.handle.close()
            if self._owns_model:
                self.model.close()

    def __enter__(self) -> "Session":
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.close()

    def _watch(
        self, video: Video, start: float, end: float, marks: list[float]
    ) -> Generator[Event, None, None]:
        offset = 0.0 if self._first_time is None else max(self.time, self._next_frame) - start
        ticks = Ticks(self.fps, start + offset)
        items = read_ahead(video.sample(self.fps, start, end))
        with contextlib.closing(video), contextlib.closing(items):
            yield from self._budget_warning()
            while True:
                with self._timed():
                    item = next(items, None)
                if item is None:
                    break
                if isinstance(item, WarningEvent):
                    yield item
                    continue
                while marks and marks[0] < item.time - SLACK:
                    self.time = max(self.time, marks[0] + offset)
                    yield MarkEvent(marks.pop(0) + offset)
                with self._exclusive(), self._timed():
                    events = self._add_frame(Frame(item.time + offset, item.pixels), ticks)
                yield from events
        with self._exclusive(), self._timed():
            events = self._intake.flush()
        yield from events
        yield from (MarkEvent(mark + offset) for mark in marks)

    def _add_frame(self, frame: Frame, ticks: Ticks) -> list[Event]:
        events = self._intake.add_frame(frame)
        self._reach(frame.time)
        self._next_frame = ticks.time_of(ticks.at_or_before(frame.time) + 1)
        return events

    def _reach(self, time: float) -> None:
        self._first_time = time if self._first_time is None else self._first_time
        self.time = max(self.time, time)

    def _prompt(self, question: str, reply: str = "") -> tuple[Unit, int]:
        """Return the cells that ask `question`, and how many are left for the answer."""
        question = check_question(self.model, question, reply)
        waiting, present = self._intake.present(self.time)
        asking = self.model.family.question(question, present, reply)
        prompt = Unit(self.time, self.time, [*waiting, asking])
        # Counting from the budget makes the longest answer the same at every moment.
        return prompt, self.context.memory.capacity - self.budget - len(prompt)

    def _answer(
        self, question: str, prompt: Unit, decoding: Decoding, remember: bool
    ) -> Generator[str, None, tuple[AnswerEvent, list[Event]]]:
        with self.context.aside(prompt) as (logits, step):
            yield from decoding.pieces(logits, step)
        answer = decoding.event(self.time, question)
        if not remember:
            return answer, []
        exchange = self.model.family.exchange(question.strip(), answer.text)
        if sum(map(len, exchange)) > self.context.largest_unit:
            return answer, [WarningEvent("the answer is too long to remember within the budget")]
        return answer, self._intake.flush() + self._intake.add_spans(self.time, exchange)

    def _budget_warning(self) -> list[Event]:
        trained = self.model.weights.context
        if self.budget <= trained:
            return []
        return self._warn_once(
            f"{self.model.name} was trained on {trained} cells; answers get worse past that"
        )

    def _warn_once(self, message: str) -> list[Event]:
        is_first = message not in self._warned
        self._warned.add(message)
        return [WarningEvent(message)] if is_first else []

    @contextlib.contextmanager
    def _exclusive(self) -> Iterator[None]:
        """Take the session, which must be open, from other threads and any unfinished answer."""
        with self._lock:
            self.context.memory.handle.check_open()
            if self._answering:
                self._answering.close()
            yield

    @contextlib.contextmanager
    def _timed(self) -> Iterator[None]:
        watch = Stopwatch()
        try:
            yield
        finally:
            self._busy_ms += watch.total_ms()
