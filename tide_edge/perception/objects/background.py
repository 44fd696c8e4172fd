"""What each part of the picture looks like with nothing in front of it, as far as that is known."""

import cv2
import numpy as np

from tide_edge.perception.objects import boxes
from tide_edge.perception.objects.boxes import Box, Values
from tide_edge.perception.objects.view import CELL, View
from tide_edge.units import Mask

_LEVELS = 18.0  # by which a cell differs in some colour, if something is in front
_DRIFT = 1.5  # pixels; once the camera has moved so far, all is learnt anew


class Background:
    """A detector sees people in posts and signs. This tells that nothing has come there."""

    def __init__(self, view: View) -> None:
        self._now = self._colours = view.cells.copy()
        self._is_known: Mask = np.zeros(view.cells.shape[:2], bool)
        self._may_be_hidden: Mask = ~self._is_known
        self._drift: Values = np.zeros(2, np.float32)

    def see(self, view: View, shift: Values, *, is_upheaval: bool) -> None:
        self._now, self._drift = view.cells, self._drift + shift
        if is_upheaval or np.abs(self._drift).max() > _DRIFT:
            self._is_known[:], self._drift[:] = False, 0
        some = np.s_[::6, ::6]
        if (known := self._is_known[some]).any():
            gains = (self._now[some][known] + 8) / (self._colours[some][known] + 8)
            self._colours = (self._colours + 8) * float(np.median(gains)) - 8
        red, green, blue = cv2.split(cv2.absdiff(self._now, self._colours))
        self._may_be_hidden = (cv2.max(cv2.max(red, green), blue) > _LEVELS) | ~self._is_known

    def learn(self, is_calm: Mask, taken: Box) -> None:
        """Take the last shot for background where it `is_calm`, except in those boxes."""
        is_calm = is_calm.copy()
        for box in taken:
            is_calm[boxes.window(box / CELL, is_calm.shape)] = False
        cv2.copyTo(self._now, is_calm.view(np.uint8), self._colours)
        self._is_known |= is_calm

    def may_be_hidden(self, points: Values) -> Mask:
        most = np.subtract(self._is_known.shape[::-1], 1)
        columns, rows = np.moveaxis(np.clip(points // CELL, 0, most).astype(int), -1, 0)
        return np.asarray(self._may_be_hidden[rows, columns])

    @property
    def is_learnt(self) -> bool:
        """Whether the camera and the light have been steady for long enough."""
        return bool(self._is_known.mean() > 0.5)

    @property
    def differs(self) -> Mask:
        return self._may_be_hidden & self._is_known

    def is_known(self, box: Box) -> bool:
        return bool(self._is_known[self._middle(box)].mean() > 0.8)

    def is_bare(self, box: Box) -> bool:
        """Whether there is surely nothing in a box."""
        return bool(self._may_be_hidden[self._middle(box)].mean() < 0.25)

    def _middle(self, box: Box) -> tuple[slice, slice]:
        return boxes.window(boxes.grown(box, 0.8) / CELL, self._is_known.shape)
