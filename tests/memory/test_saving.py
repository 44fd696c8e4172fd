"""Saved memory: the same after loading, whole after any failure, and refused when damaged."""

import contextlib
import hashlib
import json
import lzma
import multiprocessing
import os
import random
import resource
import signal
import struct
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.commands import PROGRAM, assert_refused, model_flags, only, using
from tests.conftest import load_test_model
from tests.footage import feed, feed_with_sound, hiss, named, noise, relative_error, write_media
from tests.test_session import Best, Third
from tide_edge import InputError, Session, Source, StorageError, TideError
from tide_edge.memory import saved_file
from tide_edge.memory.upgrades import upgraded
from tide_edge.units import Kind, Span, Unit

pytestmark = pytest.mark.usefixtures("whole_pictures")


def without_times(events):
    return [{k: v for k, v in e.to_dict().items() if not k.endswith("ms")} for e in events]


def assert_goes_on_the_same(session, path, go_on):
    session.save(path)
    loaded = Session.load(path, session.model)
    assert np.array_equal(loaded.logits("Why?"), session.logits("Why?"))
    assert loaded.summary() == session.summary()
    later = [go_on(one) for one in (session, loaded)]
    assert named(later[0], "evict")
    assert without_times(later[0]) == without_times(later[1])
    assert np.array_equal(loaded.logits("Why?"), session.logits("Why?"))
    assert np.array_equal(loaded.context.kv.cells(), session.context.kv.cells())


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"policy": "omnipick", "policy_options": {"image": 3}, "layout": "native"},
        {"policy": "deltas", "signal": "tar", "cache_type": "q8_0", "system": "Be brief."},
    ],
)
@pytest.mark.parametrize("frames", [0, 3, 31])
def test_save_load_and_continue_equals_an_unbroken_run(model, tmp_path, options, frames):
    session = Session(model, budget=260, alerts=["a cat"], max_tokens=3, **options)
    for seed in range(frames):  # an odd count leaves Qwen3.5 with a frame that waits for its pair
        session.push(noise(seed), text="Look." if seed % 7 == 1 else None)
    assert_goes_on_the_same(session, tmp_path / "a.tide", lambda one: feed(one, range(40, 60)))


def test_also_during_a_still_scene(model, tmp_path):
    session = Session(model, budget=260)
    feed(session, [1, 0, 0, 0])
    assert_goes_on_the_same(session, tmp_path / "a.tide", lambda one: feed(one, range(20)))


def test_also_straight_after_an_eviction_and_without_flash_attention(tmp_path):
    for name in ("smolvlm2-small", "qwen3.5-small"):
        session = Session(
            load_test_model(name, flash_attention=False), budget=360, policy="omnipick"
        )
        feed(session, range(12))
        assert session.context.make_room(Unit(12, 12, [Span(Kind.TEXT, [1] * 250)]))
        session._pipeline.note_kept()
        assert_goes_on_the_same(session, tmp_path / "a.tide", lambda one: feed(one, range(40, 55)))


def test_also_in_the_middle_of_a_unit_of_sound(hearing, tmp_path):
    session = Session(hearing, budget=260)
    feed_with_sound(session, range(9))
    assert_goes_on_the_same(
        session, tmp_path / "a.tide", lambda one: feed_with_sound(one, range(9))
    )


@pytest.mark.parametrize("name", ["smol", "qwen", "omni"])
def test_the_same_file_goes_on_from_the_saved_time_and_another_from_its_start(
    name, request, tmp_path, video
):
    model = request.getfixturevalue(name)
    cues = [(t, t + 1, f"Line {t}") for t in (1, 4, 4.5, 5, 8)]
    film = write_media(tmp_path / "a.mkv", map(noise, range(48)), 4, hiss(0, 12 * 16000), cues=cues)
    unbroken, broken = Session(model, budget=300), Session(model, budget=300)
    list(unbroken.stream(film))
    with contextlib.closing(broken.stream(film)) as events:
        next(event for event in events if broken.time >= 4)
    broken.save(tmp_path / "a.tide")

    resumed = Session.load(tmp_path / "a.tide", model)
    list(resumed.stream(film.rename(tmp_path / "moved.mkv")))
    assert np.array_equal(resumed.logits("Why?"), unbroken.logits("Why?"))
    other = Session.load(tmp_path / "a.tide", model)
    list(other.stream(video))
    assert other.summary().media_seconds == pytest.approx(broken.summary().media_seconds + 12)


