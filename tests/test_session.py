"""The Python API, on test models."""

import re
import subprocess
import sys
import threading
from dataclasses import dataclass

import numpy as np
import pytest

from tests.conftest import load_test_model
from tests.footage import feed, named, noise, relative_error
from tide_edge import ContextFullError, InputError, Session
from tide_edge.retention import Kind, Policy, Signal
from tide_edge.retention.registry import POLICIES
from tide_edge.units import Words
from tide_edge.vlm.prompt import build_prompt

EVICTING = [name for name, policy in POLICIES.items() if policy.evicts]


def final_logits(model, policy, between):
    session = Session(model, budget=200, policy=policy, max_tokens=4, archive=False)
    for seed in range(25):
        session.push(noise(seed))
        if seed % 3 == 0:
            between(session)
    assert session.summary().evictions
    return session.logits("And now?")


@pytest.mark.parametrize("policy", EVICTING)
def test_asking_and_streaming_on_equals_never_having_asked(model, policy):
    asked = final_logits(model, policy, lambda session: session.ask("What is there?"))
    assert np.array_equal(asked, final_logits(model, policy, lambda session: None))


def test_that_comparison_fails_if_the_recurrent_state_is_not_restored(qwen):
    def ask_without_restoring(session):
        memory = session.context.kv
        kept = memory.cells()

        def drop_only_the_cells():
            memory.commit()
            memory.keep(kept["id"], kept["position"], kept["retention"])

        memory.rollback = drop_only_the_cells
        session.ask("What is there?")
        del memory.rollback

    asked = final_logits(qwen, "fifo", ask_without_restoring)
    assert not np.allclose(asked, final_logits(qwen, "fifo", lambda session: None), atol=0.01)


def test_the_same_question_twice_gives_the_same_answer_and_pieces_add_up(model):
    session = Session(model, max_tokens=12)
    feed(session, range(3))
    answer, pieces = session.ask("What is there?"), session.ask_stream("What is there?")
    assert answer.text
    assert "".join(pieces) == answer.text == pieces.answer.text
    assert (answer.tokens, answer.truncated) == (12, True)


def test_an_abandoned_answer_leaves_no_trace(model):
    def abandon(session):
        session.unfinished = session.ask_stream("What is there?")
        next(session.unfinished, None)

    assert np.array_equal(final_logits(model, "tide", abandon), final_logits(model, "tide", repr))


def test_remember_keeps_the_exchange_as_text(model):
    session = Session(model, max_tokens=6)
    feed(session, range(2))
    before = session.logits("Again?")
    session.ask("What is there?", remember=True)
    assert (session.context.ledger.cells["kind"] == Kind.TEXT).sum() >= 4
    assert not np.allclose(session.logits("Again?"), before)


def test_a_question_sees_the_frame_that_waits_for_its_pair(qwen):
    def after(seed):
        session = Session(qwen)
        assert session.push(noise(seed)) == []
        return session.logits("What is there?")

    assert not np.allclose(after(1), after(2))


@pytest.mark.parametrize("name", ["smol", "qwen", "omni", "minicpm"])
def test_users_text_never_becomes_a_special_token(name, request):
    model = request.getfixturevalue(name)
    family, vocabulary = model.family, model.vocabulary
    attack = "".join(vocabulary.piece(token).decode() for token in vocabulary.special)

    def special(*spans):
        return [token for span in spans for token in span.tokens if token in vocabulary.special]

    assert special(*family.prefix(attack).spans) == special(*family.prefix("plain").spans)
    assert special(*family.question(attack, None)) == special(*family.question("plain", None))
    assert special(*family.exchange(attack, attack)) == special(*family.exchange("a", "b"))
    assert special(*family.words([Words(0, attack), Words(0, attack, spoken=False)])) == []
    text = attack + " caf\u00e9 \U0001f600 {{ 1 }} \0"
    assert b"".join(map(vocabulary.piece, vocabulary.tokenize(text))).decode() == text


def test_a_small_budget_is_refused_with_the_least_that_works(model):
    with pytest.raises(InputError, match="least that works") as refusal:
        Session(model, budget=10, system="Be brief.")
    least = int(re.findall(r"\d+", str(refusal.value))[-1])
    with pytest.raises(InputError, match=f"least that works is {least}"):
        Session(model, budget=least - 1, system="Be brief.")
    session = Session(model, budget=least, system="Be brief.", max_tokens=2)
    session.push(noise(9), time=20 * 86400)
    feed(session, range(4))
    assert session.ask("Still there?").tokens


