"""The frames in which objects are followed. They come faster than the ticks, and go no further."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

from tide_edge.sources.frames import Frame, Ticks, resize
from tide_edge.support.areas import Size
from tide_edge.units import Pixels

_RATE = 10  # a second


@dataclass(frozen=True)
class Shot:
    """It is converted only if it is wanted: `scaled` gives it as RGB, at a scale of at most 1."""

    time: float
    size: Size  # of the upright source
    scaled: Callable[[float], Pixels]

    @classmethod
    def of(cls, frame: Frame) -> "Shot":
        return cls(frame.time, frame.pixels.shape[:2], functools.partial(_scaled, frame.pixels))

    @property
    def area(self) -> int:
        return self.size[0] * self.size[1]


class Shutter:
    """Says which frames become shots. Its beats include the ticks, and the halves between them."""

    def __init__(self, ticks: Ticks) -> None:
        in_a_tick = 2 * round(_RATE / 2 / ticks.fps) if ticks.fps < 2 else round(_RATE / ticks.fps)
        self.beats = Ticks(max(1, in_a_tick) * ticks.fps, ticks.origin)
        self._due = 0

    def takes(self, time: float) -> bool:
        """Precondition: the times do not go back."""
        beat = self.beats.at_or_before(time)
        is_due, self._due = beat >= self._due, max(self._due, beat + 1)
        return is_due


def _scaled(pixels: Pixels, scale: float) -> Pixels:
    sides = (max(1, round(side * scale)) for side in pixels.shape[:2])
    return resize(pixels, *sides) if scale < 1 else pixels
