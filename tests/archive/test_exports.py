import av
import cv2
import pytest

from tests.footage import noise, relative_error
from tide_edge import InputError, Session
from tide_edge.sources.subtitles import read_subtitles

SAID = [(1, "One & <two> --> three."), (2.5, "Zwei\n\nZeilen, schön."), (3601, "Late.")]


@pytest.fixture
def session(smol):
    with Session(smol) as session:
        session.push(noise(0, 91, 121), time=0)
        session.push(noise(0, 91, 121), text=SAID[0][1], time=1)
        session.push(noise(1, 91, 121), time=2)
        session.push(text=SAID[1][1], time=2.5)
        session.push(noise(2, 200, 100), time=5)
        session.push(text=SAID[2][1], time=3601)
        yield session


@pytest.mark.parametrize(("name", "arrow"), [("a.srt", "\u2192"), ("a.VTT", "-->")])
def test_subtitles_read_back(session, tmp_path, name, arrow):
    session.export(tmp_path / name)
    assert [(cue.t0, cue.t1, cue.text) for cue in read_subtitles(tmp_path / name)] == [
        (1, 2.5, f"One & <two> {arrow} three."),
        (2.5, 3.9, "Zwei Zeilen, schön."),
        (3601, 3602, "Late."),
    ]


def test_a_transcript_of_a_period(session, tmp_path):
    session.export(path := tmp_path / "a.txt", start=2)
    assert path.read_text("utf-8") == "[0:02] Zwei Zeilen, schön.\n[1:00:01] Late.\n"


def test_a_frame_is_the_one_that_showed_at_the_start(session, tmp_path):
    session.export(path := tmp_path / "a.jpg", start=3)
    assert relative_error(cv2.imread(str(path))[..., ::-1] * 1.0, noise(1, 91, 121) * 1.0) < 0.2


def test_a_clip_keeps_the_times_through_a_change_of_size(session, tmp_path):
    session.export(path := tmp_path / "a.mp4", start=1)
    with av.open(path) as clip:
        frames = list(clip.decode(video=0))
    assert [frame.time for frame in frames] == [0, 1, 4, 5]
    second = frames[1].to_ndarray(format="rgb24")[:91, :121]
    assert relative_error(second * 1.0, noise(1, 91, 121) * 1.0) < 0.25


@pytest.mark.parametrize(
    ("name", "start", "cause"),
    [
        ("a.doc", 0, "must end in"),
        ("no/a.txt", 0, "folder"),
        ("a.mp4", 99, "no picture"),
        ("a.srt", 9999, "no words"),
    ],
)
def test_what_cannot_be_exported_leaves_no_file(session, tmp_path, name, start, cause):
    with pytest.raises(InputError, match=cause):
        session.export(tmp_path / name, start=start)
    assert [path.name for path in tmp_path.iterdir()] == ["home"]
