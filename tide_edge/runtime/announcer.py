"""Passes each alert and end on: to any herald, the archive, and the session's events."""

from collections.abc import Callable, Iterable

from tide_edge.archive.recorder import Recorder
from tide_edge.events import AlertEndEvent, AlertEvent
from tide_edge.runtime.event_stream import EventStream

Herald = Callable[[AlertEvent | AlertEndEvent], None]


class Announcer:
    """Perception calls it for objects, and the model's thread for the rest."""

    def __init__(self, recorder: Recorder | None, events: EventStream) -> None:
        self.herald: Herald | None = None
        self._recorder, self._events = recorder, events

    def __call__(self, alerts: Iterable[AlertEvent | AlertEndEvent]) -> None:
        """The herald is first, so that a kill cannot keep an archived alert from it."""
        herald, recorder = self.herald, self._recorder
        for alert in alerts:
            # After a kill, part of a stream is judged a second time.
            if herald and not (recorder and recorder.is_told(alert)):
                herald(alert)
            if recorder:
                recorder.add_event(alert, is_told=herald is not None)
            self._events.publish(alert)
