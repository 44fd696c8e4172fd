"""The coverage against a list of seconds, and what thinning and exports make of gaps."""

import itertools

import av
import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from tests.colours import scene
from tide_edge import GapEvent, Session
from tide_edge.archive import coverage, thinning, writer
from tide_edge.archive.database import Database
from tide_edge.archive.reader import Reader

PERIODS = st.tuples(st.integers(0, 30), st.integers(0, 9))


@given(st.lists(st.tuples(PERIODS, st.sampled_from([None, "stalled", "dropped"])), max_size=12))
def test_it_is_what_was_last_said_of_each_second(periods):
    database, seconds = Database(None), ["unknown"] * 40
    for (start, length), cause in periods:
        with database.transaction() as db:
            coverage.assign(db, start, start + length, cause)
        seconds[start : start + length] = [cause] * length
    runs = [(list(run), cause) for cause, run in itertools.groupby(range(40), seconds.__getitem__)]
    wanted = [(run[0], run[-1] + 1, cause) for run, cause in runs if cause != "unknown"]
    assert database.rows("SELECT * FROM coverage") == wanted


@given(st.integers(0, 2**16), st.sampled_from([0.02, 0.1, 0.3]))
@example(193, 0.1)  # whose steps are hidden by the vectors' lengths in 8 bits
def test_a_thinned_picture_has_a_stand_in_that_looks_like_it_or_else_a_gap(seed, step):
    """Under a slow drift, each picture is like the one before and the last is not."""
    angles = np.cumsum(np.random.default_rng(seed).uniform(0, step, 40))
    vectors, database = np.float32([np.cos(angles), np.sin(angles)]).T, Database(None)
    with database.transaction() as db:
        for place, vector in enumerate(vectors):
            writer.add_picture(db, 100 * place, 100 * place + 100, b"", vector)
        coverage.assign(db, 0, 4000, None)
    thinning.thin(database, 0)
    reader = Reader(database)
    assert len(list(reader.stills())) < 20
    for place, vector in enumerate(vectors):
        if not (period := reader.within(100 * place, 100 * place + 100)).gaps():
            assert 1 - reader.vectors([period.first().id])[0] @ vector < 0.05


def test_a_leap_between_pushed_frames_is_a_gap_and_black_in_a_clip(smol, checks, tmp_path):
    with Session(smol) as session:
        events = [e for time in (0, 1, 2, 60, 61) for e in session.push(scene("red"), time=time)]
        assert [event for event in events if event.event == "gap"] == [GapEvent(3, 60, "stalled")]
        assert [(kept.t0, kept.t1) for kept in session.summary().kept] == [(0, 3), (60, 62)]
        lines = [(line.t0, line.t1, line.kind) for line in session.timeline()]
        assert lines == [(0, 3, "scene"), (3, 60, "gap"), (60, 62, "scene")]
        assert [(match.t0, match.t1) for match in session.search("red")] == [(0, 3), (60, 62)]
        session.export(tmp_path / "a.mp4")
    with av.open(tmp_path / "a.mp4") as clip:
        frames = [
            (one.time, one.to_ndarray(format="gray").max() > 9) for one in clip.decode(video=0)
        ]
    assert frames[:3] == [(0, True), (3, False), (60, True)]


def test_a_source_that_is_slow_by_nature_stops_making_gaps(smol):
    with Session(smol) as session:
        for time in range(0, 300, 30):
            session.push(scene(), time=time)
        assert [gap.t1 for gap in session.archive.gaps()] == [30, 60, 90]


def test_lost_sound_hides_no_gap_in_the_pictures():
    database = Database(None)
    with database.transaction() as db:
        coverage.assign(db, 0, 10, None)
        coverage.assign(db, 4, 6, "stalled")
        coverage.mark_unheard(db, 2, 8)
    gaps = [(gap.t0, gap.t1, gap.cause) for gap in Reader(database).gaps()]
    assert gaps == [(2, 4, "not heard"), (4, 6, "stalled"), (6, 8, "not heard")]
