"""Tells a frame that shows something new from one that differs only by noise or light."""

from collections.abc import Sequence

import cv2
import numpy as np

from tide_edge.support.exiting import using_opencv
from tide_edge.units import Floats, Pixels, State

_SIDE = 128  # frames are compared at this size, which averages noise away
_LEVELS = 16.0  # the least difference, of 255, that counts
_NOISE_SIGMAS = 6.0
_RINGING = 0.25  # of the contrast at an edge
_LIGHT_DRIFT = 32.0  # levels that the light may creep from the last frame taken
_LIGHT_JUMP = 10.0  # levels that it may move between two frames
_MAX_NOISE = 5.0  # levels; differences wider than this are the scene, not the sensor


class ChangeDetector:
    """Compares each frame with the last one taken, so that slow change adds up until it counts."""

    def __init__(self) -> None:
        self._taken: Floats | None = None
        self._seen: Floats | None = None

    def is_new(self, frames: Sequence[Pixels]) -> bool:
        """Return whether any of the frames, which come next, is new."""
        return any([self._is_new(pixels) for pixels in frames])  # noqa: C419  (each must be seen)

    def take(self) -> None:
        """Make the last frame seen the one to compare with."""
        self._taken = self._seen

    def state(self) -> State:
        return {"taken": self._taken, "seen": self._seen}

    def restore(self, state: State) -> None:
        self._taken, self._seen = (state[key] and state[key]() for key in ("taken", "seen"))

    def _is_new(self, pixels: Pixels) -> bool:
        previous, self._seen = self._seen, _thumbnail(pixels)
        if self._taken is None or previous is None:
            return True
        is_switched = _light_between(previous, self._seen) > _LIGHT_JUMP
        return is_switched or _differ(self._taken, self._seen)


@using_opencv()
def _thumbnail(pixels: Pixels) -> Floats:
    """Return planes of brightness and colour, the terms in which codecs make their errors."""
    small = cv2.resize(pixels, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
    planes = cv2.cvtColor(small, cv2.COLOR_RGB2YCrCb).transpose(2, 0, 1)
    return np.ascontiguousarray(planes, np.float32)


def _light_between(a: Floats, b: Floats) -> float:
    return float(np.abs(a.mean(axis=(1, 2)) - b.mean(axis=(1, 2))).max())


def _differ(old: Floats, new: Floats) -> bool:
    return _light_between(old, new) > _LIGHT_DRIFT or any(map(_channel_differs, old, new))


def _channel_differs(old: Floats, new: Floats) -> bool:
    # Light is a gain and an offset over the whole picture; what they cannot explain is change.
    old_centred, new_centred = old - old.mean(), new - new.mean()
    gain = ((old_centred * new_centred).mean() + 1) / (np.square(old_centred).mean() + 1)
    relit = np.clip(gain, 0.75, 1.33) * old_centred
    noise = min(1.48 * float(np.median(np.abs(new_centred - relit)[::2, ::2])), _MAX_NOISE)
    excess = max(_outside(new_centred, relit), _outside(relit, new_centred))
    return excess > max(_LEVELS, _NOISE_SIGMAS * noise)


@using_opencv()
def _outside(picture: Floats, other: Floats) -> float:
    """Return how far any pixel lies outside the range of `other` around the same place.

    An edge that trembles by less than a pixel here stays inside that range. The range is widened
    by a share of itself, because compression rings around edges.
    """
    around = np.ones((3, 3), np.uint8)
    most, least = cv2.dilate(other, around), cv2.erode(other, around)
    beyond = np.maximum(picture - most, least - picture)
    return float((beyond - _RINGING * (most - least)).max())
