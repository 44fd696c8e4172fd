"""The object detector: from a picture to boxes, each with a chance for every class."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from tide_edge import config
from tide_edge.engine.detr import Detr
from tide_edge.engine.library import ModelOptions
from tide_edge.errors import EngineError
from tide_edge.hub.resolve import resolve_detector
from tide_edge.hub.store import DetectorFiles
from tide_edge.perception.objects import boxes
from tide_edge.perception.objects.boxes import Box
from tide_edge.perception.shared_model import SharedModel
from tide_edge.units import Floats, Pixels

STRIDE = 32  # pixels, of which a picture's sides are multiples


@dataclass(frozen=True)
class Candidates:
    boxes: Box  # in the picture's pixels
    chances: Floats  # [box, class]; what a row lacks of 1 is the chance that nothing is there


class Detector(Protocol):
    """All that the tracker needs of a model. Threads may share one."""

    labels: tuple[str, ...]  # with COCO's names

    def detect(self, pixels: Pixels) -> Candidates: ...

    def seconds_for(self, pixels: float) -> float:
        """Estimate the time that a picture of so many pixels takes on two cores."""

    def close(self) -> None: ...


class DetrDetector:
    def __init__(self, files: DetectorFiles, options: ModelOptions) -> None:
        self._network = Detr(files.weights, options)
        self.labels = tuple(files.labels.read_text("utf-8").splitlines())
        if len(self.labels) != self._network.classes - 1:
            raise EngineError("its labels are damaged")

    def detect(self, pixels: Pixels) -> Candidates:
        logits, shares = self._network.run(pixels)
        odds, size = np.exp(logits - logits.max(axis=1, keepdims=True)), pixels.shape[1::-1]
        found = boxes.around(shares[:, :2] * size, shares[:, 2:] * size)
        return Candidates(found, odds[:, :-1] / odds.sum(axis=1, keepdims=True))

    def seconds_for(self, pixels: float) -> float:
        return 0.012 + pixels * 3.2e-7

    def close(self) -> None:
        self._network.close()


class SharedDetector(SharedModel[Detector]):
    name, loss = config.OBJECT_DETECTOR, "objects cannot be followed"

    def _open(self) -> Detector:
        return DetrDetector(resolve_detector(self.name), self._options)
