"""The archive through saves, resumes, kills, a full disk and its size limit."""

import contextlib
import itertools
import lzma
import multiprocessing
import os
import random
import shutil
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pytest

from tests.colours import scene
from tests.commands import using
from tests.conftest import install_test_model
from tests.footage import feed, named, noise, relative_error, wait_until, watching, write_media
from tide_edge import Feed, GapEvent, InputError, Session, StorageError, config
from tide_edge.archive.blobs import pixels_of
from tide_edge.archive.database import Database
from tide_edge.archive.folder import folder_beside
from tide_edge.archive.saved import archive_of
from tide_edge.archive.schema import VERSION
from tide_edge.hub import store

pytestmark = pytest.mark.usefixtures("whole_pictures")


def contents(reader):
    pictures = [(still.t0, still.t1, reader.jpeg(still)) for still in reader.stills()]
    return pictures, [(words.time, words.text) for words in reader.words()]


def saved_contents(path):
    with archive_of(path) as reader:
        return contents(reader)


def say(session, times):
    return [e for t in times for e in session.push(noise(t), text=f"word{t}", time=t)]


def database_of(path):
    (found,) = folder_beside(path).glob("*.sqlite")
    return found


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a ?#%20 memory.tide"


def test_each_frame_that_changed_is_kept_with_how_long_it_lasted(model):
    with Session(model, fps=1) as session:
        for seed in (0, 0, 0, 1, 2, 2):
            session.push(noise(seed, 300, 400))
        pictures, _ = contents(session.archive)
    assert [picture[:2] for picture in pictures] == [(0, 3), (3, 4), (4, 6)]
    assert relative_error(pixels_of(pictures[1][2]) * 1.0, noise(1, 300, 400) * 1.0) < 0.1


def test_a_kept_encoding_is_the_encoders(smol):
    with Session(smol) as session:
        session.push(noise(3))
        kept = session.archive.encoding(session.archive.last()).embeddings
        assert relative_error(kept, session._pipeline.segmenter._vision._last.embeddings) < 0.02


def test_alerts_are_kept(smol, monkeypatch):
    chances = iter([0.1, 0.9, 0.9])
    monkeypatch.setattr("tide_edge.vlm.prompt.YesOrNo.chance", lambda *_: next(chances))
    with Session(smol, alerts=["a cat"]) as session:
        raised = named(feed(session, range(3)), "alert")
        kept = [(one.t, one.condition, one.end) for one in session.archive.occurrences(9)]
        assert kept == [(1, "a cat", None)] and [one.t for one in raised] == [1]


def test_it_is_private_and_another_process_reads_it_while_it_is_written(smol, path):
    with Session(smol) as session:
        session.autosave(path, 3600)
        say(session, range(5))  # of which the saved memory has only the first
        command = [sys.executable, "-m", "tide_edge", "search", path, "word4"]
        assert "word4" in subprocess.run(command, capture_output=True, text=True).stdout
        folder = folder_beside(path)
        assert {one.stat().st_mode & 0o077 for one in (folder, *folder.iterdir())} == {0}


def test_a_save_is_a_snapshot_that_neither_going_on_nor_clearing_nor_loading_alters(smol, path):
    with Session(smol) as session:
        say(session, range(3))
        session.save(path)
        wanted = contents(session.archive)
        say(session, range(3, 5))
        session.clear()
        assert contents(session.archive) == ([], [])
    with Session.load(path, smol) as one, Session.load(path, smol) as other:
        say(one, [3])
        other.clear()
        assert len(contents(one.archive)[0]) == 4
    assert saved_contents(path) == wanted


def test_clearing_removes_an_autosaved_archive_from_the_disk(smol, path):
    with Session(smol) as session:
        session.autosave(path, 3600)
        session.push(noise(0), text="a secret")
        session.clear()
        say(session, [5])
        assert saved_contents(path)[1] == [(5, "word5")]
        assert not any(b"secret" in file.read_bytes() for file in folder_beside(path).iterdir())


