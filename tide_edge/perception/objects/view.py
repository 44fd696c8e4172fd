"""A shot as the tracker sees it: small for motion, and at its full size where that is needed."""

import cv2
import numpy as np

from tide_edge.perception.objects import boxes
from tide_edge.perception.objects.boxes import Box
from tide_edge.sources.frames import fit, resize
from tide_edge.sources.shots import Shot
from tide_edge.support.areas import Size
from tide_edge.support.cached_property import cached_property
from tide_edge.units import Floats, Pixels

SIDE = 384  # pixels; all boxes are in those of a picture whose longer side is this
CELL = 3  # pixels, the side of the squares in which pictures are compared
_LEAST_SIDE = 16
_CROP_SIDE, _CROP_MARGIN, _CROP_NARROWEST = 320, 1.25, 0.6
_BLANK = 4.0  # the spread of the levels under which a picture shows nothing


def in_cells(pixels: Pixels) -> Floats:
    rows, columns = (side // CELL for side in pixels.shape[:2])
    whole = pixels[: rows * CELL, : columns * CELL]
    return np.asarray(cv2.resize(whole, (columns, rows), interpolation=cv2.INTER_AREA), np.float32)


class View:
    def __init__(self, shot: Shot) -> None:
        self.time, self.source_size, self._shot = shot.time, shot.size, shot
        self.zoom = SIDE / max(shot.size)  # of this picture, from the source
        height, width = (max(_LEAST_SIDE, round(side * self.zoom)) for side in shot.size)
        self.size: Size = (height, width)
        self.frame = boxes.whole(self.size)
        self.to_source = boxes.whole(shot.size)[[2, 3, 2, 3]] / self.frame[[2, 3, 2, 3]]
        small = shot.scaled(min(1.0, self.zoom))
        self.small = small.copy() if small.shape[:2] == self.size else resize(small, height, width)
        self.grey: Pixels = np.asarray(cv2.cvtColor(self.small, cv2.COLOR_RGB2GRAY), np.uint8)

    @property
    def is_blank(self) -> bool:
        return float(cv2.meanStdDev(self.grey)[1][0, 0]) < _BLANK

    @cached_property
    def cells(self) -> Floats:
        """The mean colour of each."""
        return in_cells(self.small)

    @cached_property
    def _full(self) -> Pixels:
        full = self._shot.scaled(1.0)
        return full if full.shape[:2] == self.source_size else resize(full, *self.source_size)

    def cut(self, box: Box) -> Pixels:
        """Return a part of the picture at its full size."""
        return self._full[boxes.window(box * self.to_source, self.source_size)]

    def crop(self, box: Box) -> tuple[Pixels, Box]:
        """Return an object with some of its surroundings, and where that lies in the source."""
        size: Floats = boxes.sides(box) * _CROP_MARGIN
        padded = boxes.around(boxes.centre(box), np.maximum(size, _CROP_NARROWEST * size.max()))
        inside = boxes.common(padded, self.frame)
        return fit(self.cut(inside), _CROP_SIDE, _CROP_SIDE).copy(), inside * self.to_source
