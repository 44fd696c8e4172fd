"""A model that keeps its encoder's outputs on the disk, so that benchmarks are quick to repeat."""

import hashlib
import os
from pathlib import Path
from typing import Any

import numpy as np

from tide_edge import Model
from tide_edge.engine import system
from tide_edge.units import Floats, Pixels


class CachedModel(Model):
    def __init__(self, name: str, cache: Path, **options: Any) -> None:
        super().__init__(name, **options)
        projector = hashlib.sha256(self.files.projector.read_bytes()).hexdigest()[:16]
        self._folder = cache / f"{projector}-{'tide' if system.has_cpu_kernels() else 'upstream'}"
        self._folder.mkdir(parents=True, exist_ok=True)

    def encode(self, frames: Pixels) -> Floats:
        digest = hashlib.sha256(repr(frames.shape).encode() + frames.tobytes()).hexdigest()
        path = self._folder / f"{digest[:32]}.npy"
        if not path.exists():
            partial = path.with_suffix(f".{os.getpid()}.npy")
            np.save(partial, super().encode(frames))
            partial.replace(path)
        return np.asarray(np.load(path))
