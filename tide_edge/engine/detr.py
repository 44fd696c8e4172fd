"""The object detector's network, loaded."""

import os
from pathlib import Path

import numpy as np

from tide_edge.engine.handle import Handle
from tide_edge.engine.library import DetrInfo, ModelOptions, native
from tide_edge.errors import EngineError
from tide_edge.units import Floats, Pixels


class Detr:
    """Of its `classes`, the last is "no object"."""

    def __init__(self, path: Path, options: ModelOptions) -> None:
        info = DetrInfo()
        pointer = native().tide_detr_load(os.fsencode(path), options, info)
        self._handle = Handle("object detector", pointer, native().tide_detr_free)
        self.queries: int = info.queries
        self.classes: int = info.classes

    def run(self, pixels: Pixels) -> tuple[Floats, Floats]:
        """Return each query's logits, and its box's centre and size as shares of the picture's.

        Precondition: the picture's sides are multiples of 32.
        """
        logits = np.empty((self.queries, self.classes), np.float32)
        boxes = np.empty((self.queries, 4), np.float32)
        rgb = np.ascontiguousarray(pixels)
        native().tide_detr_detect(self._handle.pointer, rgb, *rgb.shape[:2], logits, boxes)
        if not (np.isfinite(logits).all() and np.isfinite(boxes).all()):
            raise EngineError("its weights are damaged")
        return logits, boxes

    def close(self) -> None:
        self._handle.close()
