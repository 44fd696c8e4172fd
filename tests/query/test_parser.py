"""What a question is taken to ask, in several wordings each."""

import time
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.query.test_periods import stream
from tide_edge.query import grammar
from tide_edge.query.follow_ups import completed, may_follow
from tide_edge.query.interpreter import is_foreign
from tide_edge.query.parser import read
from tide_edge.query.periods import period_in

WORDINGS = {
    "WHEN, a fox": ["When did the fox appear?", "at what time was a fox visible"],
    "WHEN, a fox, ARRIVES": [
        "Could you please tell me when the fox showed up?",
        "Show me the moment when the fox arrived.",
    ],
    "WHEN, a person, -1": ["When was the last time someone was here?"],
    "WHEN, a white van, -1, LEAVES": ["What time did the last white van leave?"],
    "WHEN, a person, ABSENT": ["When was nobody in the room?", "When was he out of sight?"],
    "DURATION, a van, 2": [
        "How long did the second van stay?",
        "For how long was the 2nd van in view?",
    ],
    "DURATION, a person, STATE, on the floor": ["How long was she on the floor?"],
    "COUNT, a cat, ARRIVES, TIMES": ["How often did the cat come in?"],
    "COUNT, a person, FALLS, TIMES": ["How many times did dad fall over?"],
    "COUNT, a bus, PASSES": ["How many buses went past?"],
    "COUNT, a person, AT_ONCE": ["What was the largest number of people at one time?"],
    "COUNT, a car, MOVES, left": ["How many cars went to the left?"],
    "WHETHER, a dog": ["Were there any dogs?", "Did you ever see a dog?", "any dogs?"],
    "WHETHER, a car, LEAVES": ["Did the car leave?", "Has my car gone away?"],
    "WHETHER, a car, STOPS": ["Did any car stop?", "Did any of the cars stop?"],
    "WHETHER, a person with a dog, ARRIVES": ["Did anyone with a dog come in?"],
    "WHETHER, a person, LEAVES, EACH": ["Did everyone who came in leave again?"],
    "WHETHER, a person, ARRIVES, porch": ["Did anyone enter the porch?"],
    "WHETHER, a dog bowl": ["Is there a dog bowl?"],
    "WHETHER, a person": ["Were there at least five people?", "Is anyone at the door?"],
    "WHETHER, a car, STOPS, EACH": ["Did all of the cars stop?"],
    "WHETHER, a first aid kit": ["Is there a first aid kit?"],
    "WHETHER, a fire, STATE, breaking out": ["Did a fire break out?"],
    "WHETHER, a gate, STATE, closed": ["Is the gate shut?"],
    "DIRECTION, a red car, MOVES": [
        "Which way did the red car go?",
        "Was the red car going left or right?",
    ],
    "WHICH, a person, LONGEST": ["Who stayed the longest?"],
    "WHICH, a person": ["Who\u2019s there?"],
    "DETAIL, a suitcase": ["What colour was the suitcase?", "What is the size of the suitcase?"],
    "DETAIL, a person, 2": ["What was the second person wearing?"],
    "ORDER, a bus, a train, first": ["Was the bus before or after the train?"],
    "MENTION, the exam": [
        "What did she say about the exam?",
        "Was the exam mentioned?",
        "When does he talk about the exam?",
    ],
    "WELFARE, a person, well": ["Is he okay?", "is mum alright"],
    "WELFARE, a person, wrong": [
        "Is there anything I should be worried about?",
        "Do I need to go and check on him?",
    ],
    "WATCH, a dog": ["Tell me when a dog comes in", "let me know if you see a dog"],
    "SUMMARY": ["Describe this video.", "What's going on?", "Summarize", "Did anything happen?"],
    "CHAPTERS": ["What are the main topics?", "Give me a timeline."],
    "TASKS": ["List all the action items and deadlines.", "What's the homework?", "Any exams?"],
    "TRANSCRIPT": ["Transcribe it.", "Print the transcript"],
    "OPEN": [
        "Write a poem about it.",
        "Question: When did it end?\nA. Early\nB. Late",
        "When did the fox appear? " + "Think hard. " * 50,
    ],
}


def in_short(plan):
    parts = [part for one in plan.subjects for part in (one.phrase, one.nth)]
    event = plan.event.name * (plan.event.name != "IN_VIEW")
    parts += [event, plan.state, plan.direction, plan.zone, plan.aggregate and plan.aggregate.name]
    return ", ".join(str(part) for part in [plan.asks.name, *parts] if part)


@pytest.mark.parametrize(("wanted", "question"), [(k, q) for k in WORDINGS for q in WORDINGS[k]])
def test_wordings(wanted, question):
    plan = read(question, ["porch"])
    assert (in_short(plan), plan.unread, plan.unseeable) == (wanted, "", "")


