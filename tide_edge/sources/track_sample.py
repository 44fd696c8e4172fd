"""Takes a sample of a source's sound and subtitle tracks, to choose among them by content."""

import contextlib
import itertools
from collections import deque
from collections.abc import Iterable
from typing import Any

import av
import numpy as np
from av.container import InputContainer
from av.subtitles.stream import SubtitleStream

from tide_edge.sources.packets import stamp_of, stream_of
from tide_edge.sources.sound import RATE, Recutter
from tide_edge.sources.subtitles import Cue, cues_in
from tide_edge.units import Floats

_WINDOWS, _WINDOW = 8, 8.0  # spread over a file, and the seconds in each
_LOOK_AHEAD = 3.0  # seconds of a source that can be read only once
_MOST_PACKETS = 20_000  # in a window


class Sample:
    """Its tracks are decoded on demand, so the container must stay open."""

    def __init__(self, container: InputContainer, *, is_file: bool) -> None:
        self.is_spread = is_file  # whether it stands for the whole, and not just the beginning
        self.read_ahead: deque[av.Packet[Any]] = deque()  # what the real reading has yet to take
        self._container = container
        self._packets: dict[int, dict[tuple[Any, ...], av.Packet[Any]]] = {}
        length = (container.duration or 0) / av.time_base
        if not is_file:
            self._read(_LOOK_AHEAD)
        elif length <= _WINDOWS * _WINDOW:
            self._read(_WINDOWS * _WINDOW)
        else:
            for time in np.linspace(0, length - _WINDOW, _WINDOWS):
                with contextlib.suppress(av.error.FFmpegError):
                    container.seek((container.start_time or 0) + int(time * av.time_base))
                self._read(_WINDOW)

    def sound(self, index: int) -> Floats:
        stream, recutter, time = self._container.streams[index], Recutter(), 0.0
        assert isinstance(stream, av.AudioStream)
        pieces = [np.empty(0, np.float32)]
        for packet in self._of(index):
            with contextlib.suppress(av.error.FFmpegError):
                for frame in stream.decode(packet):
                    pieces += [sound.samples for sound in recutter.add(time, frame)]
                    time += frame.samples / (frame.sample_rate or RATE)
        stream.codec_context.flush_buffers()
        return np.concatenate(pieces)

    def cues(self, index: int) -> list[Cue]:
        stream, cues = self._container.streams[index], []
        assert isinstance(stream, SubtitleStream)
        for packet in self._of(index):
            with contextlib.suppress(av.error.FFmpegError):
                cues += [cue for one in stream.decode(packet) for cue in cues_in(packet, one)]
        return cues

    def _of(self, index: int) -> "Iterable[av.Packet[Any]]":
        return self._packets.get(index, {}).values()

    def _read(self, seconds: float) -> None:
        began: dict[int, float] = {}
        with contextlib.suppress(av.error.FFmpegError, IndexError):
            for packet in itertools.islice(self._container.demux(), _MOST_PACKETS):
                if not packet.size:
                    continue
                stream, time = stream_of(packet), stamp_of(packet) or 0.0
                if not self.is_spread:
                    self.read_ahead.append(packet)
                if stream.type in ("audio", "subtitle"):  # two windows may overlap
                    self._packets.setdefault(stream.index, {})[packet.pts, packet.pos] = packet
                # A seek lands on a key frame, which may be long before the sound that follows.
                is_over = time - began.setdefault(stream.index, time) >= seconds
                if is_over and stream.type != "subtitle":
                    return
