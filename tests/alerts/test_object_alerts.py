"""Alerts about objects, with their zones, stays and hours, in the yard of `tests.figures`."""

import threading
from datetime import datetime

import numpy as np
import pytest

from tests.figures import Figure, crossing, frames, picture, play, standing
from tests.footage import named, noise, wait_until, watching, write_media
from tide_edge import Feed, InputError, Session
from tide_edge.alerts.conditions import condition_of
from tide_edge.support.zones import Zone, checked_zones

RIGHT = "drive=50%,0,100%,0,100%,100%,50%,100%"


def alerts_in(events):
    return [(one.event, one.object) for one in events if one.event.startswith("alert")]


def test_each_person_fires_once_also_while_another_is_in_view(smol, detector):
    figures = [crossing("red", 1, 9), crossing("green", 3, 7, top=40), crossing("blue", 2, 5, 230)]
    with Session(smol, alerts=["a person"]) as session:
        events = play(session, figures, 0, 8.5)
        assert session.occurring == ("a person",)
        events += play(session, figures, 8.5, 12)
        first, second = (one.id for one in session.objects("people"))
        assert not session.occurring and not detector.crops
        stored = [(one.object, one.end is not None) for one in session.archive.occurrences(9)]
    wanted = [("alert", first), ("alert", second), ("alert_end", second), ("alert_end", first)]
    assert alerts_in(events) == wanted and stored == [(first, True), (second, True)]


def test_two_who_are_found_at_once_both_fire(smol, detector):
    with Session(smol, alerts=["a person"]) as session:
        events = session.push(picture([standing("red", 0, 1), standing("green", 0, 1, 300)], 0))
        assert len(named(events, "alert")) == len(session.archive.occurrences(9)) == 2


def test_a_parked_car_never_fires_again(smol, detector, tmp_path):
    parked, path = standing("blue", 0, 9999), tmp_path / "yard.tide"
    with Session(smol, alerts=["a car"]) as session:
        events = play(session, [parked, crossing("red", 2, 6, top=95)], 0, 8)
        events += play(session, [parked], 8, 10, lambda pixels, _: pixels * 0)
        events += play(session, [parked], 100, 103)  # after a gap
        session.save(path)
    with Session.load(path, smol) as session:
        events += play(session, [parked], 500, 504)
        assert session.occurring == ("a car",) and len(session.objects("car")) == 1
        events += play(session, [standing("yellow", 0, 9999)], 900, 906)  # another, in its place
    assert sorted(alerts_in(events)) == [("alert", 1), ("alert", 3), ("alert_end", 1)]


def test_a_person_after_a_gap_is_a_new_visit(smol, detector):
    with Session(smol, alerts=["a person"]) as session:
        visitor = [standing("red", 0, 999)]
        events = play(session, visitor, 0, 4) + play(session, visitor, 60, 62)
    assert alerts_in(events) == [("alert", 1), ("alert_end", 1), ("alert", 2)]


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_recording_that_is_resumed_has_each_object_once(smol, detector, tmp_path, is_killed):
    figures = [crossing("red", 1, 9), crossing("green", 6, 10, top=40)]
    video = write_media(tmp_path / "a.mkv", frames(figures, 12), 10, codec="ffv1")
    path, told = tmp_path / "yard.tide", []
    with Session(smol, alerts=["a person"]) as session:
        session.record.pass_alerts_to(told.append)
        session.record.keep_beside(path)
        for event in session.stream(video, marks=[4], end=8 if is_killed else 5):
            if event.event == "mark":
                session.save(path)
    with Session.load(path, smol) as session:
        session.record.pass_alerts_to(told.append)
        list(session.stream(video))
        found = session.objects()
        assert [one.object for one in session.archive.occurrences(9)] == [1, 2]
    assert [(one.id, int(one.t0), one.direction) for one in found] == [
        (1, 1, "right"),
        (2, 6, "right"),
    ]
    assert sorted(alerts_in(told)) == [(kind, n) for kind in ("alert", "alert_end") for n in (1, 2)]


def test_free_words_are_checked_on_each_crop(smol, detector):
    figures = [crossing("red", 0, 7), crossing("green", 1, 8, top=40), crossing("blue", 2, 5, 230)]
    with Session(smol, alerts=["a person in green"]) as session:
        events = play(session, figures, 0, 11)
        (green,) = (one.id for one in session.objects() if one.path[0][2] < 50)
    assert alerts_in(events) == [("alert", green), ("alert_end", green)]
    assert 2 <= len(detector.crops) <= 7


def test_a_crop_that_is_checked_after_its_object_has_gone_still_fires(smol, detector, monkeypatch):
    from tide_edge.runtime.pipeline import Pipeline

    gone, check = threading.Event(), Pipeline._check
    monkeypatch.setattr(Pipeline, "_check", lambda *args: gone.wait(60) and check(*args))
    with Session(smol, alerts=["a person in red"]) as session:
        with watching(session, feed := Feed()) as events:
            wait_until(lambda: session.feed)
            for index, pixels in enumerate(frames([crossing("red", 0, 4)], 7)):
                feed.put(pixels, time=index / 10)
                wait_until(lambda: feed.peek() is None)
            wait_until(lambda: not session.in_view and session.objects())
            gone.set()
        (one,) = session.archive.occurrences(9)
    assert alerts_in(events) == [("alert", 1), ("alert_end", 1)] and 3 < one.end < 5


