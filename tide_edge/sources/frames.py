"""Frames: checking, resizing and the clock that samples them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import cv2
import numpy as np

from tide_edge.errors import InputError
from tide_edge.events import Cause
from tide_edge.support.exit_guard import using_opencv
from tide_edge.support.times import SLACK
from tide_edge.units import Pixels

MAX_PIXELS, MAX_SIDE = 8192**2, 16_384


@dataclass(frozen=True)
class Frame:
    time: float
    pixels: Pixels  # RGB, [height, width, 3]
    is_glimpse: bool = field(default=False, kw_only=True)  # it lies between two ticks
    follows: Cause | None = field(default=None, kw_only=True)  # why frames before it are missing

    @property
    def size(self) -> tuple[int, int]:
        """The height and width that the source gave it."""
        return self.pixels.shape[0], self.pixels.shape[1]


@dataclass(frozen=True)
class ShrunkFrame(Frame):
    """A frame that was made smaller as it was converted."""

    at_full_size: Callable[[], Pixels]
    scale: float

    @property
    def size(self) -> tuple[int, int]:
        height, width = super().size
        return round(height / self.scale), round(width / self.scale)


@dataclass(frozen=True)
class Ticks:
    """The times `origin + n / fps`, at which frames are sampled."""

    fps: float
    origin: float = 0.0

    def at_or_before(self, time: float) -> int:
        return math.floor((time - self.origin + SLACK) * self.fps)

    def time_of(self, tick: int) -> float:
        return round(self.origin + tick / self.fps, 6)


def check_size(height: int, width: int) -> None:
    if height * width > MAX_PIXELS or max(height, width) > MAX_SIDE:
        raise InputError(
            f"a frame of {width} x {height} is over the limit of {MAX_PIXELS // 10**6} "
            f"megapixels, and {MAX_SIDE} a side; scale it down"
        )


def as_rgb(frame: object) -> Pixels:
    """Accept grey, RGB or RGBA, as integers from 0 to 255 or floats from 0 to 1."""
    try:
        array = np.asarray(frame)
    except (TypeError, ValueError) as error:
        raise InputError(f"a frame must be an array of pixels: {error}") from None
    if array.ndim == 2:
        array = array[..., None]
    if array.ndim != 3 or array.shape[2] not in (1, 3, 4) or not array.size:
        raise InputError(f"a frame must be [height, width, 3], not {list(np.shape(array))}")
    check_size(*array.shape[:2])
    if array.dtype != np.uint8:
        top = {"f": 1, "i": 255, "u": 255}.get(array.dtype.kind)
        if top is None or not (array.min() >= 0 and array.max() <= top):
            raise InputError(
                f"a frame must hold integers from 0 to 255 or floats from 0 to 1; "
                f"this one, of {array.dtype}, does not"
            )
        array = np.rint(array * (255 / top)).astype(np.uint8)
    return np.ascontiguousarray(np.broadcast_to(array[..., :3], (*array.shape[:2], 3)))


def fit(pixels: Pixels, height: int, width: int) -> Pixels:
    """Shrink a picture, keeping its shape, until it is no larger than this."""
    scale = min(height / pixels.shape[0], width / pixels.shape[1])
    sides = (max(1, round(side * scale)) for side in pixels.shape[:2])
    return resize(pixels, *sides) if scale < 1 else pixels


@using_opencv()
def resize(pixels: Pixels, height: int, width: int) -> Pixels:
    """Return a new picture. Each axis is averaged if it shrinks and interpolated if it grows."""
    smaller = (min(width, pixels.shape[1]), min(height, pixels.shape[0]))
    shrunk = cv2.resize(pixels, smaller, interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.resize(shrunk, (width, height), interpolation=cv2.INTER_CUBIC), np.uint8)