def test_run_resume_and_ask(cli, records, video, tmp_path):
    path, asking = tmp_path / "a.tide", ["-q", "What?"]
    whole = records("run", video, *using(), "--budget", 300, *asking)
    records("run", video, *using(), "--budget", 300, "--end", 5, "--save", path)
    rest = records("run", video, "--resume", path, "--save", path, "--threads", 1, *asking)
    assert only(rest, "unit")[0]["t0"] == 5
    assert rest[-1]["kept"] == whole[-1]["kept"]
    asked = records("ask", path, *asking)
    assert only(asked, "answer")[0]["text"] == only(whole, "answer")[0]["text"]
    assert not only(records("run", video, "--resume", path), "unit")

    assert_refused(cli("run", video, "--resume", path, "--budget", 400), "--budget 300, which")
    assert_refused(cli("ask", path, *model_flags("qwen3.5-small")), "was saved by the model")
    assert_refused(cli("ask", path, "--detail", "low"), "detail normal, not low")
    assert_refused(cli("ask", video), "is not a saved memory")
    assert_refused(cli("run", video, "--save", video), "will not be replaced")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_and_exits(smol, video, tmp_path, number):
    path = tmp_path / "a.tide"
    command = [*PROGRAM, "run", video, *using(), "--realtime", "--json", "--save", path]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, **pipes) as process:
        process.stdout.readline()
        process.send_signal(number)
        assert (process.wait(60), process.stderr.read()) == (128 + number, b"")
    assert Session.load(path, smol).summary().units >= 1


def test_a_users_own_policy_is_never_imported_from_a_file(smol, tmp_path):
    Session(smol, policy=Best(), signal=Third()).save(tmp_path / "a.tide")
    with pytest.raises(InputError, match="your own policy, Best"):
        Session.load(tmp_path / "a.tide", smol)
    assert Session.load(tmp_path / "a.tide", smol, policy=Best(), signal=Third()).policy == Best()


def keep_saving(path, ready):
    with Session(load_test_model("smolvlm2-small"), budget=200, every_frame=True) as session:
        feed(session, range(6))
        for _ in range(50):
            # Each child is a fresh writer, without the wait for Python and the model to load.
            if (child := os.fork()) == 0:
                while True:
                    session.save(path)
            ready.send(child)
            os.waitpid(child, 0)
            ready.recv()


def test_after_50_kills_at_random_moments_the_file_always_opens(smol, tmp_path):
    path, rng = tmp_path / "a.tide", random.Random(0)
    Session(smol).save(path)
    ours, theirs = multiprocessing.Pipe()
    saver = multiprocessing.get_context("spawn").Process(target=keep_saving, args=(path, theirs))
    saver.start()
    units, caught_writing = set(), 0
    for _ in range(50):
        assert ours.poll(60)
        child = ours.recv()
        time.sleep(rng.uniform(0, 0.06))
        os.kill(child, signal.SIGKILL)
        units.add(Session.load(path, smol).summary().units)
        caught_writing += any(tmp_path.glob(f".*.{child}-*.partial"))
        ours.send(None)
    saver.join()
    assert caught_writing
    assert 6 in units
    Session(smol).save(path)
    assert sorted(one.name for one in tmp_path.glob("*a.tide*")) == ["a.tide", "a.tide.archive"]
    assert len(list(tmp_path.glob("*.archive/*"))) == 1


