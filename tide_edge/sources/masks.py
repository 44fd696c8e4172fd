"""Paints over the parts of a frame that the user wants ignored."""

import dataclasses
from collections.abc import Callable, Sequence

from tide_edge.sources.frames import Frame, ShrunkFrame
from tide_edge.support.areas import Area
from tide_edge.units import Pixels

_GREY = 128


def masked(frame: Frame, areas: Sequence[Area], warn: Callable[[str], None]) -> Frame:
    def paint(pixels: Pixels, scale: float = 1.0) -> Pixels:
        (height, width), painted = pixels.shape[:2], pixels.copy()
        for area in areas:
            (part := painted[area.within(height, width, scale)]).fill(_GREY)
            if not part.size:
                size = f"{round(width / scale)} x {round(height / scale)}"
                warn(f"the mask {area.text} lies outside the picture, which is {size}")
        return painted

    if not areas:
        return frame
    if isinstance(frame, ShrunkFrame):
        whole, pixels = frame.at_full_size, paint(frame.pixels, frame.scale)
        return dataclasses.replace(frame, pixels=pixels, at_full_size=lambda: paint(whole()))
    return dataclasses.replace(frame, pixels=paint(frame.pixels))
