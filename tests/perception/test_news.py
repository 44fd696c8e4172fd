"""What is news and what is not, on footage of each kind, after compression."""

import cv2
import numpy as np
import pytest

from scripts.benchmarks.change_scenes import KINDS, Footage
from scripts.benchmarks.changes import score
from tests.colours import scene
from tests.commands import assert_refused, only, using
from tests.footage import named, noise, wait_until, watching
from tide_edge import Feed, InputError, Session
from tide_edge.sources.demo_video import field


def photos(rng):
    """A field with things standing about in it, and a visitor."""
    picture = field(9)
    for x, y, width, height, *colour in rng.integers(0, (512, 384, 60, 60, 200, 200, 200), (40, 7)):
        picture[y : y + height, x : x + width] = colour
    grain = cv2.GaussianBlur(rng.normal(0, 40, (384, 512)), (0, 0), 2)[..., None]
    return np.uint8(np.clip(picture + grain, 0, 255)), noise(1) // 4 + np.uint8((190, 0, 60))


@pytest.fixture(scope="module")
def footage_of(tmp_path_factory):
    def make(kind, seed=0, seconds=26):
        rng = np.random.default_rng(seed)
        footage = KINDS[kind](photos(rng), rng)
        footage = Footage(
            footage.scene, [one for one in footage.news if one[1] <= seconds], footage.fps
        )
        return footage, footage.write(tmp_path_factory.mktemp(kind) / "a.mp4", seconds)

    return make


def unit_times(session, source):
    return [unit.t0 for unit in named(session.stream(source), "unit")]


@pytest.mark.parametrize(
    ("kind", "seconds"),
    [("rain", 26), ("clock", 26), ("inset", 10), ("word", 10), ("brief", 18), ("small", 22)],
)
def test_the_detector_alone_takes_all_news_and_learns_the_rest_in_two_frames(
    smol, footage_of, kind, seconds
):
    footage, path = footage_of(kind, seconds=seconds)
    times = unit_times(Session(smol, archive=False), path)
    assert score(footage, [time for time in times if time > 2]) == (len(footage.news), 0)


@pytest.mark.real
@pytest.mark.parametrize(
    ("kind", "seconds"), [("rain", 26), ("trees", 26), ("clock", 26), ("inset", 14)]
)
def test_with_the_gate_twenty_seconds_of_nothing_make_three_units_or_fewer(
    real, footage_of, kind, seconds
):
    footage, path = footage_of(kind, seed=1, seconds=seconds)
    with Session(real) as session:
        hits, false_alarms = score(footage, unit_times(session, path))
    assert hits == len(footage.news) and false_alarms <= 2


def ticking(second):
    picture = field(9)
    cv2.putText(picture, f"12:00:{second:02}", (10, 24), 0, 0.7, (0, 0, 0), 2)
    return picture


@pytest.mark.parametrize("archive", [False, True])
def test_a_question_still_sees_the_clock_and_a_saved_memory_still_knows_it(smol, tmp_path, archive):
    session, logits = Session(smol, archive=archive), []
    for second in range(6):
        session.push(ticking(second))
        logits.append(session.logits("What time is it?"))
    session.save(tmp_path / "a.tide")
    for last in (6, 7):
        with Session.load(tmp_path / "a.tide", smol) as resumed:
            assert not named(resumed.push(ticking(last)), "unit")
            logits.append(resumed.logits("What time is it?"))
    assert not np.allclose(logits[-1], logits[-2], atol=1e-4)


def test_usual_motion_is_archived_ten_seconds_after_a_change_and_then_as_often(smol):
    with Session(smol) as session:
        for second in range(35):
            session.push(ticking(second))
        assert [still.t0 for still in session.archive.stills()] == [0, 1, 11, 20, 30]


def passing(time):
    return scene(*["red"] * bool(2.2 <= time < 2.9))


def test_frames_that_are_pushed_or_put_are_looked_at_between_the_ticks_too(smol):
    times, queue = np.arange(50) / 10, Feed()
    session = Session(smol, archive=False)
    pushed = [event for time in times for event in session.push(passing(time), time=time)]
    session = Session(smol, archive=False)
    with watching(session, queue) as put:
        wait_until(lambda: session.feed)
        for time in times:
            queue.put(passing(time), time=time)
            wait_until(lambda: not queue.has_frame)
    for events in (pushed, put):
        assert [unit.t0 for unit in named(events, "unit")] == [0, 2.5, 3]


def test_steady_motion_and_every_frame_get_no_frames_between_the_ticks(smol, tmp_path):
    path = Footage(field, []).write(tmp_path / "a.mp4", 6)
    assert unit_times(Session(smol, archive=False), path) == list(range(6))
    path = Footage(passing, []).write(tmp_path / "b.mp4", 5)
    assert unit_times(Session(smol, every_frame=True), path) == list(range(5))


@pytest.mark.parametrize("mask", ["0,0,64,96", "0, 0, 34%, 100%", "0,0,0.34,1", (0, 0, 0.34, 1)])
def test_a_mask_hides_its_part_from_the_model_and_the_archive(smol, ungated, mask):
    with Session(smol, masks=[mask]) as session:
        frames = [scene(), scene("red"), scene("green"), scene("red", "blue")]
        events = [event for frame in frames for event in session.push(frame)]
        assert [unit.t0 for unit in named(events, "unit")] == [0, 3]
        assert len(list(session.archive.stills())) == 2
        assert (session.frame_at(3)[:, :64] == 128).all() and frames[3][20, 20, 0] == 255


def test_a_mask_is_in_the_sources_pixels_is_saved_and_can_be_changed(cli, records, smol, tmp_path):
    def large(time):
        picture = np.full((1200, 2400, 3), 90, np.uint8)
        picture[600:, 2000:] = noise(int(time), 600, 400)
        return picture

    path = Footage(large, [], fps=1).write(tmp_path / "a.mp4", 6)
    run = ["run", path, *using(), "--no-archive", "--save", tmp_path / "a.tide"]
    assert len(only(records(*run, "--mask", "1980,580,420,620", "--end", 2), "unit")) == 1
    run += ["--resume", tmp_path / "a.tide"]
    assert not only(records(*run, "--end", 4), "unit")
    found = records(*run, "--mask", "3000,0,10,10")
    assert len(only(found, "unit")) == 2
    assert "outside the picture, which is 2400 x 1200" in only(found, "warning")[0]["message"]
    assert_refused(cli("run", path, "--mask", "1,2,3"), "must be X,Y,W,H")


@pytest.mark.parametrize(
    "masks", ["0,0,0,5", ["-1,0,5,5"], [(0, 0, np.nan, 1)], [None], 7, "100%,0,5,5"]
)
def test_a_bad_mask_is_refused(smol, masks):
    with pytest.raises(InputError, match="mask"):
        Session(smol, masks=masks)
