"""The native cache under real streams: budgets, agreement with the ledger, keys and layouts."""

import signal
import threading

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scripts.benchmarks.reuse import reuse_results
from tests.conftest import load_test_model
from tests.footage import feed, named, noise, relative_error
from tide_edge import ContextFullError, EngineError, InputError, Session
from tide_edge.engine.kv_cache import LAYOUTS, KVCache
from tide_edge.retention import Ledger
from tide_edge.retention.registry import POLICIES
from tide_edge.units import Retention


def assert_ledger_equals_cache(session):
    context, ledger = session.context, session.context.ledger
    cells = context.kv.cells()
    assert len(cells) == len(context) == context.kv.usage().cells <= session.budget
    by_id = {cell["id"]: cell for cell in cells}
    listed = np.array([by_id.pop(cell)["position"] for cell in ledger.cells["id"]]).reshape(-1, 3)
    assert listed.tolist() == ledger.positions().tolist()
    # What the ledger does not list is the prefix, whole and unmoved.
    prefix = session.model.family.prefix(session.settings.system)
    wanted = Ledger().positions_after(prefix).tolist()
    assert sorted(cell["position"].tolist() for cell in by_id.values()) == wanted
    assert all(
        c["retention"] == Retention.MUST_KEEP and not c["shift"].any() for c in by_id.values()
    )


@pytest.mark.parametrize("policy", POLICIES)
@settings(max_examples=6)
@given(
    steps=st.lists(
        st.sampled_from(["frame"] * 5 + ["text", "ask", "remember"]), min_size=30, max_size=45
    ),
    spare=st.integers(20, 200),
    layout=st.sampled_from(list(LAYOUTS)),
)
def test_cells_never_pass_the_budget_and_the_ledger_equals_the_cache(
    model, policy, steps, spare, layout
):
    budget = len(model.family.prefix("Be brief.")) + model.family.largest_unit(1) + spare
    session = Session(
        model, budget=budget, policy=policy, layout=layout, system="Be brief.", max_tokens=3
    )
    for seed, step in enumerate(["frame"] * 12 + steps):
        try:
            if step == "frame":
                session.push(noise(seed))
            elif step == "text":
                session.push(text="so " * (1 + seed % 9))
            else:
                session.ask("Why?", remember=step == "remember")
        except ContextFullError:
            assert policy == "full"
        assert_ledger_equals_cache(session)
    assert session.summary().peak_cells <= budget


def test_the_system_prompt_survives_every_eviction_unchanged(model):
    for policy in set(POLICIES) - {"full"}:
        session = Session(model, budget=260, policy=policy, system="You are a lighthouse keeper.")
        memory = session.context.kv
        ids = memory.cells()["id"]
        before = memory.keys(0, ids), memory.values(memory.layers - 1, ids)
        assert len(named(feed(session, range(24)), "evict")) >= 3
        assert np.array_equal(before[0], memory.keys(0, ids))
        assert np.array_equal(before[1], memory.values(memory.layers - 1, ids))
        assert_ledger_equals_cache(session)


def run_of(first, count):
    return np.repeat(np.arange(first, first + count)[:, None], 3, axis=1)


# One rounding to Q8_0 costs about 0.55% of a key's length, and a survivor has had two.
@pytest.mark.parametrize(("cache_type", "bound"), [("f16", 1e-3), ("q8_0", 1.2e-2)])
def test_after_1000_evictions_keys_match_freshly_rotated_ones(smol, cache_type, bound):
    """A first-layer key depends only on its token and position, so a fresh one can be made."""
    tokens = np.random.default_rng(0).integers(256, size=1100)
    memory = KVCache(smol.weights, 1280, layout="paged", cache_type=cache_type)
    ids = memory.append(tokens, None, run_of(0, 1100), Retention.RECENT)
    memory.commit()
    for left in range(1099, 99, -1):
        memory.keep(ids[-left:], run_of(0, left), [Retention.HISTORY] * left)
    assert (memory.cells()["shift"] == -1000).all()

    fresh = KVCache(smol.weights, 256, layout="native", cache_type="f32")
    fresh_ids = fresh.append(tokens[-100:], None, run_of(0, 100), Retention.RECENT)
    errors = relative_error(memory.keys(0, ids[-100:]), fresh.keys(0, fresh_ids), axis=2)
    assert errors.max() < bound


