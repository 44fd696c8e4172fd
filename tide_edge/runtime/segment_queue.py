"""The bounded queue of encoded segments that wait for the KV cache."""

import itertools
from collections import deque
from dataclasses import dataclass

from tide_edge.units import Present, Segment

MOST_WAITING = 64  # segments


@dataclass(eq=False)
class Mark:
    """Holds back the segments behind it, so that a question can be asked about this moment."""

    time: float
    present: Present


class SegmentQueue:
    def __init__(self) -> None:
        self._entries: deque[Segment | Mark] = deque()

    def __bool__(self) -> bool:
        return bool(self._entries)

    @property
    def head(self) -> Segment | Mark | None:
        try:
            return self._entries[0]
        except IndexError:  # which a test beforehand would not rule out, as any thread may look
            return None

    @property
    def is_full(self) -> bool:
        """Whether one more would push out something that is not a repeat."""
        return sum(not _is_repeat(one) for one in self.segments()) >= MOST_WAITING - 1

    def segments(self) -> list[Segment]:
        return [entry for entry in self._entries.copy() if isinstance(entry, Segment)]

    def add(self, entry: Segment | Mark) -> Segment | None:
        """Return the segment that had to go to make room, if one did."""
        self._entries.append(entry)
        waiting = self.segments()
        if len(waiting) <= MOST_WAITING:
            return None
        dropped = min(itertools.pairwise(waiting), key=lambda pair: _worth(*pair))[0]
        self._entries = deque(one for one in self._entries if one is not dropped)
        return dropped

    def pop(self) -> None:
        self._entries.popleft()

    def remove_marks(self) -> None:
        self._entries = deque(self.segments())

    def remove_segments(self) -> None:
        """A mark stays, with nothing to show. It is the same object, or it would count as new."""
        marks = [entry for entry in self._entries if isinstance(entry, Mark)]
        for mark in marks:
            mark.present = Present(mark.time, Segment(mark.time, mark.time))
        self._entries = deque(marks)


def _is_repeat(segment: Segment) -> bool:
    is_old = all(picture.is_repeat for picture in segment.pictures)
    return is_old and not (segment.has_sound_or_words or segment.follows_gap)


def _worth(segment: Segment, following: Segment) -> tuple[bool, bool, bool]:
    """A repeat is missed least, then a picture that the next repeats, and sound or words most."""
    kept = {picture.serial for picture in following.pictures}
    is_alone = any(one.serial not in kept for one in segment.pictures)
    return not _is_repeat(segment), segment.has_sound_or_words, is_alone
