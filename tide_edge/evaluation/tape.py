"""A video's segments on the disk, so that it is decoded and encoded once for every row."""

import contextlib
import dataclasses
import json
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from tide_edge.config import Settings
from tide_edge.encoding.intake import read_for
from tide_edge.encoding.segmenter import segmenter_for
from tide_edge.evaluation.archives import Indexer
from tide_edge.events import WarningEvent
from tide_edge.hub.speech_models import despite_downloads
from tide_edge.model import Model
from tide_edge.sources.frames import Frame
from tide_edge.sources.source import Source
from tide_edge.sources.tracks import end_of
from tide_edge.support.atomic_files import replacing
from tide_edge.support.times import SLACK
from tide_edge.units import Segment
from tide_edge.vlm.prompt import with_newest


@dataclass(frozen=True)
class Pause:
    """A moment for the questions of time `mark`, which is infinite for the video's end."""

    mark: float
    now: float
    waiting: Segment


def encode(
    model: Model,
    settings: Settings,
    source: Source,
    start: float,
    marks: Sequence[float],
    warn: Callable[[str], None],
    indexer: Indexer | None,
) -> Iterator[Segment | Pause]:
    """Watch as far as the last of `marks`, which ascend. The `indexer` gets the pictures."""
    segmenter, due, now = segmenter_for(model, settings, warn), list(marks), start
    most = model.family.pictures_in_unit(settings.fps)

    def pause(mark: float, time: float) -> Pause:
        present = despite_downloads(partial(segmenter.present, time))
        return Pause(mark, time, with_newest(present, most))

    reading = read_for(model.family, settings, source, start, math.inf)
    with contextlib.closing(segmenter), contextlib.closing(reading):
        for item in reading:
            if isinstance(item, WarningEvent):
                warn(item.message)
                continue
            while due and due[0] < end_of(item) - SLACK:
                mark = due.pop(0)
                yield pause(mark, mark)
            if not due:
                return
            if indexer and isinstance(item, Frame):
                item = indexer.take(item)
            yield from despite_downloads(partial(segmenter.take, item))
            now = max(now, end_of(item))
        yield from despite_downloads(partial(segmenter.flush, ending=True))
        yield from (pause(mark, now) for mark in due)


def pictures_of(path: Path) -> Path:
    """Return where the archive of a tape's pictures lies, if one is asked for."""
    return path.with_suffix(".sqlite")


def record(path: Path, steps: Iterator[Segment | Pause]) -> None:
    """Each step is a line of JSON, and then its arrays."""
    with replacing(path) as file:
        for step in steps:
            arrays: list[Any] = []
            line = json.dumps(dataclasses.asdict(step), default=arrays.append)
            file.write(f"[{len(arrays)}, {line}]\n".encode())
            for array in arrays:
                np.save(file, array, allow_pickle=False)


def replay(path: Path) -> Iterator[Segment | Pause]:
    with path.open("rb") as file:
        while line := file.readline():
            count, step = json.loads(line)
            if "waiting" in step:
                yield Pause(step["mark"], step["now"], _segment(step["waiting"], count, file))
            else:
                yield _segment(step, count, file)


def _segment(fields: dict[str, Any], arrays: int, file: BinaryIO) -> Segment:
    """The arrays that follow in `file` are each picture's, and then any sound's."""
    load = partial(np.load, file)
    pictures = [picture | {"embeddings": load} for picture in fields["pictures"]]
    sound = load if arrays > len(pictures) else None
    return Segment.restored(fields | {"pictures": pictures, "sound": sound, "follows_gap": False})
