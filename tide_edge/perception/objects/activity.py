"""Where something moves, once the camera's shake, the light and what always moves are taken out."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from tide_edge.perception.objects import boxes
from tide_edge.perception.objects.appearance import colours_of
from tide_edge.perception.objects.background import Background
from tide_edge.perception.objects.boxes import Box, Values
from tide_edge.perception.objects.flow import camera_motion, corners
from tide_edge.perception.objects.view import CELL, View, in_cells
from tide_edge.support.cached_property import cached_property
from tide_edge.units import Floats, Mask, Pixels

_KEY_SECONDS = 0.4  # for which frames are compared with one key frame
_LEAST_LEVELS, _TIMES_USUAL = 9.0, 3.0  # by which a cell must differ
_USUAL_SECONDS = 8.0
_CALM = 2.0  # seconds without a change, after which a cell is background
_SLIVER, _ENTERING = 0.2, 1.2  # its depth as a share of the picture, and the seconds that it waits
_THINNESS = (3.5, 1.5)  # its length over its depth: at a side, where a person is thin; above, below
_LINGERING = 0.7  # seconds
_LEAST_CELLS = 3
_STIRRED = 0.04  # the share of the cells that must differ before the camera is thought to move
_UPHEAVAL = 0.45  # the share that changes with the light
_SAME_SHAPES, _SAME_COLOURS = 0.4, 0.85  # likenesses
_SOLID, _THIN = 5, 0.1  # the cells across a solid part; the weight of any cell beside one of that
_LARGE, _LASTING = 0.005, 0.45  # the share of the picture; a smaller patch must last those seconds
_FIRST_WAIT, _LONGEST_WAIT, _FORGIVEN = 0.1, 4.0, 10.0  # seconds


@dataclass(frozen=True, eq=False)
class Patch:
    box: Box
    cells: int
    weight: float  # in cells, of which those of a solid part count the most
    is_large: bool


class _Key:
    def __init__(self, view: View) -> None:
        self.time, self.grey = view.time, view.grey
        self.shift = np.zeros(2, np.float32)  # by which the picture has moved since

    @cached_property
    def corners(self) -> Values:
        return corners(self.grey)


class Activity:
    """The maps have a value for each cell."""

    def __init__(self, view: View) -> None:
        self.shift = np.zeros(2, np.float32)  # of the whole picture, since the last shot
        self.is_upheaval = self.is_cut = False
        self._shape = (view.size[0] // CELL, view.size[1] // CELL)
        self._key, self._last, self._time = _Key(view), view, view.time
        self._since = view.time  # the time of the key frame that the last shot was compared with
        self._changed: Mask = np.zeros(self._shape, bool)
        self._differences = np.zeros(self._shape, np.float32)
        self._lasted = np.zeros(self._shape, np.float32)  # for how long it has gone on changing
        self._usual = np.zeros(self._shape, np.float32)
        self._changed_at = np.full(self._shape, -math.inf)
        self._explained_at = np.full(self._shape, -math.inf)
        # Where the detector has looked in vain: when, how long it now waits, and at how many cells.
        self._vain_at = np.full(self._shape, -math.inf)
        self._waits, self._vain_cells = np.zeros(self._shape), np.zeros(self._shape)
        self._step, self.background = 0.0, Background(view)

    def see(self, view: View) -> None:
        key, before = self._key, self._key.shift
        self._step, self._time, self._since = view.time - self._time, view.time, key.time
        key.shift = np.zeros(2, np.float32)
        differences = self._between(key.grey, view.grey)
        if np.mean(differences > _LEAST_LEVELS) > _STIRRED:
            differences = self._aligned(view, differences)
        self.shift, self._differences = key.shift - before, differences
        self._changed = differences > _LEAST_LEVELS + _TIMES_USUAL * self._usual
        self._changed_at[self._changed] = view.time
        self.is_upheaval = bool(self._changed.mean() > _UPHEAVAL)
        self.is_cut = self.is_upheaval and _is_cut(self._last, view)
        self._last = view
        self.background.see(view, self.shift, is_upheaval=self.is_upheaval)
        # What has come and stands still is no longer a change once the key frame shows it.
        self._changed |= self.background.differs & (self._changed_at > view.time - _LINGERING)
        earlier = cv2.dilate(self._lasted, np.ones((3, 3), np.uint8))
        self._lasted = np.where(self._changed, earlier + np.float32(self._step), np.float32(0))
        if self.is_upheaval or view.time >= key.time + _KEY_SECONDS - 0.01:
            self._key = _Key(view)

    def settle(self, targets: Box) -> None:
        """Finish with a shot, given the boxes of whatever may be an object in it."""
        is_calm = self._changed_at < self._time - _CALM
        self.background.learn(is_calm, boxes.grown(targets, 1.2))

    def share_changed(self, box: Box, within: float = 0.0) -> float:
        """Return the share of a box that has changed in this shot, or `within` so many seconds."""
        return float(np.mean(self._changed_at[self._cells(box)] >= self._time - within))

    def explain(self, box: Box, seconds: float = 0.0) -> None:
        """Say that a known object accounts for whatever changes here, and for so much longer."""
        self._explained_at[cells := self._cells(box)] = self._time + seconds
        self._waits[cells] = 0  # as what moves here is not always nothing

    def patches(self) -> list[Patch]:
        """Return what is unexplained and worth a look, largest first. Call it once a shot."""
        free = self._explained_at < self._since
        if not self.is_upheaval:
            rate = min(0.2, self._step / _USUAL_SECONDS)
            capped = np.minimum(self._differences, _LEAST_LEVELS + _TIMES_USUAL * self._usual)
            cv2.accumulateWeighted(capped, self._usual, rate, free.view(np.uint8))
        news = (self._changed & free).view(np.uint8)
        if np.count_nonzero(news) < _LEAST_CELLS:
            return []
        joined = cv2.morphologyEx(news, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
        count, patches, stats, _ = cv2.connectedComponentsWithStats(joined)
        # Shake and wind change edges, and a thing that comes changes all that it covers.
        solid = cv2.morphologyEx(news, cv2.MORPH_OPEN, np.ones((_SOLID, _SOLID), np.uint8))
        cores = np.bincount(patches[solid > 0], minlength=count)
        found = []
        for (x, y, width, height, cells), core in zip(
            stats[1:].tolist(), cores[1:].tolist(), strict=True
        ):
            box = np.array([x, y, x + width, y + height], np.float32) * CELL
            patch = Patch(box, cells, cells * _THIN + core, core >= _LARGE * news.size)
            found += [patch] * (cells >= _LEAST_CELLS and self._is_worth_a_look(patch))
        return sorted(found, key=lambda patch: -patch.weight)

    def note_vain(self, patch: Patch) -> None:
        """The detector found nothing there, so the like of it waits twice as long next time."""
        near = self._cells(patch.box + np.array([-2, -2, 2, 2], np.float32) * CELL)
        is_recent = self._vain_at[near] > self._time - _FORGIVEN
        self._waits[near] = np.clip(2 * self._waits[near] * is_recent, _FIRST_WAIT, _LONGEST_WAIT)
        self._vain_cells[near] = np.maximum(patch.weight, 0.9 * self._vain_cells[near] * is_recent)
        self._vain_at[near] = self._time

    def _is_worth_a_look(self, patch: Patch) -> bool:
        cells = self._cells(patch.box)
        least = _ENTERING if self._is_sliver(patch) else 0.0 if patch.is_large else _LASTING
        if self._lasted[cells].max() < least or self.background.is_bare(patch.box):
            return False
        waits = self._vain_at[cells] + self._waits[cells] > self._time
        waits &= 2 * self._vain_cells[cells] > patch.weight
        return bool(waits.mean() < 0.5)

    def _is_sliver(self, patch: Patch) -> bool:
        """Whether it is the edge of something wide that is coming in, and cannot be known yet."""
        frame, sides = self._last.frame, boxes.sides(patch.box)
        is_thin = (sides < _SLIVER * frame[2:]) & (sides < sides[::-1] / _THINNESS)
        at_edge = boxes.touches_edge(patch.box, frame).reshape(2, 2).any(axis=0)
        return self._step < _KEY_SECONDS and bool((is_thin & at_edge).any())

    def _aligned(self, view: View, differences: Floats) -> Floats:
        """Compare with the key frame as the camera would show it now, if that fits better."""
        key = self._key
        if (motion := camera_motion(key.grey, view.grey, key.corners)) is None:
            return differences
        aligned = view.grey.copy()  # so that what has come into view is no change
        cv2.warpAffine(
            key.grey, motion, view.size[::-1], aligned, borderMode=cv2.BORDER_TRANSPARENT
        )
        if (fitted := self._between(aligned, view.grey)).mean() > 0.9 * differences.mean():
            return differences
        middle = boxes.centre(view.frame)
        key.shift = np.asarray(motion @ (*middle, 1) - middle, np.float32)
        return fitted

    def _between(self, old: Pixels, new: Pixels) -> Floats:
        """Light is a gain, which most of the picture shares."""
        gain = np.median((new[4::12, 4::12] + np.float32(8)) / (old[4::12, 4::12] + np.float32(8)))
        relit = cv2.addWeighted(old, float(gain), old, 0, 8 * (float(gain) - 1))
        return in_cells(np.asarray(cv2.absdiff(relit, new), np.uint8))

    def _cells(self, box: Box) -> tuple[slice, slice]:
        return boxes.window(box / CELL, self._shape)


def _is_cut(old: View, new: View) -> bool:
    """Another light keeps the shapes, and a camera that swings keeps the colours."""
    shapes = cv2.matchTemplate(old.grey[::4, ::4], new.grey[::4, ::4], cv2.TM_CCOEFF_NORMED)[0, 0]
    return bool(
        shapes < _SAME_SHAPES and colours_of(old.small) @ colours_of(new.small) < _SAME_COLOURS
    )
