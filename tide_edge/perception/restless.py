"""Learns which parts of a picture never keep still: a tree, a clock, an inset, or all in rain."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from tide_edge.support.cached_property import cached_property
from tide_edge.support.exit_guard import using_opencv
from tide_edge.units import Mask, State

CELLS = 64  # each way; all other sizes here are in cells
STRIP = 13  # at the top and at the bottom, where cameras write the time

_WATCHED, _STEPS = 6.0, (6, 32)  # seconds over which a cell is judged; fewest and most steps
_OFTEN = 0.6  # times a second
_REMEMBERED, _RAIN_REMEMBERED = 20.0, 5.0  # seconds, so that a lull ends nothing
# Whatever comes and goes stirs twice, so it takes three times, except where a clock is likely.
_LEAST = np.pad(np.full((CELLS - 2 * STRIP, 1), 3), ((STRIP, STRIP), (0, 0)), constant_values=2)
_MARGIN = 2
_PATCH, _WINDY = 10, 0.3  # the area that stands out in rain, or once this share is restless
_ARRIVAL, _FADING = 2.5, 0.9  # times the usual patch, and what is left of that after a second
_VIDEO = 0.5  # the most of an inset that is flat
_DROP, _SCATTERED = 24, 5  # the area of a drop, and the sixteenths of the picture that have one
_DIGITS, _CLOCK_REACH = (16, 8), 10  # what ticks is at most so wide and high; the rest lies beside
_INSET, _SIDE_BAND = 0.15 * CELLS**2, 19  # an inset's area, and the band that holds its centre


def _no_steps() -> Mask:
    return np.zeros((0, CELLS, CELLS), bool)


@dataclass(frozen=True)
class Restless:
    """Immutable: `after` takes the cells that stirred between two frames."""

    period: float
    stirs: Mask = field(default_factory=_no_steps)  # of the last steps
    # For each cell, and for the whole in rain, the seconds for which it still counts as restless.
    left: NDArray[np.float32] = field(default_factory=lambda: np.zeros((CELLS, CELLS), np.float32))
    rain_left: float = 0.0
    was_speckled: bool = False
    usual_patch: float = 0.0

    def after(self, stirred: Mask) -> "Restless":
        steps = int(np.clip(round(_WATCHED / self.period), *_STEPS))
        stirs = np.concatenate([self.stirs, stirred[None]])[-steps:]
        often = np.maximum(_LEAST, math.ceil(_OFTEN * len(stirs) * min(self.period, 1)))
        left = np.where(stirs.sum(axis=0) >= often, _REMEMBERED, self.left - self.period)
        left = np.maximum(left, 0).astype(np.float32)
        return replace(self, stirs=stirs, left=left)

    def noting(self, changed: Mask) -> "Restless":
        """Take the cells in which the same frame has changed. Twice speckled, it rains."""
        # Leaves speckle too, so they are left out, unless a downpour has made it all restless.
        is_speckled = _is_speckled(changed & (~self.area | (self.area.mean() > 0.5)))
        rains = is_speckled and self.was_speckled
        rain_left = _RAIN_REMEMBERED if rains else max(0.0, self.rain_left - self.period)
        return replace(self, was_speckled=is_speckled, rain_left=rain_left)

    def after_patch(self, area: int) -> "Restless":
        """Take the area of the largest patch that has changed in spite of the weather."""
        return replace(self, usual_patch=max(area, self.usual_patch * _FADING**self.period))

    def is_arrival(self, area: int) -> bool:
        """Whether such a patch is far larger than the weather makes them."""
        is_weather = self.least_patch == _PATCH and len(self.stirs) >= _STEPS[0]
        return is_weather and area >= _ARRIVAL * max(self.usual_patch, _PATCH)

    @property
    def may_be_a_person(self) -> bool:
        """Whether what is restless is neither weather nor a clock."""
        return self.least_patch < _PATCH and bool(((self.left > 0) & ~self.clocks).any())

    @property
    def is_learning(self) -> bool:
        """Whether the picture has moved since its first frame, and it is too early to say more."""
        return len(self.stirs) < 3 and bool(self.stirs.any(axis=(1, 2)).all())

    @property
    def least_patch(self) -> float:
        """The area that a change must have to stand out, where it is restless."""
        return _PATCH * (1 if self.is_raining else min(1, float(self.area.mean()) / _WINDY))

    @property
    def is_raining(self) -> bool:
        return self.rain_left > 0

    @cached_property
    def area(self) -> Mask:
        return grown(self.left > 0, _MARGIN)

    @cached_property
    def clocks(self) -> Mask:
        found = np.zeros((CELLS, CELLS), bool)
        for x, y, width, height, _ in boxes(self.left > 0):
            is_in_strip = y + height <= STRIP or y >= CELLS - STRIP
            if is_in_strip and width <= _DIGITS[0] and height <= _DIGITS[1]:
                left, right = max(0, x - _CLOCK_REACH), x + width + _CLOCK_REACH
                found[max(0, y - 1) : y + height + 1, left:right] = True
        return found

    def insets(self, flat: Mask) -> Mask:
        """Return where a small video plays at one side of a screen. `flat` cells are plain."""
        found = np.zeros((CELLS, CELLS), bool)
        for x, y, width, height, _ in boxes(self.area):
            box = np.s_[y : y + height, x : x + width]
            is_at_side = min(x + width / 2, CELLS - x - width / 2) <= _SIDE_BAND
            is_small = width * height <= _INSET and height > _DIGITS[1]
            found[box] |= is_at_side and is_small and flat[box].mean() <= _VIDEO
        return found

    def was_still_before(self) -> bool:
        """Whether nothing else stirred in the step before the last."""
        return not (self.stirs[-2:-1] & ~self.area & ~self.clocks).any()

    def state(self) -> State:
        return {
            "stirs": self.stirs.astype(np.uint8),
            "left": self.left,
            "weather": np.array([self.rain_left, self.was_speckled, self.usual_patch]),
        }

    def restored(self, state: State) -> "Restless":
        rain_left, was_speckled, usual_patch = state["weather"]().tolist()
        stirs, left = state["stirs"]() > 0, state["left"]()
        return Restless(self.period, stirs, left, rain_left, bool(was_speckled), usual_patch)


@using_opencv()
def grown(mask: Mask, reach: int) -> Mask:
    return np.asarray(
        cv2.dilate(mask.astype(np.uint8), np.ones((2 * reach + 1,) * 2, np.uint8)) > 0
    )


@using_opencv()
def boxes(mask: NDArray[Any]) -> list[list[int]]:
    """Return the left, top, width, height and area of each patch."""
    if not mask.any():
        return []
    found: list[list[int]] = cv2.connectedComponentsWithStats(mask.astype(np.uint8))[2][1:].tolist()
    return found


def _is_speckled(stirred: Mask) -> bool:
    places = {
        (4 * x // CELLS, 4 * y // CELLS) for x, y, *_, area in boxes(stirred) if area <= _DROP
    }
    return len(places) >= _SCATTERED
