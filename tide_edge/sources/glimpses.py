"""Catches what comes and goes between two ticks, by a look at the frame halfway between them."""

from collections.abc import Callable
from typing import Generic, TypeVar

import cv2
import numpy as np

from tide_edge.sources.frames import Ticks
from tide_edge.support.exit_guard import using_opencv
from tide_edge.units import Mask, Pixels

T = TypeVar("T")

SIDE = 96  # pixels, at which frames are compared
_LEVELS = 24  # the least difference, of 255, that counts
_LEAST_AREA = 16  # pixels at that size
_STANDS_OUT = 2.0  # times the size of whatever else moved


class Glimpses(Generic[T]):
    """Is shown every frame, in order. `shrink` gives one as RGB, `SIDE` pixels each way."""

    def __init__(self, ticks: Ticks, shrink: Callable[[T], Pixels]) -> None:
        self.halves = Ticks(2 * ticks.fps, ticks.origin)
        self._ticks, self._shrink = ticks, shrink
        self._sampled: tuple[int, Pixels] | None = None  # the last tick, and how it looked
        self._between: tuple[float, T] | None = None

    def is_due(self, time: float) -> bool:
        """Whether a frame that is not sampled is the one to `keep`."""
        half = self._sampled and 2 * self._sampled[0] + 1
        return self._between is None and self.halves.at_or_before(time) == half

    def keep(self, time: float, frame: T) -> None:
        self._between = time, frame

    def before(self, time: float, frame: T) -> list[tuple[float, T]]:
        """Take a frame that is sampled. Return the one kept, if that shows what both ends lack."""
        earlier, between = self._sampled, self._between
        self._sampled, self._between = (self._ticks.at_or_before(time), self._shrink(frame)), None
        if (
            earlier
            and between
            and _is_fleeting(earlier[1], self._shrink(between[1]), self._sampled[1])
        ):
            return [between]
        return []


@using_opencv()
def shrunk(pixels: Pixels) -> Pixels:
    step = max(1, min(pixels.shape[:2]) // (3 * SIDE))  # averaging all of a large frame is slow
    small = cv2.resize(pixels[::step, ::step], (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    return np.asarray(small, np.uint8)


def _is_fleeting(first: Pixels, middle: Pixels, last: Pixels) -> bool:
    """What moves on steadily also differs between the two ends, and the ticks show it."""
    moved = _differs(first, last)
    fleeting = _differs(first, middle) & _differs(middle, last) & ~moved
    return (area := _largest(fleeting)) >= _LEAST_AREA and area > _STANDS_OUT * _largest(moved)


def _differs(a: Pixels, b: Pixels) -> Mask:
    return np.asarray(np.abs(a.astype(np.int16) - b).max(axis=2) > _LEVELS)


@using_opencv()
def _largest(mask: Mask) -> int:
    """Return the area of the largest patch. Rain and trembling edges are too thin to be one."""
    solid = cv2.morphologyEx(mask.astype(np.uint8), cv2.MORPH_OPEN, np.ones((2, 2), np.uint8))
    areas = cv2.connectedComponentsWithStats(solid)[2][1:, cv2.CC_STAT_AREA]
    return int(areas.max(initial=0))
