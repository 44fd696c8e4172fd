"""For `eval --archive`: a video's pictures are indexed once, for every row."""

import contextlib
import math
from collections.abc import Callable, Iterator
from pathlib import Path

from tide_edge.archive.database import Database
from tide_edge.archive.index import Index
from tide_edge.archive.recorder import Recorder
from tide_edge.archive.store import Store
from tide_edge.errors import StorageError
from tide_edge.sources.frames import Frame
from tide_edge.sources.source import Source

_SIZE = 2**40  # so that nothing is thinned


def _fail(message: str) -> None:
    raise StorageError(message.partition(";")[0])


def record_pictures(
    video: Path, target: Path, index: Index, fps: float, progress: Callable[[float], None]
) -> None:
    reading = Source(video, audio=False, subtitles=False).read(fps, 0, math.inf, hears=False)
    with contextlib.closing(Store(_SIZE)) as store, contextlib.closing(reading):
        recorder = Recorder(store, 1 / fps, _fail)
        recorder.index = index
        for frame in (item for item in reading if isinstance(item, Frame)):
            progress(frame.time)
            recorder.record(recorder.look(frame), ())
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
