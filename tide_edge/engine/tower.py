"""One tower of the index model, the sentence model or the QA model, loaded."""

import os
from pathlib import Path

import numpy as np

from tide_edge.engine.handle import Handle
from tide_edge.engine.library import ModelOptions, TowerInfo, native
from tide_edge.errors import EngineError
from tide_edge.units import Floats, Ints


class Tower:
    """Its input is up to `length` tokens, or so many patches of `patch_values` numbers."""

    def __init__(self, path: Path, options: ModelOptions) -> None:
        info = TowerInfo()
        pointer = native().tide_tower_load(os.fsencode(path), options, info)
        self._handle = Handle("index model", pointer, native().tide_tower_free)
        self.width: int = info.width
        self.length: int = info.length
        self.patch_values: int = info.patch_values

    def embed(self, given: Floats | Ints) -> Floats:
        """Return a vector of length one."""
        vector, pointer = np.empty(self.width, np.float32), self._handle.pointer
        if self.patch_values:
            patches = np.ascontiguousarray(given, np.float32).reshape(
                self.length, self.patch_values
            )
            native().tide_tower_picture(pointer, patches, vector)
        else:
            tokens = np.ascontiguousarray(given, np.int32)
            native().tide_tower_text(pointer, tokens, len(tokens), vector)
        if not 0 < (length := float(np.linalg.norm(vector))) < np.inf:
            raise EngineError("its weights are damaged")
        return vector / np.float32(length)

    def span_logits(self, tokens: Ints) -> Floats:
        """Return a row for each token: that an answer starts there, and that it ends there."""
        logits = np.empty((len(tokens), 2), np.float32)
        native().tide_tower_spans(self._handle.pointer, tokens, len(tokens), logits)
        if not np.isfinite(logits).all():
            raise EngineError("its weights are damaged")
        return logits

    def rest(self) -> None:
        """Let the weights leave memory until they are next used."""
        native().tide_tower_rest(self._handle.pointer)

    def close(self) -> None:
        self._handle.close()