@pytest.mark.parametrize("archive", [False, True])
def test_a_full_disk_leaves_the_previous_file_whole(smol, tmp_path, archive):
    def files():
        return {
            one: one.read_bytes()
            for one in tmp_path.glob("**/*")
            if "a.tide" in str(one) and one.is_file()
        }

    session, path = Session(smol, archive=archive), tmp_path / "a.tide"
    session.save(path)
    whole = files()
    before, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    feed(session, range(4))
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) + 999, limits[1]))
    try:
        with pytest.raises(StorageError, match="cannot write"):
            session.save(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert files() == whole


@pytest.fixture(scope="module")
def saved(smol, tmp_path_factory):
    session, path = Session(smol, budget=200), tmp_path_factory.mktemp("saved") / "a.tide"
    feed(session, range(6))
    session.save(path)
    return path.read_bytes()


@settings(max_examples=60)
@given(data=st.data())
def test_a_truncated_or_altered_file_is_refused(smol, saved, tmp_path, data):
    ends = st.integers(0, 20) | st.integers(len(saved) - 60, len(saved) - 1)
    at, bit = data.draw(ends | st.integers(0, len(saved) - 1)), 1 << data.draw(st.integers(0, 7))
    flipped = saved[:at] + bytes([saved[at] ^ bit]) + saved[at + 1 :]
    for damaged in (saved[:at], flipped, saved + b"\0"):
        (tmp_path / "a.tide").write_bytes(damaged)
        with pytest.raises(InputError, match=r"damaged|empty|not a saved memory|has format"):
            Session.load(tmp_path / "a.tide", smol)


def leaves(node):
    for key in range(len(node)) if isinstance(node, list) else node:
        yield node, key
        if isinstance(node[key], list | dict):
            yield from leaves(node[key])


@settings(max_examples=150)
@given(data=st.data())
def test_nonsense_under_a_right_checksum_never_crashes_the_loader(smol, saved, tmp_path, data):
    (length,) = struct.unpack("<Q", saved[-40:-32])
    index = json.loads(saved[-40 - length : -40])
    node, key = data.draw(st.sampled_from(list(leaves(index))))
    node[key] = data.draw(st.sampled_from([None, -1, 0, 3, 2**70, 1e300, "x", [], {}]))
    text = json.dumps(index).encode()
    body = saved[: -40 - length] + text + struct.pack("<Q", len(text))
    (tmp_path / "a.tide").write_bytes(body + hashlib.sha256(body).digest())
    try:
        session = Session.load(tmp_path / "a.tide", smol)
    except TideError as error:
        assert str(error)
    else:
        assert len(session.context) == session.context.kv.usage().cells


def test_a_recording_goes_on_from_the_first_releases_bookmark(video):
    packed = Path(__file__).parents[1] / "data" / "memory-1.tide.xz"
    data = lzma.decompress(packed.read_bytes())
    (length,) = struct.unpack("<Q", data[-40:-32])
    for digest, wanted in (
        (hashlib.sha256(video.read_bytes()[: 2**18]), (0, 0)),
        (hashlib.sha256(), None),
    ):
        state = json.loads(data[-40 - length : -40]) | {"place": {"source": digest.hexdigest()}}
        assert Source(video).find(upgraded(state, 1)["place"]["source"]) == wanted


@pytest.mark.parametrize("version", range(1, saved_file.VERSION + 1))
def test_the_sample_of_each_version_opens_and_goes_on(smol, tmp_path, monkeypatch, version):
    """The samples are of the steps below. Commit 887f2e3 wrote the first."""
    packed = Path(__file__).parents[1] / "data" / f"memory-{version}.tide.xz"
    (tmp_path / "a.tide").write_bytes(lzma.decompress(packed.read_bytes()))
    with saved_file.read(tmp_path / "a.tide") as state:  # another gguf may write other bytes
        monkeypatch.setitem(vars(smol), "fingerprint", state["model"]["fingerprint"])
    loaded = Session.load(tmp_path / "a.tide", smol)
    fresh = Session(smol, budget=180, alerts=["a cat"], policy_options={"recent": 1})
    feed(fresh, range(2))
    fresh.push(noise(2), text="Look.")
    assert (loaded.alerts, loaded.summary().kept) == (fresh.alerts, fresh.summary().kept)
    assert relative_error(loaded.logits("Why?"), fresh.logits("Why?")) < 1e-2
    loaded.max_tokens = 4
    answer = loaded.ask("When did a dog come?")  # from the cache, so it is no denial
    assert answer.truncated and answer.evidence[0].t0 == loaded.summary().kept[0].t0
    assert named(feed(loaded, [5]), "evict")
