"""Which detection is which target."""

from collections.abc import Callable, Sequence

import numpy as np

from tide_edge.perception.objects import boxes
from tide_edge.perception.objects.detections import Detection
from tide_edge.perception.objects.targets import Target
from tide_edge.units import Floats, Ints

_FORBIDDEN = 1e3
_DEAREST = 1.6  # a pair that costs more is none
_UNCONFIRMED = 0.6  # which a target pays beside an object that wants the same detection
_PER_UNLIKENESS, _PER_RESIZE = 4.0, 0.7
_SPREAD, _SPREAD_A_SECOND = 0.45, 0.5  # of its extent, by which a target may be from its box
_WEAK = 0.85  # a detection that scores less must lie where a target is
_KNOWN_AGAIN = 0.85  # the likeness of colours by which one is, after a cut or a gap
_PARKED = 0.6  # the overlap at which a detection is a still object, whatever its colours are now


def solver() -> Callable[[Floats], tuple[Ints, Ints]]:
    """SciPy takes a quarter of a second to import, which only a session with objects pays."""
    from scipy.optimize import linear_sum_assignment

    return linear_sum_assignment  # type: ignore[no-any-return]


def assigned(
    targets: Sequence[Target], detections: Sequence[Detection], anchored: Sequence[Target]
) -> list[tuple[Target, Detection]]:
    """Those that are `anchored` have just been found in their places, so they cannot have moved."""
    costs = [[_cost(one, found, one in anchored) for found in detections] for one in targets]
    table = np.reshape(costs, (len(targets), len(detections)))
    is_allowed = table < _DEAREST
    doubts = np.reshape([_UNCONFIRMED * (one.id is None) for one in targets], (-1, 1))
    table = np.where(is_allowed, np.minimum(table + doubts, _DEAREST - 0.01), _DEAREST)
    rows, columns = solver()(table)
    pairs = zip(rows.tolist(), columns.tolist(), strict=True)
    return [(targets[i], detections[j]) for i, j in pairs if is_allowed[i, j]]


def _cost(target: Target, found: Detection, is_anchored: bool) -> float:
    time, frame = found.view.time, found.view.frame
    guesses = boxes.common(target.guesses(time), frame)
    overlap = float(boxes.overlap(guesses, found.box).max())
    is_alike = target.kind == found.kind or None in (target.kind, found.kind)
    if target.is_estranged and target.colours @ found.colours < _KNOWN_AGAIN:
        return _FORBIDDEN
    if target.is_still and overlap >= _PARKED:
        return 1 - overlap + 0.3 * (not is_alike)
    is_weak = found.score < _WEAK or target.kind != found.kind
    if is_anchored or target.is_estranged or (is_weak and overlap < (0.3 if is_alike else 0.45)):
        return _FORBIDDEN
    extent = max(boxes.extent(guesses[0]), boxes.extent(found.box))
    unseen = min(time - target.detected_at, 2.0) * (not target.is_still)
    # One detection tells no speed, and two that the picture's edge has cut tell a poor one.
    is_new = target.hits == 1 or (target.hits == 2 and target.is_leaving and not target.misses)
    spread = (_SPREAD + _SPREAD_A_SECOND * unseen * (4 if is_new else 1)) * extent
    offsets = boxes.centre(guesses) - boxes.centre(found.box)
    distance = float(np.linalg.norm(offsets, axis=1).min()) / spread
    if distance > _DEAREST:
        return _FORBIDDEN
    # At the edge of the picture, either box may be a part of the other.
    if is_partial := target.is_leaving or boxes.touches_edge(found.box, frame).any():
        inside = boxes.share_inside(guesses, found.box), boxes.share_inside(found.box, guesses)
        distance *= 1 - float(np.max(inside)) / 2
    resize = abs(np.log(boxes.extent(found.box) / boxes.extent(guesses[0])))
    unlikeness = 1 - float(target.colours @ found.colours)
    looks = (_PER_UNLIKENESS * unlikeness + _PER_RESIZE * resize) * (
        0.4 if is_partial and not target.misses else 1
    )
    return float(distance + looks + 0.3 * (1 - overlap) + 0.3 * is_weak)
