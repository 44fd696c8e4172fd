"""One thing that the tracker follows. It becomes an object once it is sure, and gets an id."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tide_edge.events import ObjectEvent
from tide_edge.perception.objects import boxes
from tide_edge.perception.objects.appearance import Anchor, colours_of
from tide_edge.perception.objects.boxes import Box, Values
from tide_edge.perception.objects.classes import KINDS
from tide_edge.perception.objects.detections import Detection
from tide_edge.perception.objects.flow import Motion
from tide_edge.perception.objects.paths import Path, direction_of
from tide_edge.perception.objects.view import View
from tide_edge.support.areas import Size
from tide_edge.units import Floats, Pixels

_MOVED = 0.6  # of its extent, by which it must get from where it began
_STIRS, _RESTS = 0.25, 2.0  # of its extent, and the seconds within that after which it is still
_SETTLING = 30.0  # seconds, in which a still object's place absorbs the errors of the camera's
_SHRUNK = 0.7  # of its last width or height
_BETTER = 1.4  # times, by which a crop must beat the one that has a vector


@dataclass(eq=False)
class Crop:
    pixels: Pixels
    place: Box  # in the source
    time: float
    quality: float
    extent: float  # of the object, in the source's pixels
    vector: Floats | None = None


@dataclass(frozen=True)
class Remembered:
    """An object that an earlier run left in view."""

    event: ObjectEvent
    size: Size  # of the source then
    pixels: Pixels  # of the object
    is_still: bool


class Target:
    """Boxes are in the view's pixels, except for those of the path."""

    def __init__(self, view: View, box: Box, colours: Floats, classes: int) -> None:
        self.id: int | None = None
        self.label = ""
        self.kind: str | None = None
        self.box, self.colours = box, colours
        self.velocity: Values = np.zeros(2, np.float32)
        self.votes, self.hits, self.score = np.zeros(classes, np.float32), 0, 0.0
        self.opinion: Floats | None = None  # the votes, once the index has weighed them
        self.t0 = self.seen_at = self.detected_at = self.looked_at = view.time
        self.checked_at = view.time  # when its anchor last was
        self.misses = 0  # looks in a row that should have found it
        self.is_carried = True  # whether the flow has followed it since it was last detected
        self.is_leaving = False  # whether it was last seen at the edge of the picture
        self.anchor: Anchor | None = None
        self.is_still = self.has_stirred = self.has_moved = False
        self.path, self.source_size = Path(), view.source_size
        self.crop: Crop | None = None  # the best so far
        self.indexed: Crop | None = None  # the last one that was given a vector
        self.is_surveyed = False  # whether it was there when its scene began
        self.is_estranged = False  # whether a cut or a gap has come since it was last seen
        self.was_lost = False  # whether it has been reported as gone, and may be found again
        self.stays: dict[str, float] = {}  # since when it has been in each zone that it is in
        self.zones: list[str] = []  # all that it has been in
        self.trials = 0  # of its class, by the index
        self._rest, self._rest_time = box, view.time  # where it last came to be, and when
        self._farthest = 0.0  # that it has been from where it began
        self._travel: Values = np.zeros(2, np.float32)
        self._detected = self._seen = box
        self._pace = self.velocity  # as it was at the last detection
        self._cut_edges = boxes.touches_edge(box, view.frame)

    @classmethod
    def recalled(cls, earlier: Remembered, view: View, labels: Sequence[str]) -> "Target":
        known = earlier.event
        places = [boxes.from_row(row) for row in known.path]
        first, last = (
            one / (earlier.size[::-1] * 2) * view.frame[[2, 3, 2, 3]]
            for one in (places[0], places[-1])
        )
        target = cls(view, last.astype(np.float32), colours_of(earlier.pixels), len(labels))
        target.id, target.label, target.kind = known.id, known.label, KINDS.get(known.label)
        target.t0, target.has_moved, target.zones = known.t0, known.moved, known.zones.copy()
        target.seen_at = target.detected_at = known.path[-1][0]
        target.hits, target.score, target.has_stirred = 2, 1.0, True
        target.votes += [boxes.extent(last) * (label == known.label) for label in labels]
        target.is_still, target._travel = earlier.is_still, boxes.centre(last) - boxes.centre(first)
        for row, place in zip(known.path, places, strict=True):
            target.path.add(row[0], place)
        return target

    @property
    def direction(self) -> str | None:
        """None if it has not moved, or has come most of the way back."""
        is_clear = self.has_moved and np.linalg.norm(self._travel) > self._farthest / 2
        return direction_of(self._travel) if is_clear else None

    @property
    def is_parked(self) -> bool:
        return self.is_still and self.id is not None and self.kind in ("vehicle", "cycle")

    @property
    def is_entering(self) -> bool:
        """Whether it moves away from an edge of the picture that cut its last detection."""
        inwards = np.tile(self.velocity, 2) * (1, 1, -1, -1) > 0.3 * boxes.extent(self.box)
        return not self.misses and bool((inwards * self._cut_edges).any())

    @property
    def needs_vector(self) -> bool:
        least = _BETTER * self.indexed.quality if self.indexed else 0.0
        return self.crop is not None and self.crop.quality > least

    def event(self, lasts: float) -> ObjectEvent:
        """Describe it as an object, whose last sight `lasts` so many seconds."""
        assert self.id
        t0, t1 = round(self.t0, 3), round(self.seen_at + lasts, 3)
        zones, path = self.zones.copy(), self.path.rows()
        return ObjectEvent(self.id, self.label, t0, t1, self.has_moved, self.direction, zones, path)

    def is_in(self, view: View, share: float = 0.15) -> bool:
        return bool(boxes.share_inside(self.box, view.frame) >= share)

    def shake(self, shift: Values) -> None:
        """The camera has moved."""
        self.box, self._rest, self._seen, self._detected = (
            boxes.moved(box, shift) for box in (self.box, self._rest, self._seen, self._detected)
        )

    def carry(self, motion: Motion | None, seconds: float) -> None:
        """Move on by the flow, or without it at the speed that it had."""
        self.is_carried &= motion is not None
        before = self.box
        if motion:
            self.velocity = self.velocity + (motion.step / seconds - self.velocity) / 2
            self.box = boxes.grown(boxes.moved(before, motion.step), motion.growth)
        else:
            self.box = boxes.moved(before, self.velocity * seconds)
        if self.is_entering:  # so more of it comes into view
            self.box = np.where(self._cut_edges, boxes.hull(before, self.box), self.box)

    def guesses(self, time: float) -> Box:
        """Where it may be: by the flow, had it gone straight on, or had it stopped out of sight."""
        coasted = boxes.moved(self._detected, self._pace * (time - self.detected_at))
        has_stopped = self.misses and not self.is_leaving
        return boxes.stacked([self.box, coasted, self._seen if has_stopped else self.box])

    def detect(self, found: Detection, *, is_crowded: bool) -> None:
        view, seconds = found.view, found.view.time - self.detected_at
        # Something hides a part of a box that has shrunk so, and its step is not the object's.
        is_hidden = bool((boxes.sides(found.box) < _SHRUNK * boxes.sides(self._detected)).any())
        if seconds > 0 and not self.is_still and not (is_hidden and self.hits > 2):
            measured = _step(self._detected, found.box, view.frame) / seconds
            self.velocity = (self.velocity + measured) / 2 if self.hits > 1 else measured
        if self.is_carried and self.hits and not self.is_still:  # the flow's error grew evenly
            error = found.box - boxes.common(self.box, view.frame)
            self.path.bend(self.detected_at, view.time, error * view.to_source)
        self.box, self._detected, self._pace = found.box, found.box, self.velocity
        self.votes *= 1 if self.id else 0.7  # so that what was no object can give way to one
        self.votes += found.chances * boxes.extent(found.box)
        self.score += (found.score - self.score) * (0.5 if self.hits else 1)
        self.hits += 1
        self.detected_at, self.misses, self.is_carried = view.time, 0, True
        self.kind = self.kind if self.id else found.kind or self.kind
        if not is_crowded:
            blend = self.colours + 0.3 * (found.colours - self.colours)
            self.colours = blend / np.linalg.norm(blend)
        self.see(view)
        self.anchor = Anchor.of(view.grey, self.box, view.time)
        self._cut_edges = boxes.touches_edge(found.box, view.frame)
        extent = boxes.extent(found.box * view.to_source)
        quality = (
            extent
            * found.score
            * (0.6 if self._cut_edges.any() else 1)
            * (0.6 if is_crowded else 1)
        )
        if self.crop is None or quality > 1.1 * self.crop.quality:
            self.crop = Crop(*view.crop(found.box), view.time, quality, extent)

    def see(self, view: View) -> None:
        """It is known to be in its box now."""
        seconds, self.seen_at = view.time - self.path.ends, view.time
        visible = boxes.common(self.box, view.frame)
        self.path.add(view.time, visible * view.to_source)
        self.source_size, self.is_estranged = view.source_size, False
        self.is_leaving = bool(boxes.touches_edge(self.box, view.frame).any())
        extent = boxes.extent(visible)
        if np.linalg.norm(_step(self._rest, visible, view.frame)) > _STIRS * extent:
            self._rest, self._rest_time, self.is_still = visible, view.time, False
            self.has_stirred = True
        elif view.time >= self._rest_time + _RESTS:
            self.stop()
        if self.is_still:
            self._rest = self._rest + (visible - self._rest) * float(
                np.clip(seconds / _SETTLING, 0, 1)
            )
        else:
            self._travel = self._travel + _step(self._seen, visible, view.frame)
            self._seen, distance = visible, float(np.linalg.norm(self._travel))
            self._farthest = max(self._farthest, distance)
            self.has_moved |= distance > _MOVED * extent

    def stop(self) -> None:
        self.is_still = True
        self.velocity = self._pace = np.zeros(2, np.float32)


def _step(old: Box, new: Box, frame: Box) -> Floats:
    """Return the mean step of the edges that the picture does not cut."""
    is_free = 1 - np.maximum(boxes.touches_edge(old, frame), boxes.touches_edge(new, frame))
    steps, counts = ((new - old) * is_free).reshape(2, 2), is_free.reshape(2, 2).sum(axis=0)
    return np.asarray(steps.sum(axis=0) / np.maximum(counts, 1), np.float32)
