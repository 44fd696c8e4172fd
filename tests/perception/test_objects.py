"""Following objects, in the yard of `tests.figures`."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.alarms import by_time
from tests.figures import (
    GROUND,
    ColourDetector,
    Figure,
    crossing,
    frames,
    picture,
    play,
    standing,
    texture,
    where,
)
from tests.footage import named, noise, write_media
from tide_edge import Session, Source
from tide_edge.alerts.rules import Alerts
from tide_edge.perception.objects import boxes
from tide_edge.perception.objects.activity import Activity
from tide_edge.perception.objects.detections import Detection
from tide_edge.perception.objects.detector import Candidates, SharedDetector
from tide_edge.perception.objects.names import subject_of
from tide_edge.perception.objects.paths import Path, row_at
from tide_edge.perception.objects.registrar import Registrar
from tide_edge.perception.objects.tracker import Tracker
from tide_edge.perception.objects.view import View
from tide_edge.sources.frames import Frame
from tide_edge.sources.shots import Shot


@pytest.fixture
def session(smol, detector):
    with Session(smol) as one:
        yield one


def overlap(found, figure, time):
    box = boxes.from_row(row_at(found.path, time))
    return float(boxes.overlap(box, boxes.from_row((time, *figure.box(time)))))


def test_each_object_has_its_class_times_direction_and_path(session):
    figures = [crossing("red", 1, 7), crossing("blue", 3, 6, top=40, backwards=True)]
    figures += [Figure("green", ((9, 200, 288), (13, 180, -60)))]
    reported = named(play(session, figures, 0, 17), "object")
    listed = session.objects()
    assert sorted(reported, key=lambda one: one.id) == listed
    wanted = [("person", "right"), ("car", "left"), ("person", "away")]
    assert [(one.label, one.direction) for one in listed] == wanted
    for one, figure in zip(listed, figures, strict=True):
        (t0, *_), (t1, *_) = figure.stops
        assert one.moved and abs(one.t0 - t0) < 0.8 and abs(one.t1 - t1) < 0.8
        assert min(overlap(one, figure, t) for t in np.linspace(t0 + 1, t1 - 1, 9)) > 0.7
        assert len(one.path) < 12 and where(session.crop(one.id), figure.colour).mean() > 0.3


def test_two_who_cross_keep_their_identities(session):
    figures = [crossing("red", 0, 8), crossing("green", 0, 8, top=152, backwards=True)]
    play(session, figures, 0, 10)
    found = session.objects()
    assert len(found) == 2
    for figure in figures:
        (own,) = (one for one in found if overlap(one, figure, 2) > 0.7)
        assert overlap(own, figure, 6) > 0.7


def test_one_who_passes_behind_a_wall_stays_the_same(session):
    def walled(pixels, _):
        pixels[:, 150:230] = GROUND[:, 150:230] // 2
        return pixels

    play(session, [crossing("red", 1, 9)], 0, 11, walled)
    (one,) = session.objects()
    assert one.t0 < 2 and one.t1 > 8


def test_a_parked_car_stays_one_still_object_while_traffic_hides_it(session):
    parked = standing("blue", 0, 99)
    passing = [crossing("yellow", t, t + 3, top=104) for t in (2, 7, 12)]
    play(session, [parked, *passing], 0, 18)
    still, *others = session.objects()
    assert not still.moved and still.direction is None and (still.t0, still.t1 > 16) == (0, True)
    assert min(overlap(still, parked, time) for time in np.arange(0, 17, 0.2)) > 0.8
    assert [(one.moved, one.direction) for one in others] == [(True, "right")] * 3


def test_a_car_that_parks_and_later_leaves_is_one_object_and_news_each_time(session):
    car = Figure("blue", ((2, -80, 100), (5, 150, 100), (30, 150, 100), (35, 384, 100)))
    units = [one.t0 for one in named(play(session, [car], 0, 38), "unit")]
    (one,) = session.objects()
    assert one.t0 < 3 and one.t1 > 34
    for began in (2, 5, 30):
        assert any(began < time <= began + 3 for time in units), (began, units)


def test_one_that_was_shown_before_it_was_sure_is_no_news(session, monkeypatch):
    admit, figures = Registrar.admit, [crossing("red", 4, 14), crossing("blue", 1, 14, top=40)]

    def slow_with_cars(registrar, target, *others, **options):
        is_due = target.kind == "person" or target.seen_at > 7
        return is_due and admit(registrar, target, *others, **options)

    monkeypatch.setattr(Registrar, "admit", slow_with_cars)
    early = named(play(session, figures, 0, 7), "unit")
    assert [one.label for one in session.in_view] == ["person"] and early[-1].t0 >= 5
    assert not named(play(session, figures, 7, 12), "unit") and len(session.in_view) == 2


@pytest.mark.parametrize(
    ("left", "score", "begins"), [(0, 0.85, False), (40, 0.85, True), (0, 0.95, True)]
)
def test_a_doubtful_vehicle_from_edge_to_edge_begins_no_path(left, score, begins):
    car, tracker = standing("blue", 0.1, 1, 200, 200), Tracker()
    before, view = (View(Shot.of(Frame(t, picture([car], t)))) for t in (0, 0.1))
    (activity := Activity(before)).see(view)
    found = Detection(view, np.float32([left, 200, 384, 244]), np.ones(1), "vehicle", score, False)
    tracker.update(view, [found], view.frame[None], activity, is_survey=False)
    assert bool(tracker.targets) == begins


def test_what_moves_and_is_no_object_does_not_hold_the_gate(session, detector, ungated):
    detect = detector.detect
    detector.detect = lambda pixels: replace(
        found := detect(pixels), chances=found.chances[:, ::-1]
    )
    units = named(play(session, [crossing("red", 3, 13)], 0, 13), "unit")
    assert not session.objects() and len(units) >= 6


def test_a_crowd_does_not_flood_the_working_memory(session):
    figures = [crossing("red", t, t + 4, top=20 + 70 * (t // 2 % 3)) for t in range(0, 40, 2)]
    units = named(play(session, figures, 0, 46), "unit")
    assert len(session.objects()) == 20 and 5 <= len(units) <= 14


def test_a_still_scene_is_looked_at_once(session, detector):
    grain = np.random.default_rng(0)

    def noisy(pixels, _):
        return np.clip(pixels + grain.normal(0, 3, pixels.shape), 0, 255).astype(np.uint8)

    play(session, [standing("blue", 0, 99)], 0, 20, noisy)
    assert len(detector.looks) == 1 and session.objects()[0].t1 > 18


def shaken(pixels, time):
    shift = np.float32([[1, 0, 5 * np.sin(7 * time)], [0, 1, 4 * np.cos(11 * time)]])
    return cv2.warpAffine(pixels, shift, pixels.shape[1::-1], borderMode=cv2.BORDER_REFLECT)


def rainy(pixels, time):
    for x, y in np.random.default_rng(round(10 * time)).integers(0, 384, (40, 2)).tolist():
        cv2.line(pixels, (x, y), (x + 3, y + 18), (230,) * 3, 1, cv2.LINE_AA)
    return pixels


def windy(pixels, time):
    pixels[:90, :120] = np.roll(GROUND[:90, :120], round(4 * np.sin(5 * time)), axis=1)
    return pixels


def switched(pixels, time):
    return pixels // 30 if 4 <= time < 5 else pixels if time < 4 else (pixels * 0.85).astype("u1")


@pytest.mark.parametrize("weather", [shaken, rainy, windy, switched])
def test_weather_makes_no_object_costs_few_looks_and_hides_nobody(session, detector, weather):
    figures = [standing("blue", 0, 99, top=90), crossing("red", 20, 26, top=200)]
    play(session, figures, 0, 20, weather)
    assert len(detector.looks) <= 16
    play(session, figures, 20, 28, weather)
    car, person = session.objects()
    assert not car.moved and car.t1 > 26 and person.t0 < 21.5 and person.direction == "right"


def test_a_far_figure_is_looked_at_in_the_full_picture(session, detector):
    ground = np.clip(120 + texture(1, 1620, 2880, 20), 0, 255).astype(np.uint8).repeat(3, axis=2)
    figure = Figure("red", ((2, 2000, 300), (6, 2400, 300)), (30, 70))
    for time in np.arange(0, 6, 0.5):
        session.push(picture([figure], time, ground), time=time)
    (one,) = session.objects()
    assert one.t0 <= 2.5 and overlap(one, figure, 4) > 0.7 and max(map(max, detector.looks)) <= 640


def test_a_cut_ends_what_was_in_view(session):
    play(session, [standing("red", 0, 99)], 0, 3)
    other = np.clip(np.add((60, 90, 150), texture(5, 288, 384, 40)), 0, 255).astype(np.uint8)
    for time in np.arange(3, 6, 0.1):
        session.push(picture([standing("green", 0, 99)], time, other), time=time)
    first, second = session.objects()
    assert first.t1 <= 3.1 and 3 <= second.t0 < 3.3


def test_slides_are_not_searched_and_their_alerts_are_judged_whole(
    smol, detector, ungated, monkeypatch
):
    monkeypatch.setattr("tide_edge.perception.observer.is_page", lambda *_: True)
    monkeypatch.setattr(Alerts, "confidences", by_time)
    slide, events = np.full_like(GROUND, 250), []
    with Session(smol, alerts=["a person"]) as session:
        for time in np.arange(40) / 10:
            events += session.push(picture([crossing("red", 0, 4)], time, slide), time=time)
    assert not detector.looks and [one.t for one in named(events, "alert")] == [2]


@pytest.mark.parametrize("option", [{"objects": False}, {"archive": False}])
def test_without_objects_no_detector_is_even_loaded(smol, monkeypatch, video, option):
    monkeypatch.setattr(type(smol.detector), "get", lambda *_: pytest.fail("it was loaded"))
    with Session(smol, **option) as session:
        assert named(list(session.stream(video, end=2)), "unit")


def test_a_recording_gives_the_same_objects_each_time_and_reports_those_in_view(
    smol, detector, tmp_path
):
    figures = [standing("blue", 0, 99), crossing("red", 1, 5, top=200)]
    video, runs = write_media(tmp_path / "a.mkv", frames(figures, 7), 10, codec="ffv1"), []
    for _ in range(2):
        with Session(smol) as session:
            runs.append(named(list(session.stream(video)), "object"))
    assert runs[0] == runs[1] and [one.label for one in runs[0]] == ["person", "car"]


def test_a_mark_comes_before_what_follows_it(smol, detector, tmp_path):
    figures = [standing("red", 2.3, 9)]
    video = write_media(tmp_path / "a.mkv", frames(figures, 4), 10, codec="ffv1")
    with Session(smol, alerts=["a person"]) as session:
        events = session.stream(video, marks=[2.1, 3.4])
        order = [one.event for one in events if one.event in ("mark", "alert")]
    assert order == ["mark", "alert", "mark"]


@pytest.mark.parametrize("name", ["sample_rotate_and_reflect.mp4", "sar_2x1.mp4", "hdr10-av1.mp4"])
def test_a_shot_is_the_upright_picture(media, name):
    frame, shot, *_ = Source(media / "formats" / name, audio=False).read(1, 0, 0.2, shots=True)
    assert isinstance(shot, Shot) and shot.size == frame.size
    assert np.array_equal(shot.scaled(1), frame.pixels)
    small = shot.scaled(0.25)
    assert np.abs(small - cv2.resize(frame.pixels, small.shape[1::-1]).astype(int)).mean() < 8


@given(st.integers(0, 999), st.sampled_from([3, 40, 150]))
@settings(max_examples=20)
def test_a_path_can_be_interpolated_to_where_it_was(seed, count):
    corners = 200 + np.random.default_rng(seed).normal(0, 2, (count, 2)).cumsum(axis=0)
    path, rows = Path(), [[i / 10, *corner, 40, 90] for i, corner in enumerate(corners)]
    for row in rows:
        path.add(row[0], boxes.from_row(row))
    kept = path.rows()
    assert max(np.abs(np.subtract(row_at(kept, row[0]), row)).max() for row in rows) < 12


def test_a_path_is_bounded_however_long_it_wanders():
    path, corners = Path(), np.random.default_rng(0).uniform(0, 300, (5000, 2))
    for time, corner in enumerate(corners):
        path.add(time, boxes.from_row([time, *corner, 40, 90]))
    rows = path.rows()
    assert len(rows) <= 260 and (rows[0][0], rows[-1][0]) == (0, 4999)


@pytest.mark.parametrize(
    ("phrase", "sure", "may_be"),
    [
        ("a person", "person", ""),
        ("Someone is there.", "person", ""),
        ("is there anybody?", "person", ""),
        ("people", "person", ""),
        ("a car arrives", "car", "truck"),
        ("buses", "bus", ""),
        ("a bike", "bicycle motorcycle", ""),
        ("a white van", "", "car truck bus"),
        ("a person with a parcel", "", "person"),
        ("a man in black", "", "person"),
        ("a black dog", "", "dog"),
    ],
)
def test_a_phrase_names_an_object(phrase, sure, may_be):
    subject = subject_of(phrase)
    assert (subject.sure, subject.may_be) == (tuple(sure.split()), tuple(may_be.split()))


@pytest.mark.parametrize(
    "phrase",
    [
        "someone has fallen",
        "the door is open",
        "two people",
        "nobody is there",
        "no car",
        "a car door is open\n    ",
        "a person lying on the floor",
        "a person in the garden",
        "a sleeping baby",
        "dog food",
        "a person's bag\n    ",
        "a toy car",
        "a person is smoking",
        "a red ball",
        "eine Person",
        "the car leaves",
        "",
    ],
)
def test_a_state_a_place_or_a_number_names_none(phrase):
    assert subject_of(phrase) is None


@given(st.integers(0, 2**31))
@settings(max_examples=25)
def test_any_pictures_and_any_detections_leave_a_sound_record(smol, seed):
    chance, detector = np.random.default_rng(seed), ColourDetector()

    def detect(pixels):
        count = chance.integers(0, 9)
        corners = np.sort(chance.uniform(-0.1, 1.1, (count, 2, 2)), axis=1) * pixels.shape[1::-1]
        chances = chance.dirichlet([0.02] * 5, count)[:, :4]
        return Candidates(np.float32(corners).reshape(-1, 4), np.float32(chances))

    detector.detect, time = detect, float(chance.choice([0, 2e9]))
    shapes = [(1, 1), (2, 900), (700, 3), (17, 23), (240, 320), (240, 320), (641, 359)]
    zones, texts = ["a=0,0,50%,0,50%,50%"], ["a person in a for 1 s", "a vehicle"]
    with pytest.MonkeyPatch.context() as patch, Session(smol, zones=zones, alerts=texts) as session:
        patch.setattr(SharedDetector, "get", lambda *_: detector)
        shape, events = shapes[seed % len(shapes)], []
        for _ in range(40):
            shape = shapes[chance.integers(len(shapes))] if chance.random() < 0.05 else shape
            time += chance.choice([0.001, 0.1, 0.1, 0.1, 0.5, 3, 40])
            pixels = np.roll(noise(chance.integers(2), *shape), chance.integers(3), axis=1)
            events += session.push(pixels * np.uint8(chance.random() > 0.05), time=time)
        for one in session.objects():
            times = [row[0] for row in one.path]
            assert one.t0 <= one.t1 and times == sorted(times) and np.isfinite(one.path).all()
            assert session.crop(one.id).size
    fired = [(one.condition, one.object) for one in named(events, "alert")]
    assert len(fired) == len(set(fired))
