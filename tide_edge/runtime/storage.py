"""The work on a session's archive that may wait for a disk or the network, on callers' threads."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from tide_edge.archive.reader import Reader
from tide_edge.archive.recorder import Recorder
from tide_edge.archive.store import file_named, folder_beside, remove_others
from tide_edge.errors import InputError, StorageError
from tide_edge.perception.embedder import Index, SharedIndex
from tide_edge.runtime.lane import Lane
from tide_edge.units import State


class Archiving:
    """`recorder` is None if the session has no archive."""

    def __init__(self, lane: Lane, recorder: Recorder | None, index: SharedIndex) -> None:
        self._lane, self._recorder, self._index = lane, recorder, index
        self._left_alone: tuple[Path, State] | None = None  # a loaded memory's, if this has none

    def reader(self) -> Reader | None:
        return Reader(self._recorder.store.database) if self._recorder else None

    def prepare_to_write(self, *, pictures: bool) -> None:
        if (recorder := self._recorder) is None:
            return
        if pictures:
            recorder.index = self._index.get(self._lane.events.warn_once)
        if recorder.store.is_borrowed:
            with self._lane.held():
                try:
                    recorder.store.make_writable()
                except StorageError as error:
                    raise StorageError(f"{error}; --no-archive goes on without it") from None

    def index(self) -> Index | None:
        """Return the index model, and load it first if there are pictures to search."""
        if (recorder := self._recorder) is None:
            return None
        with contextlib.suppress(StorageError):  # which the reading itself reports
            if not recorder.index and Reader(recorder.store.database).last():
                recorder.index = self._index.get(self._lane.events.warn_once)
        return recorder.index

    def keep_beside(self, memory: Path | None) -> None:
        if self._recorder:
            self._recorder.store.home = memory and folder_beside(memory)

    @contextlib.contextmanager
    def saving(self, memory: Path) -> Iterator[State | None]:
        """Give the state for the block to write into `memory`. Precondition: the lane is held."""
        if (recorder := self._recorder) is None:
            folder, state = self._left_alone or (None, None)
            yield (state := state if folder == folder_beside(memory) else None)
            remove_others(memory, state["name"] if state else None)
            return
        own: State = {"size": recorder.store.size, "detector": recorder.detector.state()}
        own["gate"] = recorder.gate.state()
        with contextlib.ExitStack() as stack:
            try:
                own |= stack.enter_context(recorder.store.saving(memory))
            except StorageError as error:  # the memory is much smaller, and may still fit
                if memory.exists() and folder_beside(memory).is_dir():
                    raise
                self._lane.events.warn_once(f"{error}; the memory is saved without it")
            yield own

    def restore(self, memory: Path, state: State | None) -> None:
        if not state or "name" not in state:
            return
        path, recorder = file_named(memory, state), self._recorder
        if recorder is None:
            detector = {key: array and array() for key, array in state["detector"].items()}
            self._left_alone = (path.parent, state | {"detector": detector, "gate": None})
        elif not path.exists():
            self._lane.events.warn_once(
                f"the archive {path.parent} is missing, so answers come from the working memory"
            )
        else:
            try:
                recorder.store.borrow(path, state)
            except StorageError as error:
                raise InputError(f"{error}; --no-archive goes on without it") from None
            recorder.detector = recorder.detector.restored(state["detector"])
            recorder.gate = recorder.gate.restored(state.get("gate"))
