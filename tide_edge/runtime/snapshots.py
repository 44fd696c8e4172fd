"""Saving a session to a file, and going on from one or from its archive alone."""

import contextlib
import dataclasses
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from tide_edge import config
from tide_edge.archive import folder
from tide_edge.archive.curtain import Curtain
from tide_edge.archive.recorder import Recorder
from tide_edge.archive.saved import archive_file
from tide_edge.engine.system import return_free_memory
from tide_edge.errors import EngineError, InputError, StorageError
from tide_edge.events import GapEvent
from tide_edge.memory import provenance, saved_file
from tide_edge.runtime.autosave import Autosave
from tide_edge.runtime.clock import Place
from tide_edge.runtime.lane import Lane
from tide_edge.runtime.pipeline import Pipeline
from tide_edge.runtime.record import Record
from tide_edge.runtime.streamer import Streamer
from tide_edge.sources.masks import Masks
from tide_edge.units import State

_REVISITED, _AMONG = 12, 2000  # pictures with which a new memory begins, and of how many


def saved_arguments(state: State, **given: Any) -> dict[str, Any]:
    """Return the saved session's settings, with those given that are not None."""
    archive = state["archive"]
    own = {
        "archive": archive is not None,
        "archive_size": (archive or {}).get("size", config.ARCHIVE_SIZE),
    }
    return {
        **state["settings"],
        **own,
        **{key: one for key, one in given.items() if one is not None},
    }


