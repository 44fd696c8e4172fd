"""What a demuxed packet says of itself."""

from typing import Any

import av
from av.stream import Stream


def stamp_of(packet: "av.Packet[Any]") -> float | None:
    return None if packet.pts is None else float(packet.pts * (packet.time_base or 0))


def stream_of(packet: "av.Packet[Any]") -> Stream:
    """Only a packet that was made by hand has none."""
    stream: Stream | None = packet.stream
    assert stream is not None
    return stream
