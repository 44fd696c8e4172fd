"""An omni model's audio encoder. It keeps its work between calls, so it belongs to one session."""

from collections.abc import Sequence

import numpy as np

from tide_edge.engine.handle import Handle
from tide_edge.engine.library import native
from tide_edge.engine.weights import Weights
from tide_edge.units import Floats


class AudioEncoder:
    def __init__(self, weights: Weights) -> None:
        library, model = native(), weights.handle.pointer
        self._handle = Handle(
            "session", library.tide_audio_new(model), library.tide_audio_free, model
        )
        self._file = weights.audio_file
        self._width = weights.width
        self._bands = weights.mel_bands
        self._cached: list[Floats] = []  # the spectrograms whose keys and values it holds

    def encode(self, mel: Floats, past: Sequence[Floats] = ()) -> Floats:
        """Encode a spectrogram of [band, frame], attending to the `past` ones.

        The result depends on the arguments alone: any of `past` that is not cached is run again.
        """
        for index, earlier in enumerate(past):
            if index >= len(self._cached) or self._cached[index] is not earlier:
                self._run(earlier, index)
        return self._run(mel, len(past))

    def close(self) -> None:
        self._handle.close()

    def _run(self, mel: Floats, index: int) -> Floats:
        del self._cached[index:]
        frames = mel.shape[-1]
        levels = np.ascontiguousarray(mel, np.float32).reshape(self._bands, frames)
        rows = np.empty((frames, self._width), np.float32)
        with self._file.computing():
            made = native().tide_audio_encode(
                self._handle.pointer, levels, frames, positions_of(self._cached), rows, len(rows)
            )
        self._cached.append(mel)
        return self._file.check_output(rows[:made].copy())


def positions_of(spectrograms: Sequence[Floats]) -> int:
    """Return how many of the encoder's positions they take."""
    return sum((mel.shape[1] + 1) // 2 for mel in spectrograms)
