"""A data folder that commit 768a257 wrote, with the test models and the alerts of `tests.alarms`.

`talk` is an upload. `desk` is a browser's camera, which paused for 13 s; the server was then
stopped for 20 s. `told.json` is what that server said about both.
"""

import json
import signal
import subprocess
import sys
import tarfile

import pytest

from scripts import pin
from tests.commands import using
from tests.footage import wait_until
from tests.server.conftest import jpeg
from tide_edge import Model, Session
from tide_edge.archive.database import Database
from tide_edge.archive.folder import try_lock
from tide_edge.archive.saved import archive_of
from tide_edge.memory import saved_file


@pytest.fixture
def told(tmp_path, monkeypatch):
    with tarfile.open(pin.ROOT / "tests/data/folder-768a257.tar.xz") as packed:
        packed.extractall(tmp_path, filter="data")
    with saved_file.read(memories(tmp_path)[0]) as state:  # another gguf may write other bytes
        monkeypatch.setattr("tide_edge.model.Model.fingerprint", state["model"]["fingerprint"])
    return json.loads((tmp_path / "told.json").read_text())


def memories(folder):
    return sorted(folder.glob("data/streams/*/memory.tide"))


def assert_it_is_whole(serving, told, tmp_path):
    with serving() as client:
        client.reach("talk", "ended"), client.reach("desk", "waiting")
        for name, then in told.items():
            assert client.api("GET", f"streams/{name}/chat") == [
                one | {"gaps": []} for one in then["chat"]
            ]
            timeline = client.api("GET", f"streams/{name}/timeline")
            assert (timeline["words"], timeline["kept"]) == (
                then["timeline"]["words"],
                then["timeline"]["kept"],
            )
            for scene in then["timeline"]["scenes"]:
                assert client.get(f"/api/streams/{name}/frame.jpg?t={scene['t']}").ok
            for now, old in zip(
                client.api("GET", f"streams/{name}/alerts"), then["alerts"], strict=True
            ):
                assert now.pop("object") is None
                assert now | {"label": "", "end": old["end"] and now["end"]} == old | {"label": ""}
        gaps = client.api("GET", "streams/desk/timeline")["gaps"]
        assert [gap["cause"] for gap in gaps[:3]] == ["camera lost", "server down", "server down"]
        assert gaps[0]["t1"] - gaps[0]["t0"] == pytest.approx(13, abs=1)
        assert client.api("GET", "streams/talk/timeline")["gaps"] == []
        client.put("/api/streams/desk/frame.jpg", data=jpeg(99))
        wait_until(lambda: client.view("desk")["time"] > told["desk"]["timeline"]["end"] + 60)
    assert not list(tmp_path.glob("data/streams/*/memory.1.tide"))


def test_it_opens_whole_and_goes_on(serving, told, tmp_path):
    assert_it_is_whole(serving, told, tmp_path)


FATAL = """
import itertools, os, signal
from tide_edge.archive import coverage, events
from tide_edge.archive.database import Database
from tide_edge.cli.main import main
from tide_edge.model import Model

calls, function = itertools.count(1), {0}

def fatal(*arguments):
    function(*arguments)
    if next(calls) == {1}:
        os.kill(os.getpid(), signal.SIGKILL)

{0}, Model.fingerprint = fatal, {2!r}
main()
"""


@pytest.mark.parametrize(
    "place",
    [("coverage.assign", 1), ("coverage.assign", 3), ("events.take_over", 2), ("Database.sync", 1)],
)
def test_also_after_a_kill_in_the_middle_of_the_migration(serving, told, tmp_path, place):
    flags = ["serve", "--data", tmp_path / "data", "--port", "0", *using()]
    command = [sys.executable, "-c", FATAL.format(*place, Model.fingerprint), *flags]
    assert subprocess.run(command, timeout=60).returncode == -signal.SIGKILL
    assert_it_is_whole(serving, told, tmp_path)


def test_its_memories_open_by_themselves_and_give_the_tables_of_a_new_archive(told, tmp_path, smol):
    def tables(database):
        names = database.rows("SELECT name FROM sqlite_master ORDER BY name")
        return [(name, database.rows(f"PRAGMA table_info({name})")) for (name,) in names]

    for memory in memories(tmp_path):
        with Session.load(memory, smol) as session:
            assert session.alerts == ("a cat",) and session.ask("When did a cat come?").text
            assert session.archive.encoding(session.archive.first()) is not None
        with archive_of(memory) as reader:
            assert tables(reader.database) == tables(Database(None))


def test_an_archive_that_cannot_be_changed_is_migrated_in_a_copy(told, tmp_path):
    (database,) = memories(tmp_path)[0].parent.glob("*.archive/*.sqlite")
    before, claim = database.read_bytes(), try_lock(database)
    with archive_of(memories(tmp_path)[0]) as reader:
        assert reader.occurrences(9) and reader.span()
    assert claim.is_locked and database.read_bytes() == before
