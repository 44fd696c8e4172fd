"""A stream's objects: follows them, writes them into the record, and raises their alerts."""

import contextlib
import dataclasses
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from tide_edge.alerts.conditions import Condition, condition_of
from tide_edge.alerts.object_alerts import ObjectAlerts
from tide_edge.archive import events
from tide_edge.archive.object_writer import Update
from tide_edge.archive.objects import Objects
from tide_edge.archive.recorder import Recorder
from tide_edge.errors import EngineError, StorageError
from tide_edge.events import AlertEndEvent, AlertEvent, ObjectEvent
from tide_edge.perception.motion import Change
from tide_edge.perception.objects.classifier import Classifier
from tide_edge.perception.objects.detector import Detector
from tide_edge.perception.objects.follower import Follower
from tide_edge.perception.objects.news import News
from tide_edge.perception.objects.targets import Crop, Target
from tide_edge.perception.objects.view import View
from tide_edge.perception.objects.zones import Zones
from tide_edge.perception.observer import Observation, Observer
from tide_edge.runtime.announcer import Announcer
from tide_edge.runtime.event_stream import EventStream
from tide_edge.sources.shots import Shot
from tide_edge.support.exit_guard import using_opencv
from tide_edge.support.times import SLACK
from tide_edge.units import Pixels

_SHOWN = 0.6  # seconds for which one that is not seen counts as in view


@dataclass(frozen=True)
class Sighting:
    """A crop of an object, on which the model is to check some conditions."""

    time: float
    object: int
    conditions: tuple[str, ...]
    pixels: Pixels


