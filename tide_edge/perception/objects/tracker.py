"""Keeps each target's identity from shot to shot, and from one detection to the next."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from tide_edge.perception.objects import boxes
from tide_edge.perception.objects.activity import Activity
from tide_edge.perception.objects.appearance import Anchor, is_dark
from tide_edge.perception.objects.assignment import assigned
from tide_edge.perception.objects.background import Background
from tide_edge.perception.objects.boxes import Box
from tide_edge.perception.objects.detections import Detection
from tide_edge.perception.objects.flow import box_motions
from tide_edge.perception.objects.targets import Target
from tide_edge.perception.objects.view import View

_MOST_TARGETS = 100
_BORN, _BORN_STILL = 0.8, 0.9  # the least score of a new target that moves, and of any other
_BEYOND_DOUBT = 0.995
_EXPECTED = 0.5  # the overlap with a target's box
_CALM, _STIRRED = 0.03, 0.15  # the share of a box that has changed: if it is still; if it moves
_ANCHORED, _REFRESHED = 0.75, 0.85  # correlations
_CHECK_EVERY, _REFRESH_EVERY = 1.0, 30.0  # seconds, for an anchor
_GRAZED, _COVERED = 0.05, 0.25  # of a box, from which another touches it, and hides it
# Seconds from the last sight until a target is given up.
_LOST_AT_EDGE, _LOST, _LOST_STILL, _LONGEST_HIDDEN = 0.8, 3.0, 8.0, 8.0
_LONGEST_UNSEEN = 30.0
_MISTAKEN = 2  # still things of other classes that a survey has the index check
_MOST_MISSES = 4
_DORMANT = 32


class Tracker:
    """A target that ends is moved to `ended`, for the caller to take."""

    def __init__(self) -> None:
        self.targets: list[Target] = []
        self.ended: list[Target] = []
        self.anchored: list[Target] = []  # the still ones that were in place when last checked
        self._dormant: deque[Target] = deque(maxlen=_DORMANT)  # still ones that vanished

    @property
    def objects(self) -> list[Target]:
        return [one for one in self.targets if one.id]

    def advance(self, old: View, view: View, activity: Activity) -> None:
        moving = [one for one in self.targets if not one.is_still]
        seconds, shift, background = view.time - old.time, activity.shift, activity.background
        if moving:
            places = boxes.common(boxes.stacked(one.box for one in moving), view.frame)
            guesses = np.array([one.velocity * seconds + shift for one in moving], np.float32)
            motions = box_motions(
                old.grey, view.grey, places, guesses, shift, background.may_be_hidden
            )
            for one, motion in zip(moving, motions, strict=True):
                one.carry(motion if self._is_plausible(one, view, background) else None, seconds)
        for one in (*self.targets, *self._dormant) if shift.any() else ():
            one.shake(shift)
        for one in self.targets:
            age = view.time - one.t0
            if not one.has_stirred and age > 0 and activity.share_changed(one.box, age) < _CALM:
                one.stop()
            if one.is_still:
                self._check(one, view, activity)
            elif one.is_carried and one.is_in(view, 0.4):
                one.see(view)
        self._give_up(view)

    def is_hidden(self, target: Target, view: View) -> bool:
        """Whether a look that does not find it says nothing."""
        others = (one for one in self.targets if one is not target and one.id and not one.misses)
        covers = boxes.share_inside(target.box, boxes.stacked(one.box for one in others))
        return bool(covers.sum() > _COVERED) or is_dark(view.grey, target.box)

    def update(
        self,
        view: View,
        detections: Sequence[Detection],
        searched: Box,
        activity: Activity,
        *,
        is_survey: bool,
    ) -> None:
        """Take what the detector found in the regions that it `searched`."""
        whole = [found for found in detections if self._is_credible(found, activity.background)]
        pairs = dict(assigned(self.targets, whole, self.anchored))
        solid = boxes.stacked(found.box for found in whole if found.kind)
        for target in self.targets:
            if found := pairs.get(target):
                target.looked_at = view.time
                self._take(target, found, solid)
            elif boxes.share_inside(boxes.common(target.box, view.frame), searched).max() > 0.9:
                target.looked_at = view.time
                target.misses += target not in self.anchored
        free = [found for found in whole if found not in pairs.values()]
        odd = [one for one in free if one.kind is None and one.score >= _BORN_STILL]
        odd = sorted(odd, key=lambda one: -boxes.area(one.box))[: _MISTAKEN * is_survey]
        for found in free:
            moves = activity.share_changed(found.box, 1.0) >= _STIRRED and not activity.is_upheaval
            if found in odd or self._is_new(found, moves=moves, is_survey=is_survey):
                self._begin(found, solid)

    def lose_sight(self) -> None:
        """After a cut or a gap, only a still object can be known again."""
        for one in list(self.targets):
            if not one.is_parked:
                self._end(one)
            one.is_estranged = True
        self.anchored.clear()

    def end_lost(self) -> None:
        """End those that were moving and are being missed."""
        for one in [one for one in self.targets if one.misses and not one.is_still]:
            self._end(one)

    def end_all(self) -> None:
        for one in list(self.targets):
            self._end(one)
        self._dormant.clear()

    def _is_credible(self, found: Detection, background: Background) -> bool:
        if found.is_cut or (found.score < _BEYOND_DOUBT and background.is_bare(found.box)):
            return False
        # DETR may give the road itself, from edge to edge, as the box of a car that comes into it.
        spans = boxes.touches_edge(found.box, found.view.frame).reshape(2, 2).all(axis=0).any()
        if not spans or found.score >= _BORN_STILL or found.kind not in ("vehicle", None):
            return True
        return any(boxes.overlap(one.box, found.box) > _EXPECTED for one in self.targets)

    def _is_plausible(self, target: Target, view: View, background: Background) -> bool:
        """Whether the flow in its box is its own. The detector often overlooks a thing once."""
        if not target.misses:
            return True
        is_alone = not self.is_hidden(target, view) and background.is_known(target.box)
        return is_alone and target.id is not None and target.misses < _MOST_MISSES

    def _check(self, target: Target, view: View, activity: Activity) -> None:
        is_due = view.time >= target.checked_at + _CHECK_EVERY or activity.share_changed(target.box)
        if target.anchor is None or not is_due:
            target.seen_at = view.time if target in self.anchored else target.seen_at
            return
        target.checked_at = view.time
        likeness, step = target.anchor.find(view.grey, target.box)
        self.anchored = [one for one in self.anchored if one is not target]
        if likeness >= _ANCHORED and not activity.background.is_bare(target.box):
            target.box, target.misses = boxes.moved(target.box, step), 0
            target.see(view)
            self.anchored += [target] * target.is_still
            if likeness >= _REFRESHED and view.time >= target.anchor.time + _REFRESH_EVERY:
                target.anchor = Anchor.of(view.grey, target.box, view.time)
        elif self.is_hidden(target, view) and not target.is_estranged:
            target.misses = 0

    def _take(self, target: Target, found: Detection, solid: Box) -> None:
        is_crowded = np.count_nonzero(boxes.share_inside(found.box, solid) > _COVERED) > 1
        others = solid[(solid != found.box).any(axis=1)]
        is_passed = (boxes.share_inside(target.box, others) > _GRAZED).any()
        if target.is_parked and is_passed and boxes.share_inside(found.box, target.box) > 0.7:
            target.misses = 0  # and its box stays, as what passes must not drag it along
            target.see(found.view)
            return
        target.detect(found, is_crowded=bool(is_crowded))
        self.anchored = [one for one in self.anchored if one is not target]
        self.anchored += [target] * target.is_still

    def _is_new(self, found: Detection, *, moves: bool, is_survey: bool) -> bool:
        if len(self.targets) >= _MOST_TARGETS:
            return False
        parked = (one for one in self.targets if one.is_parked and one.kind == found.kind)
        if any(
            boxes.share_inside(found.box, one.box) > 0.9 and not one.is_estranged for one in parked
        ):
            return False  # it is a part of that, which something in front has cut off
        if found.kind is None:  # such as a bag, which is part of whoever carries it
            known = boxes.stacked(boxes.grown(one.box, 1.5) for one in self.targets if one.id)
            is_apart = not (boxes.share_inside(found.box, known) > _COVERED).any()
            return moves and is_apart and found.score >= _BORN
        return (moves and found.score >= _BORN) or (is_survey and found.score >= _BORN_STILL)

    def _begin(self, found: Detection, solid: Box) -> None:
        view = found.view
        for target in self._dormant:
            is_there = boxes.overlap(target.box, found.box) > 0.7 and target.anchor
            if is_there and target.anchor and target.anchor.find(view.grey, target.box)[0] > 0.6:
                self._dormant.remove(target)
                break
        else:
            target = Target(view, found.box, found.colours, len(found.chances))
        self.targets.append(target)
        self._take(target, found, solid)

    def _give_up(self, view: View) -> None:
        for one in list(self.targets):
            unseen = view.time - one.seen_at
            if one.is_estranged:
                is_over = one.misses >= 2
            elif one.is_still and one.kind == "person":  # who may slip away in the dark
                is_over = unseen > (_LOST if one.misses >= 3 else _LONGEST_UNSEEN)
            elif one.is_still:
                is_over = one.misses >= 3 and unseen > _LOST_STILL
            elif not one.is_in(view):
                is_over = unseen > _LOST_AT_EDGE / 2
            elif one.id is None and one.kind:
                is_over = one.misses >= one.hits or one.misses >= 2
            elif one.id is None or one.is_leaving or one.hits < 3:
                is_over = one.misses >= 2 and unseen > _LOST_AT_EDGE
            else:
                longest = _LONGEST_HIDDEN if self.is_hidden(one, view) else _LOST
                is_over = one.misses >= 2 and unseen > longest
            if is_over:
                self._end(one)
                self._dormant += [one] * one.is_parked

    def _end(self, target: Target) -> None:
        self.targets.remove(target)
        self.anchored = [one for one in self.anchored if one is not target]
        self.ended += [target] * (target.id is not None)
