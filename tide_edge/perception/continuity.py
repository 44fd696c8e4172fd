"""Tells a gap in a stream from the ordinary time between two frames."""

from collections import deque

from tide_edge.events import Cause, GapEvent
from tide_edge.sources.frames import Frame
from tide_edge.sources.sound import Sound
from tide_edge.sources.tracks import Item
from tide_edge.support.times import INSTANT

_MISSED = 3  # frames, and as many steps show that a source is slow by nature


class Continuity:
    """Frames show that a stream is being watched. Sound does only where there are none."""

    def __init__(self, period: float) -> None:
        self.reached: float | None = None  # up to which all is watched, or in a gap that is over
        self.outage: GapEvent | None = None  # a gap that goes on
        self._period = period
        self._last_frame: float | None = None
        self._steps: deque[float] = deque(maxlen=_MISSED)

    def leads(self, item: Item) -> bool:
        return isinstance(item, Frame) or (isinstance(item, Sound) and self._last_frame is None)

    def patience(self, least: float) -> float:
        """Return the seconds of silence that make a gap."""
        usual = min(self._steps) if len(self._steps) == _MISSED else 0.0
        return max(least, _MISSED * self._period, _MISSED * usual)

    def gap_before(self, item: Item, least: float) -> GapEvent | None:
        """Return the gap that a leading item ends. An outage is none if its frames came late."""
        if self.reached is None:
            return None
        told = item.follows if isinstance(item, Frame) else None
        if told == "damaged":
            return GapEvent(min(self.reached, item.time - INSTANT), item.time, told)
        cause = self.outage.cause if self.outage else told or "stalled"
        is_sure = told or cause != "stalled"
        enough = self._period / 2 if is_sure else self.patience(least) - self._period
        return (
            GapEvent(self.reached, item.time, cause) if item.time > self.reached + enough else None
        )

    def note(self, item: Item) -> None:
        """Move on past a leading item."""
        if isinstance(item, Frame) and not item.is_glimpse:
            if self._last_frame is not None:
                self._steps.append(item.time - self._last_frame)
            self._last_frame = item.time
        end = item.end if isinstance(item, Sound) else item.time + self._period
        self.reached, self.outage = round(end, 6), None

    def interrupt(self, cause: Cause, until: float) -> GapEvent:
        """Begin an outage, or make it longer. Precondition: one of another cause was closed."""
        self.reached = until if self.reached is None else self.reached
        self.outage = GapEvent(self.reached, round(max(self.reached, until), 3), cause)
        return self.outage

    def begin_source(self) -> None:
        """The next source may have no picture, or another pace."""
        self._last_frame = None
        self._steps.clear()

    def close(self) -> GapEvent | None:
        """End any outage where it stands, and return it."""
        outage, self.outage = self.outage, None
        self.reached = outage.t1 if outage else self.reached
        return outage
