"""Tells sound that really begins late, or has a gap, from sound whose clock is wrong.

Some cameras and remuxers stamp the sound hours away from the picture.
"""

import contextlib
from typing import Protocol

import av

from tide_edge.sources.container import Location
from tide_edge.sources.packets import stamp_of, stream_of
from tide_edge.support.cached_property import cached_property

FAR = 15.0  # seconds; smaller jumps of the sound's clock are believed
_NEAR = 5.0


class Skew(Protocol):
    def is_astray(self, track: int, stamp: float, time: float, *, is_first: bool) -> bool:
        """Whether the clock of a track of sound is wrong. It has jumped to `stamp`, or `time`."""

    def has_rejoined(self, time: float) -> bool:
        """Whether a clock that was astray, and now gives `time`, has turned out to be right."""


class _Lead(Protocol):
    @property
    def ends(self) -> float: ...


class PipeSkew:
    """In a stream, sound comes with the picture of the same time."""

    def __init__(self, picture: _Lead) -> None:
        self._picture = picture

    def is_astray(self, track: int, stamp: float, time: float, *, is_first: bool) -> bool:
        return abs(time - self._picture.ends) > FAR

    def has_rejoined(self, time: float) -> bool:
        """After a gap in both tracks, the sound may come a little before the picture."""
        return abs(time - self._picture.ends) < _NEAR


class FileSkew:
    """Goes by the first and last timestamps of each track, which take a pass over the file."""

    def __init__(self, location: Location, picture: int) -> None:
        self._location, self._picture = location, picture

    def is_astray(self, track: int, stamp: float, time: float, *, is_first: bool) -> bool:
        (start, end), (first, last) = (self._spans.get(n, (0, 0)) for n in (self._picture, track))
        if not is_first:
            return stamp > end + FAR and end > start
        is_apart = first > end or last < start
        return is_apart or abs(last - end) > abs((last - first) - (end - start))

    def has_rejoined(self, time: float) -> bool:
        return False

    @cached_property
    def _spans(self) -> dict[int, tuple[float, float]]:
        spans: dict[int, tuple[float, float]] = {}
        with self._location.open() as file, contextlib.suppress(av.error.FFmpegError, IndexError):
            for packet in file.demux():
                if (stamp := stamp_of(packet)) is not None:
                    first, last = spans.get(stream_of(packet).index, (stamp, stamp))
                    spans[stream_of(packet).index] = first, max(last, stamp)
        return spans
