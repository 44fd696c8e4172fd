"""Pictures and timelines made of characters."""

from collections.abc import Sequence

import numpy as np

from tide_edge.events import Kept
from tide_edge.sources.frames import resize
from tide_edge.units import Pixels

Fragments = list[tuple[str, str]]  # styles and their text, as prompt_toolkit takes them

WHOLE, PART, GONE = "\u2588", "\u2592", "\u00b7"

_SHADES = " .:-=+*#%@"
_STEP = 255 / 9  # between two levels of a colour
_UPPER_HALF = "\u2580"


def picture(pixels: Pixels, columns: int, rows: int, *, colour: bool) -> Fragments:
    """Fit the frame in. A character is two pixels tall: its own colour and its background's."""
    scale = min(columns / pixels.shape[1], 2 * rows / pixels.shape[0])
    height, width = (
        max(1, round(pixels.shape[0] * scale / 2)),
        max(1, round(pixels.shape[1] * scale)),
    )
    step = max(1, int(0.25 / scale))
    small = resize(np.ascontiguousarray(pixels[::step, ::step]), 2 * height, width)
    # prompt_toolkit keeps every style that it has seen, so the colours must be few.
    coarse = (np.rint(small / _STEP) * _STEP).astype(np.uint8)
    fragments = []
    for upper, lower in zip(coarse[::2], coarse[1::2], strict=True):
        for top, bottom in zip(upper, lower, strict=True):
            if colour:
                fragments.append((f"fg:#{bytes(top).hex()} bg:#{bytes(bottom).hex()}", _UPPER_HALF))
            else:
                fragments.append(
                    ("", _SHADES[int((top.mean() + bottom.mean()) / 512 * len(_SHADES))])
                )
        fragments.append(("", "\n"))
    return fragments[:-1]


def timeline(kept: Sequence[Kept], start: float, end: float, columns: int) -> str:
    """Mark each stretch of time by the most that is remembered of it."""
    marks = [GONE] * columns
    scale = columns / max(end - start, 1e-9)
    for unit in sorted(kept, key=lambda unit: unit.whole):
        first = min(max(0, int((unit.t0 - start) * scale)), columns - 1)
        last = min(max(first + 1, round((unit.t1 - start) * scale)), columns)
        marks[first:last] = [WHOLE if unit.whole else PART] * (last - first)
    return "".join(marks)
