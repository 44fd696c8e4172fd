"""Policies on a ledger alone, with no model."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tide_edge import InputError
from tide_edge.retention import Kind, Ledger
from tide_edge.retention.policy import best_by_bucket
from tide_edge.retention.registry import POLICIES, make_policy
from tide_edge.units import Span, Unit

B, IMAGE, SLICE, AUDIO, TEXT = Kind
FRAME = [(B, 2), (IMAGE, 8)]


def add(ledger, layout, score=0.0, columns=None):
    spans = [
        Span(kind, [0] * size, columns=columns if kind == IMAGE else None) for kind, size in layout
    ]
    unit = Unit(ledger.arrived, ledger.arrived + 1, spans)
    ledger.set_scores(score, ledger.add(unit, np.zeros(len(unit))))


def ledger_of(layouts, scores=None):
    ledger = Ledger()
    for index, layout in enumerate(layouts):
        add(ledger, layout, scores[index] if scores else 0)
    return ledger


def kept(policy, ledger, room, kind=None, **options):
    """Return how many cells of each unit the policy keeps."""
    mask = make_policy(policy, options).keep(ledger, room)
    return (
        ledger.units()
        .count(mask if kind is None else mask & (ledger.cells["kind"] == kind))
        .tolist()
    )


def test_baselines():
    ledger = ledger_of([FRAME] * 4)
    assert kept("fifo", ledger, 25) == [0, 0, 10, 10]
    assert kept("window", ledger, 25) == [0, 5, 10, 10]
    assert kept("sinks", ledger, 25) == [4, 1, 10, 10]


def test_omnipick_keeps_framing_and_a_prefix_of_each_modality():
    ledger = ledger_of([[(B, 2), (IMAGE, 8), (AUDIO, 6), (B, 1)]] * 4)
    options = {"recent": 2, "image": 3, "audio": 1}
    assert kept("omnipick", ledger, 60, **options) == [7, 7, 17, 17]
    assert kept("omnipick", ledger, 60, AUDIO, **options) == [1, 1, 6, 6]
    mask = make_policy("omnipick", options).keep(ledger, 60)
    assert ledger.cells["rank"][mask][:7].tolist() == [0, 1, 0, 1, 2, 0, 0]


def test_omnipick_keeps_a_sliced_images_overview_whole():
    ledger = ledger_of([[(B, 1), (IMAGE, 8), (SLICE, 8), (SLICE, 8)], FRAME])
    assert kept("omnipick", ledger, 99, recent=1, image=2) == [1 + 8 + 2 + 2, 10]


def test_omnipick_fills_the_text_budget_oldest_first():
    ledger = ledger_of([[(B, 1), (TEXT, 6)]] * 3 + [FRAME])
    assert kept("omnipick", ledger, 99, TEXT, recent=1, text=8) == [6, 2, 0, 0]


def test_omnipick_drops_partial_units_oldest_first_and_then_whole_ones():
    ledger = ledger_of([[(TEXT, 5)], FRAME, FRAME, FRAME, FRAME])
    options = {"recent": 2, "image": 2}
    assert kept("omnipick", ledger, 30, **options) == [5, 0, 4, 10, 10]
    assert kept("omnipick", ledger, 26, **options) == [5, 0, 0, 10, 10]
    assert kept("omnipick", ledger, 15, **options) == [0, 0, 0, 0, 10]


def test_deltas_protects_sinks_and_window_and_shares_the_rest_among_buckets():
    ledger = ledger_of([FRAME] * 9, scores=[0, 9, 8, 7, 1, 2, 3, 1, 0])
    assert kept("deltas", ledger, 34, window=10, buckets=2) == [4, 10, 0, 0, 0, 0, 10, 0, 10]
    assert kept("deltas", ledger, 34, window=10, buckets=1) == [4, 10, 10, 0, 0, 0, 0, 0, 10]


def test_unused_quota_goes_to_the_best_that_remain():
    times, scores = np.array([0.0, 1, 2, 3, 100]), [1, 4, 3, 2, 0]
    chosen = best_by_bucket(times, scores, np.ones(5, int), start=0, room=4, buckets=2)
    assert chosen.tolist() == [False, True, True, True, True]


def test_tide_keeps_recent_units_and_the_best_whole_ones_of_each_bucket():
    ledger = ledger_of([FRAME] * 10, scores=[0, 9, 8, 7, 1, 2, 3, 1, 0, 0])
    assert kept("tide", ledger, 45, recent=2, buckets=2) == [0, 10, 0, 0, 0, 0, 10, 0, 10, 10]


def test_tide_keeps_prefixes_when_asked():
    ledger = ledger_of([[(B, 1), (IMAGE, 8), (AUDIO, 8)]] * 8, scores=[9, 0, 0, 0, 0, 0, 0, 0])
    assert kept("tide", ledger, 46, recent=1, image=3, audio=1) == [17, 0, 0, 0, 0, 5, 5, 17]


def test_under_tide_old_text_does_not_shut_out_new():
    ledger = ledger_of([[(TEXT, 6)]] * 3 + [FRAME] * 4)
    assert kept("tide", ledger, 52, recent=1, text=12) == [0, 6, 6, 10, 10, 10, 10]


def test_under_tide_text_has_the_room_that_pictures_do_not_need_and_yields_it_by_degrees():
    def sentences(pictures):
        ledger = ledger_of([[(TEXT, 5)]] * 20 + [FRAME] * pictures)
        return sum(kept("tide", ledger, 110, recent=1, text=20)[:20]) // 5

    assert [sentences(pictures) for pictures in range(1, 12)] == [
        20,
        18,
        16,
        14,
        12,
        10,
        8,
        6,
        4,
        4,
        4,
    ]


LAYOUTS = st.lists(st.tuples(st.sampled_from(Kind), st.integers(1, 20)), min_size=1, max_size=4)


@pytest.mark.parametrize("name", [name for name, kind in POLICIES.items() if kind.evicts])
@settings(max_examples=60)
@given(data=st.data())
def test_no_policy_passes_its_room(name, data):
    counts = [o for o in vars(POLICIES[name]()) if o not in ("high", "low")]
    policy = make_policy(name, {option: data.draw(st.integers(0, 12)) for option in counts})
    ledger = Ledger(3)
    for layout in data.draw(st.lists(LAYOUTS, min_size=1, max_size=12)):
        add(ledger, layout, data.draw(st.floats(-1, 1, width=32)), columns=4)
        if data.draw(st.booleans()):
            room = data.draw(st.integers(0, len(ledger)))
            ledger.keep(policy.keep(ledger, room))
            assert len(ledger) <= room
    assert sum(unit.cells for unit in ledger.kept()) == len(ledger)


def test_positions_close_up_and_a_cut_grid_takes_less_room():
    ledger = Ledger(prefix=5)
    add(ledger, [(B, 1), (IMAGE, 6), (B, 1)], columns=3)
    assert ledger.positions().tolist() == [
        [5, 5, 5],
        *([6, 6 + row, 6 + column] for row in range(2) for column in range(3)),
        [9, 9, 9],
    ]
    mask = np.array([0, 1, 1, 0, 0, 0, 0, 1], bool)
    assert ledger.positions(mask).tolist() == [[5, 5, 5], [5, 5, 6], [7, 7, 7]]


@pytest.mark.parametrize("name", ["tide", "deltas"])
def test_a_simulated_day_keeps_every_quarter_at_a_flat_cost(name):
    """A unit every ten seconds; a busy morning would crowd out the rest but for the buckets."""
    policy, ledger, rng = make_policy(name), Ledger(), np.random.default_rng(0)
    high, low = policy.watermarks(400)
    unit = Unit(0, 0, [Span(kind, [0] * size) for kind, size in FRAME])
    work, memory = [], {}
    for time in range(0, 86_400, 10):
        if time in (7_200, 82_800):
            tracemalloc.start()
        if len(ledger) + len(unit) > high:
            work.append(len(ledger) + len(ledger.kept()))
            ledger.keep(policy.keep(ledger, low))
        serial = ledger.add(Unit(time, time + 10, unit.spans), np.zeros(len(unit)))
        ledger.set_scores(rng.exponential(10 if time < 20_000 else 1), serial)
        if time in (10_000, 85_600):
            memory[time] = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()

    older = [unit.t0 for unit in ledger.kept() if unit.whole and unit.t0 < 86_000]
    assert np.histogram(older, bins=4, range=(0, 86_400))[0].min() >= 3
    # A policy's time is a function of what it is given to read, and that does not grow.
    assert max(work[-100:]) <= 1.05 * max(work[:100])
    assert memory[85_600] < 1.25 * memory[10_000]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (
            {"buckets": "2"},
            "unknown option of the omnipick policy, 'buckets'; choose from high, low",
        ),
        ({"image": "many"}, "image must be a whole number"),
        ({"image": "-1"}, "image must be at least 0"),
        ({"low": "nan"}, "low must be a number"),
        ({"low": "900", "high": "800"}, "low <= high <= budget"),
        ({"high": "1001"}, "low <= high <= budget"),
    ],
)
def test_bad_options_are_named(options, cause):
    with pytest.raises(InputError, match=cause):
        make_policy("omnipick", options).watermarks(1000)


def test_watermarks_are_shares_or_cells():
    assert make_policy("omnipick").watermarks(2500) == (2500, 1800)
    assert make_policy("omnipick", {"high": "2000", "low": "0.5"}).watermarks(2500) == (2000, 1000)
