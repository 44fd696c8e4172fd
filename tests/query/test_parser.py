"""What a question is taken to ask, in several wordings each, and the times that it names."""

import math
import time
from datetime import datetime, timedelta, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tide_edge import GapEvent
from tide_edge.archive import coverage, writer
from tide_edge.archive.database import Database
from tide_edge.archive.reader import Reader
from tide_edge.query import grammar
from tide_edge.query.parser import read
from tide_edge.query.periods import between, period_in

WORDINGS = {
    ("WHEN", "a fox", None): [
        "When did the fox appear?",
        "at what time was a fox visible",
        "Could you please tell me when the fox shows up?",
        "Show me the moment when the fox arrived.",
        "Where in the video is the fox?",
    ],
    ("WHEN", "a person", -1): [
        "When was the last time someone was here?",
        "When did you last see anyone?",
    ],
    ("DURATION", "a van", 2): [
        "How long did the second van stay?",
        "For how long was the 2nd van in view?",
    ],
    ("TIMES", "a cat", None): ["How often did the cat come in?", "How many times was a cat seen?"],
    ("COUNT", "a bus", None): ["How many buses went past?", "Count the buses."],
    ("COUNT", "a person", None): ["How many different people walked in?"],
    ("WHETHER", "a dog", None): [
        "Were there any dogs?",
        "Did you ever see a dog?",
        "Has a dog been here?",
    ],
    ("WHO", "a person", None): ["Who came to the door?", "Who\u2019s there?"],
    ("DETAIL", "a suitcase", None): [
        "What colour was the suitcase?",
        "Where did the suitcase go?",
        "What is the size of the suitcase?",
        "Is the suitcase open?",
    ],
    ("SAID", "an exam", None): [
        "What did she say about the exam?",
        "Was the exam mentioned?",
        "When does he talk about the exam?",
    ],
    ("SAID", "a tax", None): ["When does the lecturer get to tax?"],
    ("GIST",): ["Describe this video.", "What's going on?", "Summarize", "Did anything happen?"],
    ("TIMELINE",): ["What are the main topics?", "Give me a timeline."],
    ("TRANSCRIPT",): ["Transcribe it.", "Print the transcript"],
    ("OTHER",): [
        "Wann kam der Hund?",
        "猫はいつ来ましたか",
        "Write a poem about it.",
        "Was the door never open?",
        "Did the cat come after the dog?",
        "Question: When did it end?\nA. Early\nB. Late",
        "When did the fox appear? " + "Think hard. " * 50,
    ],
}


@pytest.mark.parametrize(("wanted", "question"), [(k, q) for k in WORDINGS for q in WORDINGS[k]])
def test_wordings(wanted, question):
    reading = read(question)
    things = [part for thing in reading.things for part in (thing.phrase, thing.nth)]
    assert (reading.asks.name, *things) == wanted


def stream(seconds, began=None):
    with (database := Database(None)).transaction() as db:
        writer.add_picture(db, 0, seconds, b"", None)
        coverage.assign(db, 0, seconds, None)
        if began:
            writer.set_clock(db, 0, began.timestamp())
    return Reader(database)


@pytest.mark.parametrize(
    ("phrase", "start", "end"),
    [
        ("between 0:20 and 0:40", 20, 40),
        ("from 1:00:00 to 59:00", 3540, 3600),
        ("1:30-2:00", 90, 120),
        ("between 10 and 20 seconds", 10, 20),
        ("in the last five minutes", 6900, math.inf),
        ("during the first minute of the video", 0, 60),
        ("just now", 7185, math.inf),
        ("after 90s", 90, math.inf),
        ("before minute 3", 0, 180),
        ("at 1:45:00", 6300, 6300),
        ("around the 2 minute mark", 120, 120),
        ("half an hour ago", 5400, 5400),
        ("at the very beginning", 0, 0),
        ("at the end of the clip", 7200, 7200),
    ],
)
def test_periods(phrase, start, end):
    period, rest = period_in(f"What happened {phrase}?", stream(7200))
    assert (period.start, period.end) == pytest.approx((start, end), abs=0.01)
    assert rest == "What happened?" and period.is_moment == (start == end)


@pytest.mark.parametrize(
    "question",
    [
        "Who speaks at 3 pm?",
        "What is today's topic?",
        "What changed at the end of the war?",
        "Did he wait for 5 minutes?",
        "Who was the second person?",
        "What grew between 1950 and 1960?",
        "What happens on the first day?",
    ],
)
def test_what_is_not_a_time_of_the_recording(question):
    assert period_in(question, stream(7200)) == (None, question)


