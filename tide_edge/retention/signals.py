"""The signals that need nothing but the units and the cache."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from tide_edge.retention.ledger import Ledger
from tide_edge.retention.shadow import ShadowMemory, unit_length, word_rows
from tide_edge.retention.signal import Arrival, Cache, Signal
from tide_edge.units import Floats, Ints, Kind, Mask, State


class Shadow(Signal):
    """How much the unit changed a shadow memory. Words have one of their own, and add to it."""

    def __init__(self) -> None:
        self._memories: dict[str, ShadowMemory] = {}

    def score(self, arrival: Arrival) -> ArrayLike:
        media = arrival.unit.embeddings()
        tokens = [t for span in arrival.unit.spans if span.kind == Kind.TEXT for t in span.tokens]
        seen = 0.0 if media is None else self._write("media", media)
        said = self._write("words", word_rows(tokens)) if tokens else 0.0
        return math.hypot(seen, said * (1 if media is None else (len(tokens) / len(media)) ** 0.5))

    def state(self) -> State:
        return {name: {"width": m.width, "state": m.state} for name, m in self._memories.items()}

    def restore(self, state: State) -> None:
        for name, saved in state.items():
            self._memories[name] = ShadowMemory(saved["width"])
            self._memories[name].restore(saved["state"]())

    def reset(self) -> None:
        self._memories = {}

    def _write(self, name: str, rows: Floats) -> float:
        if name not in self._memories:
            self._memories[name] = ShadowMemory(rows.shape[1])
        return self._memories[name].write(rows)


class Drift(Shadow):
    """How much the unit changed the model's DeltaNet state, or a shadow memory if it has none."""

    def score(self, arrival: Arrival) -> ArrayLike:
        if arrival.state_drift is None:
            return super().score(arrival)
        # The state starts near zero, so the first ratio can be any size. Later ones are left as
        # they are: a state that is wholly replaced scores the square root of 2.
        return min(arrival.state_drift, 1.0) if arrival.opens_stream else arrival.state_drift


class Uniform(Signal):
    """Favours every second unit, then every fourth, and so on, so survivors are evenly spaced."""

    def score(self, arrival: Arrival) -> ArrayLike:
        serial = arrival.serial
        return (serial & -serial).bit_length() if serial else 64


class KeyNorm(Signal):
    """Minus the key's length (Devoto et al., arXiv 2406.11430)."""

    def score(self, arrival: Arrival) -> ArrayLike:
        cache = arrival.cache
        return -_over_layers(cache, lambda layer: _length(cache.keys(layer, arrival.ids)))


class ValueNorm(Signal):
    """The value's length."""

    def score(self, arrival: Arrival) -> ArrayLike:
        return _value_norms(arrival.cache, arrival.ids)


class KeyDiff(Signal):
    """Minus the cosine of a key to the mean normalised key (KeyDiff, arXiv 2504.15364)."""

    def rescore(self, ledger: Ledger, cache: Cache) -> ArrayLike:
        def likeness(layer: int) -> Floats:
            keys = unit_length(cache.keys(layer, ledger.cells["id"]))
            return _dot(keys, unit_length(keys.mean(axis=0)))

        return -_over_layers(cache, likeness)


class TemporalRedundancy(Signal):
    """Minus the mean cosine to the keys at the same patch in the newest quarter of frames.

    Cells that are not patches take the mean score of their unit's patches, or 0.
    """

    def rescore(self, ledger: Ledger, cache: Cache) -> ArrayLike:
        is_patch = ledger.cells["kind"] == Kind.IMAGE
        patches = ledger.cells[is_patch]
        if not len(patches):
            return 0.0
        place, newest = patches["rank"], _newest_quarter(ledger)[is_patch]
        share = (place[newest] == np.arange(place.max() + 1)[:, None]).astype(np.float32)
        share /= np.maximum(share.sum(axis=1, keepdims=True), 1)

        def likeness(layer: int) -> Floats:
            keys = unit_length(cache.keys(layer, patches["id"]))
            return _dot(keys, np.tensordot(share, keys[newest], 1)[place])

        units, scores = ledger.units(), np.zeros(len(ledger))
        scores[is_patch] = -_over_layers(cache, likeness)
        means = np.bincount(units.of_cell, scores) / np.maximum(units.count(is_patch), 1)
        return np.where(is_patch, scores, means[units.of_cell])


class InfiniPotV(Signal):
    """InfiniPot-V (arXiv 2506.15745): half the room goes to the newest quarter of frames and then
    by `TemporalRedundancy`, and the rest by the value's length.

    Departure: the lengths are not pooled over neighbouring patches.
    """

    def rescore(self, ledger: Ledger, cache: Cache) -> ArrayLike:
        chosen = _newest_quarter(ledger)
        novelty = np.where(chosen, np.inf, TemporalRedundancy().rescore(ledger, cache))
        chosen[np.argsort(-novelty, kind="stable")[: cache.room // 2]] = True
        norms = _value_norms(cache, ledger.cells["id"])
        return np.where(chosen, norms + norms.max(), norms)


def _newest_quarter(ledger: Ledger) -> Mask:
    """Flag the cells from the first of the newest quarter of frames on."""
    units = ledger.cells["unit"]
    frames = np.unique(units[ledger.cells["kind"] == Kind.IMAGE])
    return np.asarray(units >= (frames[-max(1, len(frames) // 4)] if len(frames) else np.inf))


def _value_norms(cache: Cache, ids: Ints) -> Floats:
    return _over_layers(cache, lambda layer: _length(cache.values(layer, ids)))


def _over_layers(cache: Cache, measure: Callable[[int], Floats]) -> Floats:
    """Average a [cell, head] measure over heads and layers, as all layers share one eviction."""
    per_layer = [measure(layer).mean(axis=1) for layer in range(cache.layers)]
    return np.asarray(np.mean(per_layer, axis=0))


def _dot(a: Floats, b: Floats) -> Floats:
    return np.asarray(np.einsum("...i,...i->...", a, b))


def _length(rows: Floats) -> Floats:
    return np.sqrt(_dot(rows, rows))
