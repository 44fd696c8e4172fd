"""Writes a stream into its archive as it is watched. A failure is a warning, never an error."""

import contextlib
import copy
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from sqlite3 import Connection
from typing import TypeVar

from tide_edge.archive import packing, writer
from tide_edge.archive.index import Index
from tide_edge.archive.store import Store
from tide_edge.archive.thinning import thin
from tide_edge.encoding.change import ChangeDetector
from tide_edge.encoding.gate import Gate, JudgedFrame, Wanted
from tide_edge.engine.interrupt import is_interrupted
from tide_edge.errors import EngineError, StorageError
from tide_edge.events import AlertEvent
from tide_edge.sources.frames import Frame
from tide_edge.sources.tracks import Item
from tide_edge.support.times import SLACK
from tide_edge.units import Floats, Pixels, Segment

T = TypeVar("T")

_ENCODINGS = 0.25  # of the archive's size


@dataclass(frozen=True)
class Sighting:
    """A frame, ready to be written. It has no JPEG if it shows nothing new."""

    frame: Frame  # with the gate's verdict, if it gave one
    detector: ChangeDetector  # this and the gate as they stand after the frame
    gate: Gate
    jpeg: bytes | None = None
    vector: Floats | None = None


class Recorder:
    """If it `is_gated`, it also tells which frames the model need not take."""

    def __init__(
        self, store: Store, period: float, warn: Callable[[str], None], *, is_gated: bool = False
    ) -> None:
        self.store = store
        self.index: Index | None = None  # without it, pictures are kept, to be indexed later
        self.detector, self.gate = ChangeDetector(), Gate(period)
        self._period, self._warn, self._is_gated = period, warn, is_gated
        self._indexed = 0  # every picture up to this id has been given its vector

    def look(
        self, item: Item, alerts: Mapping[str, bool] | None = None, *, follows_drop: bool = False
    ) -> Sighting | None:
        """Do the slow part, which may be interrupted. The result is for `record`.

        `alerts` says for each condition whether it is occurring.
        """
        self._go_on_from(item.time)
        if not isinstance(item, Frame):
            return None
        self._index_one_more()
        detector, jpeg, vector = copy.copy(self.detector), None, None
        if is_new := detector.is_new([item.pixels]):
            detector.take()
            jpeg, vector = packing.jpeg_of(item.pixels), self._vector_of(item.pixels)
        can_judge = self._is_gated and (vector is not None if is_new else bool(self.gate.passed))
        if not can_judge or (wanted := self._wanted(alerts or {})) is None:
            return Sighting(item, detector, Gate(self._period), jpeg, vector)
        gate = self.gate.after(item.time, vector, wanted, follows_drop=follows_drop)
        return Sighting(
            JudgedFrame(item.time, item.pixels, gate.verdict), detector, gate, jpeg, vector
        )

    def record(self, sighting: Sighting | None, segments: Sequence[Segment]) -> None:
        if not sighting and not segments:
            return
        self.gate = sighting.gate if sighting else self.gate
        with self._tolerated():
            with self.store.database.transaction() as db:
                if sighting:
                    self._add_sighting(db, sighting)
                for segment in segments:
                    self._add_segment(db, segment)
            self.detector = sighting.detector if sighting else self.detector
            thin(self.store.database, self.store.room)

    def record_alert(self, alert: AlertEvent) -> None:
        with self._tolerated(), self.store.database.transaction() as db:
            writer.add_alert(db, alert)

    def record_clock(self, at: float, ago: float) -> None:
        """Note that a live stream was at this time so many seconds ago."""
        self._go_on_from(at)
        with self._tolerated(), self.store.database.transaction() as db:
            writer.set_clock(db, at, time.time() - ago)

    def clear(self) -> None:
        self.store.clear()
        self.detector, self.gate, self._indexed = ChangeDetector(), Gate(self._period), 0

    def _go_on_from(self, now: float) -> None:
        """After a kill, the archive is ahead of the memory. What is watched again replaces that."""
        if (saved := self.store.saved) is None:
            return
        with self._tolerated(), self.store.database.transaction() as db:
            if (reached := writer.checkpoint(db)) != saved:
                if now < reached.end - SLACK or now < saved.end + self._period - SLACK:
                    writer.roll_back(db, saved)
                else:
                    self.detector = ChangeDetector()
            self.store.saved = None

    def _add_sighting(self, db: Connection, seen: Sighting) -> None:
        end = round(seen.frame.time + self._period, 6)
        if seen.jpeg is None:
            writer.prolong_picture(db, end)
        else:
            writer.add_picture(db, seen.frame.time, end, seen.jpeg, seen.vector)

    def _add_segment(self, db: Connection, segment: Segment) -> None:
        for picture in segment.pictures:
            if not picture.is_repeat and picture.times[0] == picture.times[1]:
                writer.add_encoding(db, picture, int(_ENCODINGS * self.store.room))
        for words in segment.words:
            writer.add_words(db, words)

    def _vector_of(self, pixels: Pixels) -> Floats | None:
        return self._from_index(lambda index: index.of_picture(pixels))

    def _wanted(self, alerts: Mapping[str, bool]) -> dict[str, Wanted] | None:
        return self._from_index(
            lambda index: {text: Wanted(index.of_text(text), alerts[text]) for text in alerts}
        )

    def _from_index(self, compute: Callable[[Index], T]) -> T | None:
        try:
            return compute(self.index) if self.index else None
        except EngineError as error:
            if is_interrupted():
                raise
            self._warn(f"pictures cannot be searched: the index model failed ({error})")
            return None

    def _index_one_more(self) -> None:
        """Catch up on the pictures that were kept while the index model was missing."""
        if self.index is None or self._indexed < 0:
            return
        with self._tolerated():
            found = self.store.database.rows(
                """SELECT id, t0, jpeg FROM pictures JOIN jpegs USING (id)
                WHERE id > ? AND novelty IS NULL ORDER BY id LIMIT 1""",
                self._indexed,
            )
            for picture, t0, jpeg in found:
                if (vector := self._vector_of(packing.pixels_of(jpeg))) is not None:
                    with self.store.database.transaction() as db:
                        writer.add_vector(db, picture, t0, vector)
            self._indexed = found[0][0] if found else -1

    @contextlib.contextmanager
    def _tolerated(self) -> Iterator[None]:
        try:
            yield
        except StorageError as error:
            self._warn(f"{error}; watching goes on, and the archive will have a gap")
