"""When the detector looks, and at what."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from tide_edge.perception.objects import boxes
from tide_edge.perception.objects.activity import Patch
from tide_edge.perception.objects.allowance import Allowance
from tide_edge.perception.objects.boxes import Box
from tide_edge.perception.objects.doubts import Doubts
from tide_edge.perception.objects.targets import Target
from tide_edge.perception.objects.tracker import Tracker
from tide_edge.perception.objects.view import CELL, View
from tide_edge.support.times import SLACK

# Seconds between two looks at a target.
_AGAIN_NEW, _AGAIN_TRICKY, _AGAIN_PLAIN, _AGAIN_STILL, _AGAIN_PARKED = 0.2, 0.5, 1.5, 1.0, 4.0
_PAUSE, _PAUSE_IN_A_CROWD, _CROWD = 0.2, 0.4, 4  # seconds between two looks; targets that move
_UNPROMISING = 3.0  # seconds after which what has not become an object is seldom looked at
_SURVEY_PAUSE, _CREEP_PAUSE = 1.0, 10.0  # seconds between two surveys


@dataclass(frozen=True)
class Needs:
    """The boxes of targets that are due, and patches. In each, the first matter most."""

    targets: Sequence[Box]
    patches: Sequence[Patch]


class Schedule:
    """The `allowance` is in seconds of work. A survey is a look at the whole picture."""

    def __init__(self) -> None:
        self.allowance, self.doubts = Allowance(0.18, 1.5), Doubts()
        self.wants_survey = True
        self._surveyed_at = self._looked_at = -math.inf

    def advance(self, seconds: float) -> None:
        self.allowance.grow(seconds)
        self.doubts.fade(seconds)

    def suspect(self, time: float) -> None:
        """The picture has changed. If no motion led to a look, it may have crept."""
        last = max(self._looked_at + _AGAIN_PLAIN, self._surveyed_at + _CREEP_PAUSE)
        self.wants_survey |= time > last

    def takes_survey(self, time: float) -> bool:
        is_due = self.wants_survey and time >= self._surveyed_at + _SURVEY_PAUSE - SLACK
        if is_due := is_due and self.allowance.left > 0:
            self._surveyed_at, self.wants_survey = time, False
        return is_due

    def needs(self, tracker: Tracker, view: View, patches: Sequence[Patch]) -> Needs | None:
        active = [one for one in tracker.targets if not one.is_still and one.seen_at == view.time]
        pause = _PAUSE_IN_A_CROWD if len(active) >= _CROWD else _PAUSE
        if self.allowance.left <= 0 or view.time < self._looked_at + pause - SLACK:
            return None
        # What changes beside a target is most often its shadow, or a part that its box lacks.
        beside = {one: [patch for patch in patches if _is_beside(patch, one)] for one in active}
        apart = [one for one in patches if not any(one in near for near in beside.values())]
        chosen = self.doubts.worth_a_look(apart)
        waits = {
            one: _interval(one, tracker, view, bool(beside.get(one))) - view.time + one.looked_at
            for one in tracker.targets
        }
        if not chosen and min(waits.values(), default=1) > SLACK:
            return None
        # One that is nearly due is taken along, as one look costs far less than two.
        due = (
            one for one in sorted(waits, key=waits.__getitem__) if waits[one] <= _AGAIN_TRICKY / 2
        )
        return Needs([boxes.common(one.box, view.frame) for one in due], chosen)

    def charge(self, time: float, seconds: float) -> None:
        self.allowance.left, self._looked_at = self.allowance.left - seconds, time


def _interval(target: Target, tracker: Tracker, view: View, spills: bool) -> float:
    if target.id is None and target.hits < 3 and not (target.trials or target.is_still):
        return _AGAIN_NEW if target.kind else _AGAIN_TRICKY
    if not target.is_in(view):
        return math.inf
    if target.id is None and not target.is_still and view.time > target.t0 + _UNPROMISING:
        return _AGAIN_PARKED
    if target.is_estranged:
        return _AGAIN_TRICKY
    if target.is_still:
        if target in tracker.anchored or tracker.is_hidden(target, view):
            return math.inf
        # Rain may keep a parked car from matching its anchor. One that sets off makes a patch.
        return _AGAIN_PARKED if target.is_parked and not target.misses else _AGAIN_STILL
    others = boxes.stacked(one.box for one in tracker.objects if one is not target)
    is_crowded = boxes.overlap(boxes.grown(target.box, 1.5), others).any()
    is_unsure = not target.is_carried or target.misses or target.hits < 2 or target.is_entering
    return _AGAIN_TRICKY if is_crowded or is_unsure or spills else _AGAIN_PLAIN


def _is_beside(patch: Patch, target: Target) -> bool:
    is_smaller = patch.cells * CELL**2 < boxes.area(target.box) / 2
    return bool(is_smaller and boxes.share_inside(patch.box, boxes.grown(target.box, 2.5)) > 0)