def test_a_recording_that_is_resumed_behind_its_archive_ends_as_an_unbroken_one(smol, tmp_path):
    cues = [(t + 0.2, t + 0.9, f"Part {t}{'.' * (t % 2)}") for t in range(9)]
    video = write_media(tmp_path / "a.mkv", [noise(t // 2) for t in range(10)], 1, cues=cues)
    with Session(smol) as session:
        list(session.stream(video))
        wanted = contents(session.archive)
    with Session(smol) as session:
        session.autosave(path := tmp_path / "a.tide", 3600)
        for event in session.stream(video, marks=[2.5], end=7):
            if event.event == "mark":
                session.save(path)
    assert saved_contents(path)[0][-1][1] == 7
    with Session.load(path, smol) as session:
        session.autosave(path, 3600)
        list(session.stream(video))
    assert saved_contents(path) == wanted


def test_a_live_stream_goes_on_after_what_only_the_archive_has(smol, path):
    with Session(smol) as session:
        session.autosave(path, 3600)
        say(session, range(4))
    with Session.load(path, smol) as session:
        assert session.time == 0 and "word3" in session.ask("Give me a transcript.").text
        with watching(session, live := Feed()) as events:
            live.put(noise(9))
            wait_until(lambda: named(events, "unit"))
        assert [still.t0 for still in session.archive.stills()] == [0, 1, 2, 3, 4]
        assert abs(session.archive.time_of_day(4).timestamp() - time.time()) < 30
        assert session.archive.time_of_day(3) is None


def _watch_until_killed(model, path, reached, clears):
    session = Session.load(path, model) if path.exists() else Session(model, budget=200)
    session.autosave(path, 0.05)
    for t in range(int(session.time) + path.exists(), 10**6):
        say(session, [t])
        reached.value = t
        if t % 37 == 36:
            clears.value = t
            session.clear()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_fifty_kills(smol, path):
    forks, chance = multiprocessing.get_context("fork"), random.Random(0)
    ahead = 0
    for _ in range(50):
        reached, cleared = forks.RawValue("i", -1), forks.RawValue("i", -1)
        child = forks.Process(
            target=_watch_until_killed, args=(smol, path, reached, cleared), daemon=True
        )
        child.start()
        wait_until(lambda: reached.value >= 0 or not child.is_alive())  # noqa: B023
        time.sleep(chance.uniform(0, 0.2))
        child.kill()
        child.join()
        assert child.exitcode == -9
        with Session.load(path, smol) as session:
            reader = session.archive
            assert reader.database.value("PRAGMA integrity_check") == "ok"
            times = [still.t0 for still in reader.stills()]
            assert times == [t for entries in reader.entries() for t in entries["t0"]]
            assert set(np.diff(times)) <= {1}
            said = [words.time for words in reader.words()]  # each is written before its frame
            assert said in (times, [*times, (times or said or [0])[-1] + bool(times)])
            assert reader.gaps() == []
            assert {unit.t0 for unit in session.summary().kept} <= set(times)
            if cleared.value != reached.value:  # as a clearing may just have begun
                assert times[-1] >= reached.value
            ahead += bool(times) and times[-1] > session.time
    assert ahead > 10 and len(list(folder_beside(path).glob("*.sqlite"))) <= 2


def test_a_reader_never_holds_up_the_writer(smol, path, monkeypatch):
    is_reading, may_end, connect = threading.Event(), threading.Event(), Database._connect

    def with_pause(database):
        connection = connect(database)
        connection.create_function("pause", 0, lambda: is_reading.set() or may_end.wait(60))
        return connection

    monkeypatch.setattr(Database, "_connect", with_pause)
    with Session(smol) as session, ThreadPoolExecutor(1) as pool:
        session.autosave(path, 3600)
        say(session, range(2))
        slow = pool.submit(session.archive.database.rows, "SELECT pause() FROM pictures")
        assert is_reading.wait(60)
        say(session, range(2, 5))
        session.save(path)
        assert session.search("word4")[0].t0 == 4 and not slow.done()
        may_end.set()


def test_it_opens_without_its_memory(smol, qwen, path, cli):
    with Session(smol, masks=["0,0,9,9"]) as session:
        say(session, range(4))
        session.save(path)
        wanted = contents(session.archive)
    with Session(qwen, max_tokens=2) as other:
        other.adopt_archive(path)
        other.subscribe((events := []).append)
        assert other.archive.encoding(other.archive.last()) is None  # which was the first model's
        assert other.ask("What is on the left now?").tokens and other.settings.masks
        assert [unit.t0 for unit in other.summary().kept] == [0, 1, 2, 3]
        assert not named(events, "warning")
    code, _, err = cli("ask", path, *using("qwen3.5-small"))
    assert code == 2 and "its archive opens by itself" in err
    for spoil in (lambda: None, lambda: path.write_bytes(path.read_bytes()[:999]), path.unlink):
        spoil()
        assert saved_contents(path) == saved_contents(folder_beside(path)) == wanted
        assert "At 0" in cli("ask", folder_beside(path), "-q", "Transcribe it.", *using())[1]
    assert "At 0" in cli("ask", path, "-q", "Transcribe it.", *using())[1]


def test_a_new_run_never_removes_an_archive_that_has_lost_its_memory(smol, path, cli, video):
    with Session(smol) as session:
        say(session, range(2))
        session.save(path)
    path.unlink()
    assert cli("run", video, *using(), "--end", 1, "--resume", path, "--save", path)[0] == 0
    assert saved_contents(path.with_suffix(".1.tide"))[1] == [(0, "word0"), (1, "word1")]


def test_a_temporary_archive_is_on_the_disk_under_no_name(smol):
    def unnamed():
        links = [p for p in Path("/proc/self/fd").iterdir() if p.is_symlink()]
        return {str(link.readlink()) for link in links if "etilqs" in str(link.readlink())}

    if not psutil.LINUX:
        pytest.skip("needs /proc")
    before, grain = unnamed(), np.random.default_rng(0)
    with Session(smol) as session:
        for seed in range(30):
            session.push(noise(seed, 480, 640) // 2 + grain.integers(0, 99, (480, 640, 3), "u1"))
        files = unnamed() - before
        assert files and all(file.endswith("(deleted)") for file in files)
    assert not files & unnamed()


def test_past_its_size_repeats_go_first_and_words_stay(smol, path, checks):
    grain = np.random.default_rng(0).integers(0, 60, (96, 192, 3), np.uint8)
    with Session(smol, budget=200, archive_size="1MB") as session:
        session.autosave(path, 3600)
        for t in range(300):
            frame = scene("blue" if t == 20 else "red", shift=t % 4 * 12)
            frame[:80] = frame[:80] // 6 * 5 + grain[:80] // 2
            session.push(frame, text=f"word{t}", time=t)
            assert sum(file.stat().st_size for file in folder_beside(path).iterdir()) < 1.3e6
        stills = list(session.archive.stills())
        assert 30 < len(stills) < 200 and len(list(session.archive.words())) == 300
        assert sum(s.t0 < 150 for s in stills) < sum(s.t0 >= 150 for s in stills)
        assert [(match.t0, match.t1) for match in session.search("blue")] == [(20, 21)]


@pytest.mark.usefixtures("ungated")
def test_a_full_disk_is_one_warning_and_recording_goes_on_when_there_is_room(smol):
    with Session(smol, budget=200) as session:
        database = session.archive.database
        database.value(f"PRAGMA max_page_count = {database.value('PRAGMA page_count') + 3}")
        events = feed(session, range(40))
        (warning,) = named(events, "warning")
        assert "full" in warning.message and len(named(events, "unit")) == 40
        (gap,) = session.archive.gaps()
        assert (gap.t0, gap.t1, gap.cause) == (session.archive.last().t1, 40, "disk full")
        database.value("PRAGMA max_page_count = 100000")
        feed(session, [39])
        assert session.archive.last().t0 == 40
        assert session.archive.gaps() == [GapEvent(gap.t0, 40, "disk full")]


def test_without_the_index_model_pictures_are_kept_and_indexed_later(smol, path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(smol.index, "_loaded", None)
        (store.folder(config.INDEX_MODEL, "Q8_0") / "text.gguf").unlink()
        patch.setattr("tide_edge.hub.pull._obtain", lambda *_: open("/nonexistent"))  # noqa: PTH123, SIM115
        with Session(smol, objects=False) as session:
            (warning,) = named(say(session, range(3)), "warning")
            assert "cannot be searched" in warning.message
            assert session.search("word1")[0].t0 == 1
            assert "did not find" not in session.ask("When did a cat appear?").text
            session.save(path)
    shutil.rmtree(store.folder(config.INDEX_MODEL))
    install_test_model(config.INDEX_MODEL)
    with Session.load(path, smol) as session:
        say(session, range(3, 7))
        assert [t for entries in session.archive.entries() for t in entries["t0"]] == [*range(7)]


def test_a_missing_a_damaged_and_a_newer_archive(smol, path):
    with Session(smol) as session:
        say(session, range(3))
        session.save(path)
    with contextlib.closing(sqlite3.connect(database := database_of(path))) as connection:
        connection.execute(f"PRAGMA user_version = {VERSION + 1}")
    with pytest.raises(InputError, match="needs a newer tide-edge"):
        Session.load(path, smol)
    database.write_bytes(b"x" * 5000)
    with pytest.raises(InputError, match=r"not a database.*--no-archive"):
        Session.load(path, smol)
    with Session.load(path, smol, archive=False) as session:
        session.save(path)
    assert database.exists()
    shutil.rmtree(database.parent)
    with Session.load(path, smol) as session:
        session.subscribe((events := []).append)
        answer = session.ask("When did a cat appear?")
        assert answer.text.startswith("I do not know") and answer.gaps[0].cause == "damaged"
        assert session.ask("Describe it.", max_tokens=30).evidence
        assert "is missing" in named(events, "warning")[0].message


@pytest.mark.parametrize("seed", range(12))
def test_damage_anywhere_is_a_clear_error_or_an_answer(smol, path, seed):
    with Session(smol, max_tokens=4) as session:
        say(session, range(6))
        session.save(path)
    chance, database = random.Random(seed), database_of(path)
    with database.open("r+b") as file:
        for _ in range(3):
            file.seek(chance.randrange(1, database.stat().st_size // 2**14 + 1) * 2**14 - 4000)
            file.write(chance.randbytes(chance.choice([3000, 4100])))
    with contextlib.suppress(InputError, StorageError), Session.load(path, smol) as session:
        assert session.ask("When did a cat appear?").text is not None
        say(session, [7])
        session.search("word2")
        session.timeline()


def test_a_memory_that_replaces_another_takes_its_archive_along(smol, path):
    for archive in (True, True, False):
        with Session(smol, archive=archive) as session:
            say(session, range(2))
            session.save(path)
        assert len(list(folder_beside(path).glob("*"))) == archive
        if archive:  # as a kill during a removal would leave
            (folder_beside(path) / f"{'0' * 16}.sqlite-wal").touch()
    assert os.listdir(path.parent) in (["home", path.name], [path.name, "home"])  # noqa: PTH208
    with Session.load(path, smol) as session, pytest.raises(InputError, match="no archive"):
        session.search("word1")


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_the_sample_of_each_version_opens_and_goes_on(smol, path, version, monkeypatch):
    """The samples are of `say(session, range(3))`, with the test models and no gate."""
    monkeypatch.setitem(vars(smol), "fingerprint", "sample")  # another gguf may write other bytes
    with Session(smol) as session:
        say(session, range(3))
        session.save(path)
        vectors, words = session.archive.vectors([1, 2, 3]), contents(session.archive)[1]
    packed = Path(__file__).parents[1] / "data" / f"archive-{version}.sqlite.xz"
    database_of(path).write_bytes(lzma.decompress(packed.read_bytes()))
    with Session.load(path, smol) as session:
        assert contents(reader := session.archive)[1] == words
        assert relative_error(reader.vectors([1, 2, 3]), vectors) < 0.05
        assert relative_error(pixels_of(reader.jpeg(reader.last())) * 1.0, noise(2) * 1.0) < 0.2
        assert reader.encoding(reader.last()).embeddings.shape[1] == smol.weights.width
        say(session, [3])
        assert [session.search(word)[0].t0 for word in ("word1", "word3")] == [1, 3]


def test_a_reader_outlasts_the_clear_and_the_save_that_remove_its_file(smol, path):
    with Session(smol) as session:
        session.autosave(path, 1000)
        say(session, range(3))
        session.save(path)
        reader, file = session.archive, database_of(path)
        before = contents(reader)
        session.clear()
        session.save(path)
        assert not file.exists() and contents(reader) == before


def test_threads_search_ask_clear_and_save_beside_a_live_stream(smol, path, tmp_path):
    def work(seed):
        chance = random.Random(seed)
        for _ in range(25):
            chance.choice(actions)()

    with Session(smol, budget=200, max_tokens=3) as session:
        actions = [
            lambda: session.search("word1 cat"),
            lambda: session.ask("How many cats came?"),
            lambda: session.ask("What happened in the last 3 seconds?", remember=True),
            lambda: session.ask("What is there now?"),
            lambda: session.save(tmp_path / "copy.tide"),
            session.timeline,
            session.clear,
        ]
        session.autosave(path, 0.1)
        with watching(session, live := Feed()) as events, ThreadPoolExecutor(3) as pool:
            jobs = [pool.submit(work, seed) for seed in range(3)]
            for t in itertools.takewhile(lambda _: not all(j.done() for j in jobs), range(10**6)):
                live.put(noise(t), text=f"word{t}", time=t)
                time.sleep(0.05)
            for job in jobs:
                job.result()
        session.save(path)
        assert not named(events, "warning") and saved_contents(path) == contents(session.archive)
