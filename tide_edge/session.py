"""One stream being watched: frames go in, answers come out. The CLI and the API both sit on it."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from tide_edge import config
from tide_edge.archive.recorder import Recorder
from tide_edge.archive.store import Store
from tide_edge.config import Settings
from tide_edge.engine.whisper import check_language
from tide_edge.errors import InputError
from tide_edge.memory import provenance, saved_file
from tide_edge.model import Model
from tide_edge.perception.objects.assignment import solver
from tide_edge.retention import Policy, Signal
from tide_edge.retention.registry import make_policy, make_signal
from tide_edge.runtime.jobs import in_one_step
from tide_edge.runtime.lane import Lane
from tide_edge.runtime.pipeline import Pipeline
from tide_edge.runtime.questions import Questions
from tide_edge.runtime.record import Record
from tide_edge.runtime.session_input import SessionInput
from tide_edge.runtime.snapshots import Snapshots, saved_arguments
from tide_edge.runtime.streamer import Streamer
from tide_edge.support import areas
from tide_edge.support.areas import AreaLike
from tide_edge.support.times import period
from tide_edge.support.zones import ZonesLike, checked_zones
from tide_edge.units import PathLike
from tide_edge.vlm.decoder import Sampling


class Session(SessionInput):
    """A model's memory of one stream, never larger than `budget` cells. Threads may share it.

    `model` is a `Model`, which stays open afterwards, or what `Model` takes, with `mmproj`,
    `quant`, `detail` and `threads`. The others are as in `tide-edge run`; see docs/api.md.
    Opening, saving and closing are here, and the other methods in `runtime/session_*.py`.
    """

    model: Model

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
        objects: bool = True,
        zones: ZonesLike = (),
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
            objects=objects,
            zones=checked_zones(zones),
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
        parts = (model, settings, self.policy, signal, lane.events, lane.interrupt, recorder)
        job = lane.submit(in_one_step(lambda: Pipeline(*parts)))
        if archive and settings.objects:
            solver()  # while the model's thread makes the cache
        self._pipeline = lane.result_of(job)
        self._streamer = Streamer(lane, self._pipeline)
        self.record = Record(lane, self._pipeline, self._streamer, model)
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
        objects: bool | None = None,
        zones: ZonesLike | None = None,
        **model_options: Any,
    ) -> "Session":
        """Open a saved memory. Without `model`, the one that the file names is loaded.

        A policy or signal of your own must be given again. `model_options` are those of `Model`.
        The other arguments are as they were saved, unless they are given.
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
                state,
                archive=archive,
                archive_size=archive_size,
                masks=masks,
                objects=objects,
                zones=zones,
            )
            session = undo.enter_context(cls(loaded, policy=policy, signal=signal, **settings))
            session._snapshots.restore(Path(path), state, has_new_masks=masks is not None)
            session._owns_model = loaded is not model
            undo.pop_all()
        return session

    def adopt_archive(self, path: PathLike) -> None:
        """Go on with the archive beside a saved memory, which may be missing or another model's.

        The session must be new. Its working memory is built from the archive's pictures.
        """
        self._check_open()
        self._snapshots.adopt(Path(path))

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
        self._questions.asked.clear()

    def _release(self) -> None:
        live = self._streamer.live
        self._lane.close()
        if live:
            live.ingest.stop()
            live.feed.close()
        self._pipeline.close()
        if self._owns_model:
            self.model.release()
