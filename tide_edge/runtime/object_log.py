"""Keeps the archive's rows of the objects that are being followed up to date."""

import dataclasses
import math
from collections.abc import Sequence

from tide_edge.archive.object_writer import Update
from tide_edge.archive.recorder import Recorder
from tide_edge.events import ObjectEvent
from tide_edge.perception.objects.targets import Crop, Target
from tide_edge.support.times import SLACK

_SHOWN = 0.6  # seconds for which one that is not seen counts as in view
_LONGEST_STEP = 1.0  # seconds for which a sight lasts


class ObjectLog:
    def __init__(self, recorder: Recorder) -> None:
        self.in_view: list[ObjectEvent] = []  # which any thread may read
        self.is_due = False  # whether the next shot is to be written, even if nothing is new
        self._recorder = recorder
        self._events: dict[Target, ObjectEvent] = {}  # as they were last written
        self._crops: dict[Target, tuple[Crop | None, bool]] = {}  # and if those had their vectors
        self._time, self._step = -math.inf, 0.0  # of the last shot, and since the one before

    def note_shot(self, time: float) -> None:
        step, self._time = time - self._time, time
        self._step = step if 0 < step <= _LONGEST_STEP + SLACK else self._step

    def update(self, objects: Sequence[Target]) -> None:
        """Take those that are being followed. Between two writes, only their last rows move."""
        if self.is_due or any(one not in self._events for one in objects):
            self.write(objects)
        shown = (one for one in objects if one.is_still or one.seen_at > self._time - _SHOWN)
        self.in_view = list(map(self._current, shown))

    def write(self, objects: Sequence[Target]) -> list[ObjectEvent]:
        self.is_due = False
        self._write(objects, are_in_view=True)
        return [self._events[one] for one in objects]

    def close(self, ended: Sequence[Target]) -> list[ObjectEvent]:
        self._write(ended, are_in_view=False)
        gone = [self._events.pop(one) for one in ended]
        for one in ended:
            del self._crops[one]
            self.in_view = [other for other in self.in_view if other.id != one.id]
        return gone

    def _current(self, target: Target) -> ObjectEvent:
        written, last = self._events[target], target.path.last_row
        path = [*(row for row in written.path if row[0] < last[0]), last]
        return dataclasses.replace(written, t1=round(target.seen_at + self._step, 3), path=path)

    def _write(self, targets: Sequence[Target], *, are_in_view: bool) -> None:
        updates, crops = [], {}
        for one in targets:
            # A crop that is only a little better does not displace the one that has the vector.
            crop = one.crop if one.needs_vector else one.indexed
            crops[one] = (crop, crop is not None and crop.vector is not None)
            state = ("still" if one.is_still else "moving") if are_in_view else None
            fresh = None if self._crops.get(one) == crops[one] else crop
            self._events[one] = event = one.event(self._step)
            updates.append(Update(event, one.source_size, state, fresh))
        as_of = self._time if are_in_view else None
        is_done = not updates or self._recorder.add_objects(updates, as_of)
        self._crops |= crops if is_done else dict.fromkeys(crops, (None, False))
