"""Encoders that keep their work between calls, and so belong to one session."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tide_edge.engine.library import Handle, native, read_stored, write_stored
from tide_edge.engine.weights import Weights
from tide_edge.units import Floats, Ints, Pixels


class Scene:
    """SmolVLM2's encoder with its keys and values for the last picture, so part can be redone."""

    def __init__(self, weights: Weights, height: int, width: int) -> None:
        pointer = native().tide_scene_new(weights.handle.pointer, height, width)
        self.handle = Handle("session", pointer, native().tide_scene_free, weights.handle)
        self._shape = (height, width, 3)
        self._width = weights.width

    def encode(self, pixels: Pixels, tokens: Ints) -> Floats:
        """Return a row for each of `tokens`, which ascend. A failure leaves those undefined."""
        rows = np.empty((len(tokens), self._width), np.float32)
        picture = np.ascontiguousarray(pixels, np.uint8).reshape(self._shape)
        chosen = np.ascontiguousarray(tokens, np.int32)
        native().tide_scene_encode(self.handle.pointer, picture, len(chosen), chosen, rows)
        return rows

    def stored(self) -> NDArray[np.uint8]:
        return read_stored(native().tide_scene_transfer, self.handle.pointer)

    def restore(self, stored: NDArray[Any]) -> None:
        write_stored(native().tide_scene_transfer, stored, self.handle.pointer)


class Ear:
    """An omni model's audio encoder."""

    def __init__(self, weights: Weights) -> None:
        pointer = native().tide_ear_new(weights.handle.pointer)
        self.handle = Handle("session", pointer, native().tide_ear_free, weights.handle)
        self._width = weights.width
        self._bands = weights.mel_bands

    def encode(self, mel: Floats, past: int) -> Floats:
        """Encode [band, frame], attending to the first `past` positions of earlier calls."""
        frames = mel.shape[-1]
        levels = np.ascontiguousarray(mel, np.float32).reshape(self._bands, frames)
        rows = np.empty((frames, self._width), np.float32)
        made = native().tide_ear_encode(self.handle.pointer, levels, frames, past, rows, len(rows))
        return rows[:made].copy()
