"""Each signal against its formula, written out as loops."""

import numpy as np
import pytest

from tests.footage import feed, named, noise
from tide_edge import Session
from tide_edge.memory.upgrades import narrowed
from tide_edge.retention import Kind
from tide_edge.retention.registry import make_signal
from tide_edge.retention.shadow import ShadowMemory, unit_length


def cosine(a, b):
    return a @ b / np.linalg.norm(a) / np.linalg.norm(b)


def rescored(model, name):
    """Return the cells, their scores, and their keys and values as [cell, layer * head, value]."""
    session = Session(model, policy="deltas", signal=name, every_frame=True)
    feed(session, range(8))
    ledger, memory = session.context.ledger, session.context.kv
    keys, values = (
        np.concatenate([read(layer, ledger.cells["id"]) for layer in range(memory.layers)], axis=1)
        for read in (memory.keys, memory.values)
    )
    return ledger.cells, make_signal(name).rescore(ledger, memory), keys, values


def test_norms(model):
    _, scores, keys, _ = rescored(model, "key-norm")
    assert scores == pytest.approx(-np.linalg.norm(keys, axis=2).mean(1), rel=1e-4)
    _, scores, _, values = rescored(model, "value-norm")
    assert scores == pytest.approx(np.linalg.norm(values, axis=2).mean(1), rel=1e-4)


def test_keydiff(smol):
    _, scores, keys, _ = rescored(smol, "keydiff")
    anchors = (keys / np.linalg.norm(keys, axis=2, keepdims=True)).mean(0)
    wanted = [-np.mean(list(map(cosine, cell, anchors))) for cell in keys]
    assert scores == pytest.approx(wanted, abs=1e-5)


def test_tar(smol):
    cells, scores, keys, _ = rescored(smol, "tar")
    for index in np.flatnonzero(cells["kind"] == Kind.IMAGE)[::7]:
        same_patch = (cells["kind"] == Kind.IMAGE) & (cells["rank"] == cells["rank"][index])
        newest = keys[same_patch & (cells["unit"] >= 6)]
        wanted = -np.mean([list(map(cosine, keys[index], other)) for other in newest])
        assert scores[index] == pytest.approx(wanted, abs=1e-5)


@pytest.mark.usefixtures("ungated")
def test_uniform_leaves_evenly_spaced_units(smol):
    options = {"recent": 0, "buckets": 1, "low": 1}
    budget = len(Session(smol).context) + 5 * smol.family.largest_unit(1)
    session = Session(smol, budget=budget, signal="uniform", policy_options=options)
    feed(session, range(31))
    assert [unit.t0 for unit in session.summary().kept] == [0, 8, 16, 24, 30]


def test_the_shadow_memory_is_the_delta_rule_token_by_token():
    memory, rng = ShadowMemory(48), np.random.default_rng(0)
    state = np.zeros(memory.state.shape)
    for count in (70, 5, 64):
        rows, before = rng.standard_normal((count, 48)).astype(np.float32), state
        keys, values = memory.project(rows)
        for key, value in zip(keys, values, strict=True):
            state = 0.9995 * state
            state = state + 0.5 * np.outer(key, value - key @ state)
        wanted = np.linalg.norm(state - before) / (0.5 * np.sqrt(count * 32))
        assert memory.write(rows) == pytest.approx(wanted, rel=1e-3)
        assert memory.state == pytest.approx(state, abs=1e-3)


def test_a_saved_shadow_memory_of_eight_heads_goes_on_as_if_it_had_had_one():
    rows = np.random.default_rng(0).standard_normal((30, 48)).astype(np.float32)
    projection = np.random.RandomState(0).standard_normal((48, 2, 8, 128))
    heads = np.zeros((8, 128, 128))
    for keys, values in np.einsum("tw,wshd->tshd", unit_length(rows), projection):
        keys = unit_length(keys - np.clip(keys, -1, 1))
        heads *= 0.9995
        heads += 0.5 * keys[:, :, None] * (values - np.einsum("hk,hkv->hv", keys, heads))[:, None]
    unbroken, restored = ShadowMemory(48), ShadowMemory(48)
    unbroken.write(rows)
    restored.restore(narrowed(lambda: heads.astype(np.float32)))
    assert restored.write(rows) == pytest.approx(unbroken.write(rows), rel=1e-3)


def test_new_words_add_to_a_units_novelty_and_repeated_ones_less(smol):
    def last_score(texts):
        session = Session(smol, every_frame=True)
        return [session.push(noise(0), text=text) for text in texts][-1][0].score

    silent, repeated = last_score(["abcdefgh"] * 3 + [None]), last_score(["abcdefgh"] * 4)
    assert silent < repeated < last_score(["abcdefgh"] * 3 + ["stuvwxyz"])


def test_shadow_drift_falls_on_a_still_scene_and_rises_on_a_new_one(smol):
    events = feed(Session(smol, every_frame=True), [0, 0, 0, 0, 1])
    first, second, _, still, new = (event.score for event in named(events, "unit"))
    assert first > second > still
    assert new > 2 * still
