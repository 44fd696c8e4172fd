"""The answers that code writes, and what the model is shown for the others."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.colours import scene, visits
from tests.footage import feed, named, noise
from tide_edge import Evidence, Feed, InputError, Session
from tide_edge.units import Kind
from tide_edge.vlm.prompt import Prompt

DAY = [(3, 8, "red"), (12, 15, "blue"), (20, 24, "red"), (20, 24, "green"), (30, 32, "blue")]


@pytest.fixture
def day(smol, checks):
    with Session(smol, budget=200) as session:
        visits(session, DAY, 40)
        yield session


@pytest.fixture
def prompts(monkeypatch):
    """Lists, for each prompt that runs, its pictures, its text, and whether it has the memory."""
    seen, run = [], Prompt.run

    def spy(prompt):
        pictures = sum(span.kind is Kind.IMAGE for span in prompt.unit.spans)
        seen.append((pictures, prompt.unit.tokens(), bool(prompt.positions.min())))
        return run(prompt)

    monkeypatch.setattr(Prompt, "run", spy)
    return seen


def spans(answer):
    return [(one.t0, one.t1) for one in answer.evidence]


def text_of(model, tokens):
    return b"".join(model.vocabulary.piece(t) for t in tokens if t >= 0).decode(errors="replace")


def test_times_and_counts_are_worked_out(day):
    for question, text, evidence in [
        (
            "When did the red box appear?",
            "At 0:03-0:08 and 0:20-0:24.",
            [(3, 8), (20, 24)],
        ),
        ("When did the first blue box come?", "At 0:12, until 0:15.", [(12, 15)]),
        ("When did the last red box leave?", "At 0:24.", [(20, 24)]),
        ("How long did the second box stay?", "About 3 seconds, at 0:12-0:15.", [(12, 15)]),
        ("How often was a blue box seen?", "2 times, at 0:12-0:15 and 0:30-0:32.", None),
        (
            "How many boxes came?",
            "I counted 5, at 0:03-0:08, 0:12-0:15, 0:20-0:24 and 0:30-0:32.",
            None,
        ),
        ("Was there a green box?", "Yes, at 0:20-0:24.", [(20, 24)]),
        ("Was there a green box before 0:15?", "No. I did not find", []),
        (
            "When did the fifth red box come?",
            "I do not know. I found only 2. Seen at 0:03-0:08",
            None,
        ),
        (
            "Did the green box come before or after the blue box?",
            "The blue box (0:12) came before the green box (0:20)",
            None,
        ),
        ("What came after the first red box?", "0:12-0:15 blue.", [(3, 8), (12, 15)]),
        ("Which of these appeared: a yellow box or a green box?", "A green box, at 0:20.", None),
        ("What happened?", "0:00-0:03 nothing.\n0:03-0:08 red.\n0:12-0:15 blue.\n", None),
        ("What happened between 0:10 and 0:14?", "0:10-0:14 blue.", [(10, 14)]),
        ("How many boxes were there at 0:21?", "I count 2 at 0:21.", [(21, 22)]),
        ("Is there a red box now?", "No. I do not see", [(32, 40)]),
        (
            "Is there a blue box?",
            "No. I do not see a blue box now. The last sight was at 0:30",
            None,
        ),
        ("What was there at 5:00?", "I do not know. I have nothing from that time.", []),
    ]:
        answer = day.ask(question)
        assert answer.text.startswith(text), question
        assert evidence is None or spans(answer) == evidence, question


@pytest.mark.parametrize(
    "question",
    [
        "Did a dog come?",
        "When did the dog leave?",
        "What colour was the dog?",
        "How many dogs came?",
    ],
)
def test_what_is_not_found_is_denied_and_the_model_writes_nothing(day, prompts, question):
    answer = day.ask(question)
    assert "did not find" in answer.text and prompts == answer.evidence == []


@settings(max_examples=8)
@given(st.lists(st.tuples(st.integers(2, 5), st.integers(1, 4), st.booleans()), max_size=6))
def test_appearances_are_those_of_the_timetable(smol, checks, gaps):
    timetable, now = [], 0
    for gap, length, is_red in gaps:
        timetable.append((now + gap, now := now + gap + length, "red" if is_red else "blue"))
    with Session(smol, budget=200) as session:
        visits(session, timetable, now + 2)
        wanted = [(start, end) for start, end, name in timetable if name == "red"]
        assert spans(session.ask("When did a red box appear?")) == wanted


def test_checks_are_bounded_and_the_answer_says_what_was_not_checked(smol, checks, monkeypatch):
    monkeypatch.setattr("tide_edge.query.finder._ALIKE", 2)
    with Session(smol, budget=200) as session:
        visits(session, [(t, t + 1, "red") for t in range(2, 120, 3)], 120)
        answer = session.ask("How many times did a red box come?")
        assert answer.text.startswith("40 times") and "no time to check" in answer.text
        assert len(checks) <= 20
        monkeypatch.setattr("tide_edge.query.finder._LISTED", 2)
        assert session.ask("How many red boxes came?").text.startswith("I counted about 40")
        assert session.ask("When did the last red box come?").text == "At 1:59, until 2:00."


def test_frames_that_the_gate_held_back_do_not_use_up_the_checks(smol, checks):
    """Each visit is to another place, so that no verdict holds for another visit."""
    with Session(smol, budget=200) as session:
        for time in range(72):
            visit, second = divmod(time, 12)
            names = ["red"] * (second >= 6)
            session.push(scene(*names, grey=16 + 32 * visit, shift=time % 2 * 12), time=time)
        listed = "at 0:06-0:12, 0:18-0:24, 0:30-0:36, 0:42-0:48, 0:54-1:00 and 1:06-1:12."
        assert session.ask("How many red boxes came?").text == f"I counted 6, {listed}"


def test_what_the_model_is_shown(day, prompts):
    for question, options, pictures, has_memory, evidence in [
        ("What is on the left right now?", {}, 1, False, [(32, 40)]),
        ("What was on the left at 0:13?", {}, 1, False, [(13, 14)]),
        ("What shape was the second red box?", {}, 1, False, [(21, 22)]),
        ("Write a poem.", {"start": 12, "end": "0:14"}, 2, False, [(12, 14)]),
        ("Sing about green.", {}, 2, True, None),  # the picture that was found, and the still one
    ]:
        answer = day.ask(question, max_tokens=2, **options)
        assert prompts[-1][::2] == (pictures, has_memory), question
        assert answer.tokens and (evidence is None or spans(answer) == evidence), question


def test_words_that_have_left_the_cache_are_fetched_back(smol, prompts, checks):
    with Session(smol, budget=200) as session:
        session.push(text="The exam is on the ninth of March.", time=6)
        for time in range(10, 400, 4):
            session.push(text=f"This is sentence number {time}.", time=time)
        assert session.summary().kept[0].t0 > 6
        assert session.ask("When is the exam?").evidence[0] == Evidence(6, 8.38, "words")
        session.ask("Write a note on the exam.", max_tokens=2)
        assert "ninth of March" in text_of(smol, prompts[-1][1])
        quote = session.ask("What was said about exams?").text
        assert quote == 'At 0:06: "The exam is on the ninth of March."'
        assert session.ask("Is the exam in March?").text == quote
        assert "did not find" in session.ask("Did she mention football?").text
        assert len(session.ask("Give me the transcript.").text.splitlines()) == 99
        short = session.ask("Give me the transcript.", max_tokens=5)
        assert short.truncated and short.tokens == 5 and quote.startswith(short.text)


@pytest.mark.parametrize(("scale", "encodings", "pictures"), [(0.5, 5, 5), (9, 0, 1)])
def test_small_text_is_encoded_again_and_larger(smol, prompts, scale, encodings, pictures):
    page = np.full((1080, 1920, 3), 255, np.uint8)
    for row in range(1, 4):
        cv2.putText(
            page, "A FOX UP", (20, int(30 * scale * row)), 0, scale, (0, 0, 0), int(scale) + 1
        )
    with Session(smol, max_tokens=2) as session:
        session.push(page)
        session.subscribe((events := []).append)
        session.ask("What text is written now?")
    assert (len(named(events, "progress")), prompts[-1][0]) == (encodings, pictures)


QUESTIONS = [
    "When did a cat come?",
    "What is there now?",
    "List the scenes.",
    "Wer?",
    "What happened at 0:01?",
]


def test_no_way_of_answering_alters_the_cache(model):
    with Session(model, budget=200, max_tokens=4) as session:
        feed(session, range(8))
        before, cells = session.logits("What?"), session.context.kv.cells()
        first = [session.ask(question).text for question in QUESTIONS]
        assert np.array_equal(session.logits("What?"), before)
        assert np.array_equal(session.context.kv.cells(), cells)
        assert [session.ask(question).text for question in QUESTIONS] == first


def test_a_model_that_hears_is_asked_and_nothing_said_is_denied(hearing):
    with Session(hearing, max_tokens=3) as session:
        feed(session, range(3))
        assert session.ask("What was said about football?").evidence


def test_progress_comes_before_the_answer_and_a_search_can_be_cancelled(smol):
    with Session(smol) as session:
        feed(session, range(8))
        session.subscribe((events := []).append)
        session.ask("When did a cat come?")
        kinds = [event.event for event in events]
        assert kinds.index("question") < kinds.index("progress") < kinds.index("piece")
        assert "progress" not in kinds[kinds.index("piece") :]
        pieces = session.ask_stream("When did a dog come?")
        pieces.cancel()
        assert list(pieces) == [] and pieces.answer.cancelled


def test_a_timed_question_knows_nothing_of_what_came_later(smol, checks):
    with Session(smol, budget=200) as session:
        live = Feed()
        live.put(scene(), time=0)
        live.put(scene("red"), time=2)
        live.close()
        events = list(session.stream(live, ask_at=[(1, "Was there a red box?")]))
        assert named(events, "answer")[0].text.startswith("No.")
        assert session.ask("Was there a red box?").text.startswith("Yes")


def test_without_an_archive_the_evidence_is_the_working_memory(smol):
    with Session(smol, archive=False, max_tokens=2) as session:
        session.push(noise(0), text="Hello.")
        session.push(noise(1))
        evidence = session.ask("When did a cat come?").evidence
        assert evidence == [Evidence(0, 2, "picture"), Evidence(0, 1, "words")]
        with pytest.raises(InputError, match="no archive"):
            session.ask("What?", start=1)
