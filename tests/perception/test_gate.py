"""Which changed frames reach the model."""

import numpy as np
import pytest

from tests.colours import scene
from tests.footage import named, noise
from tide_edge import Session
from tide_edge.alerts.rules import Alerts
from tide_edge.perception.gate import Gate, Verdict, Wanted
from tide_edge.sources.demo_video import field

AXES = np.eye(64, dtype=np.float32)


def view(distance=0.0, axis=1):
    """Return a vector at this cosine distance from `view()`."""
    return (1 - distance) * AXES[0] + np.sqrt(1 - (1 - distance) ** 2) * AXES[axis]


def swaying(seconds, step=0.01):
    return [view(step, 10 + second % 50) for second in range(seconds)]


def passing(vectors, alerts=None):
    """Return the seconds that pass. None stands for a frame that did not change."""
    gate, times = Gate(1.0), []
    for time, vector in enumerate(vectors):
        gate = gate.after(time, vector, alerts or {})
        times += [time] * (gate.verdict is Verdict.PASSED)
    return times


def units_of(session, frames):
    return [unit.t0 for frame in frames for unit in named(session.push(frame), "unit")]


def test_endless_motion_is_held_and_a_brief_visitor_in_it_passes():
    assert passing(swaying(100)) == [0]
    assert passing([*swaying(30), view(0.08), *swaying(30)]) == [0, 30]


def test_strong_motion_raises_the_bar_but_never_above_a_visitor():
    times = passing([*swaying(40, 0.04), view(0.2), *swaying(3, 0.04)])
    assert [time for time in times if 10 < time <= 40] == [40]


def test_every_cut_passes_even_back_to_an_earlier_view():
    assert passing([AXES[axis] for axis in (0, 1, 2, 0, 1)]) == [0, 1, 2, 3, 4]


def test_slow_change_adds_up():
    turning = [np.cos(0.02 * time) * AXES[0] + np.sin(0.02 * time) * AXES[1] for time in range(50)]
    assert passing(turning) == [0, 16, 32, 48]


def test_after_a_quiet_spell_the_least_change_passes():
    assert passing([view(), *[None] * 5, view(1e-4)]) == [0, 6]
    assert passing([view(), *[None] * 3, view(1e-4)]) == [0]


def test_frames_that_were_dropped_are_no_quiet_spell():
    gate = Gate(1.0).after(0, view(), {})
    assert gate.after(9, view(1e-4), {}).verdict is Verdict.PASSED
    assert gate.after(9, view(1e-4), {}, follows_drop=True).verdict is Verdict.HELD


def test_a_frame_that_was_held_passes_once_it_has_stayed():
    assert passing([view(), view(1e-4), *[None] * 30]) == [0, 11]


def test_an_alerts_text_lets_its_likely_frames_pass():
    frames = [*swaying(20), view(0.002, 2), *swaying(3)]
    assert passing(frames) == passing(frames, {"other": Wanted(AXES[3], False)}) == [0]
    assert passing(frames, {"it": Wanted(AXES[2], False)}) == [0, 20]


def test_an_alert_gets_the_first_two_frames_and_the_last_of_a_movement_that_the_index_misses():
    frames = [view(), None, None, *swaying(5, 0.001), None, None]
    assert passing(frames) == [0]
    assert passing(frames, {"it": Wanted(AXES[2], False)}) == [0, 3, 4, 8]


def test_while_an_alert_holds_the_frame_that_may_end_it_passes():
    frames = [view(0.002, 2)] * 9 + [view()]
    assert passing(frames, {"it": Wanted(AXES[2], True)}) == [0, 9]


MOVING = [scene("red", shift=12 * (second % 2)) for second in range(6)]


def test_what_is_held_is_still_archived_and_found(smol, checks):
    session, frames = Session(smol), [scene("red"), scene("red", "blue"), scene("red", shift=12)]
    assert units_of(session, frames) == [0]
    assert session.search("a blue box")[0].t0 == 1
    with_encodings = [session.archive.encoding(one) is not None for one in session.archive.stills()]
    assert with_encodings == [True, False, False]


@pytest.mark.parametrize("options", [{"every_frame": True}, {"archive": False}])
def test_every_frame_or_no_archive_turns_the_gate_off(smol, checks, options):
    assert units_of(Session(smol), MOVING) == [0]
    assert units_of(Session(smol, **options), MOVING) == list(range(6))


def test_without_its_index_the_gate_holds_nothing(smol, monkeypatch):
    monkeypatch.setattr("tide_edge.perception.embedder.SharedIndex.get", lambda *_: None)
    assert units_of(Session(smol), MOVING) == list(range(6))


def test_a_question_sees_the_newest_frame_though_it_was_held(model, checks):
    def logits(shift):
        session = Session(model)
        units = units_of(session, [*MOVING, scene("red", shift=shift)])
        return units, session.logits("What now?"), session.logits("What now?")

    (units, first, again), (other_units, other, _) = logits(24), logits(36)
    assert units == other_units == [0]
    assert np.array_equal(first, again) and not np.allclose(first, other, atol=1e-3)


def test_an_alert_fires_on_a_frame_that_would_be_held_without_it(smol, checks, monkeypatch):
    def confidences(alerts, segment):
        return dict.fromkeys(alerts.conditions, float(segment.t0 == 1))

    monkeypatch.setattr(Alerts, "confidences", confidences)
    session = Session(smol, alerts=["a blue box"])
    events = [
        event for frame in (scene("red"), scene("red", "blue")) for event in session.push(frame)
    ]
    assert [alert.t for alert in named(events, "alert")] == [1]


@pytest.mark.parametrize("stop", [1, 2, 5, 9])
def test_a_saved_memory_goes_on_with_the_same_verdicts(smol, checks, tmp_path, stop):
    frames = [*MOVING, scene("red", "blue"), scene("blue"), *[scene("blue", shift=12)] * 12]
    unbroken, first = Session(smol), Session(smol)
    wanted, got = units_of(unbroken, frames), units_of(first, frames[:stop])
    first.save(tmp_path / "a.tide")
    resumed = Session.load(tmp_path / "a.tide", smol)
    assert np.array_equal(resumed.logits("Why?"), first.logits("Why?"))
    assert got + units_of(resumed, frames[stop:]) == wanted
    assert 2 < len(wanted) < 6
    assert np.array_equal(resumed.logits("Why?"), unbroken.logits("Why?"))


def test_the_real_index_holds_a_trembling_view_and_passes_what_comes_into_it(real):
    def frame(second):
        picture = np.roll(field(9), 9 * (second % 2), axis=1)
        if second == 8:
            picture[100:260, 200:400] = noise(0, 160, 200)
        return picture

    with Session(real) as session, Session(real, archive=False) as plain:
        assert units_of(plain, map(frame, range(3))) == [0, 1, 2]
        assert units_of(session, map(frame, range(9))) == [0, 8]
