"""Shadow drift: DeltaS's signal for models that have no DeltaNet layer."""

import functools
from collections.abc import Sequence

import numpy as np

from tide_edge.errors import whole_number
from tide_edge.retention.blas import one_thread
from tide_edge.units import Floats

_SIZE, _VALUES = 128, 32
# The projections are cut from a draw for this many heads. Saved states depend on that draw.
_DRAWN_HEADS = 8
_WRITE = 0.5
_DECAY = 0.9995  # for each token
_THRESHOLD = 1.0  # standard deviations; sparse keys overwrite each other less
_BLOCK = 64  # tokens written at once


class ShadowMemory:
    """A small delta-rule memory of the encoder's output, under fixed random projections.

    It writes only what it could not already predict, so its change says how much was new.
    """

    def __init__(self, width: int) -> None:
        self.width = whole_number("the width of embeddings", width, 1, 2**15)
        # RandomState's stream is frozen, so scores do not change with NumPy's version.
        normal = np.random.RandomState(0).standard_normal((width, 2, _DRAWN_HEADS, _SIZE))
        self._projection = np.hstack([normal[:, 0, 0], normal[:, 1, 0, :_VALUES]], dtype=np.float32)
        self.state = np.zeros((_SIZE, _VALUES), np.float32)  # [key, value]

    def restore(self, saved: Floats) -> None:
        self.state = np.array(saved, np.float32).reshape(self.state.shape)

    def write(self, embeddings: Floats) -> float:
        """Write the rows in order. Return the state's change for each value written: about 0.5 if
        all is new, and near 0 if it was all predicted.

        DeltaS divides by the size of the state instead. That favours a stream's first seconds, when
        the state is small, and here the values have a known size.
        """
        before = self.state
        with one_thread():
            keys, values = self.project(embeddings)
            for first in range(0, len(embeddings), _BLOCK):
                block = slice(first, first + _BLOCK)
                self.state = _write_block(self.state, keys[block], values[block])
            return float(np.linalg.norm(self.state - before) / (_WRITE * np.sqrt(values.size)))

    def project(self, embeddings: Floats) -> tuple[Floats, Floats]:
        """Return keys and values, each with a row for each token."""
        both = embeddings @ self._projection
        both /= _lengths(embeddings)
        keys, values = both[:, :_SIZE], both[:, _SIZE:]
        return unit_length(keys - np.clip(keys, -_THRESHOLD, _THRESHOLD)), values


def word_rows(tokens: Sequence[int]) -> Floats:
    """Return a fixed random row for each token, so that only repeated words are predicted."""
    return np.array([_word_row(token) for token in tokens])


def unit_length(rows: Floats) -> Floats:
    return np.asarray(rows / _lengths(rows), np.float32)


def _lengths(rows: Floats) -> Floats:
    lengths = np.sqrt(np.einsum("...i,...i->...", rows, rows))[..., None]
    return np.asarray(np.maximum(lengths, np.float32(1e-12)))


@functools.lru_cache(4096)
def _word_row(token: int) -> Floats:
    return np.random.RandomState(token).standard_normal(_SIZE).astype(np.float32)


def _write_block(state: Floats, keys: Floats, values: Floats) -> Floats:
    """Apply `S <- decay * S; S <- S + k (v - k S) * write` for each token, as one linear system."""
    decay, fading, identity = _constants(len(keys))
    surprise = _WRITE * (values - decay * (keys @ state))
    written = np.linalg.solve(identity + (keys @ keys.T) * fading, surprise)
    return np.asarray(decay[-1] * state + (keys * (decay[-1] / decay)).T @ written, np.float32)


@functools.cache
def _constants(count: int) -> tuple[Floats, Floats, Floats]:
    """Return the decay up to each token, the part of each earlier write that it meets, and I."""
    decay = np.float32(_DECAY) ** np.arange(1, count + 1, dtype=np.float32)[:, None]
    return decay, np.tril(_WRITE * decay / decay.T, -1), np.eye(count, dtype=np.float32)
