"""For `eval --archive`: a video's pictures are indexed once, for every row."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from tide_edge.archive.database import Database
from tide_edge.archive.recorder import Recorder
from tide_edge.archive.store import Store
from tide_edge.config import Settings
from tide_edge.errors import StorageError
from tide_edge.perception.embedder import Index

_SIZE = 2**40  # so that nothing is thinned


def _fail(message: str) -> None:
    raise StorageError(message.partition(";")[0])


@contextlib.contextmanager
def recording(target: Path, index: Index, settings: Settings) -> Iterator[Recorder]:
    """Give a recorder, whose archive is written to `target` if the block succeeds."""
    with contextlib.closing(Store(_SIZE)) as store:
        recorder = Recorder(store, 1 / settings.fps, _fail, is_gated=not settings.every_frame)
        recorder.index = index
        yield recorder
        partial = target.with_suffix(".partial")
        partial.unlink(missing_ok=True)
        store.database.copy(partial).close()
        partial.replace(target)


@contextlib.contextmanager
def replaying(pictures: Path, fps: float) -> Iterator[Recorder]:
    """Give a recorder on a copy, to which a row adds the words as they come."""
    with contextlib.closing(Database(pictures)) as kept:
        store = Store(_SIZE, kept.copy(None))
    with contextlib.closing(store):
        yield Recorder(store, 1 / fps, _fail)
