"""Where the detector looks, and how closely: few regions, in which every need is large enough."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tide_edge.perception.objects import boxes
from tide_edge.perception.objects.boxes import Box
from tide_edge.perception.objects.detector import STRIDE, Detector
from tide_edge.perception.objects.view import SIDE, View
from tide_edge.support.areas import Size

# In the detector's pixels.
_EXTENT = 42.0  # of an object that it finds well
_MARGIN = 24.0  # around each need
# The least side of a region. In a small one DETR sees double, which only a mere patch can bear.
_FOR_A_TARGET, _FOR_A_PATCH = 448.0, 320.0
_OVERVIEW = 110_000  # the whole picture's pixels, at least
_SURVEY = 640  # its longer side, when a new scene is searched
_MOST_PIXELS = 640 * 480
_MOST_ZOOM = 1.5  # from the source's
_MOST_TARGETS = 24


@dataclass(frozen=True)
class Region:
    box: Box
    scale: float  # the detector's pixels for each of the view's

    @property
    def size(self) -> Size:
        across, down = np.maximum(np.rint(boxes.sides(self.box) * self.scale / STRIDE), 2) * STRIDE
        return int(down), int(across)

    @property
    def pixels(self) -> int:
        return self.size[0] * self.size[1]


def survey(view: View, *, closely: bool) -> Region:
    return Region(view.frame, _within_limits(_SURVEY / SIDE * closely, view))


def regions_for(
    targets: Sequence[Box], patches: Sequence[Box], view: View, detector: Detector
) -> list[Region]:
    """Join regions for as long as one look is faster than two. The first ones matter most."""
    regions = [_around(box, _FOR_A_TARGET, view) for box in targets[:_MOST_TARGETS]]
    regions += [_around(box, _FOR_A_PATCH, view) for box in patches]
    while len(regions) > 1:
        costs = [detector.seconds_for(region.pixels) for region in regions]
        best, most = None, 0.0
        for (i, a), (j, b) in itertools.combinations(enumerate(regions), 2):
            both = Region(boxes.hull(a.box, b.box), max(a.scale, b.scale))
            saving = costs[i] + costs[j] - detector.seconds_for(pixels := both.pixels)
            if saving > most and pixels <= _MOST_PIXELS:
                best, most = (i, j, both), saving
        if best is None:
            break
        regions[best[0]] = best[2]
        del regions[best[1]]
    return regions


def _around(need: Box, least_side: float, view: View) -> Region:
    scale = _within_limits(_EXTENT / boxes.extent(need), view)
    size = np.maximum(1.3 * boxes.sides(need) + 2 * _MARGIN / scale, least_side / scale)
    size = np.minimum(size, view.frame[2:])
    middle = np.clip(boxes.centre(need), size / 2, view.frame[2:] - size / 2)
    return Region(boxes.around(middle, size), scale)


def _within_limits(scale: float, view: View) -> float:
    return max(
        (_OVERVIEW / float(boxes.area(view.frame))) ** 0.5, min(scale, _MOST_ZOOM / view.zoom)
    )
