"""One look of the detector at a region, reduced to one detection for each thing."""

from dataclasses import dataclass

import numpy as np

from tide_edge.perception.objects import boxes
from tide_edge.perception.objects.appearance import colours_of
from tide_edge.perception.objects.boxes import Box
from tide_edge.perception.objects.classes import KINDS
from tide_edge.perception.objects.detector import Detector
from tide_edge.perception.objects.regions import Region
from tide_edge.perception.objects.view import View
from tide_edge.sources.frames import resize
from tide_edge.support.cached_property import cached_property
from tide_edge.units import Floats

_WEAKEST = 0.5
_SAME, _PART = 0.6, 0.8  # the overlap of two boxes of one thing, and the share of a part inside
_CERTAIN = 0.97  # a box that scores this is no mere part of another


@dataclass(eq=False)
class Detection:
    view: View
    box: Box
    chances: Floats  # of each class
    kind: str | None  # None for a class that is no object
    score: float  # the chance of that kind, or else of any class
    is_cut: bool  # by the edge of the region, so that its box is wrong

    @cached_property
    def colours(self) -> Floats:
        return colours_of(self.view.cut(self.box))


def detect_in(region: Region, view: View, detector: Detector) -> list[Detection]:
    found = detector.detect(resize(view.cut(region.box), *region.size))
    scale = np.tile(boxes.sides(region.box) / region.size[::-1], 2)
    places = boxes.common(boxes.moved(found.boxes * scale, region.box[:2]), region.box)
    inner_edges = 1 - boxes.touches_edge(region.box, view.frame)
    kinds = np.array([KINDS.get(label, "") for label in detector.labels])
    detections = []
    for index in np.flatnonzero((found.chances.sum(axis=1) >= _WEAKEST) & (boxes.area(places) > 1)):
        box, chances = places[index], found.chances[index]
        kind = str(kinds[chances.argmax()])
        is_cut = bool(boxes.touches_edge(box, region.box) @ inner_edges)
        score = float(chances[kinds == kind].sum() if kind else chances.sum())
        detections.append(Detection(view, box, chances, kind or None, score, is_cut))
    return detections


def distinct(detections: list[Detection]) -> list[Detection]:
    """Return the surest of each group that shows one thing, surest first."""
    kept: list[Detection] = []
    for one in sorted(detections, key=lambda one: (one.is_cut, one.kind is None, -one.score)):
        if not any(_repeats(one, other) for other in kept):
            kept.append(one)
    return kept


def _repeats(one: Detection, surer: Detection) -> bool:
    is_alike = one.kind == surer.kind or None in (one.kind, surer.kind)
    if boxes.overlap(one.box, surer.box) > (_SAME if is_alike else _PART):
        return True
    is_doubtful = one.score < _CERTAIN or one.is_cut or one.kind is None
    is_nested = max(boxes.share_inside(one.box, surer.box), boxes.share_inside(surer.box, one.box))
    return is_alike and is_doubtful and bool(is_nested > _PART)
