"""Which zones each object is in. It is where its feet or wheels are: at the foot of its box."""

from collections.abc import Iterable

import cv2
import numpy as np

from tide_edge.perception.objects.boxes import Box, Values
from tide_edge.perception.objects.view import View
from tide_edge.support.areas import Size
from tide_edge.support.zones import Zone

_LEEWAY = 0.1  # of its box's height, by which an object may stray from a zone and still be in it


class Zones:
    """Those in pixels are tied to the size of the first picture that they meet, and then scale."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self.all = tuple(map(Zone.of, texts))
        self.names = tuple(zone.name for zone in self.all)
        self.size: Size | None = None
        self._outlines: list[Values] = []

    def meet(self, size: Size) -> list[str]:
        """Return the names of those that lie outside a first picture."""
        if self.size:
            return []
        self.size, self._outlines = (
            size,
            [np.array(zone.corners(size), np.float32) for zone in self.all],
        )
        named = zip(self.names, self._outlines, strict=True)
        return [name for name, outline in named if outline.min(axis=0).max() >= 1]

    def update(self, stays: dict[str, float], box: Box, view: View) -> None:
        """`stays` says since when the object has been in each zone that it is in."""
        # A foot on the picture's edge must count as inside a zone that ends there.
        foot = np.clip([(box[0] + box[2]) / 2, box[3]], 1, view.frame[2:] - 1).tolist()
        now = {}
        for name, outline in zip(self.names, self._outlines, strict=True):
            depth = cv2.pointPolygonTest(outline * view.frame[2:], foot, measureDist=True)
            if depth >= -_LEEWAY * (box[3] - box[1]) * (name in stays):
                now[name] = stays.get(name, view.time)
        stays.clear()
        stays |= now
