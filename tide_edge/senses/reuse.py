"""Encodes only the parts of a picture that changed, on models whose encoder allows it."""

import numpy as np

from tide_edge.engine.encoders import Scene
from tide_edge.engine.weights import Weights
from tide_edge.media.change import thumbnail
from tide_edge.units import Floats, Pixels, State

_LEVELS = 14.0  # of 255; a token is redone if a pixel of its thumbnail has moved by more
_STALEST = 1 / 16  # share of the tokens that are redone anyway, oldest first
# The whole picture is redone once this share of it is so far from the last that was encoded whole.
_EVENT_SHARE, _EVENT_LEVELS = 0.02, 32.0


class PatchReuse:
    """A token that is not redone keeps its embedding, and its patches their keys and values.

    Every token attends to the whole picture, and tokens of the background carry much of its gist.
    If they were kept when something enters or leaves, the model would still see the old scene, so
    this serves only small movements.
    """

    def __init__(self, weights: Weights, side: int) -> None:
        self.scene = Scene(weights, side, side)
        self._across = side // weights.token_side
        tokens = self._across**2
        self._rows = np.zeros((tokens, weights.width), np.float32)
        self._blocks = np.zeros((tokens, 0), np.float32)  # each token's look when it was encoded
        self._anchor = self._blocks  # the last picture that was encoded whole
        self._age = np.full(tokens, np.inf)  # in pictures; infinite where there is nothing to keep

    @property
    def is_exact(self) -> bool:
        return not self._age.any()

    def encode(self, pixels: Pixels, *, whole: bool) -> Floats:
        blocks = self._cut(pixels)
        if not self._blocks.size:
            self._blocks, self._anchor = blocks.copy(), blocks
        redo = np.isinf(self._age) | (np.abs(blocks - self._blocks).max(axis=1) > _LEVELS)
        stalest = np.argsort(-np.where(redo, -1, self._age), kind="stable")
        redo[stalest[: max(1, round(_STALEST * len(redo)))]] = True
        moved = np.abs(blocks - self._anchor).reshape(len(blocks), 3, -1).max(axis=1)
        redo |= whole or (moved > _EVENT_LEVELS).mean() > _EVENT_SHARE

        self._age[redo] = np.inf  # until the encoder is through with them
        self._rows[redo] = self.scene.encode(pixels, np.flatnonzero(redo).astype(np.int32))
        self._blocks[redo] = blocks[redo]
        self._anchor = blocks if redo.all() else self._anchor
        self._age = np.where(redo, 0, self._age + 1)
        return self._rows.copy()

    def state(self) -> State:
        return {
            "rows": self._rows,
            "blocks": self._blocks,
            "anchor": self._anchor,
            "age": self._age,
            "scene": self.scene.stored,
        }

    def restore(self, state: State) -> None:
        self._rows, self._blocks, self._age = state["rows"](), state["blocks"](), state["age"]()
        self._anchor = state["anchor"]()
        self.scene.restore(state["scene"]())

    def _cut(self, pixels: Pixels) -> Floats:
        """Return each token's square of the thumbnail, flat."""
        across, side = self._across, len(pixels) // self._across // 4
        planes = thumbnail(pixels, across * side).reshape(3, across, side, across, side)
        return planes.transpose(1, 3, 0, 2, 4).reshape(across**2, -1)
