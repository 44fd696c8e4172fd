"""For `eval --archive`: a video's pictures are indexed once, for every row."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from tide_edge.archive.database import Database
from tide_edge.archive.migrations import migrate
from tide_edge.archive.recorder import Recorder
from tide_edge.archive.store import Store
from tide_edge.config import Settings
from tide_edge.errors import StorageError
from tide_edge.perception.embedder import Index
from tide_edge.perception.gate import Gate
from tide_edge.perception.observer import Observer
from tide_edge.sources.frames import Frame

_SIZE = 2**40  # so that nothing is thinned


def _fail(message: str) -> None:
    raise StorageError(message.partition(";")[0])


class Indexer:
    """Perceives, records and gates the frames of a video, as a session does."""

    def __init__(self, store: Store, index: Index | None, settings: Settings) -> None:
        self._period, self._is_gated = 1 / settings.fps, not settings.every_frame
        self._recorder, self._observer = (
            Recorder(store, self._period, _fail),
            Observer(self._period, _fail),
        )
        self._observer.index, self._gate = index, Gate(self._period)
        self._reached: float | None = None

    def take(self, frame: Frame) -> Frame:
        """Return the frame with the gate's verdict."""
        seen = self._observer.look(frame)
        self._recorder.add_frame(seen, frame.time if self._reached is None else self._reached)
        self._reached = frame.time + self._period
        if self._is_gated:
            self._gate, frame = self._observer.judge(self._gate, seen, {})
        return frame


@contextlib.contextmanager
def recording(target: Path, index: Index, settings: Settings) -> Iterator[Indexer]:
    """Give an indexer, whose archive is written to `target` if the block succeeds."""
    with contextlib.closing(Store(_SIZE)) as store:
        yield Indexer(store, index, settings)
        store.database.copy(target).close()


@contextlib.contextmanager
def replaying(pictures: Path, fps: float) -> Iterator[Recorder]:
    """Give a recorder on a copy, to which a row adds the words as they come."""
    with contextlib.closing(Database(pictures)) as kept:
        store = Store(_SIZE, kept.copy(None))
    with contextlib.closing(store):
        migrate(store.database)  # as an earlier release may have filled the cache
        yield Recorder(store, 1 / fps, _fail)
