"""One stream being watched: frames go in, answers come out. The CLI and the API both sit on it."""

import contextlib
import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from tide_edge import archive, defaults, saving
from tide_edge.answers import AnswerStream, Decoding, Pieces, Writing
from tide_edge.closing import Closing
from tide_edge.context import Context
from tide_edge.engine.system import return_free_memory
from tide_edge.errors import EngineError, InputError, whole_number
from tide_edge.events import AnswerEvent, Event, SummaryEvent
from tide_edge.hub.resolve import PathLike
from tide_edge.live.camera import Camera
from tide_edge.live.feed import Feed
from tide_edge.media.source import Source
from tide_edge.mind import chances
from tide_edge.model import Model
from tide_edge.retention import Policy, Signal
from tide_edge.retention.registry import make_policy, make_signal
from tide_edge.settings import Settings
from tide_edge.streaming import Events, Place, Streaming
from tide_edge.times import SLACK, Stopwatch, interval, seconds
from tide_edge.turns import Turns
from tide_edge.units import Floats, Pixels, Unit
from tide_edge.watch import Watch


class Session(Closing):
    """A model's memory of one stream, never larger than `budget` cells. Threads may share it.

    `model` is a `Model`, which stays open afterwards, or what `Model` takes, with `mmproj`,
    `quant`, `detail` and `threads`. The others are as in `tide-edge run`; see docs/api.md.
    """

    def __init__(
        self,
        model: Model | PathLike = defaults.MODEL,
        *,
        budget: int | None = None,
        policy: str | Policy = defaults.POLICY,
        policy_options: Mapping[str, object] | None = None,
        signal: str | Signal = defaults.SIGNAL,
        layout: str = defaults.LAYOUT,
        cache_type: str = defaults.CACHE_TYPE,
        system: str | None = None,
        fps: float | None = None,
        every_frame: bool = False,
        max_tokens: int = defaults.MAX_TOKENS,
        alerts: Iterable[str] = (),
        speech_model: str = defaults.SPEECH_MODEL,
        language: str | None = None,
        mmproj: PathLike | None = None,
        quant: str | None = None,
        detail: str | None = None,
        threads: int | None = None,
    ) -> None:
        self.policy, signal = make_policy(policy, policy_options), make_signal(signal)
        settings = Settings(
            fps=1.0 if fps is None else fps,
            budget=budget,
            layout=layout,
            cache_type=cache_type,
            system=system,
            every_frame=every_frame,
            max_tokens=max_tokens,
            speech_model=speech_model,
            language=language,
        )
        loading = {"mmproj": mmproj, "quant": quant, "detail": detail, "threads": threads}
        given: dict[str, Any] = {key: value for key, value in loading.items() if value is not None}
        self._owns_model = not isinstance(model, Model)
        if not isinstance(model, Model):
            model = Model(model, **given)
        elif given:
            raise InputError(f"the model is loaded already; give {', '.join(given)} to Model")
        if fps is None:
            settings = dataclasses.replace(settings, fps=model.family.fps)

        self.model, self.fps, self.max_tokens = model, settings.fps, settings.max_tokens
        self._watch = Watch(model, settings, self.policy, signal)
        self.budget = self._watch.mind.budget
        self._turns = Turns()
        self._streaming = Streaming(self._watch, self._turn)
        self._writing: Writing | None = None
        for condition in [alerts] if isinstance(alerts, str) else alerts:
            self.add_alert(condition)
        model.users.add(self)

    @classmethod
    def load(
        cls,
        path: PathLike,
        model: Model | PathLike | None = None,
        *,
        policy: str | Policy | None = None,
        signal: str | Signal | None = None,
        **model_options: Any,
    ) -> "Session":
        """Open a saved memory. Without `model`, the one that the file names is loaded.

        A policy or signal of your own must be given again. `model_options` are those of `Model`.
        """
        with archive.read(Path(path)) as state, contextlib.ExitStack() as undo:
            policy, signal = saving.saved_policy(state, policy), saving.saved_signal(state, signal)
            loaded = model
            if not isinstance(loaded, Model):
                loaded = undo.enter_context(saving.saved_model(state, loaded, model_options))
            elif model_options:
                raise InputError("the model is loaded already; give its options to Model")
            saving.check_model(state, loaded, Path(path))
            session = undo.enter_context(
                cls(loaded, policy=policy, signal=signal, **state["settings"])
            )
            try:
                session._watch.restore(state["watch"])
            except EngineError as error:
                raise InputError(f"{path} does not fit this model's cache: {error}") from None
            if place := state["place"]:
                session._streaming.place = Place(**place | {"last": tuple(place["last"])})
            session._streaming.resumes, session._owns_model = True, loaded is not model
            undo.pop_all()
        return session

    @property
    def time(self) -> float:
        """The latest time that the stream has reached, in seconds."""
        return self._watch.time

    @property
    def lag(self) -> float:
        """The seconds by which a live source is ahead of the memory."""
        return self._streaming.lag

    @property
    def feed(self) -> Feed | None:
        """The queue of the live source that is being streamed. Closing it ends the stream."""
        return self._streaming.feed

    @property
    def context(self) -> Context:
        return self._watch.mind.context

    @property
    def settings(self) -> Settings:
        return self._watch.settings

    @property
    def alerts(self) -> tuple[str, ...]:
        return self._watch.alerts.conditions

    def frame_at(self, time: float) -> Pixels | None:
        """Return the first frame from `time` on, if it is among the last few that were taken."""
        return next((f.pixels for f in self._watch.frames.copy() if f.time >= time - SLACK), None)

    def stream(
        self,
        source: PathLike | Source | Camera | Feed,
        *,
        start: float | str | None = None,
        end: float | str | None = None,
        marks: Iterable[float | str] = (),
        realtime: bool = False,
    ) -> Events:
        """Watch a source, yielding what happens. Questions may be asked between events.

        A `MarkEvent` is yielded as the stream passes each of `marks`, or at its end. A later source
        goes on from the time that the session has reached.
        """
        self._check_open()
        first, end = interval(start or 0, end)
        due = sorted(seconds(mark, "a mark") for mark in marks)
        opened = source if isinstance(source, Source | Camera | Feed) else Source(source)
        return self._streaming.run(opened, None if start is None else first, end, due, realtime)

    def push(
        self,
        frame: object = None,
        audio: object = None,
        text: str | None = None,
        time: float | None = None,
    ) -> list[Event]:
        """Add an RGB frame, 16 kHz sound or words at `time`, in seconds; return what happened.

        Frames that come faster than `fps` are passed over. Without a time, each follows the last.
        """
        with self._turn():
            self._watch.push(frame, audio, text, time)
            return self._watch.drain()

    def add_alert(self, condition: str) -> None:
        """From now on, report each occurrence of `condition` as an `AlertEvent`."""
        with self._turn(urgent=True):
            self._watch.alerts.add(condition)

    def remove_alert(self, condition: str) -> None:
        with self._turn(urgent=True):
            self._watch.alerts.remove(condition)

    def ask(
        self, question: str, *, max_tokens: int | None = None, remember: bool = False
    ) -> AnswerEvent:
        """Answer from what is remembered. With `remember`, question and answer stay as text."""
        pieces = self.ask_stream(question, max_tokens=max_tokens, remember=remember)
        for _ in pieces:
            pass
        return pieces.answer

    def ask_stream(
        self, question: str, *, max_tokens: int | None = None, remember: bool = False
    ) -> AnswerStream:
        """Like `ask`, but yield the text as it is written."""
        limit = self.max_tokens if max_tokens is None else whole_number("max tokens", max_tokens, 1)
        watch = Stopwatch()
        with self._asking(question) as prompt:
            room = self._watch.mind.room_to_answer(prompt)
            decoding = Decoding(self.model.vocabulary, min(limit, room), watch)
            pieces = self._answer(question, prompt, decoding, remember)
            self._writing = Writing(decoding, pieces, self._turns)
            return AnswerStream(self._writing)

    def cancel(self) -> None:
        """End the answer that is being written, at its next token. Any thread may call."""
        if self._writing and self._writing.result is None:
            self._writing.decoding.cancelled = True

    def logits(self, question: str, reply: str = "") -> Floats:
        """Return the logits of the answer's next token, if it began with `reply`."""
        with self._asking(question, reply) as prompt:
            return self._watch.mind.logits(prompt)

    def weigh(self, question: str, choices: Sequence[str], reply: str = "") -> list[float]:
        """Return how likely each choice is to come next after `reply`; together they make 1."""
        return chances(self.model, self.logits(question, reply), choices)

    def summary(self) -> SummaryEvent:
        with self._turns.take(urgent=True):
            return self._watch.summary()

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Cut short any unit or answer that is under way, and hold other threads off."""
        self.cancel()
        with self._cutting_in(interrupts=True):
            yield

    def save(self, path: PathLike) -> None:
        """Write the memory to a file, atomically."""
        with self._turn(urgent=True):
            place = self._streaming.place
            state = saving.describe(self.model, self.policy, self.context.signal) | {
                "settings": dataclasses.asdict(self.settings) | {"budget": self.budget},
                "place": dataclasses.asdict(place) if place else None,
                "watch": self._watch.state(),
            }
            archive.write(Path(path), state)
        return_free_memory()

    def clear(self) -> None:
        """Forget all that was seen, heard and said. The stream and its alerts go on."""
        with self._turn(urgent=True):
            self._watch.forget()

    def _release(self) -> None:
        self.cancel()
        with self._streaming.interrupt.raised(), self._turns.take(urgent=True):
            if self._writing:
                self._writing.fail(InputError("the session is closed"))
            if feed := self.feed:
                feed.close()
            self._watch.close()
        if self._owns_model:
            self.model.release()

    def _answer(self, question: str, prompt: Unit, decoding: Decoding, remember: bool) -> Pieces:
        if not decoding.cancelled:
            with self.context.aside(prompt) as (logits, step):
                yield from decoding.pieces(logits, step)
        answer, known = decoding.event(prompt.t0, question), len(self._watch.events)
        if remember and not answer.cancelled:
            self._watch.remember(question, answer.text)
        caused = self._watch.events[known:]
        del self._watch.events[known:]
        return answer, caused

    @contextlib.contextmanager
    def _asking(self, question: str, reply: str = "") -> Iterator[Unit]:
        """Go ahead of any backlog, take in the present, and give the prompt."""
        with self._cutting_in(interrupts=self._streaming.is_stale):
            self._streaming.catch_up()
            yield self._watch.prompt(question, reply)

    @contextlib.contextmanager
    def _cutting_in(self, *, interrupts: bool) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            with self._streaming.interrupt.raised(interrupts):
                stack.enter_context(self._turn(urgent=True))
            yield

    @contextlib.contextmanager
    def _turn(self, *, urgent: bool = False) -> Iterator[None]:
        """Take the session, which must be open, from other threads and any unfinished answer."""
        with self._turns.take(urgent=urgent):
            self._check_open()
            if self._writing:
                self._writing.finish()
            yield
