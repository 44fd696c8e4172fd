"""From shots to objects: decides when the detector looks, and which targets are objects."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from time import perf_counter

import numpy as np

from tide_edge.events import ObjectEvent
from tide_edge.perception.objects import boxes, regions
from tide_edge.perception.objects.activity import Activity, Patch
from tide_edge.perception.objects.allowance import Allowance
from tide_edge.perception.objects.appearance import colours_of
from tide_edge.perception.objects.boxes import Box
from tide_edge.perception.objects.classes import COMMON, KINDS, PARKING
from tide_edge.perception.objects.classifier import Classifier
from tide_edge.perception.objects.detections import detect_in, distinct
from tide_edge.perception.objects.detector import Detector
from tide_edge.perception.objects.doubts import Doubts
from tide_edge.perception.objects.regions import Region
from tide_edge.perception.objects.targets import Target
from tide_edge.perception.objects.tracker import Tracker
from tide_edge.perception.objects.view import CELL, View
from tide_edge.sources.shots import Shot
from tide_edge.support.areas import Size
from tide_edge.support.exit_guard import using_opencv
from tide_edge.support.times import SLACK
from tide_edge.units import Floats, Pixels

# Seconds between two looks at a target.
_AGAIN_NEW, _AGAIN_TRICKY, _AGAIN_PLAIN, _AGAIN_STILL, _AGAIN_PARKED = 0.2, 0.5, 1.5, 1.0, 4.0
_PAUSE, _PAUSE_IN_A_CROWD, _CROWD = 0.2, 0.4, 4  # seconds between two looks; targets that move
_IDLE_STEP = 0.2  # seconds between two shots that are looked at while nothing moves
_TRACE = 0.6  # seconds for which the edge by which a target leaves may go on changing
_LATELY, _CREEPING = 1.5, 10.0  # seconds
_SPARSE = 0.4  # seconds between two shots
_UNBROKEN = 2.0  # seconds without a look, through which an object is taken to have stayed
_SURVEY_PAUSE = 1.0  # seconds
_SURE, _CERTAIN, _BEYOND_DOUBT = 0.9, 0.97, 0.995  # scores
_NEAR, _ASTIR = 0.25, 0.05  # shares: of the picture that a box covers; of a box that changes
_SMALL = 24.0  # the extent of a box
_CROWDED_HITS = 1
_MOST_TRIALS = 3
_VECTOR_SECONDS = 0.07


@dataclass(frozen=True)
class Remembered:
    event: ObjectEvent
    size: Size  # of the source then
    pixels: Pixels  # of the object
    is_still: bool


class Follower:
    """For one stream. `vector_of` and the `classifier` are missing if the index model is."""

    def __init__(
        self,
        detector: Detector,
        classifier: Classifier | None,
        vector_of: Callable[[Pixels], Floats | None],
    ) -> None:
        self.tracker, self.next_id = Tracker(), 1
        self.view: View | None = None  # the last that was looked at
        self.is_live = False  # then the allowance is charged what the work really took
        self._detector, self._classifier, self._vector_of = detector, classifier, vector_of
        self._activity: Activity | None = None
        self._remembered: Sequence[Remembered] = ()
        self._allowance, self._doubts = Allowance(0.3, 1.5), Doubts()
        self._surveyed_at = self._looked_at = self._active_at = -math.inf
        self._wants_survey, self._is_idle, self._step = True, False, 0.0
        self._is_new_scene = True

    @property
    def objects(self) -> list[Target]:
        return [one for one in self.tracker.targets if one.id]

    def lose_sight(self) -> None:
        self.tracker.lose_sight()
        self._activity, self._wants_survey, self._is_idle = None, True, False
        self._is_new_scene = True

    def explains(self, time: float) -> bool:
        """Whether what has changed lately is objects that move before a camera that does not."""
        if self._activity is None or not self._activity.background.is_learnt:
            return False
        return self._active_at > time - _LATELY

    def suspect(self, time: float) -> None:
        """The picture has changed. If no motion led to a look, it may have crept."""
        self._wants_survey |= time > max(self._looked_at + _LATELY, self._surveyed_at + _CREEPING)

    def expect(self, known: Sequence[Remembered]) -> None:
        """Look for these objects, which an earlier run left in view, in the next shot."""
        self._remembered = known

    def take(self, shot: Shot) -> bool:
        """Return whether the shot was looked at."""
        old = self.view
        if old and shot.time < old.time + max(SLACK, _IDLE_STEP * self._is_idle - 0.03):
            return False
        with using_opencv():
            if (view := View(shot)).is_blank:
                return False
            if old and old.size != view.size:
                self.tracker.end_all()
                self.lose_sight()
            if old:
                self._step = view.time - old.time
                self._allowance.grow(view.time - old.time)
                self._doubts.fade(view.time - old.time)
            self.view = view
            self._recall(view)
            self._look(view, activity := self._follow(old, view))
            self._name(view)
            if any(_is_active(one, view, activity) for one in self.tracker.targets):
                self._active_at = view.time
            if not self._wants_survey:
                activity.settle(boxes.stacked(one.box for one in self.tracker.targets))
        return True

    def give_vector(self, target: Target) -> None:
        assert target.crop
        target.crop.vector, target.indexed = self._vector_of(target.crop.pixels), target.crop
        self._allowance.left -= _VECTOR_SECONDS

    def _recall(self, view: View) -> None:
        remembered, self._remembered, labels = self._remembered, (), self._detector.labels
        for one in remembered:
            box = (
                boxes.from_row(one.event.path[-1]) * view.frame[[2, 3, 2, 3]] / (one.size[::-1] * 2)
            )
            target = Target(view, box.astype(np.float32), colours_of(one.pixels), len(labels))
            target.go_on_from(one.event, view)
            target.votes += [boxes.extent(box) * (label == target.label) for label in labels]
            target.is_still = one.is_still
            self.tracker.targets.append(target)
        if any(one.event.t1 < view.time - _UNBROKEN for one in remembered):
            self.tracker.lose_sight()

    def _follow(self, old: View | None, view: View) -> Activity:
        if old is None or self._activity is None:
            self._activity = Activity(view)
            return self._activity
        activity, was_upheaval = self._activity, self._activity.is_upheaval
        activity.see(view)
        if activity.is_cut:
            self.tracker.lose_sight()
            self._is_new_scene = True
        self._wants_survey |= activity.is_cut or (was_upheaval and not activity.is_upheaval)
        self.tracker.advance(old, view, activity)
        return activity

    def _look(self, view: View, activity: Activity) -> None:
        tracker = self.tracker
        for one in tracker.targets:
            if one.is_still and one.kind == "person" and one.seen_at == view.time:
                activity.explain(boxes.grown(one.box, 1.3))
            elif not one.is_still and (one.seen_at == view.time or one.is_leaving):
                activity.explain(
                    boxes.grown(one.box, 1.3), _TRACE * one.is_leaving * (not one.is_entering)
                )
        patches = activity.patches()
        self._is_idle = not patches and all(one.is_still for one in tracker.targets)
        if self._allowance.left <= 0:
            return
        if self._wants_survey and view.time >= self._surveyed_at + _SURVEY_PAUSE - SLACK:
            self._surveyed_at, self._wants_survey = view.time, False
            self._search(view, [regions.survey(view)], activity, is_survey=True)
            for one in tracker.targets if self._is_new_scene else ():
                one.is_surveyed = True
            self._is_new_scene = False
            return
        # What changes beside a target is most often its shadow, or a part that its box lacks.
        active = [one for one in tracker.targets if not one.is_still and one.seen_at == view.time]
        pause = _PAUSE_IN_A_CROWD if len(active) >= _CROWD else _PAUSE
        if view.time < self._looked_at + pause - SLACK:
            return
        beside = {one: [patch for patch in patches if _is_beside(patch, one)] for one in active}
        patches = [one for one in patches if not any(one in near for near in beside.values())]
        patches = self._doubts.worth_a_look(patches)
        waits = {one: self._wait_of(one, view, bool(beside.get(one))) for one in tracker.targets}
        if not patches and min(waits.values(), default=1) > SLACK:
            return
        # One that is nearly due is taken along, as one look costs far less than two.
        due = sorted(
            (one for one in waits if waits[one] <= _AGAIN_TRICKY / 2), key=waits.__getitem__
        )
        needs = [boxes.common(one.box, view.frame) for one in due]
        chosen = regions.regions_for(needs, [one.box for one in patches], view, self._detector)
        self._search(view, chosen, activity, is_survey=False)
        self._note_vain(patches, view, activity)

    def _wait_of(self, target: Target, view: View, spills: bool) -> float:
        """Return the seconds until the detector should look at it."""
        tracker, since = self.tracker, view.time - target.looked_at
        if target.id is None and target.hits < 3 and not (target.trials or target.is_still):
            return (_AGAIN_NEW if target.kind else _AGAIN_TRICKY) - since
        if boxes.share_inside(target.box, view.frame) < 0.15:
            return math.inf
        if target.is_still:
            is_known = target in tracker.anchored or tracker.is_hidden(target, view)
            if is_known and not target.is_estranged:
                return math.inf
            # Rain may keep a parked car from matching its anchor. One that sets off makes a patch.
            again = _AGAIN_PARKED if target.is_parked and not target.misses else _AGAIN_STILL
            return (_AGAIN_TRICKY if target.is_estranged else again) - since
        others = boxes.stacked(one.box for one in tracker.targets if one is not target and one.id)
        is_tricky = (
            not target.is_carried
            or target.misses
            or spills
            or target.hits < 2
            or target.is_entering
        )
        is_tricky = is_tricky or bool(boxes.overlap(boxes.grown(target.box, 1.5), others).any())
        return (_AGAIN_TRICKY if is_tricky else _AGAIN_PLAIN) - since

    def _search(
        self, view: View, chosen: list[Region], activity: Activity, *, is_survey: bool
    ) -> None:
        began, cost, found, searched = perf_counter(), 0.0, [], list[Box]()
        for region in chosen:
            if searched and cost >= self._allowance.left:
                break
            found += detect_in(region, view, self._detector)
            searched.append(region.box)
            cost += self._detector.seconds_for(region.pixels)
        self.tracker.update(
            view, distinct(found), boxes.stacked(searched), activity, is_survey=is_survey
        )
        cost = perf_counter() - began if self.is_live else cost
        self._allowance.left, self._looked_at = self._allowance.left - cost, view.time

    def _note_vain(self, patches: list[Patch], view: View, activity: Activity) -> None:
        fresh = (one for one in self.tracker.targets if one.detected_at == view.time)
        found = boxes.stacked(one.box for one in fresh if not one.is_still)
        vain = [one for one in patches if not (boxes.share_inside(one.box, found) > 0.3).any()]
        for patch in vain:
            activity.note_vain(patch)
            self._doubts.note_vain(patch)

    def _name(self, view: View) -> None:
        for one in self.tracker.targets:
            if one.seen_at == view.time if one.id is None else one.detected_at == view.time:
                self._classify(one, view)
        # A crop gets its vector once it has stopped getting better, and while there is time.
        waiting = (one for one in self.objects if one.crop and one.needs_vector)
        ripe = (one for one in waiting if one.crop and view.time > one.crop.time + 3)
        if self._allowance.left > 0.5 and (target := next(ripe, None)):
            self.give_vector(target)

    def _is_sure(self, target: Target) -> bool:
        """Most false detections are small, stay where they are, or lie on another object."""
        alike = boxes.stacked(one.box for one in self.objects if one.kind == target.kind)
        people = boxes.stacked(one.box for one in self.objects if one.kind == "person")
        if target.kind == "animal" and (boxes.overlap(target.box, people) > 0.3).any():
            return False  # as someone on all fours is taken for a dog
        is_apart = not (boxes.share_inside(target.box, alike) > 0.3).any()
        if target.has_stirred:
            least = 1 + (target.score < _CERTAIN) + _CROWDED_HITS * (not is_apart)
            return target.score >= (_SURE if is_apart else _CERTAIN) and target.hits >= least
        is_small = boxes.extent(target.box) < _SMALL and target.kind != "vehicle"
        is_parked = target.is_surveyed and self._detector.labels[target.votes.argmax()] in PARKING
        if target.score < (_BEYOND_DOUBT if is_small else _SURE if is_parked else _CERTAIN):
            return False
        # A second sight is worth waiting for, if it comes soon and the target has just come.
        is_clear = is_apart and (target.is_surveyed or self._step > _SPARSE)
        return is_clear or target.hits > 1 or target.is_still

    def _classify(self, target: Target, view: View) -> None:
        labels, votes = self._detector.labels, target.votes / target.votes.sum()
        kinds = np.array([KINDS.get(label, "") for label in labels])
        if target.id is None:
            if not self._is_sure(target):
                return
            is_plain = labels[votes.argmax()] in COMMON and target.score >= _CERTAIN
            is_plain &= votes[kinds == target.kind].sum() >= _SURE
            if not is_plain and self._classifier:
                if not target.needs_vector or target.trials >= _MOST_TRIALS:
                    return
                self.give_vector(target)
                target.trials += 1
                assert target.crop
                if (vector := target.crop.vector) is not None:
                    target.opinion = self._classifier.weighed(votes, vector, target.crop.extent)
            chances = votes if target.opinion is None or is_plain else target.opinion
            target.kind = str(kinds[chances.argmax()]) or None
            if target.kind is None or chances[kinds == target.kind].sum() < 0.6:
                return
            target.id, self.next_id = self.next_id, self.next_id + 1
            self._doubts.note_object()
        chances = votes if target.opinion is None else votes + 2 * target.opinion
        if (own := chances * (kinds == target.kind)).any():
            target.label = labels[own.argmax()]


def _is_active(target: Target, view: View, activity: Activity) -> bool:
    """Whether it moves. Someone who fills the picture and stays in place is rather the scene."""
    if not target.is_still:
        return target.seen_at > view.time - _AGAIN_TRICKY
    is_far = boxes.area(target.box) < _NEAR * boxes.area(view.frame)
    return bool(target.has_moved and is_far and activity.share_changed(target.box) > _ASTIR)


def _is_beside(patch: Patch, target: Target) -> bool:
    is_smaller = patch.cells * CELL**2 < boxes.area(target.box) / 2
    return bool(is_smaller and boxes.share_inside(patch.box, boxes.grown(target.box, 2.5)) > 0)
