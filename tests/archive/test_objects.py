"""The archive's objects: listing, searching, answering, masking and thinning."""

import dataclasses
import json
import lzma
import pickle
import sqlite3
from pathlib import Path

import numpy as np
import pytest

from tests.figures import COLOURS, crossing, play, standing, where
from tests.footage import noise
from tide_edge import InputError, ObjectEvent, Session, StorageError
from tide_edge.archive import object_writer
from tide_edge.archive.database import Database
from tide_edge.archive.migrations import migrate
from tide_edge.archive.objects import Objects
from tide_edge.archive.reader import Reader
from tide_edge.archive.thinning import thin
from tide_edge.perception.objects.targets import Crop

FIGURES = [standing("blue", 0, 99, 280, 20), crossing("red", 1, 7), crossing("green", 3, 9, 80)]
FIGURES += [crossing("yellow", 12, 15.5, 220)]


class ShareIndex:
    """A picture is like a colour's name by the share of it that has that colour."""

    def of_picture(self, pixels):
        vector = np.float32([*(where(pixels, name).mean() for name in COLOURS), 0.5, 0])
        return vector / np.linalg.norm(vector)

    def of_text(self, text):
        vector = np.float32([*(0.2 * (name in text) for name in COLOURS), 0, 1])
        return vector / np.linalg.norm(vector)

    def of_texts(self, texts):
        return np.stack([self.of_text(text) for text in texts])


@pytest.fixture
def session(smol, detector, monkeypatch):
    monkeypatch.setattr(type(smol.index), "get", lambda *_: ShareIndex())
    with Session(smol, max_tokens=64, zones={"porch": "0,0,50%,0,50%,55%,0,55%"}) as one:
        play(one, FIGURES, 0, 18)
        yield one


def test_objects_are_listed_by_class_and_period(session):
    def ids(*label, **period):
        return [one.id for one in session.objects(*label, **period)]

    assert (ids(), ids("People"), ids("vehicle"), ids("dog")) == ([1, 2, 3, 4], [2, 3], [1, 4], [])
    assert (ids(start=8), ids(end="0:02"), ids("car", start=10, end=11)) == ([1, 3, 4], [1, 2], [1])
    assert [one.zones for one in session.objects()] == [[], [], ["porch"], []]
    assert [one.id for one in session.in_view] == [1] and session.crop(99) is None
    lines = "".join(Objects(session.archive).as_json(ids())).splitlines()
    assert list(map(json.loads, lines)) == [one.to_dict() for one in session.objects()]
    for label in ("a white van", "", "x' OR 1=1"):
        with pytest.raises(InputError, match="no class of object"):
            session.objects(label)


def test_a_path_is_parsed_only_when_it_is_read(session):
    listed = session.objects()
    with session.archive.database.transaction() as db:
        db.execute("UPDATE objects SET path = '[[0,' WHERE id = 1")
    damaged, whole, *_ = session.objects()
    assert pickle.loads(pickle.dumps(whole)) == whole and {whole} == {listed[1]}
    assert dataclasses.asdict(whole)["path"] == whole.path and whole.path[0][0] == whole.t0
    assert damaged.label == "car"
    with pytest.raises(StorageError, match="damaged"):
        damaged.to_dict()


def test_search_finds_an_object_by_its_crop(session):
    for text, wanted in (("a yellow van", 4), ("a blue car", 1), ("someone in green", 3)):
        best, one = session.search(text)[0], session.objects()[wanted - 1]
        assert (best.object, best.t0, best.t1) == (wanted, one.t0, one.t1)
    assert not any(match.object for match in session.search("a red van"))


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("How many people came?", "I counted 2, at 0:01-0:09."),
        ("How many cars passed?", "I counted 1, at 0:12-0:15. Also 1 that did not move."),
        ("How many people were there at 0:05?", "I count 2 at 0:05."),
        ("How many people were there at 0:08?", "I count 1 at 0:08."),
        ("How many cars are there now?", "I count 1 now."),
        ("When did the second person come?", "At 0:03, until 0:09."),
        ("Did anyone come?", "Yes, at 0:01-0:09."),
    ],
)
def test_questions_about_a_class_are_answered_from_its_objects(session, question, answer):
    found = session.ask(question)
    assert found.text == answer and found.evidence


def test_a_period_in_which_none_were_followed_is_not_counted_from_them(session, smol, tmp_path):
    session.save(path := tmp_path / "yard.tide")
    with Session.load(path, smol, objects=False) as later:
        play(later, [crossing("red", 19, 25)], 18, 26)
        assert Objects(later.archive.within(0, 17)).were_followed()
        assert not Objects(later.archive).were_followed()
        assert not Objects(later.archive).left_in_view()
        assert later.ask("How many people came?").text != "I counted 2, at 0:01-0:09."


def test_a_mask_hides_an_object_and_covers_the_earlier_crops(session):
    session.set_masks(["280,0,40,288", "0,200,384,88"])  # the left half of the parked car
    crop = session.crop(1)
    left, right = np.array_split(where(crop, "blue"), 2, axis=1)
    assert left.mean() < 0.03 and right.mean() > 0.3
    play(session, [crossing("red", 19, 23, 215)], 18, 25)
    assert not session.objects("person", start=18)


def test_old_crops_and_then_old_objects_are_thinned_but_not_one_in_view():
    database, limit = Database(None), 2_000_000
    for number in range(1, 2500):
        one = ObjectEvent(number, "car", number, number + 1, True, None, [], [[number, 0, 0, 9, 9]])
        crop = Crop(noise(number), np.float32([0, 0, 9, 9]), number, 1, 1, np.ones(768, "f4"))
        with database.transaction() as db:
            state = "still" if number == 1 else None
            object_writer.put(db, object_writer.Update(one, (9, 9), state, crop))
            object_writer.note_followed(db, number, number + 1)
        thin(database, limit)
    objects = Objects(Reader(database))
    first, second, *_, last = objects.ids()
    assert database.used_bytes() <= limit and (first, last) == (1, 2499) and second > 2
    assert objects.crop(1) and objects.crop(2499) and not objects.crop(second)
    assert database.rows("SELECT t0, t1 FROM followed") == [(second, 2500)]


def test_format_3_keeps_its_alerts_and_its_backlog(tmp_path):
    packed = Path(__file__).parents[1] / "data" / "archive-3.sqlite.xz"
    (path := tmp_path / "old.sqlite").write_bytes(lzma.decompress(packed.read_bytes()))
    frame = ["frame", 3.0, [1.0, 0.0], None, 3, False, None]
    with (db := sqlite3.connect(path)):
        db.execute("INSERT INTO events VALUES (7, 1.0, 2.0, 'a cat', 0.9, 'A cat.', 2)")
        db.execute("INSERT INTO backlog VALUES (1, 3.0, ?, NULL, NULL)", (json.dumps(frame),))
    db.close()
    migrate(database := Database(path).copy(None))
    assert database.rows("SELECT * FROM events") == [(7, 1, 2, "a cat", 0.9, "A cat.", 2, 0)]
    assert json.loads(database.value("SELECT entry FROM backlog")) == [*frame, False]
