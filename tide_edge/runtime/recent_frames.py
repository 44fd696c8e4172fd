"""The frames that were taken last, so that a unit can be shown when it is reported."""

from collections import deque

from tide_edge.runtime.segment_queue import MOST_WAITING
from tide_edge.sources.frames import Frame, ShrunkFrame, fit
from tide_edge.support.times import SLACK
from tide_edge.units import Pixels

_MOST_WHOLE = 8
_THUMBNAIL = 128  # pixels, on the longer side


class RecentFrames:
    """A live stream's units may wait for the KV cache, so its older frames stay as thumbnails."""

    def __init__(self, in_unit: int) -> None:
        self.is_live = False
        self._whole: deque[Frame] = deque(maxlen=min(in_unit + 1, _MOST_WHOLE))
        self._small: deque[Frame] = deque(maxlen=2 * MOST_WAITING)

    def add(self, frame: Frame) -> None:
        if self.is_live and len(self._whole) == self._whole.maxlen:
            oldest = self._whole[0]
            self._small.append(Frame(oldest.time, fit(oldest.pixels, _THUMBNAIL, _THUMBNAIL)))
        self._whole.append(frame)

    def at(self, time: float) -> Pixels | None:
        whole = self._whole.copy()  # first, as a frame is among the small before it leaves these
        frames = sorted([*whole, *self._small.copy()], key=lambda frame: frame.time)
        frame = next((frame for frame in frames if frame.time >= time - SLACK), None)
        if isinstance(frame, ShrunkFrame):
            return frame.at_full_size()
        return frame.pixels if frame else None
