"""A session's methods for watching: sources, pushed frames, alerts, masks and zones."""

from collections.abc import Iterable, Sequence

from tide_edge.events import Event
from tide_edge.runtime import push
from tide_edge.runtime.playback import Events
from tide_edge.runtime.session_questions import SessionQuestions
from tide_edge.runtime.timed_questions import Schedule
from tide_edge.sources.live.camera import Camera
from tide_edge.sources.live.feed import Feed
from tide_edge.sources.source import Source
from tide_edge.support import areas
from tide_edge.support.areas import AreaLike
from tide_edge.support.times import interval
from tide_edge.support.zones import ZonesLike, checked_zones
from tide_edge.units import PathLike
from tide_edge.vlm.prompt import check_question


class SessionInput(SessionQuestions):
    """It builds on the questions, because a stream may ask some as it goes."""

    def stream(
        self,
        source: PathLike | Sequence[PathLike] | Source | Camera | Feed,
        *,
        start: float | str | None = None,
        end: float | str | None = None,
        marks: Iterable[float | str] = (),
        realtime: bool = False,
        ask_at: Iterable[tuple[float | str, str]] = (),
        ask_every: tuple[float | str, str | Iterable[str]] | None = None,
    ) -> Events:
        """Watch a source, yielding what happens. Questions may be asked between events.

        A `MarkEvent` is yielded as the stream passes each of `marks`, or at its end. `ask_at` pairs
        times with questions, and `ask_every` a period with questions; their answers are yielded.
        A later source is placed after what the session has seen so far.
        """
        self._check_open()
        first, end = interval(start or 0, end)
        schedule = Schedule.of(marks, ask_at, ask_every)
        for question in schedule.questions:  # now, and not after an hour of watching
            check_question(self.model, question)
        opened = source if isinstance(source, Source | Camera | Feed) else Source(source)
        self.record.prepare_to_write(pictures=getattr(opened, "has_picture", True))
        if isinstance(opened, Source) and opened.has_words:
            self.record.meanings()
        stops = [time for time, _ in schedule.stops]
        events = self._streamer.run(opened, None if start is None else first, end, stops, realtime)
        return schedule.run(events, self._pipeline, self.ask)

    def push(
        self,
        frame: object = None,
        audio: object = None,
        text: str | None = None,
        time: float | None = None,
    ) -> list[Event]:
        """Add an RGB frame, 16 kHz sound or words at `time`, in seconds; return what happened.

        Frames that come faster than `fps` serve only to follow objects.
        Without a time, each follows the last.
        """
        self._check_open()
        self.record.prepare_to_write(pictures=frame is not None)
        return push.push(self._lane, self._pipeline, frame, audio, text, time)

    def add_alert(self, condition: str) -> None:
        """From now on, report each occurrence of `condition` as an `AlertEvent`, and its end."""
        self._lane.call(lambda: self._pipeline.alerts.add(condition))

    def remove_alert(self, condition: str) -> None:
        self._lane.call(lambda: self._pipeline.remove_alert(condition))

    def set_zones(self, zones: ZonesLike) -> None:
        """Use these zones from now on, in place of the earlier ones."""
        checked = checked_zones(zones)
        self._lane.call(lambda: self._pipeline.set_zones(checked))

    def set_masks(self, masks: Iterable[AreaLike]) -> None:
        """Hide these areas in place of the earlier ones, also in the pictures that there are."""
        checked = areas.checked(masks)
        self._lane.call(lambda: self._pipeline.set_masks(checked))
