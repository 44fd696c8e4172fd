"""From shots to objects, by way of activity, the tracker, the detector and the registrar."""

import math
from collections.abc import Sequence
from time import perf_counter

from tide_edge.perception.objects import boxes, regions
from tide_edge.perception.objects.activity import Activity, Patch
from tide_edge.perception.objects.boxes import Box
from tide_edge.perception.objects.detections import detect_in, distinct
from tide_edge.perception.objects.detector import Detector
from tide_edge.perception.objects.regions import Region
from tide_edge.perception.objects.registrar import Registrar
from tide_edge.perception.objects.schedule import Schedule
from tide_edge.perception.objects.targets import Remembered, Target
from tide_edge.perception.objects.tracker import Tracker
from tide_edge.perception.objects.view import View
from tide_edge.sources.shots import Shot
from tide_edge.support.exit_guard import using_opencv
from tide_edge.support.times import SLACK

# In seconds.
_IDLE_STEP = 0.17  # between two shots that are looked at while nothing moves
_SPARSE = 0.4  # between two shots, from which no second sight is waited for
_TRACE = 0.6  # for which the edge by which a target leaves may go on changing
_LATELY, _UNDECIDED = 1.5, 1.2
_UNBROKEN = 2.0  # without a look, through which an object is taken to have stayed
_RIPE = 3.0  # for which a crop must have been the best, before it gets its vector
_VECTOR, _SPARE = 0.07, 0.5  # of work: that a vector takes, and that must be left for one

_NEAR, _ASTIR = 0.25, 0.05  # shares: of the picture that a box covers; of a box that changes


