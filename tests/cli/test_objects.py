"""Objects on the command line: in a drawn yard, and with the real models on real footage."""

import base64
import re

import pytest

from scripts.benchmarks.track_scores import score
from tests.figures import crossing, frames, standing, where
from tests.footage import named, write_media
from tests.receivers import Hook
from tide_edge import Session, Source
from tide_edge.archive.blobs import pixels_of


@pytest.fixture
def yard(tmp_path, small_default, detector):
    figures = [standing("blue", 0, 99, 280, 20), crossing("red", 1, 6)]
    return write_media(tmp_path / "yard.mkv", frames(figures, 8), 10, codec="ffv1")


def of_kind(records, kind):
    return [one for one in records if one["event"] == kind]


def test_a_run_reports_its_objects_and_the_command_lists_them(yard, records, cli, tmp_path):
    memory, page = tmp_path / "yard.tide", tmp_path / "yard.html"
    flags = ("--zone", "gate=0,0,100,0,100,288,0,288", "--save", memory, "--report", page)
    seen = of_kind(records("run", yard, "--max-tokens=1", *flags), "object")
    assert records("objects", memory) == sorted(seen, key=lambda one: one["id"])
    assert [one["zones"] for one in records("objects", memory, "--label", "people")] == [["gate"]]
    assert [one["label"] for one in records("objects", memory, "--start", "7")] == ["car"]
    _, out, _ = cli("objects", memory)
    assert re.search(r"1 +0:00-0:0\d +car +did not move\n2 .* person +went right +gate\n", out)
    assert cli("objects", memory, "--label", "dog") == (0, "", "No object was found\n")
    assert cli("objects", memory, "--label", "parcel")[0] == 2
    crop = re.search(
        r'alt="person 2" src="data:image/jpeg;base64,([^"]+)', html := page.read_text()
    )
    assert where(pixels_of(base64.b64decode(crop[1])), "red").mean() > 0.3
    assert "The path of person 2" in html


def test_a_notice_has_the_objects_crop(yard, records):
    with Hook() as hook:
        records("run", yard, "--max-tokens=1", "--alert=a person", "--notify", hook.url)
    alert, end = hook.posts
    assert (alert["object"], end["object"], end["event"]) == (2, 2, "alert_end")
    assert where(pixels_of(base64.b64decode(alert["picture"])), "red").mean() > 0.3


def test_they_can_be_turned_off(yard, records, cli, detector, tmp_path):
    memory = tmp_path / "yard.tide"
    assert not of_kind(records("run", yard, "--no-objects", "--save", memory), "object")
    assert not detector.looks and "were not followed" in cli("objects", memory)[2]
    code, _, err = cli("run", yard, "--no-objects", "--zone", "a=0,0,9,0,9,9")
    assert code == 2 and "--zone needs objects" in err


def test_a_zone_outside_the_picture_is_warned_of(yard, cli):
    *_, err = cli("run", yard, "--end=1", "--max-tokens=1", "--zone", "far=900,0,999,0,999,99")
    assert "the zone far lies outside the picture, which is 384 x 288" in err


def watch(model, path, *alerts, question=None):
    with Session(model, alerts=alerts) as session:
        events = list(session.stream(Source(path, audio=False)))
        answer = question and session.ask(question).text
        return session.objects(), named(events, "alert"), answer


@pytest.mark.real
@pytest.mark.parametrize(
    ("name", "alert", "count", "question", "answer"),
    [
        ("clips/one-by-one-person-detection.mp4", "a person", 6, "How many people came?", " 6,"),
        ("clips/car-detection.mp4", "a car", 4, "How many cars passed?", " 4,"),
        ("recorders/far_field.mp4", "a person", 1, "Did a person come?", "Yes, at 0:03-0:08."),
        ("recorders/far_lot.mp4", "a person", 1, "When did a person come?", "0:03, until 0:08"),
        ("recorders/ir_car.mp4", "a car", 1, "How many cars came?", " 1,"),
        ("cases/ir_rain.mp4", "a person", 0, None, None),
    ],
)
def test_real_footage_gives_an_alert_for_each(real, media, name, alert, count, question, answer):
    objects, alerts, said = watch(real, media / name, alert, question=question)
    assert len(alerts) == sum(one.label == alert[2:] for one in objects) == count
    assert question is None or answer in said


@pytest.mark.real
def test_real_traffic_is_counted(real, media):
    objects, _, _ = watch(real, media / "cameras/traffic.mp4")
    assert 30 <= len(objects) <= 35 and {one.direction for one in objects} == {"away"}


@pytest.mark.real
@pytest.mark.parametrize(
    ("name", "fps", "idf1", "within_one"),
    [("campus.avi", 10, 0.65, 0.85), ("walkers.mp4", 25, 0.7, 0)],
)
def test_real_people_keep_their_identities(real, media, name, fps, idf1, within_one):
    objects, _, _ = watch(real, path := media / "cameras" / name)
    found = score([one.to_dict() for one in objects], path.with_suffix(".gt.txt"), fps)
    assert found.idf1 >= idf1 and found.within_one >= within_one
