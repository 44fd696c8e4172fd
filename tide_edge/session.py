"""One stream being watched: frames go in, answers come out. The CLI and the API both sit on it."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from tide_edge import config
from tide_edge.archive.exports import export
from tide_edge.archive.reader import Reader
from tide_edge.archive.recorder import Recorder
from tide_edge.archive.search import search
from tide_edge.archive.store import Store
from tide_edge.config import Settings
from tide_edge.engine.whisper import check_language
from tide_edge.errors import InputError, whole_number
from tide_edge.events import AnswerEvent, Event, GapEvent, MatchEvent, SceneEvent, SummaryEvent
from tide_edge.memory import provenance, saved_file
from tide_edge.memory.bounded_cache import BoundedCache
from tide_edge.model import Model
from tide_edge.retention import Policy, Signal
from tide_edge.retention.registry import make_policy, make_signal
from tide_edge.runtime import push
from tide_edge.runtime.answer_stream import AnswerStream
from tide_edge.runtime.lane import Lane
from tide_edge.runtime.pipeline import Pipeline
from tide_edge.runtime.playback import Events
from tide_edge.runtime.questions import Questions
from tide_edge.runtime.record import Record
from tide_edge.runtime.snapshots import Snapshots, saved_arguments
from tide_edge.runtime.streamer import Streamer
from tide_edge.runtime.timed_questions import Schedule, Time
from tide_edge.sources.live.camera import Camera
from tide_edge.sources.live.feed import Feed
from tide_edge.sources.source import Source
from tide_edge.support import areas
from tide_edge.support.areas import AreaLike
from tide_edge.support.closable import Closable
from tide_edge.support.times import interval, period
from tide_edge.units import Floats, PathLike, Pixels
from tide_edge.vlm.decoder import Sampling
from tide_edge.vlm.prompt import chances, check_question


class Session(Closable):
    """A model's memory of one stream, never larger than `budget` cells. Threads may share it.

    `model` is a `Model`, which stays open afterwards, or what `Model` takes, with `mmproj`,
    `quant`, `detail` and `threads`. The others are as in `tide-edge run`; see docs/api.md.
    """

    def __init__(
        self,
        model: Model | PathLike = config.MODEL,
        *,
        budget: int | None = None,
        policy: str | Policy = config.POLICY,
        policy_options: Mapping[str, object] | None = None,
        signal: str | Signal = config.SIGNAL,
        layout: str = config.LAYOUT,
        cache_type: str = config.CACHE_TYPE,
        system: str | None = None,
        fps: float | None = None,
        every_frame: bool = False,
        max_tokens: int = config.MAX_TOKENS,
        alerts: Iterable[str] = (),
        speech_model: str = config.SPEECH_MODEL,
        language: str | None = None,
        mmproj: PathLike | None = None,
        quant: str | None = None,
        detail: str | None = None,
        threads: int | None = None,
        archive: bool = True,
        archive_size: int | str = config.ARCHIVE_SIZE,
        temperature: float = 0.0,
        seed: int | None = None,
        masks: Iterable[AreaLike] = (),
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
            masks=areas.checked(masks),
        )
        check_language(settings.language)
        self.temperature, self.seed = dataclasses.astuple(Sampling(temperature, seed))
        size = config.archive_bytes(archive_size)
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
        lane = self._lane = Lane(model.scheduler)
        recorder = Recorder(Store(size), 1 / self.fps, lane.events.warn_once) if archive else None
        self._pipeline = lane.call(
            lambda: Pipeline(
                model, settings, self.policy, signal, lane.events, lane.interrupt, recorder
            )
        )
        self._streamer = Streamer(lane, self._pipeline)
        self.record = Record(lane, self._pipeline, self._streamer, model.index)
        self._questions = Questions(lane, self._pipeline, self._streamer, self.record)
        self._snapshots = Snapshots(lane, self._pipeline, self._streamer, self.record)
        self.budget = self._pipeline.memory.budget
        lane.close_with_model(self.release)
        for condition in [alerts] if isinstance(alerts, str) else alerts:
            self.add_alert(condition)

    @classmethod
    def load(
        cls,
        path: PathLike,
        model: Model | PathLike | None = None,
        *,
        policy: str | Policy | None = None,
        signal: str | Signal | None = None,
        archive: bool | None = None,
        archive_size: int | str | None = None,
        masks: Iterable[AreaLike] | None = None,
        **model_options: Any,
    ) -> "Session":
        """Open a saved memory. Without `model`, the one that the file names is loaded.

        A policy or signal of your own must be given again. `model_options` are those of `Model`.
        `archive`, `archive_size` and `masks` are as they were saved, unless they are given.
        """
        with saved_file.read(Path(path)) as state, contextlib.ExitStack() as undo:
            policy = provenance.saved_policy(state, policy)
            signal = provenance.saved_signal(state, signal)
            loaded = model
            if not isinstance(loaded, Model):
                arguments = provenance.model_arguments(state, loaded) | model_options
                loaded = undo.enter_context(Model(**arguments))
            elif model_options:
                raise InputError("the model is loaded already; give its options to Model")
            provenance.check_model(state, loaded, Path(path))
            settings = saved_arguments(
                state, archive=archive, archive_size=archive_size, masks=masks
            )
            session = undo.enter_context(cls(loaded, policy=policy, signal=signal, **settings))
            session._snapshots.restore(Path(path), state)
            session._owns_model = loaded is not model
            undo.pop_all()
        return session

    def adopt_archive(self, path: PathLike) -> None:
        """Go on with the archive beside a saved memory, which may be missing or another model's.

        The session must be new. Its working memory is built from the archive's pictures.
        """
        self._check_open()
        self._snapshots.adopt(Path(path))

    @property
    def time(self) -> float:
        """The latest time that the stream has reached, in seconds."""
        return self._pipeline.time

    @property
    def lag(self) -> float:
        """The seconds by which a live source is ahead of the model."""
        return live.lag if (live := self._streamer.live) else 0.0

    @property
    def feed(self) -> Feed | None:
        """The queue of the live source that is being streamed. Closing it ends the stream."""
        return live.feed if (live := self._streamer.live) else None

    @property
    def context(self) -> BoundedCache:
        return self._pipeline.memory.cache

    @property
    def settings(self) -> Settings:
        return self._pipeline.settings

    @property
    def alerts(self) -> tuple[str, ...]:
        return self._pipeline.alerts.conditions

    @property
    def occurring(self) -> tuple[str, ...]:
        """The alerts that have fired and not yet ended."""
        return tuple(text for text, holds in self._pipeline.alerts.holds.items() if holds)

    @property
    def outage(self) -> GapEvent | None:
        """The gap that a live source is in, for as long as nothing comes from it."""
        return self._pipeline.perceiver.outage

    @property
    def archive(self) -> Reader | None:
        """A view of the archive for one task. After a save or a `clear`, ask for it again."""
        return self.record.reader()

    @property
    def frame_size(self) -> tuple[int, int] | None:
        """The height and width of the last frame that was taken, which masks in pixels refer to."""
        return self._pipeline.perceiver.frame_size

    def frame_at(self, time: float) -> Pixels | None:
        """Return the first frame from `time` on, if it is among the last few that were taken."""
        return self._pipeline.frames.at(time)

    def stream(
        self,
        source: PathLike | Sequence[PathLike] | Source | Camera | Feed,
        *,
        start: float | str | None = None,
        end: float | str | None = None,
        marks: Iterable[float | str] = (),
        realtime: bool = False,
        ask_at: Iterable[tuple[float | str, str]] = (),
        ask_every: tuple[float | str, str | Iterable[str]] | None = None,
    ) -> Events:
        """Watch a source, yielding what happens. Questions may be asked between events.

        A `MarkEvent` is yielded as the stream passes each of `marks`, or at its end. `ask_at` pairs
        times with questions, and `ask_every` a period with questions; their answers are yielded.
        A later source is placed after what the session has seen so far.
        """
        self._check_open()
        first, end = interval(start or 0, end)
        schedule = Schedule.of(marks, ask_at, ask_every)
        for question in schedule.questions:  # now, and not after an hour of watching
            check_question(self.model, question)
        opened = source if isinstance(source, Source | Camera | Feed) else Source(source)
        self.record.prepare_to_write(pictures=getattr(opened, "has_picture", True))
        stops = [time for time, _ in schedule.stops]
        events = self._streamer.run(opened, None if start is None else first, end, stops, realtime)
        return schedule.run(events, self._pipeline, self.ask)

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
        self._check_open()
        self.record.prepare_to_write(pictures=frame is not None)
        return push.push(self._lane, self._pipeline, frame, audio, text, time)

    def subscribe(self, subscriber: Callable[[Event], object]) -> Callable[[], None]:
        """Have `subscriber` called with every event, in order. Return a function that ends this.

        It is called on whichever thread is waiting on the session, and may use the session.
        """
        if not callable(subscriber):
            raise InputError(f"a subscriber must be a function, not {type(subscriber).__name__}")
        return self._lane.events.subscribe(subscriber)

    def add_alert(self, condition: str) -> None:
        """From now on, report each occurrence of `condition` as an `AlertEvent`, and its end."""
        self._lane.call(lambda: self._pipeline.alerts.add(condition))

    def remove_alert(self, condition: str) -> None:
        self._lane.call(lambda: self._pipeline.remove_alert(condition))

    def set_masks(self, masks: Iterable[AreaLike]) -> None:
        """From the next frame on, ignore these areas in place of the earlier ones."""
        checked = areas.checked(masks)
        self._lane.call(lambda: self._pipeline.set_masks(checked))

    def ask(
        self,
        question: str,
        *,
        max_tokens: int | None = None,
        remember: bool = False,
        start: Time | None = None,
        end: Time | None = None,
    ) -> AnswerEvent:
        """Answer from the archive and the working memory, or only about `start` to `end`.

        With `remember`, question and answer stay in the working memory as text.
        """
        pieces = self._ask(question, max_tokens, remember, start, end, whole=True)
        with contextlib.closing(pieces):
            next(pieces, None)
            return pieces.answer

    def ask_stream(
        self,
        question: str,
        *,
        max_tokens: int | None = None,
        remember: bool = False,
        start: Time | None = None,
        end: Time | None = None,
    ) -> AnswerStream:
        """Like `ask`, but yield the text as it is written."""
        return self._ask(question, max_tokens, remember, start, end, whole=False)

    def search(
        self,
        text: str,
        *,
        start: Time | None = None,
        end: Time | None = None,
        limit: int = config.MATCHES,
    ) -> list[MatchEvent]:
        """Find moments by what was seen or said, best first. The stream is not held up."""
        self._check_open()
        return search(self.record.between(start, end), self.record.index(), text, limit)

    def timeline(self, *, start: Time | None = None, end: Time | None = None) -> list[SceneEvent]:
        """List the scenes, events, alerts and gaps. Subscribers get each once it has its line."""
        self._check_open()
        return self._questions.timeline(start, end)

    def export(self, path: PathLike, *, start: Time | None = None, end: Time | None = None) -> None:
        """Write the words as .srt, .vtt or .txt, the first picture as .jpg, or a clip as .mp4."""
        self._check_open()
        export(self.record.between(start, end), Path(path))

    def cancel(self) -> None:
        """End the answer that is being written, at its next token. Any thread may call."""
        self._questions.cancel()

    def logits(self, question: str, reply: str = "") -> Floats:
        """Return the logits of the answer's next token, if it began with `reply`."""
        self._check_open()
        return self._questions.logits(question, reply)

    def weigh(self, question: str, choices: Sequence[str], reply: str = "") -> list[float]:
        """Return how likely each choice is to come next after `reply`; together they make 1."""
        return chances(self.model, self.logits(question, reply), choices)

    def summary(self) -> SummaryEvent:
        return self._pipeline.summary()

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Cut short any unit or answer that is under way, and hold other threads off."""
        self.cancel()
        with self._lane.held(urgently=True):
            yield

    def save(self, path: PathLike) -> None:
        """Write the memory to a file, atomically, and the archive into a folder beside it."""
        self._snapshots.save(Path(path))

    def autosave(
        self, path: PathLike, every: float | str = config.SAVE_EVERY
    ) -> Callable[[], None]:
        """Save this often by the clock, while units arrive. Return a function that ends this.

        The archive is then written beside the file as it grows, instead of being copied there.
        """
        every = period(every, "the time between saves")
        return self._snapshots.autosave(Path(path), every, lambda: self._questions.is_answering)

    def clear(self) -> None:
        """Forget all that was seen, heard and said. The stream and its alerts go on."""
        self._snapshots.clear()

    def _ask(
        self,
        text: str,
        max_tokens: int | None,
        remember: bool,
        start: Time | None,
        end: Time | None,
        whole: bool,
    ) -> AnswerStream:
        self._check_open()
        limit = self.max_tokens if max_tokens is None else whole_number("max tokens", max_tokens, 1)
        sampling = Sampling(self.temperature, self.seed)
        return self._questions.ask(
            text, limit, sampling, start, end, remember=remember, whole=whole
        )

    def _release(self) -> None:
        live = self._streamer.live
        self._lane.close()
        if live:
            live.ingest.stop()
            live.feed.close()
        self._pipeline.close()
        if self._owns_model:
            self.model.release()
