"""The times that a question or a flag names."""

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
from tide_edge.query.periods import between, period_in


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


@pytest.mark.parametrize(
    ("phrase", "first", "last"),
    [
        ("yesterday between 2 pm and 3 pm", -10, -9),
        ("after 6 pm yesterday", -6, 0),
        ("yesterday afternoon", -12, -6),
        (f"on {datetime.now() - timedelta(2):%A}", -48, -24),
    ],
)
def test_a_day_that_is_named(phrase, first, last):
    """The hours are from today's midnight."""
    midnight = datetime.now().replace(hour=0, minute=0, second=0, microsecond=0)
    began = midnight - timedelta(3)
    reader = stream(time.time() - began.timestamp(), began)
    period, rest = period_in(f"Who came {phrase}?", reader)
    wanted = [(midnight + timedelta(hours=hours)).timestamp() for hours in (first, last)]
    assert [reader.unix_at(period.start), reader.unix_at(period.end)] == pytest.approx(
        wanted, abs=1
    )
    assert rest == "Who came?"