class ObjectWatch:
    """The perceiver's lock is over all of it. It does nothing until it is given a detector."""

    def __init__(
        self, recorder: Recorder, observer: Observer, announce: Announcer, stream: EventStream
    ) -> None:
        self.zones, self.alerts, self.is_live = Zones(), ObjectAlerts(), False
        self.in_view: list[ObjectEvent] = []  # which any thread may read
        self._recorder, self._observer, self._announce = recorder, observer, announce
        self._events = stream
        self._detector: Detector | None = None
        self._classifier: Classifier | None = None
        self._follower: Follower | None = None  # from the first shot on
        self._news, self._is_screen = News(), False
        self._has_settled_the_past = False  # what an earlier run left in view
        self._written: dict[Target, tuple[Crop | None, bool]] = {}  # and if that had a vector
        self._last_events: dict[Target, ObjectEvent] = {}  # as they were written
        self._shot_at, self._is_write_due = -math.inf, False
        self._step = 0.0  # seconds between two shots

    @property
    def is_on(self) -> bool:
        return self._detector is not None

    @property
    def is_following(self) -> bool:
        return self.is_on and not self._is_screen

    @property
    def objects(self) -> list[Target]:
        return self._follower.objects if self._follower else []

    def use(self, detector: Detector | None) -> None:
        index = self._observer.index
        if detector and index and not self._classifier:
            with contextlib.suppress(EngineError):  # of which the observer warns
                self._classifier = Classifier(index, detector.labels)
        self._detector = detector

    def tell(self, time: float) -> Change | None:
        """Return what the gate should know of the frame at this time."""
        if not (self.is_following and self._follower):
            return None
        if self._news.take(self.objects, time):
            return Change.EVENT
        return Change.OBJECTS if self._follower.explains(time) else None

    def note(self, seen: Observation) -> None:
        """Take a frame of a tick. For as long as those show a screen, shots are passed over."""
        if self.is_on and seen.vector is not None:
            was_screen, self._is_screen = self._is_screen, self._observer.shows_a_screen(seen)
            if self._is_screen and not was_screen:
                self.end_all()
        self._is_write_due = True
        if self._follower and seen.change is Change.NEW:
            self._follower.suspect(seen.frame.time)
        if not (self.is_following or self._has_settled_the_past):
            self._end_those_left()

    def take(self, shot: Shot, texts: Iterable[str]) -> list[Sighting]:
        """`texts` are the alerts' conditions."""
        if not self.is_following:
            return []
        follower = self._follower = self._follower or self._resumed()
        step, self._shot_at = shot.time - self._shot_at, shot.time
        self._step, follower.is_live = step if 0 < step <= 1 else self._step, self.is_live
        try:
            if not follower.take(shot) or (view := follower.view) is None:
                return []
        except EngineError as error:
            self._events.warn_once(f"objects cannot be followed: the detector failed ({error})")
            self.end_all()
            self._detector = None
            return []
        with using_opencv():
            seen = [one for one in follower.objects if one.seen_at == view.time]
            self._place(seen, view)
            self._close_ended()
            is_new = any(one not in self._written for one in follower.objects)
            if is_new or self._is_write_due:
                self._write(follower.objects, are_in_view=True, as_of=view.time)
                self._is_write_due = False
            self._show(view.time)
            conditions = {text: condition_of(text, self.zones.names) for text in texts}
            return [one for target in seen for one in self._judge(target, view, conditions)]

    def confirm(self, sighting: Sighting, found: Mapping[str, float]) -> None:
        """Fire the conditions that the model has found true of a crop. The object may have gone."""
        time, object_id = sighting.time, sighting.object
        for text in self.undecided(sighting, found):
            if self.alerts.is_in_view(object_id):
                self._announce(self.alerts.fire(object_id, text, time, found[text]))
                continue
            end = time
            with contextlib.suppress(StorageError):
                gone = Objects(self._recorder.reader()).with_ids([object_id])
                end = max([time, *(one.t1 for one in gone)])
            alert = AlertEvent(round(time, 3), text, round(found[text], 4), object_id)
            self._announce([alert, AlertEndEvent(round(end, 3), text, object_id)])

    def undecided(self, sighting: Sighting, texts: Iterable[str]) -> list[str]:
        """Return those of the conditions that have not fired for the object."""
        if self.alerts.is_in_view(sighting.object):
            return [text for text in texts if not self.alerts.has_fired(sighting.object, text)]
        fired = {one.condition for one in self._fired_for(sighting.object)}
        return [text for text in texts if text not in fired]

    def lose_sight(self) -> None:
        if self._follower:
            self._follower.lose_sight()
            self._close_ended()

    def end_all(self) -> None:
        if self._follower:
            self._follower.tracker.end_all()
        self.lose_sight()

    def finish(self) -> None:
        """The source has ended. What is in view is reported, and may go on in the next."""
        if follower := self._follower:
            follower.tracker.end_lost()
            self._close_ended()
            self._index(follower.objects)
            self._write(follower.objects, are_in_view=True, as_of=self._shot_at)
            for one in follower.objects:
                self._events.publish(one.event(self._step))

    def forget(self) -> None:
        """The record has been emptied, or cut. The next shot goes on from what is there."""
        self._follower, self._news, self.alerts = None, News(), ObjectAlerts()
        self._written, self.in_view = {}, []
        self._last_events = {}

    def _resumed(self) -> Follower:
        assert self._detector
        self._has_settled_the_past = True
        follower = Follower(self._detector, self._classifier, self._observer.vector_of)
        with contextlib.suppress(StorageError):  # which writing will report
            follower.next_id = (objects := Objects(self._recorder.reader())).next_id()
            follower.expect(left := objects.left_in_view())
            for one in left:
                self.alerts.recall(one.event.id, self._fired_for(one.event.id))
        return follower

    def _end_those_left(self) -> None:
        self._has_settled_the_past = True
        with contextlib.suppress(StorageError):
            for one in Objects(self._recorder.reader()).left_in_view():
                self.alerts.recall(one.event.id, self._fired_for(one.event.id))
                self._recorder.add_objects([Update(one.event, one.size, None, None)])
                self._announce(self.alerts.leave(one.event.id, one.event.t1))

    def _fired_for(self, object_id: int) -> list[events.Occurrence]:
        with contextlib.suppress(StorageError):
            return events.about(self._recorder.store.database, object_id)
        return []

    def _place(self, seen: Sequence[Target], view: View) -> None:
        for name in self.zones.meet(view.source_size):
            height, width = view.source_size
            self._events.warn_once(
                f"the zone {name} lies outside the picture, which is {width} x {height}"
            )
        for one in seen:
            self.zones.update(one.stays, one.box, view)
            one.zones += [name for name in one.stays if name not in one.zones]

    def _show(self, time: float) -> None:
        """The last row of each path is kept current, which is cheaper than making all anew."""
        shown = []
        for one in self.objects:
            if one.is_still or one.seen_at > time - _SHOWN:
                last = self._last_events[one]
                path = [
                    *(row for row in last.path if row[0] < one.path.ends - SLACK),
                    one.path.last_row,
                ]
                shown.append(
                    dataclasses.replace(last, t1=round(one.seen_at + self._step, 3), path=path)
                )
        self.in_view = shown

    def _judge(
        self, target: Target, view: View, conditions: Mapping[str, Condition]
    ) -> list[Sighting]:
        assert target.id
        if not self.alerts.is_in_view(target.id):  # it may have been found again
            self.alerts.recall(target.id, self._fired_for(target.id) * target.was_lost)
        alerts, doubts = self.alerts.follow(target, conditions, self._recorder.unix_at(view.time))
        if any(isinstance(alert, AlertEvent) for alert in alerts):  # whose notices need its crop
            self._write([target], are_in_view=True)
        self._announce(alerts)
        if not doubts:
            return []
        return [Sighting(view.time, target.id, tuple(doubts), view.crop(target.box)[0])]

    def _close_ended(self) -> None:
        assert self._follower
        ended, self._follower.tracker.ended = self._follower.tracker.ended, []
        self._index(ended)
        self._write(ended, are_in_view=False)
        for one in ended:
            event, one.was_lost = self._last_events.pop(one), True
            del self._written[one]
            self.in_view = [other for other in self.in_view if other.id != one.id]
            self._announce(self.alerts.leave(event.id, event.t1))
            self._events.publish(event)

    def _index(self, targets: Iterable[Target]) -> None:
        assert self._follower
        for one in targets:
            if one.needs_vector:
                self._follower.give_vector(one)

    def _write(
        self, targets: Sequence[Target], *, are_in_view: bool, as_of: float | None = None
    ) -> None:
        updates, written = [], {}
        for one in targets:
            # A crop that is only a little better does not displace the one that has the vector.
            crop = one.crop if one.needs_vector else one.indexed
            written[one] = (crop, crop is not None and crop.vector is not None)
            state = ("still" if one.is_still else "moving") if are_in_view else None
            fresh = None if self._written.get(one) == written[one] else crop
            self._last_events[one] = event = one.event(self._step)
            updates.append(Update(event, one.source_size, state, fresh))
        is_done = not updates or self._recorder.add_objects(updates, as_of)
        self._written |= written if is_done else dict.fromkeys(written, (None, False))
