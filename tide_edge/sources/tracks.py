"""Turns one track's packets into timed frames, sound or words."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import av
from av.video.reformatter import VideoReformatter

from tide_edge.sources.frames import Frame, Ticks, check_size
from tide_edge.sources.glimpses import SIDE, Glimpses
from tide_edge.sources.packets import stamp_of
from tide_edge.sources.picture import shot, shown
from tide_edge.sources.rolling_captions import Unroller
from tide_edge.sources.scaler import rgb_of, scaled
from tide_edge.sources.shots import Shot, Shutter
from tide_edge.sources.skew import FAR, Skew
from tide_edge.sources.skipper import Skipper
from tide_edge.sources.sound import Recutter, Sound
from tide_edge.sources.subtitles import cues_in
from tide_edge.support.times import LATEST, SLACK
from tide_edge.units import Pixels, Words

Item = Frame | Shot | Sound | Words

_RESTART = 1.0  # seconds; a longer step back is a clock that began again, as in joined recordings


def end_of(item: Item) -> float:
    return item.end if isinstance(item, Sound) else item.time


def order_of(item: Item) -> tuple[float, int]:
    """At one time, words come before the frame that they join, and its shot and sound after it."""
    return item.time, isinstance(item, Frame) + 2 * isinstance(item, Shot | Sound)


@dataclass
class Timeline:
    """What the tracks of one reading share: the part that is wanted, and where time begins."""

    start: float
    end: float
    offset: float = 0.0  # the time of the first frame, or else of the first sound
    origin: float | None = None  # the timestamp that time 0 would have


class Track(ABC):
    """A track that `leads` sets the origin. The others pass over what comes before it is known."""

    def __init__(
        self, stream: Any, timeline: Timeline, *, leads: bool, skew: Skew | None = None
    ) -> None:
        self.stream = stream
        self.timeline = timeline
        self.latest: float | None = None  # the time of the last thing decoded
        self.has_stamps = False
        self.damaged = 0  # packets
        self.shift = 0.0  # seconds added to a clock that began again or went astray
        self._leads, self._skew = leads, skew
        self._is_astray = False
        self._step = 0.0  # how long the last thing lasted

    @property
    def is_past_the_end(self) -> bool:
        return self.latest is not None and self.latest >= self.timeline.end - SLACK

    @property
    def ends(self) -> float:
        """When the last thing decoded is over."""
        return self.timeline.offset if self.latest is None else self.latest + self._step

    @property
    def is_awaited(self) -> bool:
        """Whether reading goes on until this track too is past the end."""
        return self.latest is not None

    def read(self, packet: "av.Packet[Any]") -> Iterator[Item]:
        try:
            decoded = self.stream.decode(packet)
        except av.error.FFmpegError:
            decoded = None
        self.damaged += packet.is_corrupt or decoded is None
        for piece in decoded or ():
            yield from self._convert(piece, packet)

    def finish(self) -> Iterator[Item]:
        """Yield what is held back."""
        yield from ()

    @abstractmethod
    def _convert(self, decoded: Any, packet: "av.Packet[Any]") -> Iterator[Item]: ...

    def _time(self, stamp: float | None, lasts: float) -> float | None:
        """Return the time for a timestamp, which may be missing, absurd or from a new clock."""
        timeline = self.timeline
        if timeline.origin is None:
            if not self._leads:
                return None
            timeline.origin = (stamp or 0.0) - timeline.offset
        expected = self.ends
        time = expected if stamp is None else stamp - timeline.origin + self.shift
        if stamp is not None and self._skew:
            time = self._believed(self._skew, stamp, time)
        if time > LATEST or (self.latest is not None and time < self.latest - _RESTART):
            self.shift += expected - time
            time = expected
        self.has_stamps |= stamp is not None
        self.latest = time if self.latest is None else max(self.latest, time)
        self._step = lasts
        return self.latest

    def _believed(self, skew: Skew, stamp: float, time: float) -> float:
        """Where the clock jumps away from the picture's, go on as if it had not."""
        index, is_first = self.stream.index, self.latest is None
        if abs(time - self.ends) > FAR and skew.is_astray(index, stamp, time, is_first=is_first):
            self.shift, self._is_astray = self.shift + self.ends - time, True
            return self.ends
        if self._is_astray and skew.has_rejoined(time - self.shift):
            time, self.shift, self._is_astray = time - self.shift, 0.0, False
        return time


