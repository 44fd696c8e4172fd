"""How far a session's stream has come, and where in time something that is pushed belongs."""

import dataclasses
from dataclasses import dataclass

from tide_edge.errors import InputError
from tide_edge.sources.frames import Frame, Ticks
from tide_edge.sources.sound import Sound
from tide_edge.sources.tracks import Item, end_of, order_of
from tide_edge.support.times import SLACK, seconds
from tide_edge.units import State


@dataclass(frozen=True)
class Incoming:
    """An item, in the session's time, and the ticks at which its source's frames are sampled."""

    item: Item
    ticks: Ticks
    order: tuple[float, int] | None = None  # in its source, unless it was pushed


@dataclass
class Place:
    """How far a source has been watched. Times are its own."""

    source: str  # the bookmark that it was saved with
    start: float
    offset: float  # added to give the session's time
    last: tuple[float, int] = (-1.0, 0)  # the order of the last item taken

    def incoming(self, item: Item, fps: float) -> Incoming:
        moved = dataclasses.replace(item, time=round(item.time + self.offset, 6))
        return Incoming(moved, Ticks(fps, self.start + self.offset), order_of(item))


class Clock:
    def __init__(self) -> None:
        self.time = 0.0  # the latest that the stream has reached
        self.first_time: float | None = None
        self.place: Place | None = None  # of the last source, if that was a recording
        # Whether the last source was a camera, whose time goes on unwatched.
        self.keeps_time = False
        self._next_frame = 0.0  # when one is due
        self._pushed = 0.0  # the time of the last frame or words
        self._sound: tuple[float, float] | None = None  # when the last began and ended

    @property
    def next_time(self) -> float:
        """The time at which another source would begin."""
        return max(self.time, self._next_frame)

    def is_frame_due(self, time: float) -> bool:
        return time >= self._next_frame - SLACK

    def reach(self, time: float, *, pushed: bool = False) -> None:
        self.time = max(self.time, time)
        if pushed:
            self._pushed = time

    def skip_to(self, time: float) -> None:
        """Have whatever comes next begin no earlier than this."""
        self._next_frame = max(self._next_frame, time)

    def note(self, incoming: Incoming) -> None:
        """Move on past an item that has been taken."""
        item, ticks = incoming.item, incoming.ticks
        self.first_time = item.time if self.first_time is None else self.first_time
        self.reach(end_of(item))
        if isinstance(item, Sound):
            self._sound = (item.time, item.end)
        elif isinstance(item, Frame):
            self._pushed = max(self._pushed, item.time)
            self._next_frame = ticks.time_of(ticks.at_or_before(item.time) + 1)
        if self.place and incoming.order:
            self.place.last = max(self.place.last, incoming.order)

    def times_for(
        self, time: float | None, *, frame: bool, sound: bool, words: bool
    ) -> tuple[float, float]:
        """Return the time of a push, and of its sound. Sound has its own clock, which may lag."""
        sound_began, sound_ended = self._sound or (0.0, self.time)
        if time is not None:
            is_sound_alone = sound and not frame and not words
            last = max(0.0 if is_sound_alone else self._pushed, sound_began * sound)
            if time < last - SLACK:
                raise InputError(f"time went backwards, from {last:g} s to {time:g} s")
        elif not frame:
            return self.time, sound_ended
        elif sound and self._sound is not None:
            time = max(sound_ended, self._pushed)
        else:
            time = self.next_time
        return time, time

    def state(self) -> State:
        return {
            "time": self.time,
            "first_time": self.first_time,
            "next_frame": self._next_frame,
            "pushed": self._pushed,
            "sound": self._sound,
            "keeps_time": self.keeps_time,
        }

    def restore(self, state: State) -> None:
        self.time, self.first_time = seconds(state["time"]), state["first_time"]
        self._next_frame, self._pushed = float(state["next_frame"]), float(state["pushed"])
        self._sound = tuple(state["sound"]) if state["sound"] else None
        self.keeps_time = bool(state["keeps_time"])
