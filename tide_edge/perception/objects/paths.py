"""Where an object has been, in few rows, between which a reader may interpolate."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from tide_edge.perception.objects import boxes
from tide_edge.perception.objects.boxes import Box, Values

_TOLERANCE = 0.05  # of a box's extent, by which leaving a row out may move an edge
_MOST_ROWS = 256
_RESTING = 0.2  # of a box's extent, within which an object that stands still may sway
_DEPTH = 2.0  # by which the ground is shortened from near to far, in a usual camera's picture


class Path:
    """Its rows are a time and a box. However long it grows, it keeps at most `_MOST_ROWS`."""

    def __init__(self) -> None:
        self._rows: list[list[float]] = []
        self._settled = 0  # the rows before this one have been simplified

    def add(self, time: float, box: Box) -> None:
        if self._rows and time <= self._rows[-1][0]:
            self._rows.pop()
        self._rows.append([time, *box.tolist()])
        if len(self._rows) > self._settled + 32:
            self._simplify()

    def bend(self, since: float, until: float, error: Box) -> None:
        """Add to the rows of a period a share of `error`, which rises from none to all."""
        for row in itertools.takewhile(lambda row: row[0] > since, reversed(self._rows)):
            row[1:] = (row[1:] + error * ((row[0] - since) / (until - since))).tolist()

    def rows(self) -> list[list[float]]:
        """Return the time, left, top, width and height of each."""
        rows = self._rows[: self._settled] + _simplified(self._rows[self._settled :], _TOLERANCE)
        return list(map(_written, rows))

    @property
    def ends(self) -> float:
        return self._rows[-1][0] if self._rows else math.inf

    @property
    def last_row(self) -> list[float]:
        return _written(self._rows[-1])

    def _simplify(self) -> None:
        # The last settled row is looked at again, so that a long rest keeps only its ends.
        first = max(0, self._settled - 1)
        self._rows[first:] = _simplified(self._rows[first:], _TOLERANCE)
        tolerance = _TOLERANCE
        while len(self._rows) > _MOST_ROWS - 32:
            self._rows = _simplified(self._rows, tolerance := 2 * tolerance)
        self._settled = len(self._rows) - 1


def _written(row: list[float]) -> list[float]:
    left, top, right, bottom = (max(0, round(value)) for value in row[1:])
    return [round(row[0], 3), left, top, max(1, right - left), max(1, bottom - top)]


def _simplified(rows: list[list[float]], tolerance: float) -> list[list[float]]:
    """Douglas and Peucker's rule, with the error taken at the same time."""
    if len(rows) < 3:
        return rows
    table = np.array(rows)
    times, places = table[:, 0], table[:, 1:]
    allowed = tolerance * np.sqrt(boxes.area(places)) + 1
    kept, spans = {0, len(rows) - 1}, [(0, len(rows) - 1)]
    while spans:
        first, last = spans.pop()
        shares = (times[first:last, None] - times[first]) / (times[last] - times[first])
        straight = places[first] + shares * (places[last] - places[first])
        errors = np.abs(places[first:last] - straight).max(axis=1) / allowed[first:last]
        if errors[worst := int(errors.argmax())] > 1:
            kept.add(first + worst)
            spans += [(first, first + worst), (first + worst, last)]
    return [rows[index] for index in sorted(kept)]


def row_at(path: Sequence[Sequence[float]], time: float) -> list[float]:
    """Interpolate a path's rows. Before the first and after the last, the box stays."""
    times, *columns = np.transpose(path)
    return [time, *(float(np.interp(time, times, column)) for column in columns)]


def longest_rest(path: Sequence[Sequence[float]]) -> tuple[float, float]:
    """Return for how many seconds an object stood still at most, and from when."""
    rows = np.array(path, float)
    times, feet = rows[:, 0], rows[:, 1:3] + rows[:, 3:] * (0.5, 1)
    reach = _RESTING * np.sqrt(rows[:, 3] * rows[:, 4])
    has_left = np.triu(np.linalg.norm(feet - feet[:, None], axis=2) > reach[:, None])
    last = np.where(has_left.any(axis=1), has_left.argmax(axis=1), len(rows)) - 1
    first = int((times[last] - times).argmax())
    return round(float(times[last[first]] - times[first]), 3), float(times[first])


def direction_of(travel: Values) -> str:
    """Name a step in the picture. What moves up it goes away from a camera that looks down."""
    across, down = travel.tolist()
    if abs(across) > _DEPTH * abs(down):
        return "right" if across > 0 else "left"
    return "towards" if down > 0 else "away"