class Follower:
    """For one stream. It begins by looking for the objects that an earlier run `left` in view."""

    def __init__(
        self, detector: Detector, registrar: Registrar, left: Sequence[Remembered] = ()
    ) -> None:
        self.tracker, self.schedule, self.registrar = Tracker(), Schedule(), registrar
        self.view: View | None = None  # the last that was looked at
        self.scene_began = -math.inf  # at the start, or after the last cut or gap
        self.is_live = False  # then the allowance is charged what the work really took
        self._detector, self._left = detector, left
        self._activity: Activity | None = None
        self._is_idle, self._is_new_scene, self._active_at = False, True, -math.inf

    def lose_sight(self) -> None:
        self._begin_scene()
        self._activity, self._is_idle = None, False

    def explains(self, time: float) -> bool:
        """Whether what has changed lately is objects that move before a camera that does not."""
        is_steady = self._activity is not None and self._activity.background.is_learnt
        return is_steady and self._active_at > time - _LATELY

    def take(self, shot: Shot) -> View | None:
        """Return its view, unless it was passed over."""
        old, step = self.view, shot.time - self.view.time if self.view else 0.0
        if old and step < max(SLACK, _IDLE_STEP * self._is_idle):
            return None
        with using_opencv():
            if (view := View(shot)).is_blank:
                return None
            if old and old.size != view.size:
                self.tracker.end_all()
                self.lose_sight()
            self.view = view
            self.schedule.advance(step)
            self._recall(view)
            self._look(view, activity := self._follow(old, view))
            self._register(view, can_wait=step <= _SPARSE)
            if any(_is_active(one, view, activity) for one in self.tracker.targets):
                self._active_at = view.time
            if not self.schedule.wants_survey:
                activity.settle(boxes.stacked(one.box for one in self.tracker.targets))
        return view

    def index(self, target: Target) -> None:
        """Give an object's best crop a vector, if it lacks one."""
        if target.needs_vector:
            self.registrar.index(target)
            self.schedule.allowance.left -= _VECTOR

    def _begin_scene(self) -> None:
        self.tracker.lose_sight()
        self.schedule.wants_survey = self._is_new_scene = True

    def _recall(self, view: View) -> None:
        left, self._left = self._left, ()
        self.tracker.targets += (Target.recalled(one, view, self._detector.labels) for one in left)
        if any(one.event.t1 < view.time - _UNBROKEN for one in left):
            self.tracker.lose_sight()

    def _follow(self, old: View | None, view: View) -> Activity:
        if old is None or self._activity is None:
            self._activity = Activity(view)
            return self._activity
        activity, was_upheaval = self._activity, self._activity.is_upheaval
        activity.see(view)
        if activity.is_cut:
            self._begin_scene()
        self.schedule.wants_survey |= was_upheaval and not activity.is_upheaval
        self.tracker.advance(old, view, activity)
        return activity

    def _look(self, view: View, activity: Activity) -> None:
        tracker = self.tracker
        for one in tracker.targets:
            is_seen, is_going = one.seen_at == view.time, one.is_leaving and not one.is_still
            if is_going or (is_seen and (one.kind == "person" or not one.is_still)):
                activity.explain(boxes.grown(one.box, 1.3), _TRACE * (is_going > one.is_entering))
        patches = activity.patches()
        self._is_idle = not patches and all(one.is_still for one in tracker.targets)
        if self.schedule.takes_survey(view.time):
            self._search(
                view, [regions.survey(view, closely=self._is_new_scene)], activity, is_survey=True
            )
            for one in tracker.targets:
                one.is_surveyed |= self._is_new_scene
            self.scene_began = view.time if self._is_new_scene else self.scene_began
            self._is_new_scene = False
        elif needs := self.schedule.needs(tracker, view, patches):
            places = [one.box for one in needs.patches]
            chosen = regions.regions_for(needs.targets, places, view, self._detector)
            self._search(view, chosen, activity, is_survey=False)
            self._note_vain(needs.patches, view, activity)

    def _search(
        self, view: View, chosen: list[Region], activity: Activity, *, is_survey: bool
    ) -> None:
        began, cost, found, searched = perf_counter(), 0.0, [], list[Box]()
        for region in chosen:
            if searched and cost >= self.schedule.allowance.left:
                break
            found += detect_in(region, view, self._detector)
            searched.append(region.box)
            cost += self._detector.seconds_for(region.pixels)
        self.schedule.charge(view.time, perf_counter() - began if self.is_live else cost)
        self.tracker.update(
            view, distinct(found), boxes.stacked(searched), activity, is_survey=is_survey
        )

    def _note_vain(self, patches: Sequence[Patch], view: View, activity: Activity) -> None:
        fresh = (one for one in self.tracker.targets if one.detected_at == view.time)
        found = boxes.stacked(one.box for one in fresh if not one.is_still)
        for patch in patches:
            if not (boxes.share_inside(patch.box, found) > 0.3).any():
                activity.note_vain(patch)
                self.schedule.doubts.note_vain(patch)

    def _register(self, view: View, *, can_wait: bool) -> None:
        for one in self.tracker.targets:
            if one.id and one.detected_at == view.time:
                self.registrar.label(one)
            elif not one.id and one.seen_at == view.time:
                trials = one.trials
                if self.registrar.admit(one, self.tracker.objects, can_wait=can_wait):
                    self.schedule.doubts.note_object()
                self.schedule.allowance.left -= _VECTOR * (one.trials - trials)
        waiting = (one for one in self.tracker.objects if one.needs_vector)
        ripe = (one for one in waiting if one.crop and view.time > one.crop.time + _RIPE)
        if self.schedule.allowance.left > _SPARE and (target := next(ripe, None)):
            self.index(target)


def _is_active(target: Target, view: View, activity: Activity) -> bool:
    """Whether it moves. Someone who fills the picture and stays in place is rather the scene."""
    if not target.id and (target.trials or view.time > target.t0 + _UNDECIDED):
        return False  # it is no object, so the gate will have no news of it
    if not target.is_still:
        return target.seen_at > view.time - _LATELY / 3
    is_far = boxes.area(target.box) < _NEAR * boxes.area(view.frame)
    return bool(target.has_moved and is_far and activity.share_changed(target.box) > _ASTIR)