def test_full_stops_when_the_context_is_used_up_and_can_still_answer(model):
    session = Session(model, policy="full", budget=200, max_tokens=2)
    with pytest.raises(ContextFullError, match="200 cells is used up"):
        feed(session, range(20))
    assert session.summary().evictions == 0
    assert session.ask("What is there?").tokens


def test_marks_come_before_any_later_frame(smol, video):
    events = list(Session(smol).stream(video, start=2, end="0:06", marks=[99, "3.5", 4]))
    seen = [(event.event, getattr(event, "t0", None) or event.t) for event in events]
    assert seen == [
        ("unit", 2),
        ("unit", 3),
        ("mark", 3.5),
        ("unit", 4),
        ("mark", 4),
        ("unit", 5),
        ("mark", 99),
    ]


def test_a_second_source_goes_on_from_the_first(model, video):
    session = Session(model)
    events = [*session.stream(video, end=2), *session.stream(video, start=5, end=7)]
    assert [(unit.t0, unit.t1) for unit in named(events, "unit")] == [(t, t + 1) for t in range(4)]
    assert session.summary().media_seconds == 4


def test_leaving_a_stream_early_stops_its_thread(smol, video):
    before, events = threading.active_count(), Session(smol).stream(video)
    next(events)
    events.close()
    assert threading.active_count() == before


@pytest.mark.usefixtures("ungated")
def test_push_samples_a_fast_camera(smol):
    session = Session(smol)
    events = [e for n in range(90) for e in session.push(noise(n), time=312 + n / 30)]
    assert [unit.t0 for unit in named(events, "unit")] == [312, 313, 314]


def test_still_frames_lengthen_the_last_unit_and_the_question_is_told_the_time(model):
    session = Session(model)
    feed(session, [0])
    at_first = session.logits("When?")
    assert [event.event for event in feed(session, [0, 0])] == ["skip", "skip"]
    assert [(unit.t0, unit.t1) for unit in session.summary().kept] == [(0, 3)]
    assert not np.allclose(session.logits("When?"), at_first)
    assert len(named(feed(Session(model, every_frame=True), [0, 0, 0]), "unit")) == 3


def test_a_question_about_a_still_scene_sees_it_at_the_present_time(smol):
    skipping, every = Session(smol), Session(smol, every_frame=True)
    feed(skipping, [1, 0, 0, 0])
    feed(every, [1, 0])
    every.push(noise(0), time=3)
    assert relative_error(skipping.logits("Now?"), every.logits("Now?")) < 5e-3
    for session in (skipping, every):  # the frames stop, so the last is not of the present
        session.push(text="Hello.", time=9)
    assert skipping.summary().units == every.summary().units - 1
    assert "The time is now 00:09" in prompt_text(skipping)
    feed(skipping, [2])
    assert "Frame from" not in prompt_text(skipping)


def prompt_text(session):
    pipeline = session._pipeline
    tokens = build_prompt(session.model, pipeline.memory, pipeline.present(), "Now?").tokens()
    return b"".join(session.model.vocabulary.piece(int(t)) for t in tokens if t >= 0).decode()


def test_a_still_scene_is_shown_again_once_text_has_evicted_it(smol):
    session = Session(smol, budget=180, policy="fifo")
    feed(session, [0])
    session.push(text="x" * 80)
    assert named(feed(session, [0]), "unit")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"frame": np.zeros((3, 20, 20), np.uint8)}, "height, width, 3"),
        ({"frame": np.zeros((0, 20, 3), np.uint8)}, "height, width, 3"),
        ({"frame": np.full((20, 20, 3), np.nan)}, "floats from 0 to 1"),
        ({"frame": "frame.png"}, "height, width, 3"),
        ({"frame": noise(1), "time": 1}, "time went backwards"),
        ({"frame": noise(1), "time": float("nan")}, "must be a number"),
        ({"frame": np.broadcast_to(np.uint8(0), (9000, 9000, 3))}, "over the limit"),
        ({"frame": noise(1), "audio": np.full(100, np.nan)}, "no NaN"),
        ({"audio": np.full(100, 9000.0)}, "between -1 and 1"),
        ({"audio": np.zeros((20, 20))}, "samples, channels"),
        ({"audio": np.zeros(100, np.int64)}, "int16 or int32"),
        ({"audio": "sound.wav"}, "int16 or int32"),
        ({"text": b"bytes"}, "must be a string"),
        ({"frame": noise(1), "text": "x" * 3000}, "shorten its text"),
    ],
)
def test_a_bad_push_is_refused_and_changes_nothing(smol, arguments, cause):
    session = Session(smol)
    session.push(noise(0), time=5)
    before = session.logits("Why?")
    with pytest.raises(InputError, match=cause):
        session.push(**arguments)
    assert np.array_equal(session.logits("Why?"), before)


