"""Questions that the followed objects answer, through a session."""

import json
import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.figures import Figure, crossing, picture, play, standing, where
from tide_edge import Result, Session
from tide_edge.vlm.verifier import Verifier

STOPPING = Figure("blue", ((10, -80, 200), (12, 150, 200), (17, 150, 200), (19, 384, 200)))
YARD = [crossing("red", 1, 5), crossing("green", 3, 8, 60, backwards=True), STOPPING]
YARD += [standing("yellow", 0, 30, 280, 10)]


@pytest.fixture
def yard(smol, checks, detector, monkeypatch):
    def chance_of(verifier, phrase, shown):
        yield None
        pixels = verifier.pixels(shown)
        colours = [one for one in ("red", "green", "blue", "yellow") if one in phrase]
        return 0.05 + 0.9 * any(where(pixels, colour).mean() > 0.1 for colour in colours)

    monkeypatch.setattr(Verifier, "chance_of", chance_of)
    with Session(smol, budget=200, zones={"porch": "0.7,0.5,1,0.5,1,0.8,0.7,0.8"}) as session:
        play(session, YARD, 0, 22)
        yield session


def test_the_result_says_what_the_text_says(yard):
    for question, verdict, count, times, direction in [
        ("How many people came?", None, 2, [1, 3], None),
        ("When did the first person leave?", None, 1, [5], None),
        ("Did any car stop?", "yes", 1, [12], None),
        ("Did the yellow car move?", "no", None, [], None),
        ("Did the yellow car leave?", "no", None, [], None),
        ("Which way did the person in green go?", None, None, None, "left"),
        ("When did anyone enter the porch?", None, 1, [3.9], None),
        ("Did anyone come after the blue car stopped?", "no", None, [], None),
        ("Did the purple car leave?", "unknown", None, None, None),
        ("Did anyone come at 2 pm?", "unknown", None, None, None),
    ]:
        answer = yard.ask(question)
        found = answer.result
        assert (found.verdict, found.count, found.direction) == (verdict, count, direction), (
            question
        )
        assert found.times == (times and pytest.approx(times, abs=0.7)), question
        assert answer.text.startswith({"yes": "Yes", "no": "No"}.get(verdict, "")), question
        assert answer.to_dict()["result"].keys() == vars(Result()).keys()


def test_the_line_of_how_it_was_understood(yard):
    answer = yard.ask("How many cars went to the right after 0:05?")
    assert answer.understood == "how many: cars, moving, to the right, from 0:05"


def test_lists_and_summaries_hold_what_the_record_does(yard):
    visits = json.loads(yard.ask('List each person as JSON: [{"from": 0, "type": ""}]').text)
    assert visits == [{"from": pytest.approx(t0, abs=0.5), "type": "person"} for t0 in (1, 3)]
    lines = yard.ask("What happened?").text.splitlines()
    assert lines[0] == "I saw 2 people and 1 car, up to 2 at once. 1 car did not move."
    assert len(lines) == 4 and lines[3].startswith("0:10-0:18 A blue car, going to the right, stop")


def test_a_wish_to_be_told_is_an_offer_and_sets_nothing(yard):
    assert "/alert a dog" in yard.ask("Tell me when a dog comes").text and not yard.alerts


def test_alerts_answer_for_themselves_and_are_evidence(smol, checks, alarms, monkeypatch):
    monkeypatch.setattr(
        "tide_edge.alerts.rules.Alerts.confidences",
        lambda alerts, segment: dict.fromkeys(alerts.conditions, 0.1 + 0.8 * (4 <= segment.t0 < 8)),
    )
    with Session(smol, budget=200, alerts=["a fox in the snow", "someone has fallen"]) as session:
        for second in range(12):
            session.push(picture([crossing("red", 0, 12)], second), time=second)
        assert session.ask("Which alerts went off?").result.count == 2
        assert session.ask("Did the fox alert go off?").text.count('"') == 2
        assert session.ask("Were there any alerts before 0:03?").result.verdict == "no"
        assert session.ask("Was there a fox?").result.verdict == "yes"
        assert session.ask("Was there a wolf?").result.verdict == "no"


SALAD = """did was is how many when which who what way long the a any no not all he it car people
last first second red come leave stop fall sit on floor porch empty after before more than two at
once or and 0:05 now longest back with alert summary say about json every time"""


@settings(max_examples=150)
@given(st.lists(st.sampled_from(SALAD.split()), min_size=1, max_size=7))
def test_any_words_get_an_answer_that_agrees_with_its_verdict(yard, words):
    answer = yard.ask(" ".join(words) + "?", max_tokens=8)
    assert answer.understood
    assert answer.result.verdict != "unknown" or not answer.text.startswith(("Yes", "No."))


def test_code_answers_while_the_model_is_busy_with_another_session(yard, smol):
    is_busy, is_answered = threading.Event(), threading.Event()

    def hold_the_model():
        is_busy.set()
        return is_answered.wait(30)

    with Session(smol) as other:
        held = []
        thread = threading.Thread(target=lambda: held.append(other._lane.call(hold_the_model)))
        thread.start()
        is_busy.wait()
        yard.subscribe((events := []).append)
        pieces = yard.ask_stream("How many people came?")
        assert "".join(pieces) == pieces.answer.text and pieces.answer.result.count == 2
        is_answered.set()
        thread.join()
    assert held == [True]
    assert [event.event for event in events] == ["question", "piece", "answer"]
