"""A stream's objects: follows them, writes them into the record, and raises their alerts."""

import contextlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from tide_edge.alerts.conditions import Condition, condition_of
from tide_edge.alerts.object_alerts import ObjectAlerts
from tide_edge.archive import events
from tide_edge.archive.object_writer import Update
from tide_edge.archive.objects import Objects
from tide_edge.archive.recorder import Recorder
from tide_edge.errors import EngineError, StorageError
from tide_edge.events import AlertEndEvent, AlertEvent
from tide_edge.perception.motion import Change
from tide_edge.perception.objects.classifier import Classifier
from tide_edge.perception.objects.detector import Detector
from tide_edge.perception.objects.follower import Follower
from tide_edge.perception.objects.news import News
from tide_edge.perception.objects.registrar import Registrar
from tide_edge.perception.objects.targets import Remembered, Target
from tide_edge.perception.objects.view import View
from tide_edge.perception.objects.zones import Zones
from tide_edge.perception.observer import Observation, Observer
from tide_edge.runtime.announcer import Announcer
from tide_edge.runtime.event_stream import EventStream
from tide_edge.runtime.object_log import ObjectLog
from tide_edge.sources.shots import Shot
from tide_edge.support.exit_guard import using_opencv
from tide_edge.units import Pixels

_NEW_SCENE = 2.5  # seconds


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
        self.log = ObjectLog(recorder)
        self._recorder, self._observer, self._announce = recorder, observer, announce
        self._events = stream
        self._detector: Detector | None = None
        self._classifier: Classifier | None = None
        self._follower: Follower | None = None  # from the first shot on
        self._news, self._is_screen = News(), False
        self._has_settled_the_past = False  # what an earlier run left in view

    @property
    def is_on(self) -> bool:
        return self._detector is not None

    @property
    def is_following(self) -> bool:
        return self.is_on and not self._is_screen

    @property
    def objects(self) -> list[Target]:
        return self._follower.tracker.objects if self._follower else []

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
        # The gate has just passed the frame of a new scene, with all that is in it.
        is_old_scene = time >= self._follower.scene_began + _NEW_SCENE
        if is_old_scene and self._news.take(self._follower.tracker.targets, time):
            return Change.EVENT
        return Change.OBJECTS if self._follower.explains(time) else None

    def note(self, seen: Observation) -> None:
        """Take a frame of a tick. For as long as those show a screen, shots are passed over."""
        if self.is_on and seen.vector is not None:
            was_screen, self._is_screen = self._is_screen, self._observer.shows_a_screen(seen)
            if self._is_screen and not was_screen:
                self.end_all()
        self.log.is_due = True
        if self._follower and seen.change is Change.NEW:
            self._follower.schedule.suspect(seen.frame.time)
        if not (self.is_following or self._has_settled_the_past):
            for one in self._recall():
                self._recorder.add_objects([Update(one.event, one.size, None, None)])
                self._announce(self.alerts.leave(one.event.id, one.event.t1))

    def take(self, shot: Shot, texts: Iterable[str]) -> list[Sighting]:
        """`texts` are the alerts' conditions."""
        if not self.is_following:
            return []
        follower = self._follower = self._follower or self._resumed()
        follower.is_live = self.is_live
        self.log.note_shot(shot.time)
        try:
            view = follower.take(shot)
        except EngineError as error:
            self._events.warn_once(f"objects cannot be followed: the detector failed ({error})")
            self.end_all()
            self._detector = None
            return []
        if view is None:
            return []
        self._place(seen := [one for one in self.objects if one.seen_at == view.time], view)
        self._close_ended()
        self.log.update(self.objects)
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
            for one in self.objects:
                follower.index(one)
            for event in self.log.write(self.objects):
                self._events.publish(event)

    def forget(self) -> None:
        """The record has been emptied."""
        self._follower, self._news, self.alerts = None, News(), ObjectAlerts()
        self.log = ObjectLog(self._recorder)

    def _resumed(self) -> Follower:
        assert self._detector
        registrar = Registrar(self._detector.labels, self._classifier, self._observer.vector_of)
        with contextlib.suppress(StorageError):  # which writing will report
            registrar.next_id = Objects(self._recorder.reader()).next_id()
        return Follower(self._detector, registrar, self._recall())

    def _recall(self) -> list[Remembered]:
        """Return what an earlier run left in view, whose alerts then go on."""
        self._has_settled_the_past, left = True, []
        with contextlib.suppress(StorageError):
            left = Objects(self._recorder.reader()).left_in_view()
        for one in left:
            self.alerts.recall(one.event.id, self._fired_for(one.event.id))
        return left

    def _fired_for(self, object_id: int) -> list[events.Occurrence]:
        with contextlib.suppress(StorageError):
            return events.about(self._recorder.store.database, object_id)
        return []

    @using_opencv()
    def _place(self, seen: Sequence[Target], view: View) -> None:
        for name in self.zones.meet(view.source_size):
            height, width = view.source_size
            self._events.warn_once(
                f"the zone {name} lies outside the picture, which is {width} x {height}"
            )
        for one in seen:
            self.zones.update(one.stays, one.box, view)
            one.zones += [name for name in one.stays if name not in one.zones]

    @using_opencv()
    def _judge(
        self, target: Target, view: View, conditions: Mapping[str, Condition]
    ) -> list[Sighting]:
        assert target.id
        if not self.alerts.is_in_view(target.id):  # it may have been found again
            self.alerts.recall(target.id, self._fired_for(target.id) * target.was_lost)
        alerts, doubts = self.alerts.follow(target, conditions, self._recorder.unix_at(view.time))
        self._announce(alerts)
        if not doubts:
            return []
        return [Sighting(view.time, target.id, tuple(doubts), view.crop(target.box)[0])]

    def _close_ended(self) -> None:
        assert self._follower
        ended, self._follower.tracker.ended = self._follower.tracker.ended, []
        for one in ended:
            self._follower.index(one)
            one.was_lost = True
        for event in self.log.close(ended):
            self._announce(self.alerts.leave(event.id, event.t1))
            self._events.publish(event)
