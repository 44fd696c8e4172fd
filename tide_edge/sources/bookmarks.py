"""Recognises a recording again, after it has been moved, has grown or has been finalised."""

import contextlib
import hashlib
import json
from collections.abc import Sequence
from dataclasses import astuple, dataclass

import av

from tide_edge.errors import InputError
from tide_edge.sources.container import Location, picture_track

_BYTES = 2**18


@dataclass(frozen=True)
class Bookmark:
    """One part of a source. A recorder rewrites a file's header at the end, but not its packets."""

    name: str
    offset: float  # the time at which the part begins
    size: int  # of the beginning of its main track
    digest: str  # of that
    is_of_file: bool = False  # then the digest is of the file's own beginning

    def is_in(self, location: Location) -> bool:
        if self.is_of_file:
            return location.fingerprint() == self.digest
        return hashlib.sha256(_beginning(location)[: self.size]).hexdigest() == self.digest


def of(part: Location, offset: float) -> str:
    if not part.is_file:
        return part.name
    data = _beginning(part)
    mark = Bookmark(part.path.name, offset, len(data), hashlib.sha256(data).hexdigest())
    return json.dumps(astuple(mark))


def find(saved: str, parts: Sequence[Location]) -> tuple[int, float] | None:
    """Return which of the parts a saved bookmark is in, and the time at which that begins."""
    if not saved.startswith("["):  # a URL
        return (0, 0.0) if parts[0].name == saved else None
    mark = Bookmark(*json.loads(saved))
    for index, part in enumerate(parts):
        # Among several, the name counts too, as two pictures of a still scene may be the same.
        is_meant = len(parts) == 1 or mark.name in (part.path.name, "")
        if part.is_file and is_meant and mark.is_in(part):
            return index, mark.offset
    return None


def _beginning(location: Location) -> bytes:
    data = bytearray()
    with contextlib.suppress(InputError, av.error.FFmpegError, IndexError), location.open() as file:
        for packet in file.demux(picture_track(file, location.name) or file.streams.audio[0]):
            data += bytes(packet)
            if len(data) >= _BYTES:
                break
    return bytes(data[:_BYTES])
