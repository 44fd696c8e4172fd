"""Notices a camera that goes on sending its last picture."""

import numpy as np

from tide_edge.sources.frames import Frame

_FROZEN = 10.0  # seconds
_GRAINY_FRAMES = 10  # that must have been seen, for each repeat that ended by itself, and one more
_STRIDE = 8  # pixels
_GRAIN_SHARE = 0.3  # of the values, which must differ
_GRAIN_LEVELS = 6.0  # the most by which they differ on average


class Freeze:
    """A sensor's noise makes each frame differ, even in a still scene.

    A screen, or a camera whose encoder removes the noise, repeats frames to the bit as a matter of
    course. So only a source that has shown grain, and has hardly ever repeated, can be frozen.
    """

    def __init__(self) -> None:
        self._last: Frame | None = None  # the first of any that were the same
        self._credit = -_GRAINY_FRAMES
        self._repeats, self._is_frozen = False, False

    def since(self, frame: Frame) -> float | None:
        """Take the next frame. If the picture is frozen, return the time of its first showing."""
        last = self._last
        if last and np.array_equal(last.pixels, frame.pixels):
            self._repeats = True
            self._is_frozen = self._credit >= 0 and frame.time >= last.time + _FROZEN
            return last.time if self._is_frozen else None
        if self._repeats and not self._is_frozen:
            self._credit = min(0, self._credit) - _GRAINY_FRAMES
        elif last and last.pixels.shape == frame.pixels.shape:
            old, new = (one.pixels[::_STRIDE, ::_STRIDE].astype(np.int16) for one in (last, frame))
            steps = np.abs(new - old)
            self._credit += bool((steps > 0).mean() > _GRAIN_SHARE and steps.mean() < _GRAIN_LEVELS)
        self._last, self._repeats, self._is_frozen = frame, False, False
        return None
