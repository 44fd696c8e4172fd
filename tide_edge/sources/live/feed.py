"""The bounded queue between a live source and whatever perceives it."""

import dataclasses
import itertools
import threading
import time as wall
from collections import deque
from collections.abc import Callable

import cv2
import numpy as np

from tide_edge.errors import InputError, check_text
from tide_edge.events import Cause, WarningEvent
from tide_edge.sources.frames import Frame, Ticks, as_rgb
from tide_edge.sources.glimpses import Glimpses, shrunk
from tide_edge.sources.shots import Shot, Shutter
from tide_edge.sources.sound import RATE, Sound, as_pcm, pieces
from tide_edge.sources.tracks import Item
from tide_edge.support.exit_guard import using_opencv
from tide_edge.support.times import seconds
from tide_edge.units import Floats, Pixels, Words

_MOST_NOTES = 256  # words and warnings that may wait
_MOST_FRAMES = 256  # however small they are
_MOST_SHOTS, _SHOT_PIXELS = 16, 2**25  # that may wait; past either, every other one is dropped
_THUMBNAIL = (32, 32)


class Feed:
    """What a capture thread `put`s here, `Session.stream` takes. Putting never waits.

    When frames pile up, the one most like its neighbours is dropped, and never the newest.
    """

    def __init__(self) -> None:
        self.newest_frame: Frame | None = None  # of all frames, and without masks
        self.is_lost = False  # its source has dropped, and is being opened again
        self.is_handed_over = False  # it was closed for another source to go on from it at once
        self.reached = 0.0  # the latest time put
        self.dropped = 0  # frames
        self.on_news: Callable[[], None] = lambda: None  # called, with no lock held, on a change
        self._changed = threading.Condition()
        self._began: float | None = None
        self._ticks, self._due = Ticks(1.0), 0
        self._glimpses: Glimpses[Pixels] | None = None
        self._shutter: Shutter | None = None
        self._shots: deque[Shot] = deque()
        self._most_frames, self._most_bytes, self._most_sound = 2, 0, 30.0
        self._missing: Cause | None = None  # why frames are, before the next one
        self._frames: list[tuple[Frame, Floats]] = []
        self._taken: Floats | None = None  # a thumbnail of the last frame handed on
        self._sound: deque[Sound] = deque()
        self._lost_sound = 0.0
        self._words: deque[Words] = deque(maxlen=_MOST_NOTES)
        self._warnings: deque[WarningEvent] = deque(maxlen=_MOST_NOTES)
        self._closed = False
        self._failure: Exception | None = None

    def put(
        self,
        frame: object = None,
        audio: object = None,
        text: str | None = None,
        time: float | None = None,
    ) -> None:
        """Take what `Session.push` takes. The time defaults to the seconds since the first call."""
        pixels = None if frame is None else as_rgb(frame).copy()
        samples = None if audio is None else as_pcm(audio)
        text = None if text is None else check_text("the text", text)
        now = self.now() if time is None else seconds(time, "the time")
        if self._closed:
            raise InputError("the feed is closed")
        if text:
            self.add(Words(now, text, spoken=False))
        if pixels is not None:
            self.add(Frame(now, pixels))
        if samples is not None:
            began = max(0.0, now - len(samples) / RATE) if time is None else now
            for piece in pieces(Sound(began, samples)):
                self.add(piece)

    def close(self, failure: Exception | None = None) -> None:
        """End the stream, once what waits has been taken. A `failure` is then raised from it."""
        with self._changed:
            self._closed, self._failure = True, self._failure or failure
            self._changed.notify_all()
        self.on_news()

    def hand_over(self) -> None:
        """End the stream at once. What the model has yet to do waits for the next source."""
        self.is_handed_over = True
        self.close()

    def lose(self) -> None:
        """Say that the source has dropped. Whoever finds it again clears `is_lost`."""
        with self._changed:
            self.is_lost, self._missing = True, "camera lost"
            self._changed.notify_all()

    def now(self) -> float:
        with self._changed:
            self._began = wall.monotonic() if self._began is None else self._began
            return round(wall.monotonic() - self._began, 3)

    def set_pace(
        self,
        ticks: Ticks,
        frames: int,
        sound_seconds: float,
        *,
        glimpses: bool = False,
        shots: bool = False,
        room: int = 0,
    ) -> None:
        """Say which frames are wanted, and how many may wait, or more if they fit `room` bytes."""
        with self._changed:
            self._most_bytes = room
            self._ticks, self._most_frames, self._most_sound = ticks, frames, sound_seconds
            self._glimpses = Glimpses(ticks, shrunk) if glimpses else None
            self._shutter = Shutter(ticks) if shots else None
            for frame, _ in self._frames:
                self._shoot(frame)
            self._due = ticks.at_or_before(self._frames[-1][0].time) + 1 if self._frames else 0

    def add(self, item: Item | WarningEvent) -> None:
        with self._changed:
            if isinstance(item, WarningEvent):
                self._warnings.append(item)
            elif isinstance(item, Frame):
                self._add_frame(item)
                self._shoot(item)
            elif isinstance(item, Shot):
                self._add_shot(item)
            elif isinstance(item, Sound):
                self._sound.append(item)
                while item.time - self._sound[0].time > self._most_sound:
                    self._lost_sound += len(self._sound.popleft().samples) / RATE
            else:
                self._words.append(item)
            self.reached = max(self.reached, getattr(item, "time", 0.0))
            self._changed.notify_all()
        self.on_news()

    def rest(self, timeout: float, *, or_until_taken: bool = False) -> bool:
        """Let the capturing thread wait. Return whether to go on capturing."""
        with self._changed:
            self._changed.wait_for(
                lambda: self._closed or (or_until_taken and self.peek() is None), timeout
            )
            return not self._closed

    def await_news(self, timeout: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self.has_news, timeout)

    @property
    def has_news(self) -> bool:
        """Whether there is something to take, or the end has come."""
        return bool(self._closed or self._warnings or self.peek())

    def is_over(self) -> bool:
        """Return whether nothing more will come. If a failure is the reason, raise it."""
        with self._changed:
            is_over = self._closed and not self._warnings and self.peek() is None
        if is_over and self._failure:
            raise self._failure
        return is_over

    def peek(self) -> Item | None:
        with self._changed:
            heads: list[Item] = [queue[0] for queue in (self._words, self._sound) if queue]
            heads += [frame for frame, _ in self._frames[:1]]
            heads += itertools.islice(self._shots, 1)
            return min(heads, key=lambda item: item.time, default=None)

    def pop(self) -> Item | None:
        with self._changed:
            item = self.peek()
            if isinstance(item, Frame):
                self._taken = self._frames.pop(0)[1]
            elif isinstance(item, Shot):
                self._shots.popleft()
            elif item is not None:
                (self._sound if isinstance(item, Sound) else self._words).popleft()
            self._changed.notify_all()
            return item

    def warnings(self) -> list[WarningEvent]:
        with self._changed:
            found = list(self._warnings)
            self._warnings.clear()
            if self._lost_sound >= 5:
                found.append(
                    WarningEvent(f"too far behind; {self._lost_sound:.0f} s of sound lost")
                )
                self._lost_sound = 0.0
            return found

    @property
    def has_frame(self) -> bool:
        return bool(self._frames)

    def drop_backlog(self) -> None:
        """Leave only the newest frame."""
        with self._changed:
            while len(self._frames) > 1:
                self._drop(0)

    def _add_frame(self, frame: Frame) -> None:
        self.newest_frame, glimpses = frame, self._glimpses
        if frame.is_glimpse:
            self._enqueue(frame)
        elif (tick := self._ticks.at_or_before(frame.time)) >= self._due:
            self._due = tick + 1
            for time, pixels in glimpses.before(frame.time, frame.pixels) if glimpses else ():
                self._enqueue(Frame(time, pixels, is_glimpse=True))
            self._enqueue(frame)
        elif glimpses and glimpses.is_due(frame.time):
            glimpses.keep(frame.time, frame.pixels)

    def _shoot(self, frame: Frame) -> None:
        if self._shutter and self._shutter.takes(frame.time):
            self._add_shot(Shot.of(frame))

    def _add_shot(self, shot: Shot) -> None:
        self._shots.append(shot)
        if len(self._shots) > min(_MOST_SHOTS, max(2, _SHOT_PIXELS // shot.area)):
            self._shots = deque(list(self._shots)[::-2][::-1])

    @using_opencv()
    def _enqueue(self, frame: Frame) -> None:
        small = cv2.resize(frame.pixels, _THUMBNAIL, interpolation=cv2.INTER_AREA)
        if self._missing:
            frame, self._missing = dataclasses.replace(frame, follows=self._missing), None
        self._frames.append((frame, np.asarray(small, np.float32)))
        fitting = min(self._most_bytes // frame.pixels.nbytes, _MOST_FRAMES)
        if len(self._frames) > max(self._most_frames, fitting):
            looks = [look for _, look in self._frames]
            steps = [np.inf if self._taken is None else np.square(looks[0] - self._taken).sum()]
            steps += [
                np.square(after - before).sum() for before, after in itertools.pairwise(looks)
            ]
            self._drop(int(np.minimum(steps[:-1], steps[1:]).argmin()))

    def _drop(self, place: int) -> None:
        (gone, _), (frame, look) = self._frames[place : place + 2]
        follows = gone.follows or frame.follows or "dropped"
        self._frames[place : place + 2] = [(dataclasses.replace(frame, follows=follows), look)]
        self.dropped += 1
