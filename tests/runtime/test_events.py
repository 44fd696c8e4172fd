"""Subscribers, timed questions and autosave."""

import pytest

from tests.footage import feed, named, noise
from tide_edge import InputError, Session, StorageError


def test_a_subscriber_hears_everything_in_order_and_may_use_the_session(smol, tmp_path):
    session, told = Session(smol, max_tokens=3), []

    def subscriber(event):
        told.append(event)
        if event.event == "unit":
            session.save(tmp_path / f"{event.t0:.0f}.tide")

    unsubscribe = session.subscribe(subscriber)
    events, answer = feed(session, range(2)), session.ask("Why?")
    assert told[:2] == events
    assert (told[2].event, told[2].question, told[-1]) == ("question", "Why?", answer)
    assert told[3].event == "progress"
    assert "".join(piece.text for piece in told[4:-1]) == answer.text
    assert Session.load(tmp_path / "1.tide", smol).summary().units == 2
    unsubscribe()
    session.push(noise(5))
    assert told[-1] == answer


def test_a_subscribers_error_reaches_the_caller_and_loses_nothing(smol):
    session = Session(smol)
    unsubscribe = session.subscribe(lambda event: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        session.push(noise(0))
    unsubscribe()
    assert [unit.t0 for unit in session.push(noise(1))] == [0, 1]


def test_timed_questions_are_answered_inside_the_stream(smol, video):
    timed = {"ask_at": [("0:02", "Now?"), (99, "Late?")], "ask_every": (5, "Again?")}
    events = list(Session(smol, max_tokens=1).stream(video, marks=[2, 3], **timed))
    answers = [(answer.t, answer.question) for answer in named(events, "answer")]
    assert answers == [(2, "Now?"), (5, "Again?"), (10, "Again?"), (11, "Late?")]
    assert [mark.t for mark in named(events, "mark")] == [2, 3]
    assert "ended before 01:39" in named(events, "warning")[0].message


@pytest.mark.parametrize(
    ("timed", "cause"),
    [
        ({"ask_at": (5, "Why?")}, "as a pair"),
        ({"ask_at": [(5, " ")]}, "is empty"),
        ({"ask_at": [(5, None)]}, "must be a string"),
        ({"ask_every": 5}, "as a pair"),
        ({"ask_every": (0, "Why?")}, "at least 0.01"),
        ({"ask_every": (5, 7)}, "must be a string"),
    ],
)
def test_a_bad_schedule_is_refused_before_anything_is_watched(smol, video, timed, cause):
    with pytest.raises(InputError, match=cause):
        Session(smol).stream(video, **timed)


@pytest.mark.usefixtures("ungated")
def test_autosave_saves_as_units_arrive_and_warns_when_it_cannot(smol, tmp_path, monkeypatch):
    clock, session = [0.0], Session(smol)
    monkeypatch.setattr("tide_edge.runtime.autosave.monotonic", lambda: clock[0])
    session.autosave(tmp_path / "a.tide", every="1m")
    for seed, (clock[0], saved) in enumerate([(10, 1), (61, 1), (71, 3)]):  # the first at once
        session.push(noise(seed))
        assert Session.load(tmp_path / "a.tide", smol).summary().units == saved

    def fail(*_):
        raise StorageError("the disk is full")

    monkeypatch.setattr("tide_edge.memory.saved_file.write", fail)
    clock[0] = 200
    assert session.push(noise(3))[-1].message == "the disk is full"
