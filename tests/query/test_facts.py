"""Answers from speech and slides, which are quotations or else say that it was not said."""

import numpy as np
import pytest

from tests.colours import scene
from tide_edge import Evidence, InputError, Session
from tide_edge.archive.keywords import keywords
from tide_edge.perception.extractor import Extract, Extractor
from tide_edge.query import slides
from tide_edge.query.findings import Passage

PARTS = [
    (
        ["Harbours", "Dr Lee Park"],
        ["The exam is on the ninth of March.", "You may not bring notes."],
    ),
    (
        ["Fleet", "Boats: 310", "Ferries: 12"],
        ["The oldest boat is called Swift.", "Wasps nest here."],
    ),
    (["History", "Pier built: 1987", "Lighthouse lit: 1874"], ["A fire destroyed the pier."]),
    (["Homework", "Essay: 1,500 words", "Due Friday"], ["Please send your essay by email."]),
]


def lecture(session, monkeypatch, parts):
    """Push a slide every 20 s. Each part has the slide's lines, and what is said to it."""

    def lines_of(verifier, still):
        yield None
        title, *others = parts[int(still.t0) // 20][0]
        return [Passage(still.t0, still.t1, line, title) for line in (title, *others)]

    def title_of(verifier, still):
        return (yield from lines_of(verifier, still))[0].text

    def best_for(reader, index, text, most):
        def shared(still):
            return len({*keywords(" ".join(parts[int(still.t0) // 20][0]))} & {*keywords(text)})

        return sorted(reader.stills(), key=shared, reverse=True)[:most]

    monkeypatch.setattr(slides, "lines_of", lines_of)
    monkeypatch.setattr(slides, "best_for", best_for)
    monkeypatch.setattr("tide_edge.query.timeline.title_of", title_of)
    for module in ("inquiry", "timeline"):
        monkeypatch.setattr(f"tide_edge.query.{module}.is_page", lambda *_: True)
    for number, (_, said) in enumerate(parts):
        for second in range(0, 20, 4):
            text = said[second // 4 - 1] if 0 < second // 4 <= len(said) else None
            session.push(scene(grey=16 + 32 * number), text=text, time=20 * number + second)


@pytest.fixture
def talk(smol, checks, monkeypatch):
    with Session(smol, budget=200) as session:
        lecture(session, monkeypatch, PARTS)
        yield session


@pytest.mark.parametrize(
    ("question", "text"),
    [
        ("When is the test?", 'At 0:04: "The exam is on the ninth of March."'),
        ("Can I bring notes?", 'At 0:08: "You may not bring notes."'),
        ("What is the oldest sailboat called?", 'At 0:24: "The oldest boat is called Swift."'),
        ("How many ferries are there?", 'On the slide at 0:20 (Fleet): "Ferries: 12"'),
        ("When is the essay due?", 'On the slide at 1:00 (Homework): "Due Friday"'),
        ("Which came first, the pier or the lighthouse?", "The lighthouse (1874) came before"),
        ("Are there more ferries or boats?", "Boats (310): more than ferries (12)."),
        ("Did she mention wasps?", 'Yes. At 0:28: "Wasps nest here."'),
        ("Which slide came after Fleet?", "0:40-1:00 History"),
    ],
)
def test_a_fact_is_quoted(talk, question, text):
    assert talk.ask(question).text.startswith(text)


@pytest.mark.parametrize(
    ("question", "verdict"),
    [
        ("What is the currency?", "unknown"),
        ("How many piers are there?", "unknown"),  # a year is no count
        ("How fast is the oldest boat?", "unknown"),
        ("Where is the exam?", "unknown"),  # a date is no place
        ("What colour is the fleet?", "unknown"),
        ("Did she mention hornets?", "unknown"),  # which are only like wasps
        ("Did she mention football?", "no"),
    ],
)
def test_what_was_not_said_is_not_invented(talk, question, verdict):
    answer = talk.ask(question)
    assert answer.result.verdict == verdict and "I did not find" in answer.text
    assert answer.evidence == [] or "The nearest is" in answer.text


def marking(monkeypatch, word, margin):
    """Have the QA model mark the sentence with that word, and find nothing elsewhere."""

    def extract(_, question, sentences):
        places = [place for place, text in enumerate(sentences) if word in text]
        return Extract(places[0], margin) if places else Extract(0, -20)

    monkeypatch.setattr(Extractor, "extract", extract)


@pytest.mark.parametrize(
    ("question", "word", "margin", "text"),
    [
        ("What ruined the pier?", "fire", 12, 'At 0:44: "A fire destroyed the pier."'),
        ("What ruined the pier?", "fire", 3, "I did not find"),
        ("Who built the pier?", "1987", -9, "I did not find"),  # though both words are there
        ("When was the pier built?", "1987", -9, "On the slide at 0:40"),
        ("How fast is the oldest boat?", "Swift", 12, "I did not find"),  # which has no speed
        ("What is the currency?", "Swift", 12, "I did not find"),  # which is on another topic
    ],
)
def test_the_words_and_the_qa_model_decide_together(
    talk, monkeypatch, question, word, margin, text
):
    marking(monkeypatch, word, margin)
    assert talk.ask(question).text.startswith(text)


def test_the_qa_model_has_no_say_in_a_language_that_it_lacks(smol, checks, monkeypatch):
    marking(monkeypatch, "Swift", -20)
    with Session(smol) as session:
        session.push(text="Das Museum baute Eiffel.", time=0)
        session.push(text="Es regnet.", time=30)
        assert session.ask("Who is Eiffel?").text == 'At 0:00: "Das Museum baute Eiffel."'


def test_few_slides_are_read(talk, monkeypatch):
    read, lines_of = [], slides.lines_of
    monkeypatch.setattr(slides, "lines_of", lambda *given: read.append(1) or lines_of(*given))
    assert "did not find" in talk.ask("What is the national anthem?").text and len(read) == 2


def test_evidence_is_where_the_quotation_is(talk):
    assert talk.ask("How many boats are there?").evidence == [Evidence(20, 40, "picture")]
    assert talk.ask("When is the exam?").evidence == [Evidence(4, 6.38, "words")]


def test_a_follow_up_is_about_the_question_before_and_leaves_the_memory_alone(talk):
    before, wanted = talk.logits("What?"), '"Essay: 1,500 words"'
    talk.ask("When is the essay due?")
    answer = talk.ask("How long should it be?")
    assert wanted in answer.text and "essay" in answer.understood
    assert talk.ask("How long should it be?", after=[]).result.verdict == "unknown"
    assert wanted in talk.ask("How long should it be?", after="When is the essay due?").text
    assert talk.ask("Why?", after="Is there a currency?").result.verdict == "unknown"
    assert np.array_equal(talk.logits("What?"), before)
    with pytest.raises(InputError, match="after"):
        talk.ask("When?", after=3)


def test_a_summary_covers_the_whole_lecture_in_the_lines_asked_for(talk):
    lines = talk.ask("Summarise it in three bullet points").text.splitlines()
    assert len(lines) == 3 and all(line.startswith("- ") for line in lines)
    assert "Harbours, Fleet" in lines[0] and "History, Homework" in lines[1]
    tasks = talk.ask("List the deadlines.").text
    assert all(part in tasks for part in ("ninth of March", "Due Friday", "by email"))
    assert "Swift" not in tasks


@pytest.mark.parametrize(
    ("translation", "text"),
    [("When is the exam?", "At 0:04"), ("Where is my dog?", "The nearest is:\nAt 0:04")],
)
def test_another_language_finds_the_passage_whatever_the_model_makes_of_it(
    talk, monkeypatch, translation, text
):
    monkeypatch.setattr("tide_edge.vlm.verifier.Verifier.write", said(translation))
    assert text in talk.ask("¿Examen?").text


def said(text):
    def write(*_):
        yield None
        return text

    return write


def test_a_translation_that_means_something_else_is_not_answered(talk, monkeypatch):
    monkeypatch.setattr("tide_edge.vlm.verifier.Verifier.write", said("When is the exam?"))
    answer = talk.ask("Wo ist der Hund?")
    assert answer.result.verdict == "unknown" and "March" not in answer.text
