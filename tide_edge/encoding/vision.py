"""Turns frames into pictures, and encodes only those that show something new."""

import copy
import dataclasses
from collections.abc import Sequence

import numpy as np

from tide_edge.encoding.change import ChangeDetector
from tide_edge.families.loaded import LoadedModel
from tide_edge.sources.frames import Frame, resize
from tide_edge.units import Picture, State


def prepared(model: LoadedModel, frame: Frame) -> Frame:
    """Return a copy at the size that the model takes."""
    size = model.family.picture_size(*frame.pixels.shape[:2])
    return Frame(frame.time, resize(frame.pixels, *size))


def encode_frames(model: LoadedModel, frames: Sequence[Frame], serial: int = 0) -> Picture:
    """Encode prepared frames as one picture."""
    family, size = model.family, frames[-1].pixels.shape[:2]
    padded = [*frames, *[frames[-1]] * (family.frames_per_picture - len(frames))]
    # The two frames of a pair differ in size where the stream's size changes.
    pixels = np.stack([resize(frame.pixels, *size) for frame in padded])
    rows = np.concatenate([model.encode(part) for part in family.parts(pixels)])
    return Picture(serial, (frames[0].time, frames[-1].time), rows, family.columns(*size))


class VisionEncoder:
    def __init__(self, model: LoadedModel, every_frame: bool) -> None:
        self._model = model
        self._every_frame = every_frame
        self.detector = ChangeDetector()
        self._last: Picture | None = None

    def encode(self, frames: Sequence[Frame]) -> Picture:
        """Return the frames' picture. If they show nothing new it is the last, with their time."""
        if not self._is_new(frames, self.detector) and self._last:
            return dataclasses.replace(self._last, times=(frames[0].time, frames[-1].time))
        self._last = self._picture_of(frames)
        self.detector.take()
        return self._last

    def preview(self, frames: Sequence[Frame]) -> list[Picture]:
        """Return the picture of frames that are too few for a unit, if new. Changes nothing."""
        return [self._picture_of(frames)] if self._is_new(frames, copy.copy(self.detector)) else []

    def state(self) -> State:
        return {"detector": self.detector.state(), "last": self._last and self._last.state()}

    def restore(self, state: State) -> None:
        self.detector.restore(state["detector"])
        self._last = Picture.restored(state["last"]) if state["last"] else None

    def _is_new(self, frames: Sequence[Frame], detector: ChangeDetector) -> bool:
        return self._every_frame or detector.is_new([frame.pixels for frame in frames])

    def _picture_of(self, frames: Sequence[Frame]) -> Picture:
        return encode_frames(self._model, frames, self._last.serial + 1 if self._last else 0)
