"""Draws objects' boxes and paths on a picture, for the page and the report."""

from collections.abc import Iterable, Mapping

import cv2
import numpy as np

from tide_edge.events import ObjectEvent
from tide_edge.perception.objects.paths import row_at
from tide_edge.support.areas import Size
from tide_edge.support.exit_guard import using_opencv
from tide_edge.units import Floats, Pixels

TRAIL = 10.0  # seconds of a path that are drawn behind a box
_COLOURS = ((255, 214, 10), (64, 224, 255), (255, 128, 192), (128, 255, 96), (255, 160, 64))
_INK, _FONT = (11, 15, 19), cv2.FONT_HERSHEY_SIMPLEX


@using_opencv()
def with_objects(
    pixels: Pixels,
    objects: Iterable[ObjectEvent],
    sizes: Mapping[int, Size],
    time: float,
    whole: int | None = None,
) -> Pixels:
    """Show each as it was at a time. One may have its `whole` path shown, past and future.

    `sizes` gives, by their ids, those of the sources that the paths are in.
    """
    canvas = pixels.copy()
    stroke = max(1, round(max(canvas.shape) / 500))
    for one in (one for one in objects if one.id in sizes):
        colour, now = _COLOURS[one.id % len(_COLOURS)], row_at(one.path, time)
        scale = np.divide(canvas.shape[1::-1], sizes[one.id][::-1])
        past = [row for row in one.path if time - TRAIL < row[0] < time]
        rows = np.array(
            one.path if one.id == whole else [row_at(one.path, time - TRAIL), *past, now]
        )
        feet = _points((rows[:, 1:3] + rows[:, 3:] * (0.5, 1)) * scale)
        if one.moved:
            cv2.polylines(canvas, [np.array(feet)], False, colour, stroke, cv2.LINE_AA)
        corner, opposite = _points(np.array([now[1:3], np.add(now[1:3], now[3:])]) * scale)
        cv2.rectangle(canvas, corner, opposite, colour, stroke)
        _caption(canvas, f"{one.label} {one.id}", corner, colour)
    return canvas


def _caption(canvas: Pixels, text: str, corner: tuple[int, int], colour: tuple[int, ...]) -> None:
    size = max(0.33, max(canvas.shape) / 2000)
    (width, height), below = cv2.getTextSize(text, _FONT, size, 1)
    left = max(0, min(corner[0], canvas.shape[1] - width - 4))
    top = max(0, corner[1] - height - below - 2)
    cv2.rectangle(canvas, (left, top), (left + width + 4, top + height + below + 2), colour, -1)
    cv2.putText(canvas, text, (left + 2, top + height + 1), _FONT, size, _INK, 1, cv2.LINE_AA)


def _points(places: Floats) -> list[tuple[int, int]]:
    return [(round(x), round(y)) for x, y in places.tolist()]
