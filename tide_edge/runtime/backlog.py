"""What has been perceived of a live source, and waits for the language model.

A few entries wait in memory, and the rest in the archive, where a frame's pixels are already. What
an alert could depend on is written there in any case, so that a kill leaves it for the next run.

A JPEG's errors can move an alert's confidence by a tenth, and so run two visits together. So while
there are alerts and room, the frames of a movement wait without loss, at the model's own size.
"""

import contextlib
import json
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tide_edge.archive.blobs import pixels_of, png_of
from tide_edge.archive.recorder import Recorder
from tide_edge.errors import StorageError
from tide_edge.perception.motion import Change
from tide_edge.perception.observer import Observation
from tide_edge.runtime.object_watch import Sighting
from tide_edge.runtime.perceiver import Break, Entry, Perceived
from tide_edge.sources.frames import Frame, Ticks
from tide_edge.sources.sound import Sound
from tide_edge.sources.tracks import Item
from tide_edge.units import Floats, Pixels, Words

LONGEST = 3600.0  # seconds of stream that may wait
_SHARE = 1 / 8  # of the archive's size that they may take
_FRAMES_IN_MEMORY, _ENTRIES_IN_MEMORY = 4, 64
_FRAMES_WITHOUT_DISK, _ENTRIES_WITHOUT_DISK = 8, 512


@dataclass(frozen=True, slots=True)
class _Slot:
    """`entry` is None if only the archive has it."""

    id: int
    time: float
    is_frame: bool
    is_sound: bool
    size: int  # of its row
    entry: Entry | None = None


