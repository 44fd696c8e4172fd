"""An omni model's audio encoder. It keeps its work between calls, so it belongs to one session."""

import numpy as np

from tide_edge.engine.library import Handle, native
from tide_edge.engine.weights import Weights
from tide_edge.units import Floats


class Ear:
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
