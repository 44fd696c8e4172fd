"""Boxes, as arrays whose last axis is left, top, right and bottom."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tide_edge.support.areas import Size

Values = NDArray[np.floating[Any]]  # such as a point, a step or a size
Box = Values


def stacked(boxes: Iterable[Box]) -> Box:
    return np.array(list(boxes), np.float32).reshape(-1, 4)


def from_row(row: Sequence[float]) -> Box:
    """Return the box in a row of an object's path."""
    _, left, top, width, height = row
    return np.array([left, top, left + width, top + height], np.float32)


def whole(size: Size) -> Box:
    return np.array([0, 0, size[1], size[0]], np.float32)


def centre(box: Box) -> Values:
    return (box[..., :2] + box[..., 2:]) / 2


def sides(box: Box) -> Values:
    return np.asarray(np.maximum(box[..., 2:] - box[..., :2], 0))


def area(box: Box) -> Values:
    return np.asarray(sides(box).prod(axis=-1))


def extent(box: Box) -> float:
    """The side of a square of the same area."""
    return max(1.0, float(area(box)) ** 0.5)


def around(middle: Values, size: Values) -> Box:
    return np.concatenate([middle - size / 2, middle + size / 2], axis=-1, dtype=np.float32)


def grown(box: Box, factor: float) -> Box:
    return around(centre(box), sides(box) * factor)


def moved(box: Box, step: Values) -> Box:
    return np.asarray(box + np.tile(step, 2), np.float32)


def common(a: Box, b: Box) -> Box:
    return np.concatenate([np.maximum(a, b)[..., :2], np.minimum(a, b)[..., 2:]], axis=-1)


def hull(a: Box, b: Box) -> Box:
    return np.concatenate([np.minimum(a, b)[..., :2], np.maximum(a, b)[..., 2:]], axis=-1)


def share_inside(a: Box, b: Box) -> Values:
    """The share of `a` that lies in `b`."""
    return area(common(a, b)) / np.maximum(area(a), 1e-6)


def overlap(a: Box, b: Box) -> Values:
    """Intersection over union."""
    shared = area(common(a, b))
    return shared / np.maximum(area(a) + area(b) - shared, 1e-6)


def touches_edge(box: Box, frame: Box) -> Values:
    """For each side, 1 if it lies at or past that side of the frame, and else 0."""
    margin = 0.01 * sides(frame).max() + 1
    return np.asarray((box - frame) * (1, 1, -1, -1) < margin, np.float32)


def window(box: Box, size: Size) -> tuple[slice, slice]:
    """The rows and columns of a picture that a box covers, which are at least one of each."""
    left, top, right, bottom = (round(value) for value in box.tolist())
    left, top = min(max(left, 0), size[1] - 1), min(max(top, 0), size[0] - 1)
    return slice(top, max(top + 1, bottom)), slice(left, max(left + 1, right))
