"""Reads a video file or URL lazily, one frame for each tick of the sampling clock."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition

from tide_edge.errors import InputError
from tide_edge.events import WarningEvent
from tide_edge.media.frames import Frame, Ticks
from tide_edge.media.picture import upright_rgb
from tide_edge.times import SLACK, clock

_URL = re.compile(r"[a-zA-Z][\w+.-]+://")
_TEXT_FORMATS = {"tty", "bin", "xbin", "adf", "idf"}  # FFmpeg would draw these as pictures
_NETWORK_TIMEOUT = 20.0
_SEEK_FROM = 60.0  # seconds; nearer starts are decoded up to, which works in every container


class Video:
    """Times count from the first frame. Opening checks that there is a picture to read."""

    def __init__(self, source: str | os.PathLike[str]) -> None:
        location = os.fspath(source)
        # A URL's password and query may be secret.
        is_url = bool(_URL.match(location))
        self.name = re.sub(r"(?<=://).*@|\?.*", "", location) if is_url else location
        self._container = self._open(location, is_url)
        try:
            self._stream = self._picture_stream()
        except InputError:
            self.close()
            raise
        self._stream.thread_type = "AUTO"
        self._damaged = 0

    @property
    def duration(self) -> float | None:
        """What the file claims, which may be wrong; good for a progress bar."""
        if self._stream.duration and self._stream.time_base:
            return float(self._stream.duration * self._stream.time_base)
        return self._container.duration / av.time_base if self._container.duration else None

    def close(self) -> None:
        self._container.close()

    def sample(self, fps: float, start: float, end: float) -> Iterator[Frame | WarningEvent]:
        """Yield the first frame of each tick from `start` until before `end`.

        A tick with no frame yields nothing, unless the picture left on show has not been yielded.
        """
        ticks, due, last = Ticks(fps, start), 0, None
        unseen: av.VideoFrame | None = None
        for last, frame in self._timed(start):
            tick = ticks.at_or_before(last)
            if tick > due and unseen is not None and ticks.time_of(due) < end:
                yield Frame(ticks.time_of(due), upright_rgb(unseen, self._stream))
                due += 1
            if last >= end - SLACK:
                break
            unseen = frame
            if tick >= due:
                yield Frame(ticks.time_of(tick), upright_rgb(frame, self._stream))
                due, unseen = tick + 1, None
        if last is None:
            raise InputError(f"no frame of {self.name} can be decoded")
        if not due:
            raise InputError(f"{self.name} ends at {clock(last)}, before the start, {clock(start)}")
        if self._damaged:
            yield WarningEvent(f"{self.name} is damaged; it was read as far as {clock(last)}")

    def _open(self, location: str, is_url: bool) -> InputContainer:
        try:
            if is_url:
                return av.open(location, timeout=_NETWORK_TIMEOUT, metadata_errors="replace")
            path = Path(location).absolute()
            if path.is_file() and not path.stat().st_size:
                raise InputError(f"{self.name} is empty")
            # `file:` keeps a colon in the name from being read as a protocol.
            local = {"protocol_whitelist": "file"}
            return av.open(f"file:{path}", options=local, metadata_errors="replace")
        except av.error.InvalidDataError:
            raise InputError(f"{self.name} is not a video, or its header is damaged") from None
        except (av.error.FFmpegError, OSError) as error:
            raise InputError(f"cannot open {self.name}: {error.strerror}") from None

    def _picture_stream(self) -> av.VideoStream:
        if self._container.format.name in _TEXT_FORMATS:
            raise InputError(f"{self.name} is not a video")
        streams = self._container.streams
        pictures = [s for s in streams.video if not s.disposition & Disposition.attached_pic]
        if not pictures:
            holds = "sound but no picture" if streams.audio else "no picture"
            raise InputError(f"{self.name} is not a video: it holds {holds}")
        best = streams.best("video")
        stream = next((s for s in pictures if best and s.index == best.index), pictures[0])
        if stream.codec_context is None:
            raise InputError(f"FFmpeg has no decoder for the video in {self.name}")
        return stream

    def _timed(self, start: float) -> Iterator[tuple[float, av.VideoFrame]]:
        """Yield frames with their times, skipping ahead to near `start` where that is safe."""
        step = 1 / float(self._stream.guessed_rate or 25)
        origin, latest = None, -step
        for frame in self._decoded():
            stamp = np.nan if frame.pts is None else frame.time
            if origin is None:
                origin = 0.0 if np.isnan(stamp) else stamp
                if start >= _SEEK_FROM and not np.isnan(stamp):
                    self._seek(origin + start)
            if stamp - origin < latest - 1:  # the clock started again, as in joined recordings
                origin = stamp - latest - step
            latest = latest + step if np.isnan(stamp) else max(latest, stamp - origin)
            yield latest, frame

    def _seek(self, time: float) -> None:
        # These containers have an index, so a seek lands on a keyframe at or before the time.
        if {"mp4", "matroska"} & set(self._container.format.name.split(",")):
            self._container.seek(int(time * av.time_base))

    def _decoded(self) -> Iterator[av.VideoFrame]:
        try:
            for packet in self._container.demux(self._stream):
                self._damaged += packet.is_corrupt
                try:
                    yield from self._stream.decode(packet)
                except av.error.FFmpegError:
                    self._damaged += 1
        except av.error.FFmpegError:
            self._damaged += 1
