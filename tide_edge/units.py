"""A unit is one slice of the stream, as labelled spans of tokens and embeddings."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Ints = NDArray[np.int32]
Mask = NDArray[np.bool_]
Pixels = NDArray[np.uint8]

EMBEDDING = -1  # stands in a list of tokens for the next row of embeddings


class Kind(IntEnum):
    BOUNDARY = 0  # the model's own framing: timestamps, markers, turns
    IMAGE = 1  # a picture, or the overview of a sliced one
    SLICE = 2
    AUDIO = 3
    TEXT = 4


class Retention(IntEnum):
    """The class by which cells are grouped into pages."""

    MUST_KEEP = 1
    HISTORY = 2
    RECENT = 3


@dataclass(frozen=True)
class Span:
    """Tokens, or rows of embeddings. Under M-RoPE an image is a grid `columns` wide."""

    kind: Kind
    tokens: Sequence[int] = ()
    embeddings: Floats | None = None
    columns: int | None = None

    def __len__(self) -> int:
        return len(self.tokens if self.embeddings is None else self.embeddings)


@dataclass(frozen=True)
class Unit:
    t0: float
    t1: float
    spans: Sequence[Span]

    def __len__(self) -> int:
        return sum(map(len, self.spans))

    def tokens(self) -> Ints:
        """Return a token for each cell, with `EMBEDDING` where it takes an embedding."""
        runs = (s.tokens if s.embeddings is None else [EMBEDDING] * len(s) for s in self.spans)
        return np.array([token for run in runs for token in run], np.int32)

    def embeddings(self) -> Floats | None:
        rows = [span.embeddings for span in self.spans if span.embeddings is not None]
        return np.concatenate(rows) if rows else None