def test_a_live_stream_has_times_of_day():
    yesterday = datetime.now().replace(hour=14, minute=0, second=0, microsecond=0) - timedelta(1)
    reader = stream(7200, yesterday)
    for phrase, wanted in (("14:30", 1800), ("2:30 pm", 1800), ("15:00:05", 3605), ("1:30", 90)):
        assert period_in(f"Who came at {phrase}?", reader)[0].start == wanted
    assert reader.within(period_in("Who came today?", reader)[0].start, math.inf).extent() is None
    assert reader.label_span(60, 90) == f"{yesterday:%Y-%m-%d} 14:01:00-14:01:30"
    assert between(reader, reader.label(60), "14:01:30") == reader.within(60, 90)


@pytest.fixture
def berlin(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        yield
    time.tzset()


def utc(*parts):
    return datetime(*parts, tzinfo=timezone.utc)


@pytest.mark.usefixtures("berlin")
def test_when_the_clocks_go_back_times_name_their_zone_and_none_is_in_the_future():
    began = utc(2025, 10, 25, 23)  # 01:00 CEST; at 03:00 it is 02:00 again
    reader = stream(2 * 3600 + 900, began)  # until 02:15 CET
    assert reader.label_span(6600, 7800) == "2025-10-26 02:50:00 CEST-02:10:00 CET"
    assert reader.label(60) == "2025-10-26 01:01:00"
    assert period_in("Who came at 2:30 am?", reader)[0].start == 5400
    assert period_in("Who came at 2:10 am?", reader)[0].start == 7800
    clocks = [(one.t, one.seconds % 86400, one.zone) for one in reader.local_clocks(8100, 9)]
    assert clocks == [(0, 3600, "CEST"), (7200, 7200, "CET")]


@pytest.mark.usefixtures("berlin")
def test_an_hour_that_the_clocks_skip_means_the_day_before():
    reader = stream(86400 + 3 * 3600, utc(2025, 3, 28, 23))  # until 04:00 CEST on the 30th
    assert period_in("Who came at 2:30 am?", reader)[0].start == 9000
    assert reader.label_span(86400 + 6600, 86400 + 7800) == "2025-03-30 01:50:00 CET-03:10:00 CEST"


@pytest.mark.usefixtures("berlin")
@given(st.integers(0, 400 * 24), st.integers(1, 72), st.integers(1, 12), st.sampled_from("ap"))
def test_a_time_of_day_is_the_last_that_has_passed(hours_in, length, hour, half):
    reader = stream(3600 * length, utc(2025, 1, 1) + timedelta(hours=hours_in))
    found = period_in(f"Who came at {hour}:30 {half}m?", reader)[0].start
    assert 3600 * (length - 48) < found <= 3600 * length
    assert reader.time_of_day(found).strftime("%I:%M %p") == f"{hour:02}:30 {half.upper()}M"


@pytest.mark.usefixtures("berlin")
def test_a_period_that_is_not_over_yet_or_began_before_the_record():
    reader = stream(30 * 3600, utc(2025, 6, 1, 7))  # from 09:00 until 15:00 the next day
    period, _ = period_in("Who came between 2 pm and 4 pm?", reader)
    assert (period.start, round(period.end)) == (29 * 3600, 31 * 3600)
    young = stream(3600, utc(2025, 6, 1, 7))
    period, _ = period_in("Who came since 8 am?", young)
    assert young.within(period.start, period.end).gaps() == [GapEvent(-3600, 0, "server down")]
    assert between(young, "8:00 am", None).gaps() == [GapEvent(-3600, 0, "server down")]
    assert between(young, None, "11:00 am").end == 7200


WORDS = "the a of or last first when how many did is about said which , ? at 0:10 99:99 pm 5 s ago"


@given(st.lists(st.sampled_from([*WORDS.split(), "\nA. ", "\nB. ", "'s"]) | st.text(max_size=4)))
def test_any_text_is_read(words):
    for reader in (stream(100), stream(100, datetime.now())):
        reading = read(period_in(" ".join(words), reader)[1])
        assert all(
            thing.phrase and thing.nth in (None, *grammar.NTH.values()) for thing in reading.things
        )


@pytest.mark.parametrize("unit", ["a ", "when ", "was the ", "1", "came ", "say about "])
def test_no_question_makes_the_patterns_crawl(unit):
    began = time.process_time()
    read("When did " + unit * (390 // len(unit)) + "!x")
    assert time.process_time() - began < 5  # a pattern that backtracks would take hours
