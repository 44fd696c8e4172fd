"""Spares the decoder the frames that sampling would throw away. The frames given stay the same.

A frame is not decoded if no other refers to it, or if a key frame comes before the next frame that
is wanted. Timestamps say which are wanted.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

import av
from av.bitstream import BitStreamFilterContext

from tide_edge.sources.packets import stamp_of

_MOST_HELD, _MOST_BYTES = 600, 2**25  # packets, and their size
_IDR_UNITS = {"h264": "5", "hevc": "19-20"}  # other key frames let later frames refer back
_CLEAN_KEYS = {"vp8", "vp9", "av1"}


class Skipper:
    """Packets pass through it on their way to the decoder.

    `tick_of` places a timestamp. Only if it `may_hold` packets can it wait for the next key frame.
    """

    def __init__(
        self, stream: av.VideoStream, tick_of: Callable[[float], int | None], *, may_hold: bool
    ) -> None:
        self._stream, self._tick_of = stream, tick_of
        codec = stream.codec_context.codec
        self._has_clean_keys = codec.intra_only or codec.canonical_name in _CLEAN_KEYS
        self._idr_units = _IDR_UNITS.get(codec.canonical_name)
        self._may_hold = may_hold and (self._has_clean_keys or bool(self._idr_units))
        self._has_spare_frames = codec.canonical_name == "h264" or _is_flat_hevc(stream)
        self._is_on = True
        self._held: list[tuple[av.Packet[Any], float, int | None]] = []
        self._bytes = 0
        self._stamps: dict[int, tuple[float, float]] = {}  # the first and the last of each tick

    def stop(self) -> None:
        """Decode everything from now on."""
        self._is_on = False

    def add(self, packet: "av.Packet[Any]") -> "Iterator[av.Packet[Any]]":
        """Yield what to decode now. Decode each packet before taking the next."""
        stamp = stamp_of(packet)
        tick = None if stamp is None else self._tick_of(stamp)
        if stamp is not None and tick is not None:
            first, last = self._stamps.get(tick, (math.inf, -math.inf))
            self._stamps[tick] = (min(first, stamp), max(last, stamp))
        if self._held and packet.is_keyframe and self._starts_afresh(packet):
            yield from self.release(is_closed=True)
        self._held.append((packet, stamp or 0.0, tick))
        self._bytes += packet.size
        is_full = len(self._held) >= _MOST_HELD or self._bytes >= _MOST_BYTES
        if is_full or tick is None or not (self._is_on and self._may_hold):
            yield from self.release()

    def release(self, *, is_closed: bool = False) -> "Iterator[av.Packet[Any]]":
        """Yield what is held. If that `is_closed`, no later frame refers to any of it."""
        held, self._held, self._bytes = self._held, [], 0
        wanted = [self._is_wanted(stamp, tick) for _, stamp, tick in held]
        needed = max((index + 1 for index, is_so in enumerate(wanted) if is_so), default=0)
        for index, (packet, _, _) in enumerate(held):
            if self._is_on and is_closed and index >= needed and not packet.is_corrupt:
                continue
            if self._has_spare_frames:
                is_spare = self._is_on and not wanted[index]
                self._stream.codec_context.skip_frame = "NONREF" if is_spare else "DEFAULT"
            yield packet
        self._stamps = dict(sorted(self._stamps.items())[-3:])

    def _is_wanted(self, stamp: float, tick: int | None) -> bool:
        """Whether the frame may be the first of its tick, or stay on show through the next."""
        if tick is None:
            return True
        first, last = self._stamps.get(tick, (stamp, stamp))
        return stamp == first or (stamp == last and tick + 1 not in self._stamps)

    def _starts_afresh(self, key: "av.Packet[Any]") -> bool:
        if not self._idr_units:
            return self._has_clean_keys
        try:
            only_idr = BitStreamFilterContext(
                f"filter_units=pass_types={self._idr_units}", self._stream
            )
            return bool(only_idr.filter(av.Packet(bytes(key))))
        except av.error.FFmpegError:
            return False


def _is_flat_hevc(stream: av.VideoStream) -> bool:
    """With several temporal layers, a "non-reference" frame may still serve a higher layer."""
    record = stream.codec_context.extradata or b""  # ISO/IEC 14496-15, 8.3.3.1
    is_record = stream.codec_context.name == "hevc" and len(record) > 21 and record[0] == 1
    return is_record and record[21] >> 3 & 7 == 1
