"""What tells one object from another: its colours, and for a still one its very picture."""

from dataclasses import dataclass

import cv2
import numpy as np

from tide_edge.perception.objects import boxes
from tide_edge.perception.objects.boxes import Box
from tide_edge.sources.frames import resize
from tide_edge.units import Floats, Pixels

_BANDS, _BAND_SIZE = 3, (12, 12)  # from top to bottom, such as head, coat and trousers
_LEVELS = np.array([0, 40, 85, 140, 200, 255], np.float32)  # of brightness, and then of colour
_TINTS = np.array([104, 128, 152], np.float32)
_MIDDLE = np.tile(np.hanning(_BAND_SIZE[1] + 2)[1:-1] ** 2, _BAND_SIZE[0]).astype(np.float32)
_REACH = 0.15  # of its extent, within which an anchor is looked for
_DARK = 25.0  # the mean level under which nothing can be made out


def colours_of(pixels: Pixels) -> Floats:
    """Return a vector of length one, whose product with another's is a likeness from 0 to 1.

    It is the root of a histogram for each band, in which a pixel is shared by the nearest bins.
    """
    small = resize(pixels, _BANDS * _BAND_SIZE[0], _BAND_SIZE[1])
    planes = cv2.cvtColor(small, cv2.COLOR_RGB2YCrCb).reshape(_BANDS, -1, 3)
    level, red, blue = (
        np.stack([np.interp(planes[..., axis], bins, row) for row in np.eye(len(bins))], -1)
        for axis, bins in enumerate((_LEVELS, _TINTS, _TINTS))
    )
    counts = np.einsum("p,bpl,bpr,bpu->blru", _MIDDLE, level, red, blue).ravel()
    return np.asarray(np.sqrt(counts / counts.sum()), np.float32)


@dataclass(frozen=True)
class Anchor:
    """A still object's picture, which a change of light leaves alike."""

    grey: Pixels
    time: float

    @classmethod
    def of(cls, grey: Pixels, box: Box, time: float) -> "Anchor":
        return cls(grey[boxes.window(box, grey.shape[:2])].copy(), time)

    def find(self, grey: Pixels, box: Box) -> tuple[float, Floats]:
        """Return the best correlation near a box, and the step from the box to there."""
        reach = 2 + _REACH * boxes.extent(box)
        size = grey.shape[:2]
        rows, columns = boxes.window(box + np.array([-1, -1, 1, 1], np.float32) * reach, size)
        near = grey[rows, columns]
        if min(np.subtract(near.shape, self.grey.shape)) < 0 or np.ptp(self.grey) == 0:
            return 0.0, np.zeros(2, np.float32)
        _, best, _, (x, y) = cv2.minMaxLoc(cv2.matchTemplate(near, self.grey, cv2.TM_CCOEFF_NORMED))
        own_rows, own_columns = boxes.window(box, size)
        step = (columns.start + x - own_columns.start, rows.start + y - own_rows.start)
        return best, np.array(step, np.float32)


def is_dark(grey: Pixels, box: Box) -> bool:
    return float(grey[boxes.window(box, grey.shape[:2])].mean()) < _DARK