def test_a_plain_alert_does_not_wait_for_the_model(smol, detector, monkeypatch):
    from tide_edge.runtime.pipeline import Pipeline

    free, encode = threading.Event(), Pipeline._encode
    monkeypatch.setattr(Pipeline, "_encode", lambda *args: free.wait(60) and encode(*args))
    with Session(smol, alerts=["a person"]) as session, watching(session, feed := Feed()) as events:
        wait_until(lambda: session.feed)
        feed.put(picture([standing("red", 0, 9)], 0))
        wait_until(lambda: named(events, "alert"))
        assert not named(events, "unit")
        free.set()


def test_a_zone_and_a_least_stay(smol, detector):
    lingerer = Figure(
        "green", ((6, 384, 40), (8, 280, 40), (16, 280, 40), (20, 40, 40), (30, 40, 40))
    )
    texts = ["a person in the drive", "a person in Drive for 5 s"]
    with Session(smol, alerts=texts, zones=[RIGHT]) as session:
        events = play(
            session, [crossing("red", 0, 6), lingerer, standing("blue", 0, 99, 20, 200)], 0, 22
        )
        assert [one.zones for one in session.objects()] == [[], ["drive"], ["drive"]]
    fired = [(one.condition, one.object, int(one.t)) for one in named(events, "alert")]
    assert fired == [(texts[0], 2, 3), (texts[0], 3, 6), (texts[1], 3, 11)]
    assert [round(one.t) for one in named(events, "alert_end")][1:] == [18, 18]


@pytest.mark.parametrize(("hour", "count"), [(23, 1), (3, 1), (6, 0), (12, 0)])
def test_hours_of_the_day(smol, detector, hour, count):
    with Session(smol, alerts=["a person between 22:00 and 6:00"]) as session:
        now = datetime(2031, 3, 4, hour).timestamp()
        events = session.push(picture([standing("red", 0, 1)], 0), time=now)
    assert len(named(events, "alert")) == count


def test_where_the_time_of_day_is_unknown_all_hours_fire_with_a_warning(smol, detector):
    with Session(smol, alerts=["a person from 10 pm to 6 am"]) as session:
        events = play(session, [standing("red", 0, 9)], 0, 2)
    assert named(events, "alert") and "all hours" in named(events, "warning")[0].message


def test_a_condition_that_is_no_object_also_has_a_stay_and_hours(smol, alarms):
    texts = ["smoke", "smoke for 1 second", "smoke for 3 s", "smoke 9:00-17:00", "smoke 1:00-2:00"]
    start = datetime(2031, 3, 4, 10).timestamp()
    with Session(smol, alerts=texts) as session:
        events = [one for t in range(6) for one in session.push(noise(t), time=start + t)]
    fired = [(one.condition, one.t - start) for one in named(events, "alert")]
    assert fired == [(texts[0], 2), (texts[3], 2), (texts[1], 3)]
    assert len(named(events, "alert_end")) == 3


def test_removing_an_alert_or_clearing_ends_it(smol, detector):
    with Session(smol, alerts=["a person", "a car"]) as session:
        events = []
        session.subscribe(events.append)
        figures = [standing("red", 0, 99, 20), standing("blue", 0, 99)]
        play(session, figures, 0, 1)
        session.remove_alert("a car")
        assert session.occurring == ("a person",)
        session.clear()
        assert not (session.occurring or session.objects() or session.in_view)
        play(session, figures, 1, 2)
    assert [kind for kind, _ in alerts_in(events)] == ["alert"] * 2 + ["alert_end"] * 2 + ["alert"]


@pytest.mark.parametrize(
    ("text", "words", "zone", "stay", "hours"),
    [
        ("a person", "a person", None, 0, None),
        ("A person enters the FRONT door.", "A person", "front door", 0, None),
        ("a van in zone drive for 2 minutes", "a van", "drive", 120, None),
        ("a car stays for at least an hour, 22:00\u201306:30", "a car", None, 3600, (1320, 390)),
        ("a cat from 9pm to midnight for 1.5s on my drive", "a cat", "drive", 1.5, (1260, 0)),
        ("a dog between 12 am and 12:30 p.m.", "a dog", None, 0, (0, 750)),
        ("a sign for a shop", "a sign for a shop", None, 0, None),
        ("a person in the garden", "a person in the garden", None, 0, None),
    ],
)
def test_a_condition_is_read(text, words, zone, stay, hours):
    read = condition_of(text, ("front door", "drive"))
    assert (read.words, read.zone, read.stay, read.hours) == (words, zone, stay, hours)


@pytest.mark.parametrize(
    "given",
    [
        "a=0,0,200,0,200,50",
        " a = 0, 0, 50 %, 0, 50%, 50%",
        "a=(0,0) (0.5,0) (0.5,0.5)",
        {"a": [(0, 0), (200, 0), (200, 50)]},
        {"a": np.array([0, 0, 0.5, 0, 0.5, 0.5])},
        ["A=1,1,9,9,1,9", "a=0,0;200,0;200,50"],
    ],
)
def test_a_zone_is_read_as_people_write_it(given):
    (text,) = checked_zones(given)
    assert Zone.of(text).corners((100, 400)) == [(0, 0), (0.5, 0), (0.5, 0.5)]


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("0,0,9,0,9,9", "NAME="),
        ("<b>=0,0,9,0,9,9", "NAME="),
        ("a=0,0,9,9", "3 to 64 corners"),
        ("a=0,0,9,0,9,9,9", "has 7 numbers"),
        ("a=0,0,9,0,-9,nan", "pixels, percent or fractions"),
        ("a=0,0,5,5,9,9", "one line"),
        (5, "NAME="),
        ([f"z{n}=0,0,9,0,9,9" for n in range(33)], "at most 32"),
    ],
)
def test_a_bad_zone_is_refused(given, cause):
    with pytest.raises(InputError, match=cause):
        checked_zones(given)