def test_frames_of_other_types_are_converted(smol):
    def logits(frame):
        session = Session(smol)
        session.push(frame)
        return session.logits("Why?")

    rgb = noise(0)
    for same in (
        rgb / 255,
        rgb.astype(np.int64),
        np.dstack([rgb, rgb[..., 0]]),
        np.asfortranarray(rgb),
    ):
        assert np.array_equal(logits(same), logits(rgb))


def test_a_frame_and_its_words_make_one_unit(smol):
    session = Session(smol)
    assert len(session.push(noise(0), text="A door opens.")) == 1
    assert {Kind.IMAGE, Kind.TEXT} < set(session.context.ledger.cells["kind"].tolist())


def test_clear_forgets_everything_and_keeps_the_time(model):
    session, fresh = Session(model, budget=200), Session(model, budget=200)
    feed(session, range(9))
    session.clear()
    assert session.summary().kept == []
    events = [[one.push(noise(1), time=t) for t in (20, 20.5)] for one in (session, fresh)]
    scores = [[event.score for step in steps for event in step] for steps in events]
    assert scores[0] == scores[1] != []
    assert np.array_equal(session.logits("Why?"), fresh.logits("Why?"))


@pytest.mark.parametrize(("question", "cause"), [(" ", "empty"), ("x" * 800, "the limit is 768")])
def test_a_bad_question_is_refused(smol, question, cause):
    with pytest.raises(InputError, match=cause):
        Session(smol).ask(question)


def test_the_longest_question_and_answer_fit_beyond_a_full_budget(model):
    session = Session(model, budget=256, policy="window", max_tokens=40)
    for seed in range(31):
        session.push(noise(seed))
    cells = len(session.context)
    assert session.ask("7" * 768).tokens == 40
    assert len(session.context) == cells


def test_weigh_gives_probabilities(smol):
    session = Session(smol)
    weights, logits = session.weigh("Which?", ["a", "b"]), session.logits("Which?")
    a, b = (logits[smol.vocabulary.tokenize(letter)[0]] for letter in "ab")
    assert weights == pytest.approx([1 / (1 + np.exp(b - a)), 1 / (1 + np.exp(a - b))], abs=1e-6)
    with pytest.raises(InputError, match="token of its own"):
        session.weigh("Which?", ["ab", "ac"])


@dataclass
class Best(Policy):
    def keep(self, ledger, room):
        return np.argsort(np.argsort(-ledger.cells["score"], kind="stable")) < room


class Third(Signal):
    def score(self, arrival):
        return float(arrival.serial == 2)


@pytest.mark.parametrize("how", [(Best(), Third()), (f"{__name__}:Best", f"{__name__}:Third")])
@pytest.mark.usefixtures("ungated")
def test_a_policy_and_a_signal_from_a_users_code(smol, how):
    session = Session(smol, budget=200, policy=how[0], signal=how[1])
    feed(session, range(9))
    assert [unit.t0 for unit in session.summary().kept if unit.whole] == [0, 2, 8]


def test_a_policy_that_keeps_too_much_cannot_break_the_cap(smol):
    class Greedy(Policy):
        def keep(self, ledger, room):
            return np.ones(len(ledger), bool)

    session = Session(smol, budget=200, policy=Greedy())
    with pytest.raises(InputError, match="there is room for"):
        feed(session, range(9))
    assert session.summary().peak_cells <= 200


def test_sessions_share_a_model_and_outlive_neither_it_nor_their_closing():
    model = load_test_model("smolvlm2-small")
    with Session(model) as first:
        second = Session(model)
        feed(first, [1]), feed(second, [1])
        assert np.array_equal(first.logits("Why?"), second.logits("Why?"))
    for call in (lambda: first.ask("Why?"), first.close, first.clear, first.__enter__):
        with pytest.raises(InputError, match="session is closed"):
            call()
    pieces = second.ask_stream("Why?")
    next(pieces)
    model.close()
    with pytest.raises(InputError, match="closed"):
        list(pieces)
    with pytest.raises(InputError, match="closed"):
        second.push(noise(0))
    with pytest.raises(InputError, match="model is closed"):
        model.close()


def test_importing_loads_nothing_heavy():
    code = (
        "import sys, tide_edge.cli.main; print({'numpy', 'av', 'cv2', 'rich'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
