"""Postures and falls, in a room where red means lying, green standing and blue sitting."""

import numpy as np
import pytest

from tests.colours import ColourIndex, squares, visits
from tide_edge import Session
from tide_edge.vlm.verifier import GLANCE, Verifier

MEANS = {"lying": "red", "standing": "green", "sitting": "blue", "bed": "yellow", "open": "red"}
DAY = [(0, 4, "green"), (4, 8, "red"), (8, 12, "blue"), (12, 16, "red"), (12, 16, "yellow")]
DAY += [(16, 20, "green"), (20, 24, "red")]


@pytest.fixture
def room(smol, checks, monkeypatch):
    def choose(verifier, question, words, shown):
        yield None
        verifier.spent += GLANCE
        seen = squares(verifier.pixels(shown))
        weights = np.array([0.1 + 3 * seen[MEANS[w]] if w in MEANS else 0.5 for w in words])
        return list(weights / weights.sum())

    def chance_of(*_):
        yield None
        return 0.9  # as a model that leans to yes

    def of_text(index, text, plain=ColourIndex.of_text):
        return plain(index, next((MEANS[word] for word in MEANS if word in text), text))

    monkeypatch.setattr(Verifier, "choose", choose)
    monkeypatch.setattr(Verifier, "chance_of", chance_of)
    monkeypatch.setattr(ColourIndex, "of_text", of_text)
    with Session(smol, budget=200) as session:
        visits(session, DAY, 24)
        yield session


def test_states_are_judged_against_their_opposites(room):
    for question, verdict, count, seconds, times in [
        ("How many times did he fall?", None, 2, 10, [3, 19]),  # and lay down on the bed once
        ("How long was he lying on the floor?", None, None, 8, [4, 20]),
        ("How long has he been on the floor?", None, None, 4, [20]),
        ("When did he sit down?", None, None, 4, [8]),
        ("Did he fall between 0:09 and 0:18?", "no", None, None, []),
        ("Was he standing at 0:17?", "yes", None, 1, [17]),
        ("Is he standing?", "no", None, None, []),
        ("Did he get up again?", "no", None, None, []),
        ("Is he okay?", "no", 2, None, [3, 19]),
        ("Was he okay before 0:03?", "unknown", 0, None, []),
        ("Should I be worried?", "yes", 2, None, [3, 19]),
        ("Was the door open at 0:01?", "no", None, None, []),
        ("Was the door closed at 0:01?", "yes", None, 1, [1]),
    ]:
        found = room.ask(question).result
        assert (found.verdict, found.count, found.seconds, found.times) == (
            verdict,
            count,
            seconds,
            times,
        ), question


def test_an_earlier_gap_does_not_hide_that_somebody_is_down(room):
    room.record.recorder.lose_sound(1, 3)
    answer = room.ask("Is he okay?")
    assert answer.gaps and answer.text.startswith("No. Somebody fell 2 times")


def test_a_report_begins_with_the_falls(room):
    assert room.ask("Give me a report for his son.").text.startswith("Somebody fell 2 times")
