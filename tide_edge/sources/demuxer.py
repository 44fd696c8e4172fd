"""Hands a container's packets to its tracks, and seeks to a late start."""

import itertools
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

import av

from tide_edge.sources.packets import stream_of
from tide_edge.sources.sound_file import SoundFileTrack
from tide_edge.sources.tracks import Item, Track, WordTrack

_SEEK_FROM = 60.0  # seconds; nearer starts are decoded up to, which works in every container
_INDEXED = {"mp4", "matroska"}  # a seek in these lands on a keyframe at or before the time
_MOST_WAITING = 2000  # packets


def demuxed(
    tracks: Sequence[Track], ahead: "deque[av.Packet[Any]]", *, is_live: bool
) -> Iterator[Item]:
    """`tracks` share a container. `ahead` holds the packets that were taken from it already."""
    first, container = tracks[0], tracks[0].stream.container
    if isinstance(first, SoundFileTrack):
        yield from first.items()
        return
    by_index, timeline = {track.stream.index: track for track in tracks}, first.timeline
    may_seek = not is_live and timeline.start - timeline.offset >= _SEEK_FROM
    may_seek &= bool(_INDEXED & set(container.format.name.split(",")))
    backlog = (ahead.popleft() for _ in iter(ahead.__len__, 0))
    try:
        packets = itertools.chain(backlog, container.demux([t.stream for t in tracks]))
        for packet in _led_by(first, packets):
            if track := by_index.get(stream_of(packet).index):
                yield from track.read(packet)
            if all(t.is_past_the_end for t in tracks if t is first or t.is_awaited):
                break
            if may_seek and first.has_stamps and not isinstance(first, WordTrack):
                may_seek = False
                if not first.shift:
                    ahead.clear()
                    time = (timeline.origin or 0) + timeline.start - 1
                    container.seek(int(time * av.time_base))
    except (av.error.FFmpegError, IndexError):  # PyAV trips on a track that damage made up
        first.damaged += 1
    for track in tracks:
        yield from track.finish()


def _led_by(lead: Track, packets: "Iterator[av.Packet[Any]]") -> "Iterator[av.Packet[Any]]":
    """Hold the other tracks back until the first frame, which comes late, gives the origin."""
    waiting: deque[av.Packet[Any]] = deque(maxlen=_MOST_WAITING)
    for packet in packets:
        if lead.timeline.origin is None and stream_of(packet).index != lead.stream.index:
            waiting.append(packet)
            continue
        yield packet
        while waiting and lead.timeline.origin is not None:
            yield waiting.popleft()