class PictureTrack(Track):
    """Gives the first frame of each tick, and any `shots`.

    A tick with no frame gives nothing, unless the picture left on show has not been given.
    """

    def __init__(
        self,
        stream: av.VideoStream,
        timeline: Timeline,
        fps: float,
        *,
        side: int | None = None,
        glimpses: bool = False,
        shots: bool = False,
        may_read_ahead: bool = False,
    ) -> None:
        super().__init__(stream, timeline, leads=True)
        self._side = side
        self._skipper = Skipper(stream, self._tick_of, may_hold=may_read_ahead)
        self._furthest = -math.inf  # of the packets' timestamps
        self._ticks = Ticks(fps, timeline.start)
        self._glimpses = Glimpses(self._ticks, _shrunk) if glimpses else None
        self._shutter, self._scaler = Shutter(self._ticks) if shots else None, VideoReformatter()
        self._lasts = 1 / float(stream.guessed_rate or 25)
        self._due = 0
        self._unseen: av.VideoFrame | None = None

    def read(self, packet: "av.Packet[Any]") -> Iterator[Item]:
        stamp = stamp_of(packet)
        if stamp is not None and self._furthest - _RESTART <= stamp <= self._absurd:
            self._furthest = max(self._furthest, stamp)
        elif packet.size:  # an empty one ends the stream
            self._skipper.stop()
        return self._decode(self._skipper.add(packet))

    def finish(self) -> Iterator[Item]:
        return self._decode(self._skipper.release())

    @property
    def _absurd(self) -> float:
        return math.inf if self.timeline.origin is None else self.timeline.origin + LATEST

    def _tick_of(self, stamp: float) -> int | None:
        origin = self.timeline.origin
        ticks = self._glimpses.halves if self._glimpses else self._ticks
        ticks = self._shutter.beats if self._shutter else ticks
        return None if origin is None else ticks.at_or_before(stamp - origin)

    def _decode(self, packets: "Iterator[av.Packet[Any]]") -> Iterator[Item]:
        for packet in packets:
            if self.is_past_the_end:
                return
            yield from super().read(packet)
            if self.damaged or self.shift:
                self._skipper.stop()

    def _convert(self, decoded: av.VideoFrame, packet: "av.Packet[Any]") -> Iterator[Item]:
        check_size(decoded.height, decoded.width)
        if decoded.interlaced_frame:  # its two fields may be two packets
            self._skipper.stop()
        lasts = float(decoded.duration * (decoded.time_base or 0)) or self._lasts
        time = self._time(None if decoded.pts is None else decoded.time, lasts) or 0.0
        tick = self._ticks.at_or_before(time)
        if tick > self._due and self._unseen is not None:
            yield from self._give(self._unseen, self._due)
        self._unseen = decoded
        if tick >= self._due and not self.is_past_the_end:
            yield from self._give(decoded, tick)
        elif self._glimpses and self._glimpses.is_due(time):
            self._glimpses.keep(self._glimpses.halves.time_of(2 * tick + 1), decoded)
        if self._shutter and not self.is_past_the_end and self._shutter.takes(time):
            yield shot(round(time, 6), decoded, self.stream, self._scaler)

    def _give(self, frame: av.VideoFrame, tick: int) -> Iterator[Item]:
        self._due, self._unseen = tick + 1, None
        if (time := self._ticks.time_of(tick)) < self.timeline.end - SLACK:
            for at, between in self._glimpses.before(time, frame) if self._glimpses else ():
                yield replace(shown(at, between, self.stream, self._side), is_glimpse=True)
            yield shown(time, frame, self.stream, self._side)


def _shrunk(frame: av.VideoFrame) -> Pixels:
    return rgb_of(scaled(frame, SIDE, SIDE))


class SoundTrack(Track):
    def __init__(
        self, stream: av.AudioStream, timeline: Timeline, *, leads: bool, skew: Skew | None = None
    ) -> None:
        super().__init__(stream, timeline, leads=leads, skew=skew)
        self._recutter = Recutter(max(timeline.start, timeline.offset), timeline.end)

    def finish(self) -> Iterator[Item]:
        return self._recutter.finish()

    def _convert(self, decoded: av.AudioFrame, packet: "av.Packet[Any]") -> Iterator[Item]:
        return self.add(None if decoded.pts is None else decoded.time, decoded)

    def add(self, stamp: float | None, decoded: av.AudioFrame) -> Iterator[Item]:
        time = self._time(stamp, decoded.samples / decoded.sample_rate)
        try:
            yield from () if time is None else self._recutter.add(time, decoded)
        except av.error.FFmpegError:  # a damaged header can name any rate and channels
            self.damaged += 1


class SoundClock(Track):
    """Only tells how long the sound lasts, where subtitles stand in for it."""

    @property
    def is_awaited(self) -> bool:
        return False

    def read(self, packet: "av.Packet[Any]") -> Iterator[Item]:
        return self._convert(None, packet)

    def _convert(self, decoded: None, packet: "av.Packet[Any]") -> Iterator[Item]:
        if packet.size:
            self._time(stamp_of(packet), float((packet.duration or 0) * (packet.time_base or 0)))
        yield from ()


class WordTrack(Track):
    """Gives each subtitle as it appears."""

    def __init__(self, stream: Any, timeline: Timeline) -> None:
        super().__init__(stream, timeline, leads=False)
        self._unroller = Unroller()

    def _convert(self, decoded: Any, packet: "av.Packet[Any]") -> Iterator[Item]:
        for cue in cues_in(packet, decoded):
            time, text = self._time(cue.t0, 0.0), self._unroller.fresh(cue.t0, cue.t1, cue.text)
            if time is not None and text:
                yield from words_within(self.timeline, time, time + cue.t1 - cue.t0, text)


def words_within(timeline: Timeline, t0: float, t1: float, text: str) -> Iterator[Words]:
    if t0 < timeline.end and max(t1, math.nextafter(t0, math.inf)) > timeline.start:
        yield Words(round(max(t0, timeline.start), 6), text)
