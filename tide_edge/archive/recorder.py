"""Writes a stream into its archive. A failure is a warning and a gap, and never an error."""

import contextlib
import dataclasses
import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from sqlite3 import Connection

from tide_edge.archive import blobs, coverage, events, object_writer, writer
from tide_edge.archive.curtain import Curtain
from tide_edge.archive.reader import Reader
from tide_edge.archive.store import Store
from tide_edge.archive.thinning import thin
from tide_edge.errors import DamageError, StorageError
from tide_edge.events import AlertEndEvent, AlertEvent, Cause, GapEvent
from tide_edge.perception.observer import Observation
from tide_edge.sources.masks import Masks
from tide_edge.support.times import UNIX
from tide_edge.units import Floats, Pixels, Segment, Words

Write = Callable[[Connection], object]

_ENCODINGS = 0.25  # of the archive's size
_MOST_DEFERRED = 4096  # words, events and ties that wait for room on the disk
_SOUND_EVERY = 1.0  # seconds of sound between two notes that it was heard
_CLOCK_DRIFT = 2.0  # seconds
_EMBEDDED_AT_ONCE = 4  # sentences, so that those from before the model was there catch up


class Recorder:
    """Perception writes pictures and coverage, and the model adds to them from its own thread."""

    def __init__(self, store: Store, period: float, warn: Callable[[str], None]) -> None:
        self.store = store
        self.encoder: str | None = None  # whose encodings it writes
        self.has_encodings = True  # false if another model made those that are there
        self.curtain = Curtain()
        self.meaning_of: Callable[[str], Floats | None] = lambda _: None
        self._period, self._warn = period, warn
        self._unwritten: tuple[GapEvent, ...] = ()
        self._deferred: deque[Write] = deque(maxlen=_MOST_DEFERRED)
        self._offset = math.nan  # from the stream's time to Unix time, by the last tie
        self._heard_since = math.inf
        self._indexed = 0  # every picture up to this id has been given its vector

    def reader(self) -> Reader:
        unwritten = self._unwritten  # first, as a gap is in the table before it leaves these
        return Reader(
            self.store.database,
            unwritten=unwritten,
            has_encodings=self.has_encodings,
            curtain=self.curtain,
        )

    @property
    def trouble(self) -> Cause | None:
        """Why the last frame or sound could not be written."""
        return self._unwritten[-1].cause if self._unwritten else None

    # What perception finds. `since` is the time from which it has been watching without a gap.

    def add_frame(self, seen: Observation, since: float) -> None:
        time, end = seen.frame.time, round(seen.frame.time + self._period, 6)
        start, self._heard_since = min(since, time, self._heard_since), math.inf
        jpeg = blobs.jpeg_of(seen.frame.pixels) if seen.is_kept else None

        def write(db: Connection) -> None:
            if jpeg is None:
                writer.prolong_picture(db, end)
            else:
                # A recording has no frames while all is still.
                writer.prolong_picture(db, time, since)
                writer.add_picture(db, time, end, jpeg, seen.vector)
            if seen.is_followed:
                object_writer.note_followed(db, start, end)

        if self._cover(start, end, None, write) and jpeg is not None:
            with self._tolerated(), self.store.lock:
                thin(self.store.database, self.store.room)

    def add_objects(
        self, updates: Sequence[object_writer.Update], as_of: float | None = None
    ) -> bool:
        """Say if that was done. One in view is soon written again, so only a last word waits."""

        def write(db: Connection) -> None:
            for update in updates:
                object_writer.put(db, update)
            if as_of is not None:
                object_writer.note_time(db, as_of)

        if failure := self._write(write):
            for update in (one for one in updates if one.state is None):
                bare = dataclasses.replace(update, crop=None)
                self._write(partial(object_writer.put, update=bare), may_wait=True)
        return failure is None

    def add_sound(self, since: float, end: float) -> None:
        """For a stream that has no picture. Small pieces are written together."""
        self._heard_since = min(self._heard_since, since)
        if end >= self._heard_since + _SOUND_EVERY:
            self.end_sound(end)

    def end_sound(self, end: float) -> None:
        since, self._heard_since = self._heard_since, math.inf
        if since < end:
            self._cover(since, end, None)

    def add_gap(self, gap: GapEvent) -> None:
        """One that goes on is added again and again, as it grows."""
        self.end_sound(gap.t0)
        self._cover(gap.t0, gap.t1, gap.cause, partial(writer.end_picture, t1=gap.t0))

    def lose_sound(self, t0: float, t1: float) -> None:
        """Note that a past period has lost its sound. Its pictures stay."""
        self._write(partial(coverage.mark_unheard, t0=t0, t1=t1), may_wait=True)

    def retract(self, time: float) -> None:
        """Take back a gap from this time on, as the frames came after all."""
        self._write(partial(coverage.cut, time=time))

    def tie(self, time: float, unix: float) -> None:
        """Tie the stream's time to the time of day, unless the last tie still holds."""
        if not abs(unix - time - self._offset) <= _CLOCK_DRIFT:
            self._offset = unix - time
            self._write(partial(writer.set_clock, time=time, unix=unix), may_wait=True)

    def unix_at(self, time: float) -> float | None:
        """Return the time of day by the last tie, if there is one."""
        return time if time >= UNIX else None if math.isnan(self._offset) else time + self._offset

    def set_masks(self, masks: Masks) -> None:
        """Note the masks that are painted on the frames from now on."""
        before, last_bare = self.curtain, self.curtain.last_bare
        if not set(masks.texts) <= set(before.masks.texts):
            with self._tolerated():
                last_bare = self.store.database.value("SELECT max(id) FROM pictures") or 0
        self.curtain = Curtain(masks, last_bare)
        if self.curtain != before:
            self._write(self.curtain.write, may_wait=True)

    def cut(self, time: float) -> None:
        """What is watched again from this time on replaces what is there."""
        self._offset = math.nan
        self._write(partial(writer.cut, time=time), may_wait=True)

    def index_one_more(self, vector_of: Callable[[Pixels], Floats | None]) -> None:
        """Catch up on the pictures that were kept while the index model was missing."""
        if self._indexed < 0:
            return
        with self._tolerated():
            found = self.store.database.rows(
                """SELECT id, t0, jpeg FROM pictures JOIN jpegs USING (id)
                WHERE id > ? AND novelty IS NULL ORDER BY id LIMIT 1""",
                self._indexed,
            )
            for picture, t0, jpeg in found:
                if (vector := vector_of(blobs.pixels_of(jpeg))) is not None:
                    self._write(partial(writer.add_vector, picture=picture, time=t0, vector=vector))
            self._indexed = found[0][0] if found else -1

    # What the models make of it.

    def set_encoder(self, name: str) -> None:
        self.encoder = name
        write = partial(writer.set_encoder, name=name, keeps=self.has_encodings)
        self.has_encodings |= self._write(write, may_wait=True) is None

    def add_words(self, words: Words) -> None:
        self._write(partial(writer.add_words, words=words), may_wait=True)
        query = """SELECT id, t, text FROM words
            WHERE id > (SELECT coalesce(max(id), 0) FROM word_vectors) ORDER BY id LIMIT ?"""
        with self._tolerated():
            for key, time, text in self.store.database.rows(query, _EMBEDDED_AT_ONCE):
                if (vector := self.meaning_of(text)) is None or self._write(
                    partial(writer.add_word_vector, words=key, time=time, vector=vector)
                ):
                    break

    def add_segments(self, segments: Sequence[Segment]) -> None:
        room = int(_ENCODINGS * self.store.room)
        for segment in segments:
            for picture in segment.pictures:
                if not picture.is_repeat and picture.times[0] == picture.times[1]:
                    self._write(partial(writer.add_encoding, picture=picture, room=room))
            for words in segment.words:
                self.add_words(words)

    def add_event(self, event: AlertEvent | AlertEndEvent, *, is_told: bool = False) -> None:
        self._write(partial(events.add, event=event, is_told=is_told), may_wait=True)

    def end_events(self, time: float) -> None:
        self._write(partial(events.end_all, time=time), may_wait=True)

    def describe(self, alert: AlertEvent, description: str) -> None:
        self._write(partial(events.describe, alert=alert, description=description), may_wait=True)

    def is_told(self, event: AlertEvent | AlertEndEvent) -> bool:
        """Return whether it has been passed on before. In doubt, it has not."""
        with contextlib.suppress(StorageError):
            return events.is_told(self.store.database, event)
        return False

    def clear(self) -> None:
        with self.store.lock:
            self.store.clear()
            self._deferred.clear()
            self._unwritten, self._offset, self._heard_since = (), math.nan, math.inf
            self.has_encodings, self._indexed = True, 0
            masks, self.curtain = self.curtain.masks, Curtain()
            self.set_masks(masks)
            if self.encoder:
                self.set_encoder(self.encoder)

    def _cover(self, t0: float, t1: float, cause: Cause | None, *writes: Write) -> bool:
        """Write a period with what belongs to it. If that fails, it is kept in mind as a gap."""
        with self.store.lock:
            unwritten = self._unwritten

            def write(db: Connection) -> None:
                for gap in unwritten:
                    coverage.assign(db, gap.t0, gap.t1, gap.cause)
                    writer.end_picture(db, gap.t0)
                for one in writes:
                    one(db)
                coverage.assign(db, t0, t1, cause)

            if (failure := self._write(write)) is None:
                self._unwritten = ()
            else:
                cause = cause or ("damaged" if isinstance(failure, DamageError) else "disk full")
                self._unwritten = tuple(coverage.joined([*unwritten, GapEvent(t0, t1, cause)]))
            return failure is None

    def _write(self, write: Write, *, may_wait: bool = False) -> StorageError | None:
        """What `may_wait` is small, and is tried again until there is room for it."""
        with self.store.lock:
            try:
                with self.store.transaction() as db:
                    for one in (*self._deferred, write):
                        one(db)
            except StorageError as error:
                self._deferred.extend([write] * may_wait)
                if not self.store.is_borrowed:  # which is only being asked
                    self._complain(error)
                return error
            self._deferred.clear()
            return None

    @contextlib.contextmanager
    def _tolerated(self) -> Iterator[None]:
        try:
            yield
        except StorageError as error:
            self._complain(error)

    def _complain(self, error: StorageError) -> None:
        self._warn(f"{error}; watching goes on, and the archive will have a gap")