class Backlog:
    """One thread puts, and the model's takes. Putting never waits for that.

    `prepare` gives a frame at the size that the model takes.
    """

    def __init__(self, recorder: Recorder | None, prepare: Callable[[Frame], Frame]) -> None:
        self.frames = self.sounds = 0  # that wait
        self.lost = 0  # frames that the model will never get
        self.lost_sound: tuple[float, float] | None = None  # from when until when, until it is read
        self._recorder, self._prepare = recorder, prepare
        self._was_moving = False  # in the last frame
        self._slots: deque[_Slot] = deque()
        self._lock = threading.Lock()
        self._last_id = self._bytes = self._held = self._held_frames = 0
        self._decoded: tuple[int, Pixels] | None = None

    def __len__(self) -> int:
        return len(self._slots)

    @property
    def next_time(self) -> float | None:
        with self._lock:
            return self._slots[0].time if self._slots else None

    def put(self, entry: Entry, *, is_wanted: bool) -> None:
        """It `is_wanted` by the next run too, if there are alerts."""
        item = entry.item if isinstance(entry, Perceived) else entry
        seen = entry.seen if isinstance(entry, Perceived) else None
        has_room = self._held < _ENTRIES_IN_MEMORY and not (
            seen and self._held_frames >= _FRAMES_IN_MEMORY
        )
        is_moving = seen is not None and seen.change > Change.NONE
        size, exact = 0, None
        if seen:
            has_bytes = self._bytes < self._most_bytes / 2
            if is_wanted and (is_moving or self._was_moving) and has_bytes and not has_room:
                exact = png_of(self._prepare(seen.frame).pixels)
            self._was_moving = is_moving
        elif isinstance(entry, Sighting):
            has_room, exact = False, png_of(entry.pixels)
        self._last_id += 1
        if not has_room or (is_wanted and (is_moving or isinstance(entry, Break))):
            size = self._write(entry, exact)
        kinds = isinstance(item, Frame), isinstance(item, Sound)
        slot = _Slot(
            self._last_id, item.time, *kinds, size, entry if has_room or not size else None
        )
        with self._lock:
            self._slots.append(slot)
            self._count(slot, 1)
            self._keep_within_bounds(item.time)

    def take(self) -> Entry | None:
        """Return the oldest. One that the archive no longer has, or cannot give, is lost."""
        with self._lock:
            if not self._slots:
                return None
            self._count(slot := self._slots.popleft(), -1)
        entry = slot.entry
        if slot.size and (recorder := self._recorder):
            with contextlib.suppress(StorageError):
                entry = entry or self._read(recorder, slot.id)
            # Its own row stays until the next is taken, by when it has been judged.
            with contextlib.suppress(StorageError), recorder.store.transaction() as db:
                db.execute("DELETE FROM backlog WHERE id < ?", (slot.id,))
        if entry is None:
            with self._lock:
                self._lose(slot)
        return entry

    def lose_sound(self, time: float) -> None:
        self.lost_sound = ((self.lost_sound or (time,))[0], time)

    def restore(self, after: float) -> None:
        """Take on what an earlier run left in the archive, from after this time."""
        if self._recorder is None or self._last_id:
            return
        query = """SELECT id, t, instr(entry, '["frame"'), instr(entry, '["sound"'),
            length(entry) + coalesce(length(floats), 0) + coalesce(length(png), 0)
            FROM backlog ORDER BY id"""
        with contextlib.suppress(StorageError), self._lock:
            for row, time, frame, sound, size in self._recorder.store.database.rows(query):
                self._last_id = row
                if time > after:
                    self._slots.append(slot := _Slot(row, time, frame == 1, sound == 1, size))
                    self._count(slot, 1)

    def clear(self) -> None:
        with self._lock:
            while self._slots:
                self._count(self._slots.pop(), -1)
            self._decoded = None
        if self._recorder and self._last_id:
            with contextlib.suppress(StorageError), self._recorder.store.transaction() as db:
                db.execute("DELETE FROM backlog")

    @property
    def _most_bytes(self) -> float:
        return _SHARE * self._recorder.store.size if self._recorder else 0

    def _count(self, slot: _Slot, sign: int) -> None:
        self.frames += sign * slot.is_frame
        self.sounds += sign * slot.is_sound
        self._bytes += sign * slot.size
        self._held += sign * (slot.entry is not None)
        self._held_frames += sign * (slot.entry is not None and slot.is_frame)

    def _keep_within_bounds(self, now: float) -> None:
        """The oldest go first."""
        while len(self._slots) > 1 and (
            self._bytes > self._most_bytes
            or (self._bytes and self._slots[0].time < now - LONGEST)
            or self._held_frames > _FRAMES_WITHOUT_DISK
            or self._held > _ENTRIES_WITHOUT_DISK
        ):
            self._count(slot := self._slots.popleft(), -1)
            self._lose(slot)

    def _lose(self, slot: _Slot) -> None:
        self.lost += slot.is_frame
        if slot.is_sound:
            self.lose_sound(slot.time)

    def _write(self, entry: Entry, png: bytes | None) -> int:
        """Return the size of its row, which is 0 if it could not be written."""
        if self._recorder is None:
            return 0
        fields, floats = _flattened(entry)
        text, blob = json.dumps(fields), None if floats is None else floats.astype("<f4").tobytes()
        try:
            with self._recorder.store.transaction() as db:
                row = (self._last_id, fields[1], text, blob, png)
                db.execute("INSERT OR REPLACE INTO backlog VALUES (?, ?, ?, ?, ?)", row)
        except StorageError:  # of which the recorder has warned
            return 0
        return len(text) + len(blob or b"") + len(png or b"")

    def _read(self, recorder: Recorder, row: int) -> Entry | None:
        query = "SELECT entry, floats, png FROM backlog WHERE id = ?"
        for text, blob, png in recorder.store.database.rows(query, row):
            with contextlib.suppress(ValueError, TypeError):  # a row that is damaged
                floats = blob and np.frombuffer(blob, "<f4")
                return self._rebuilt(recorder, json.loads(text), floats, png)
        return None

    def _rebuilt(
        self, recorder: Recorder, fields: list[Any], floats: Floats, png: bytes | None
    ) -> Entry | None:
        if fields[0] == "break":
            return Break(fields[1])
        if fields[0] == "sighting":
            return Sighting(fields[1], fields[2], tuple(fields[3]), pixels_of(png or b""))
        kind, time, ticks, order, *own = fields
        item: Item
        seen = None
        if kind == "sound":
            item = Sound(time, floats)
        elif kind == "words":
            item = Words(time, *own)
        elif (pixels := pixels_of(png) if png else self._pixels_at(recorder, time)) is None:
            return None
        else:
            change, is_glimpse, follows, is_followed = own
            item = Frame(time, pixels, is_glimpse=is_glimpse, follows=follows)
            seen = Observation(item, Change(change), floats, is_followed=is_followed)
        return Perceived(item, Ticks(*ticks), order and tuple(order), seen)

    def _pixels_at(self, recorder: Recorder, time: float) -> Pixels | None:
        reader = recorder.reader()
        if (still := reader.at(time)) is None or still.t1 <= time:
            return None
        if self._decoded is None or self._decoded[0] != still.id:
            self._decoded = still.id, pixels_of(reader.jpeg(still))
        return self._decoded[1]


def _flattened(entry: Entry) -> tuple[list[Any], Floats | None]:
    if isinstance(entry, Break):
        return ["break", entry.time], None
    if isinstance(entry, Sighting):
        return ["sighting", entry.time, entry.object, entry.conditions], None
    item, seen = entry.item, entry.seen
    common = [item.time, [entry.ticks.fps, entry.ticks.origin], entry.order]
    if isinstance(item, Sound):
        return ["sound", *common], item.samples
    if isinstance(item, Words):
        return ["words", *common, item.text, item.spoken], None
    assert seen and isinstance(item, Frame)
    own = [int(seen.change), item.is_glimpse, item.follows, seen.is_followed]
    return ["frame", *common, *own], seen.vector
