"""Writes a stream into its archive as it is watched. A failure is a warning, never an error."""

import contextlib
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from sqlite3 import Connection
from typing import TypeVar

from tide_edge.archive import blobs, writer
from tide_edge.archive.store import Store
from tide_edge.archive.thinning import thin
from tide_edge.engine.interrupt import is_interrupted
from tide_edge.errors import EngineError, StorageError
from tide_edge.events import AlertEvent
from tide_edge.perception.embedder import Index
from tide_edge.perception.gate import Gate, JudgedFrame, Verdict, Wanted
from tide_edge.perception.motion import Change, ChangeDetector
from tide_edge.sources.frames import Frame
from tide_edge.sources.tracks import Item
from tide_edge.support.times import SLACK
from tide_edge.units import Floats, Pixels, Segment

T = TypeVar("T")

_ENCODINGS = 0.25  # of the archive's size
_USUAL_EVERY, _PERSON_EVERY = 10.0, 2.0  # seconds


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
        self.detector, self.gate = ChangeDetector.fresh(period), Gate(period)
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
        detector, alerts = self.detector.after(item.pixels), alerts or {}
        change, now = detector.change, item.time
        # Usual motion is kept now and then, in case the detector has overlooked something in it.
        every = _PERSON_EVERY if detector.restless.may_be_a_person else _USUAL_EVERY
        is_due = (now + SLACK) // every > (now + SLACK - self._period) // every
        is_kept = change > Change.USUAL or (change is Change.USUAL and is_due)
        is_indexed = is_kept or (change is Change.USUAL and bool(alerts))
        vector = self._vector_of(item.pixels) if is_indexed else None
        frame, gate = item, Gate(self._period)
        can_judge = vector is not None if change > Change.USUAL else bool(self.gate.passed)
        if self._is_gated and can_judge and (wanted := self._wanted(alerts)) is not None:
            gate = self.gate.after(now, vector, wanted, change=change, follows_drop=follows_drop)
            verdict = gate.verdict
            if change is Change.USUAL and verdict is Verdict.PASSED:
                detector, is_kept = detector.taking(), True
                vector = self._vector_of(item.pixels) if vector is None else vector
            elif change is Change.USUAL:  # a question must see the clock as it is now
                verdict = Verdict.HELD
            frame = JudgedFrame(now, item.pixels, verdict)
        return Sighting(
            frame, detector, gate, blobs.jpeg_of(item.pixels) if is_kept else None, vector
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
        self.detector, self.gate = ChangeDetector.fresh(self._period), Gate(self._period)
        self._indexed = 0

    def _go_on_from(self, now: float) -> None:
        """After a kill, the archive is ahead of the memory. What is watched again replaces that."""
        if (saved := self.store.saved) is None:
            return
        with self._tolerated(), self.store.database.transaction() as db:
            if (reached := writer.checkpoint(db)) != saved:
                if now < reached.end - SLACK or now < saved.end + self._period - SLACK:
                    writer.roll_back(db, saved)
                else:
                    self.detector = ChangeDetector.fresh(self._period)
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
                if (vector := self._vector_of(blobs.pixels_of(jpeg))) is not None:
                    with self.store.database.transaction() as db:
                        writer.add_vector(db, picture, t0, vector)
            self._indexed = found[0][0] if found else -1

    @contextlib.contextmanager
    def _tolerated(self) -> Iterator[None]:
        try:
            yield
        except StorageError as error:
            self._warn(f"{error}; watching goes on, and the archive will have a gap")