@pytest.mark.parametrize(
    "question",
    [
        "Was the door never open?",
        "Did anyone not leave?",
        "Did a man and a dog come?",
        "Did anyone come but the postman?",
        "Why did he leave?",
        "Is she breathing?",
        "Did he hit his head?",
        "Has she taken her pills?",
        "Do we have to water the lawn?",
        "Did Maria come?",
        'List each car as JSON: [{"plate": "..."}]',
    ],
)
def test_words_without_a_place_are_not_dropped(question):
    plan = read(question)
    assert plan.unread or plan.unseeable


@pytest.mark.parametrize(
    ("before", "question", "wanted"),
    [
        ("Was there a white van?", "When did it leave?", "WHEN, a white van, LEAVES"),
        ("Were there two men?", "Did either of them leave?", "WHETHER, a man, LEAVES"),
        ("When did a red ball appear?", "And a blue one?", "WHEN, a blue ball"),
        ("Did a white van come?", "How many red ones passed?", "COUNT, a red van, PASSES"),
        ("Was there a man in red?", "When did the tall one leave?", "WHEN, a tall man, LEAVES"),
        ("Was there a dog?", "Or a cat?", "WHETHER, a cat"),
        ("Did he fall?", "When did the second one happen?", "WHEN, a person, 2, FALLS"),
        ("Did a van come?", "What colour?", "DETAIL, a van"),
        ("When did the last car come?", "Was it white?", "WHETHER, a car, -1, STATE, white"),
        ("Did two men come?", "Were they wearing hats?", "WHETHER, a man wearing hats"),
        ("", "Are they sitting?", "WHETHER, a person, STATE, sitting"),
        ("", "Is this a kitchen?", "WHETHER, a kitchen"),
        ("Did he fall?", "Is it indoors?", "WHETHER, it, STATE, indoors"),
        ("Did a van come?", "Is it sunny?", "WHETHER, sunny"),
        ("Did he fall?", "When?", "WHEN, a person, FALLS"),
        ("Did he fall?", "how many times", "COUNT, a person, FALLS, TIMES"),
        ("How many cars passed?", "And trucks?", "COUNT, a truck, PASSES"),
        ("When did the first car come?", "What about the last one?", "WHEN, a car, -1, ARRIVES"),
        ("When did the second woman come?", "How long did she stay?", "DURATION, a woman, 2"),
        ("Was there a white van?", "When did he leave?", "WHEN, a person, LEAVES"),
        ("Was there a white van?", "How many cars passed?", "COUNT, a car, PASSES"),
    ],
)
def test_follow_ups(before, question, wanted):
    assert in_short(followed(question, before)) == wanted


def followed(question, before):
    plan = read(question)
    return completed(plan, read(before) if before and may_follow(plan) else None, [])


def test_a_pronoun_in_an_anchor_is_the_one_who_was_asked_about():
    plan = followed("Did anyone come after him?", "When did the second person come?")
    assert plan.anchor.subject.nth == 2
    for question in ("What happened next?", "What happened before that?"):
        plan = followed(question, "When did he last fall?")
        assert (in_short(plan), in_short(plan.anchor)) == ("SUMMARY", "WHEN, a person, -1, FALLS")


@pytest.mark.parametrize(
    ("before", "question"),
    [
        ("", "Was there a blue one?"),
        ("", "How many times?"),
        ("Did he fall?", "And before?"),
        ("Did he fall?", "Are you sure?"),
        ("Did he fall?", "Was it bad?"),
        ("Did he fall?", "Is that normal?"),
        ("Did a car pass?", "Were they fast?"),
        ("Did a car pass?", "Any others?"),
        ("Did a car pass?", "Was it a taxi?"),
        ("", "What happened next?"),
    ],
)
def test_a_follow_up_that_names_nothing_is_not_looked_for(before, question):
    assert followed(question, before).unread


def test_what_is_english():
    english = [
        "Was he wearing a hard hat?",
        "Warn me if he falls",
        "red cars?",
        "Was an elk shown?",
    ]
    foreign = ["Was ist passiert?", "Is er iemand?", "\u732b\u306f?", "Wann fuhr das Taxi vorbei?"]
    assert not any(map(is_foreign, english)) and all(map(is_foreign, foreign))


WORDS = """the a of or last first when how many did is about said which , ? at 0:10 99:99 pm 5 s ago
car he it and than more after not with json longest all empty alert me tell what"""


@given(st.lists(st.sampled_from([*WORDS.split(), "\nA. ", "\nB. ", "'s"]) | st.text(max_size=4)))
def test_any_text_is_read(words):
    for reader in (stream(100), stream(100, datetime.now())):
        plan = read(period_in(" ".join(words), reader)[1])
        assert all(one.nth in (None, *grammar.NTH.values()) for one in plan.subjects)
        assert completed(plan, plan, []).asks


@pytest.mark.parametrize(
    "unit", ["a ", "when ", "was the ", "1", "came ", "say about ", "in room "]
)
def test_no_question_makes_the_patterns_crawl(unit):
    began = time.process_time()
    for opening in ("When did ", "Did a car ", "Which "):
        read(opening + unit * (380 // len(unit)) + "!x")
    assert time.process_time() - began < 5  # a pattern that backtracks would take hours