class Snapshots:
    def __init__(self, lane: Lane, pipeline: Pipeline, streamer: Streamer, record: Record) -> None:
        self._lane, self._pipeline, self._streamer, self._record = lane, pipeline, streamer, record
        self._autosaves: list[Path] = []
        self._left_alone: tuple[Path, State] | None = None  # a loaded memory's, if this has none
        self._replaced: Path | None = None  # a memory whose archive was adopted without it

    def save(self, path: Path) -> None:
        """Other sessions go on, as this thread does the writing. So does perception."""
        pipeline, recorder = self._pipeline, self._record.recorder
        if recorder and not recorder.has_encodings:  # which must not pass for this model's
            self._record.prepare_to_write(pictures=False)
        with self._lane.held(), self._saving_archive(path) as archive:
            place, cache = self._streamer.bookmarked(), pipeline.memory.cache
            state = provenance.describe(pipeline.model, cache.policy, cache.signal) | {
                "settings": dataclasses.asdict(pipeline.settings)
                | {"budget": pipeline.memory.budget},
                "place": dataclasses.asdict(place) if place else None,
                "watch": pipeline.state(),
                "archive": archive,
            }
            self._set_aside_replaced(path)
            saved_file.write(path, state)
        return_free_memory()

    def autosave(
        self, path: Path, every: float, is_answering: Callable[[], bool]
    ) -> Callable[[], None]:
        saved_file.check_target(path)
        events, at_once = self._lane.events, self._record.recorder is not None
        saver = Autosave(
            lambda: self.save(path), every, is_answering, events.publish, at_once=at_once
        )
        self._autosaves.append(path)
        self._record.keep_beside(path)
        unsubscribe = events.subscribe(saver)

        def stop() -> None:
            unsubscribe()
            with contextlib.suppress(ValueError):
                self._autosaves.remove(path)

        return stop

    def clear(self) -> None:
        self._lane.call(self._pipeline.forget)
        for path in self._autosaves if self._record.recorder else ():
            self.save(path)  # which removes the old archive

    def restore(self, path: Path, state: State, *, has_new_masks: bool) -> None:
        """Precondition: the session is new, and has the settings of `state`."""
        pipeline = self._pipeline
        try:
            self._lane.call(lambda: pipeline.restore(state["watch"]))
        except EngineError as error:
            raise InputError(f"{path} does not fit this model's cache: {error}") from None
        self._restore_place(state)
        self._restore_archive(path, state)
        self._restore_masks(state, are_replaced=has_new_masks)

    def adopt(self, path: Path) -> None:
        """Go on with an archive, and build a new working memory from it."""
        pipeline, recorder, memory = (
            self._pipeline,
            self._record.recorder,
            folder.memory_beside(path),
        )
        if recorder is None or pipeline.clock.first_time is not None:
            raise InputError("only a new session that keeps an archive can adopt one")
        self._borrow(recorder, archive_file(path), is_own=False)
        reader, clock = recorder.reader(), pipeline.clock
        saved: State | None = None
        try:  # another model's memory still tells how far a recording was watched
            with saved_file.read(memory) as state:
                clock.restore(state["watch"])
                self._restore_place(state)
                saved = state
        except InputError:
            clock.first_time, clock.time = reader.extent() or (None, 0.0)
            clock.keeps_time, pipeline.perceiver.resumes_from = True, -1.0
        self._restore_masks(saved, are_replaced=bool(pipeline.settings.masks))
        # What a recording or the backlog is about to bring again is left to them.
        query = "SELECT min(t) FROM backlog WHERE t > ?"
        until = clock.next_time if clock.place else reader.database.value(query, clock.time)
        pipeline.revisits += reader.within(-math.inf, until or math.inf).most_novel(
            _REVISITED, _AMONG
        )
        self._replaced = memory

    def _restore_archive(self, path: Path, state: State) -> None:
        pipeline = self._pipeline
        if not (name := (state["archive"] or {}).get("name")):
            return
        file, recorder = folder.file_named(path, name), self._record.recorder
        if recorder is None:
            self._left_alone = (file.parent, state["archive"])
        elif file.exists():
            try:
                self._borrow(recorder, file, is_own=True)
            except StorageError as error:
                raise InputError(f"{error}; --no-archive goes on without it") from None
        else:
            self._lane.events.warn_once(
                f"the archive {file.parent} is missing, so only the working memory is left"
            )
            clock = pipeline.clock
            recorder.add_gap(GapEvent(clock.first_time or 0.0, clock.next_time, "damaged"))

    def _restore_masks(self, state: State | None, *, are_replaced: bool) -> None:
        """Either the memory or the archive may have missed a change, so the masks of both hold."""
        pipeline, recorder, earlier = self._pipeline, self._record.recorder, Masks()
        if state:
            tied = state["watch"].get("masks")
            earlier = (Masks.restored(tied) if tied else earlier).replaced(
                state["settings"]["masks"]
            )
        if recorder:
            earlier = recorder.curtain.masks.joined(earlier)
        pipeline.set_masks(pipeline.settings.masks if are_replaced else earlier.texts, earlier)

    def _restore_place(self, state: State) -> None:
        clock = self._pipeline.clock
        if place := state["place"]:
            clock.place = Place(**place | {"last": tuple(place["last"])})
        self._streamer.resumes, self._pipeline.perceiver.resumes_from = True, clock.time

    def _borrow(self, recorder: Recorder, file: Path, *, is_own: bool) -> None:
        try:
            recorder.store.borrow(file)
            encoder = recorder.reader().encoder()
            recorder.curtain = Curtain.of(recorder.store.database)
        except StorageError:
            recorder.store.clear()
            raise
        recorder.has_encodings = is_own if encoder is None else encoder == self._record.encoder

    def _set_aside_replaced(self, path: Path) -> None:
        replaced = self._replaced
        if replaced and replaced.exists() and path.exists() and path.samefile(replaced):
            aside = folder.set_aside(path, with_archive=False)
            self._lane.events.warn_once(f"the earlier working memory is kept as {aside.name}")
        if replaced and folder.folder_beside(path) == folder.folder_beside(replaced):
            self._replaced = None

    @contextlib.contextmanager
    def _saving_archive(self, memory: Path) -> Iterator[State | None]:
        """Give what the memory says of its archive, for the block to write."""
        if (recorder := self._record.recorder) is None:
            place, state = self._left_alone or (None, None)
            yield (state := state if place == folder.folder_beside(memory) else None)
            folder.remove_others(memory, state["name"] if state else None)
            return
        own: State = {"size": recorder.store.size}
        with contextlib.ExitStack() as stack:
            try:
                own["name"] = stack.enter_context(recorder.store.saving(memory))
            except StorageError as error:  # the memory is much smaller, and may still fit
                if folder.newest_file(memory):
                    raise
                self._lane.events.warn_once(f"{error}; the memory is saved without it")
            yield own
