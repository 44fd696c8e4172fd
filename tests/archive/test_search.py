"""Search and the timeline."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.colours import scene, visits
from tests.footage import noise
from tide_edge import InputError, Session
from tide_edge.archive import writer
from tide_edge.archive.database import Database
from tide_edge.archive.reader import Reader
from tide_edge.archive.search import Scores, search
from tide_edge.units import Words


def reader_of(texts):
    with (database := Database(None)).transaction() as db:
        for time, text in enumerate(texts):
            writer.add_words(db, Words(10.0 * time, text))
    return Reader(database)


@settings(max_examples=15)
@given(st.integers(0, 1500), st.floats(0, 1600), st.floats(0.5, 1600), st.integers(0, 3))
def test_scores_are_those_of_a_plain_product(count, start, length, gap):
    vectors = np.random.default_rng(count).standard_normal((count + 1, 48)).astype("f4")
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    with (database := Database(None)).transaction() as db:
        for time in range(count):
            writer.add_picture(db, time, time + 1, b"", vectors[time])
        writer.remove_pictures(db, 100, 99 + 200 * gap)
    start = round(start, 1)
    kept = [t for t in range(count) if not 99 <= t < 99 + 200 * gap]
    wanted = [t for t in kept if t + 1 > start and t < start + round(length, 1) - 1e-6]
    scores = Scores(Reader(database, start, start + round(length, 1)), vectors[-1])
    assert scores.ids.tolist() == [t + 1 for t in wanted]
    assert np.allclose(scores.values, vectors[wanted] @ vectors[-1], atol=0.01)


def test_neighbouring_frames_are_one_match(smol, checks):
    with Session(smol, budget=200) as session:
        visits(session, [(3, 8, "red"), (12, 14, "blue"), (20, 23, "red")], 30)
        assert sorted((m.t0, m.t1, m.kind) for m in session.search("red")) == [
            (3, 8, "picture"),
            (20, 23, "picture"),
        ]
        assert [(m.t0, m.t1) for m in session.search("red", start="0:05", end=21)] in (
            [(5, 8), (20, 21)],
            [(20, 21), (5, 8)],
        )
        assert len(session.search("red", limit=1)) == 1 and session.search("green") == []


def test_words_are_found_by_their_stems_and_the_fullest_match_is_first():
    reader = reader_of(
        ["The river is long.", "Boats sank.", "A storm sank the boat.", "猫が好きです", "Café"]
    )
    assert [m.t0 for m in search(reader, None, None, "the boats in storms", 9)] == [20, 10]
    assert [
        m.t0 for text in ("好き", "cafe", "the") for m in search(reader, None, None, text, 1)
    ] == [
        30,
        40,
        0,
    ]


def test_a_particle_does_not_hide_a_word_and_a_vowel_sign_is_part_of_one():
    reader = reader_of(["시험은 삼월입니다", "आज अच्छा दिन है", "उसने दान दिया"])
    for text, time in (("시험", 0), ("시험이", 0), ("दिन", 10), ("दान", 20)):
        assert [match.t0 for match in search(reader, None, None, text, 9)] == [time]


@pytest.mark.parametrize(
    ("text", "times"),
    [
        ("cats NOT dogs", {0, 10}),
        ("cats AND dogs", {0, 10}),
        ("NEAR(cats dogs)", {0, 10, 20}),
        ("ca*", set()),
        ('"cats', {0}),
        ("text: cats", {0}),
        ("^dogs -cats", {0, 10}),
        ("'; DROP TABLE words; --", {30}),
        ("%", set()),
    ],
)
def test_operators_are_only_text(text, times):
    reader = reader_of(["cats", "big dogs", "come near", "a table"])
    assert {match.t0 for match in search(reader, None, None, text, 9)} == times
    assert len(list(reader.words())) == 4


@given(
    st.text(
        st.sampled_from([*"\"'*^:(){}+-,; \0\ud800aé猫_", "OR", "NOT"]).map(lambda s: s[0])
        | st.characters(),
        min_size=1,
    )
)
def test_any_text_can_be_stored_and_searched(text):
    reader = reader_of([f"marker {text}"])
    assert len(search(reader, None, None, f"marker {text}", 5)) == 1
    assert len(search(reader, None, None, f"{text}.", 5)) <= 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"text": " "}, "empty"),
        ({"text": 5}, "string"),
        ({"text": "a", "limit": 0}, "at least 1"),
        ({"text": "a", "start": 9, "end": 3}, "must be after"),
        ({"text": "a", "start": "3 pm"}, "must look like"),
        ({"text": "a", "start": "2026-01-01 10:00"}, "only a live stream"),
    ],
)
def test_bad_searches_are_refused(smol, options, cause):
    with Session(smol) as session, pytest.raises(InputError, match=cause):
        session.push(noise(0))
        session.search(**options)


def lines(session, **period):
    return [(line.t0, line.t1, line.kind, line.text) for line in session.timeline(**period)]


def test_a_camera_has_its_view_and_then_events(smol, checks):
    with Session(smol, budget=200) as session:
        visits(session, [(3, 8, "red"), (12, 14, "blue"), (20, 23, "red")], 30)
        assert lines(session) == [
            (0, 3, "scene", "nothing."),
            (3, 8, "event", "red."),
            (12, 14, "event", "blue."),
            (20, 23, "event", "red."),
        ]


def test_slides_are_chapters_even_if_one_returns(smol, checks):
    slides = [scene("red", grey=0), scene("green", grey=70), scene("red", grey=0), scene(grey=200)]
    with Session(smol, budget=200) as session:
        for time in range(20):
            session.push(slides[time // 5])
        assert [line[:3] for line in lines(session)] == [
            (t, t + 5, "scene") for t in (0, 5, 10, 15)
        ]
        assert lines(session, start=7, end=10) == [(7, 10, "scene", "green.")]


def test_speech_alone_is_cut_at_its_pauses(smol):
    with Session(smol) as session:
        for time, text in ((0, "Hello."), (4, "More."), (60, "Later.")):
            session.push(text=text, time=time)
        assert lines(session) == [(0, 5, "words", "Hello."), (60, 61, "words", "Later.")]