def test_each_axis_of_m_rope_turns_on_its_own(qwen):
    """The first attention layer follows only DeltaNet layers, which know nothing of positions."""
    tokens, target = np.arange(300, 340), run_of(0, 40) + np.array([0, 7, 19])
    moved, fresh = (KVCache(qwen.weights, 256, layout="paged", cache_type="f32") for _ in range(2))
    rows = np.random.default_rng(0).standard_normal((40, qwen.weights.width), np.float32)
    tokens[:] = -1
    ids = moved.append(tokens, rows, run_of(50, 40) + np.array([0, 100, 3]), Retention.RECENT)
    moved.commit()
    moved.keep(ids, target, [Retention.HISTORY] * 40)
    wanted = fresh.keys(0, fresh.append(tokens, rows, target, Retention.RECENT))
    assert relative_error(moved.keys(0, ids), wanted, axis=2).max() < 1e-4


def stream_and_ask(model, **options):
    session = Session(model, budget=640, policy="omnipick", policy_options={"image": 5}, **options)
    feed(session, range(48))
    return session, session.logits("What now?")


@pytest.mark.parametrize("name", ["smolvlm2-small", "qwen3.5-small"])
@pytest.mark.parametrize("flash_attention", [True, False])
@pytest.mark.parametrize(("cache_type", "rounding"), [("f32", 1e-4), ("f16", 2e-2), ("q8_0", 8e-2)])
@pytest.mark.usefixtures("ungated")
def test_logits_agree_across_layouts(name, flash_attention, cache_type, rounding):
    model = load_test_model(name, flash_attention=flash_attention)
    native, wanted = stream_and_ask(model, layout="native", cache_type=cache_type)
    for layout in set(LAYOUTS) - {"native"}:
        session, logits = stream_and_ask(model, layout=layout, cache_type=cache_type)
        assert relative_error(logits, wanted) < rounding
        slots = [s.context.kv.cells()["slot"].tolist() for s in (session, native)]
        assert layout not in ("paged", "eager") or slots[0] != slots[1]


# Plain attention leaves only F32 rounding. Flash attention rounds to F16 on the way, which turns
# the least difference into a whole step of that type.
@pytest.mark.parametrize(("flash_attention", "rounding"), [(False, 1e-5), (True, 1e-3)])
@pytest.mark.parametrize("name", ["smolvlm2-small", "qwen3.5-small"])
@pytest.mark.usefixtures("ungated")
def test_the_graph_form_gives_the_fused_kernels_result(name, flash_attention, rounding, request):
    model = load_test_model(name, flash_attention=flash_attention)
    reuse_results(model, of_index=False)  # the switch also changes how the vision encoder rounds
    _, fused = stream_and_ask(model, cache_type="f32")
    request.getfixturevalue("upstream_kernels")
    _, graph = stream_and_ask(model, cache_type="f32")
    assert relative_error(graph, fused) < rounding


def test_a_refused_native_call_changes_nothing(model):
    session = Session(model)
    feed(session, range(2))
    memory, before = session.context.kv, session.logits("Why?")
    end = session.context.ledger.positions().max() + 1
    with pytest.raises(EngineError, match="no such token"):
        memory.append([1] * 600 + [10**8], None, run_of(end, 601), Retention.RECENT)
    with pytest.raises(EngineError, match="forward pass failed"):
        memory.append([1], None, run_of(0, 1), Retention.RECENT)
    with pytest.raises(EngineError, match="no such cell"):
        memory.keep([10**6], run_of(0, 1), [Retention.RECENT])
    with pytest.raises(EngineError, match="no such attention layer"):
        memory.keys(99, [0])
    assert_ledger_equals_cache(session)
    assert np.array_equal(session.logits("Why?"), before)


@pytest.mark.parametrize("call", ["append", "keep", "commit", "predict"])
def test_ctrl_c_as_a_native_call_returns_leaves_the_ledger_true(model, call, request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    session = Session(model, budget=200)
    feed(session, range(12))
    memory = session.context.kv
    native, is_raised = getattr(memory, call), threading.Event()

    def interrupted(*arguments):
        result = native(*arguments)
        delattr(memory, call)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        assert is_raised.wait(60)
        return result

    setattr(memory, call, interrupted)
    with pytest.raises(KeyboardInterrupt):
        feed(session, range(20, 26))
        session.ask("Why?")
    is_raised.set()
    session.push()
    assert_ledger_equals_cache(session)
    feed(session, range(30, 36))
    assert_ledger_equals_cache(session)


def test_a_budget_that_cannot_fit_in_memory_is_refused_before_allocating(smol, monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: type("Free", (), {"available": 2**28}))
    with pytest.raises(InputError, match="GiB is free; lower the budget"):
        Session(smol, budget=2_000_000)
