"""Turns frames into pictures, and encodes only those that show something new."""

import copy
import dataclasses
from collections.abc import Sequence

import numpy as np

from tide_edge.media.change import ChangeDetector
from tide_edge.media.frames import Frame, resize
from tide_edge.model import Model
from tide_edge.senses.reuse import PatchReuse
from tide_edge.units import Floats, Picture, State

_SETTLED = 2  # still pictures, after which one that was patched together is encoded whole


class Sight:
    def __init__(self, model: Model, every_frame: bool) -> None:
        self.is_exact = every_frame  # whether each picture is encoded whole
        self._model = model
        self._every_frame = every_frame
        self._detector = ChangeDetector()
        self._reuse: PatchReuse | None = None
        self._last: Picture | None = None
        self._still = 0  # pictures since the last

    def prepare(self, frame: Frame) -> Frame:
        """Return a copy at the size that the model takes."""
        size = self._model.family.picture_size(*frame.pixels.shape[:2])
        return Frame(frame.time, resize(frame.pixels, *size))

    def see(self, frames: Sequence[Frame]) -> Picture:
        """Return the frames' picture. If they show nothing new it is the last, with their time."""
        is_new = self._every_frame or self._detector.is_new([frame.pixels for frame in frames])
        self._still = 0 if is_new else self._still + 1
        # Tokens that were kept still hold a trace of whatever has left the picture.
        is_stale = self._still >= _SETTLED and self._reuse is not None and not self._reuse.is_exact
        if self._last and not is_new and not is_stale:
            return dataclasses.replace(self._last, times=(frames[0].time, frames[-1].time))
        self._last = self._encode(frames, whole=self.is_exact or is_stale)
        self._detector.take()
        return self._last

    def glance(self, frames: Sequence[Frame]) -> list[Picture]:
        """Return the picture of frames that are too few for a unit, if new. Changes nothing."""
        pixels = [frame.pixels for frame in frames]
        is_new = self._every_frame or copy.copy(self._detector).is_new(pixels)
        return [self._encode(frames, whole=True)] if is_new else []

    def close(self) -> None:
        if self._reuse:
            self._reuse.scene.handle.close()

    def state(self) -> State:
        keeps_patches = self._reuse and not self._every_frame
        return {
            "detector": self._detector.state(),
            "reuse": self._reuse.state() if self._reuse and keeps_patches else None,
            "last": self._last.state() if self._last else None,
            "still": self._still,
        }

    def restore(self, state: State) -> None:
        self._detector.restore(state["detector"])
        if state["reuse"]:
            self._patches().restore(state["reuse"])
        self._last = Picture.restored(state["last"]) if state["last"] else None
        self._still = int(state["still"])

    def _encode(self, frames: Sequence[Frame], *, whole: bool) -> Picture:
        family, (height, width) = self._model.family, frames[-1].pixels.shape[:2]
        if family.reuses_patches:
            rows: Floats = self._patches().encode(frames[0].pixels, whole=whole)
        else:
            padded = [*frames, *[frames[-1]] * (family.frames_per_picture - len(frames))]
            pixels = np.stack([resize(frame.pixels, height, width) for frame in padded])
            rows = np.concatenate([self._model.encode(part) for part in family.parts(pixels)])
        serial = self._last.serial + 1 if self._last else 0
        times = (frames[0].time, frames[-1].time)
        return Picture(serial, times, rows, family.columns(height, width))

    def _patches(self) -> PatchReuse:
        side, _ = self._model.family.picture_size(1, 1)
        self._reuse = self._reuse or PatchReuse(self._model.weights, side)
        return self._reuse
