"""The signals that need what a forward pass computes on its way: queries, or DeltaNet writes.

Their papers choose cells for each layer or head. Here all layers share one eviction, so each score
is the mean over heads and layers.
"""

import numpy as np
from numpy.typing import ArrayLike

from tide_edge.retention.ledger import Ledger
from tide_edge.retention.signal import Arrival, Cache, Signal
from tide_edge.units import Floats, State

_OBSERVED, _NEIGHBOURS = 64, 5  # SnapKV's window of queries, and its pooling
_GENERIC = "What is in the scene now, and what has happened so far?"
_SHALLOW, _DEEP = 0.1, 0.7  # shares of the layers, between which HERMES turns to attention


class HeavyHitters(Signal):
    """H2O (arXiv 2306.14048): the sum of the attention that a cell has had from all queries."""

    needs = "queries"
    _sums: Floats = np.zeros(0, np.float32)  # by id

    def score(self, arrival: Arrival) -> ArrayLike:
        cache = arrival.cache
        self._sums = np.pad(self._sums, (0, max(0, cache.ids.max() + 1 - len(self._sums))))
        self._sums[arrival.ids] = 0  # an evicted cell's id is used again
        for layer in range(cache.layers):
            self._sums[cache.ids] += cache.attention(layer, cache.queries(layer)) / cache.layers
        return self._sums[arrival.ids]

    def rescore(self, ledger: Ledger, cache: Cache) -> ArrayLike:
        return self._sums[cache.ids]

    def state(self) -> State:
        return {"sums": self._sums}

    def restore(self, state: State) -> None:
        self._sums = np.array(state["sums"](), np.float32)

    def reset(self) -> None:
        self._sums = self._sums[:0]


class SnapKV(Signal):
    """SnapKV (arXiv 2404.14469): the mean attention from the last 64 queries, smoothed over five
    neighbours. The cells of those queries stay.

    Departure: an eviction moves positions, so only queries since the last one count.
    """

    needs = "queries"
    _queries: Floats | None = None  # [layer, cell, head, value]
    _cells = 0  # in the ledger when they were made

    def score(self, arrival: Arrival) -> ArrayLike:
        cache = arrival.cache
        queries = np.stack([cache.queries(layer)[-_OBSERVED:] for layer in range(cache.layers)])
        if self._queries is not None and len(cache.ids) == self._cells + len(arrival.ids):
            queries = np.concatenate([self._queries, queries], axis=1)[:, -_OBSERVED:]
        self._queries, self._cells = queries, len(cache.ids)
        return 0.0

    def rescore(self, ledger: Ledger, cache: Cache) -> ArrayLike:
        if self._queries is None or self._cells != len(ledger):  # the last unit never arrived
            return ledger.cells["score"]
        count = self._queries.shape[1]
        sums = [cache.attention(layer, queries) for layer, queries in enumerate(self._queries)]
        older = np.pad(np.mean(sums, axis=0)[:-count] / count, _NEIGHBOURS // 2)
        smoothed = np.convolve(older, np.ones(_NEIGHBOURS) / _NEIGHBOURS, "valid")
        return np.append(smoothed[: len(ledger) - count], np.ones(count))

    def state(self) -> State:
        return {"queries": self._queries, "cells": self._cells}

    def restore(self, state: State) -> None:
        self._queries, self._cells = state["queries"] and state["queries"](), int(state["cells"])

    def reset(self) -> None:
        self._queries = None


class StreamMem(Signal):
    """StreamMem (arXiv 2508.15717): the attention from the chat template's closing tokens.

    Departure: it merges no frames, and adds no prototype of a frame's cells.
    """

    needs = "queries"

    def rescore(self, ledger: Ledger, cache: Cache) -> ArrayLike:
        return np.asarray(cache.attention_of("").mean(axis=0))


class Hermes(Signal):
    """HERMES (arXiv 2601.14724): recency in shallow layers, the attention from a generic question
    in deep ones, and a mix between. Both are first scaled to run from 0 to 1.

    Departure: one question stands for its local and its global one, and no summary cell is added.
    """

    needs = "queries"

    def rescore(self, ledger: Ledger, cache: Cache) -> ArrayLike:
        depth = np.arange(cache.layers)[:, None] / cache.layers
        progress = np.clip((depth - _SHALLOW) / (_DEEP - _SHALLOW), 0, 1)
        recency = np.exp(-(20 - 19.5 * progress) * np.linspace(1, 0, len(ledger)))
        share = (1 - 0.9 * progress) * (depth < _DEEP)
        mixed = share * _scaled(recency) + (1 - share) * _scaled(cache.attention_of(_GENERIC))
        return np.asarray(mixed.mean(axis=0))


class Hola(Signal):
    """HOLA (arXiv 2607.02303): the size of a DeltaNet write, beta times |v - (alpha S)^T k|."""

    needs = "writes"

    def score(self, arrival: Arrival) -> ArrayLike:
        cache = arrival.cache
        return np.asarray(np.mean([cache.writes(n) for n in range(cache.state_layers)], (0, 2)))


def _scaled(rows: Floats) -> Floats:
    above = rows - rows.min(axis=1, keepdims=True)
    return np.asarray(above / np.maximum(above.max(axis=1, keepdims=True), 1e-30))
