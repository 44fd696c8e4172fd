"""A real server and a stand-in camera: what was not watched is said, and is never called "No"."""

import contextlib
import functools
import json
import resource
import subprocess
import sys
import time
from datetime import datetime, timedelta, timezone

import numpy as np
import psutil
import pytest

from scripts import pin
from tests.colours import scene
from tests.commands import using
from tests.footage import wait_until, write_media
from tests.receivers import Hook
from tests.server.conftest import refusal
from tests.site.processes import StandIn, process

UNKNOWN = "I do not know."
FLAGS = ("--fps", 2, "--max-tokens", 256, "--alert", "a red box", "--cooldown", 0)


@pytest.fixture
def camera():
    with StandIn() as stand_in:
        yield stand_in


@pytest.fixture
def server(tmp_path, camera):
    return functools.partial(process, tmp_path, camera.url, *FLAGS, program="tests.colours")


def ask(client, question):
    return client.api("POST", "streams/door/chat", {"question": question})


def timeline(client):
    return client.api("GET", "streams/door/timeline")


def alerts(client):
    return client.api("GET", "streams/door/alerts")


def watch_for(client, seconds):
    until = (timeline(client)["end"] or 0) + seconds
    wait_until(lambda: (timeline(client)["end"] or 0) > until)


def command(*words):
    program = [sys.executable, "-m", "tests.colours", *map(str, words), "--json"]
    done = subprocess.run(program, cwd=pin.ROOT, capture_output=True, check=True)
    return list(map(json.loads, done.stdout.splitlines()))


def memory_in(folder):
    (found,) = folder.glob("data/streams/*/memory.tide")
    return found


def assert_the_gap_is_told(client, cause, folder):
    """A red box was in view before it, and is in view after it."""
    gap = next(one for one in timeline(client)["gaps"] if one["cause"] == cause)
    denied = ask(client, "Did a blue box come?")
    assert denied["text"].startswith(UNKNOWN) and f"({cause})" in denied["text"]
    assert denied["gaps"] == timeline(client)["gaps"]
    visits = ask(client, "How often did a red box come?")
    assert visits["text"].startswith("2 times") and gap in visits["gaps"]
    before, after = visits["evidence"]  # whose times have two decimals
    assert before["t1"] <= round(gap["t0"], 2) and after["t0"] >= round(gap["t1"], 2)
    assert ask(client, "When did the first red box leave?")["text"].startswith(UNKNOWN)
    assert ask(client, "Was a red box there all the time?")["text"].startswith("I do not know")
    middle = (gap["t0"] + gap["t1"]) / 2
    assert ask(client, f"What was there at {middle:.1f} seconds?")["text"].startswith(UNKNOWN)
    for path in (f"frame.jpg?t={middle}", f"export.jpg?start={middle}"):
        assert cause in refusal(client.get(f"/api/streams/door/{path}"))[1]
    assert gap | {"event": "gap"} in command("timeline", memory_in(folder), "--threads", 1)
    watched = client.api(
        "POST", "streams/door/chat", {"question": "Did a blue box come?", "end": 1}
    )
    assert (watched["text"][:3], watched["gaps"]) == ("No.", [])


def assert_it_is_blind(client, cause):
    assert (client.get("/health").status_code, client.view("door")["occurring"]) == (503, [])
    for question in ("Is anyone there now?", "Is the camera working?", "Is the camera on?"):
        answer = ask(client, question)
        assert answer["text"].startswith(UNKNOWN) and answer["gaps"][-1]["cause"] == cause
    assert client.get("/api/streams/door/frame.jpg").status_code == 404


@pytest.mark.parametrize(
    ("fault", "state", "cause"),
    [
        ("down", "lost", "camera lost"),
        ("silent", "stalled", "stalled"),
        ("frozen", "stalled", "stalled"),
    ],
)
def test_a_camera_that_fails(server, camera, tmp_path, fault, state, cause):
    camera.shows = ["red"]
    with server() as client:
        watch_for(client, 7 if fault == "frozen" else 2)
        assert ask(client, "Is there a red box now?")["text"].startswith("Yes")
        camera.fault = fault
        client.reach("door", state)
        wait_until(
            lambda: (gaps := timeline(client)["gaps"]) and gaps[-1]["t1"] > gaps[-1]["t0"] + 3
        )
        assert_it_is_blind(client, cause)
        lately = ask(client, "Was there a red box in the last 2 seconds?")
        assert lately["text"].startswith(UNKNOWN) and not lately["evidence"]
        camera.fault = None
        wait_until(lambda: len(alerts(client)) == 2)
        watch_for(client, 2)
        first, second = alerts(client)
        assert first["end"] < second["t"] - 3 and client.get("/health").ok
        assert_the_gap_is_told(client, cause, tmp_path)


@pytest.mark.parametrize("signal", ["kill", "terminate"])
def test_a_server_that_was_stopped(server, camera, tmp_path, signal):
    camera.shows = ["red"]
    with server() as client:
        watch_for(client, 2)
        getattr(client.child, signal)()
        client.child.wait(30)
        stopped = time.time()
    time.sleep(6)
    (answer, _) = command(
        "ask", memory_in(tmp_path), "-q", "Is anyone there now?", "--max-tokens", 99
    )
    assert answer["text"].startswith(UNKNOWN) and answer["gaps"][0]["cause"] == "server down"
    with server() as client:
        wait_until(lambda: len(alerts(client)) == 2)
        (gap,) = timeline(client)["gaps"]
        assert gap["t1"] - gap["t0"] == pytest.approx(time.time() - stopped, abs=3)
        assert alerts(client)[0]["end"] == gap["t0"]
        watch_for(client, 2)
        assert_the_gap_is_told(client, "server down", tmp_path)


@pytest.mark.skipif(not psutil.LINUX, reason="another process's limits cannot be set")
def test_a_full_disk(server, camera, tmp_path):
    camera.shows = ["red"]
    with Hook() as hook, server("--notify", hook.url, "--alert", "a green box") as client:
        watch_for(client, 2)
        limit = functools.partial(psutil.Process(client.child.pid).rlimit, resource.RLIMIT_FSIZE)
        limit((1, resource.RLIM_INFINITY))
        assert "disk full" in client.reach("door", "not recording")["message"]
        camera.shows = ["red", "green"]
        wait_until(lambda: any(post.get("condition") == "a green box" for post in hook.posts))
        camera.shows = ["red"]
        watch_for(client, 2)
        assert client.get("/health").json() == {"status": "not recording"}
        assert ask(client, "Did a green box come?")["text"].startswith(UNKNOWN)
        limit((resource.RLIM_INFINITY,) * 2)
        client.reach("door", "live")
        watch_for(client, 2)
        assert "a green box" in [one["condition"] for one in alerts(client)]
        assert_the_gap_is_told(client, "disk full", tmp_path)


def test_a_camera_that_never_connected(server, camera):
    camera.fault = "down"
    with server(is_healthy=False) as client:
        client.reach("door", "lost")
        wait_until(lambda: timeline(client)["gaps"])
        assert_it_is_blind(client, "camera lost")
        for question in (
            "Who came?",
            "Describe this video.",
            "Wer war da?",
            "Did anyone come today?",
        ):
            answer = ask(client, question)
            assert answer["text"].startswith(UNKNOWN) and answer["gaps"], question
        camera.shows, camera.fault = ["red"], None
        (alert,) = wait_until(lambda: alerts(client))
        assert timeline(client)["gaps"] == [
            {"t0": pytest.approx(0, abs=1), "t1": alert["t"], "cause": "camera lost"}
        ]


@pytest.mark.parametrize("is_killed", [False, True])
def test_while_the_model_is_stuck_all_is_recorded_and_alerts_come_late(
    server, camera, tmp_path, is_killed
):
    hold_up = tmp_path / "hold-up"
    with Hook() as hook, contextlib.ExitStack() as stack:
        client = stack.enter_context(server("--notify", hook.url, env={"HOLD_UP": str(hold_up)}))
        wait_until(lambda: timeline(client)["kept"])
        hold_up.touch()
        for shows in (["green"], ["red"], [], ["red"], []):
            camera.shows = shows
            watch_for(client, 2.5)
        assert len(client.api("GET", "streams/door/search", text="a red box")) == 2
        assert client.view("door")["lag"] > 8 and not hook.posts and not timeline(client)["gaps"]
        if is_killed:
            stack.close()
            client = stack.enter_context(server("--notify", hook.url))
        hold_up.unlink()
        assert ask(client, "How often did a red box come?")["text"].startswith("2 times")
        wait_until(lambda: len(hook.posts) == 4)
        assert [post["event"] for post in hook.posts] == ["alert", "alert_end"] * 2
        wait_until(lambda: client.view("door")["lag"] < 1)
        assert client.view("door")["dropped"] == 0


def test_what_was_thinned_away_is_not_denied(tmp_path):
    grain = np.random.default_rng(0).integers(0, 40, (80, 192, 3), np.uint8)
    frames = [
        scene("yellow" if t == 3 else ("red", "green")[t % 2], grey=16 + 32 * (t % 7))
        for t in range(400)
    ]
    frames[2] = frames[4] = scene(
        "red", grey=112
    )  # so that the yellow box is among the least novel
    for frame in frames:
        frame[:80] = frame[:80] // 7 * 6 + grain // 2
    video, memory = write_media(tmp_path / "a.mkv", frames, 1, codec="ffv1"), tmp_path / "a.tide"
    flags = [*using(), "--budget", 200, "--max-tokens", 256, "-q", "Did a yellow box come?"]
    *_, whole, _ = command("run", video, "--end", 9, *flags)
    *_, thinned, _ = command("run", video, "--archive-size", "1MB", "--save", memory, *flags)
    assert whole["text"].startswith("Yes") and thinned["text"].startswith(UNKNOWN)
    assert any(gap["t0"] <= 3 < gap["t1"] and gap["cause"] == "thinned" for gap in thinned["gaps"])


def test_an_archive_that_cannot_be_read(server, camera, tmp_path):
    camera.shows = ["red"]
    with server() as client:
        watch_for(client, 2)
        client.child.terminate()
        client.child.wait(30)
    (database,) = memory_in(tmp_path).parent.glob("*.archive/*.sqlite")
    whole = database.read_bytes()
    database.write_bytes(whole[: 2**14] + b"\xff" * 2**15 + whole[3 * 2**14 :])
    answer = command("ask", memory_in(tmp_path), "-q", "Did a blue box come?")[-2]
    assert answer["text"].startswith(UNKNOWN) and answer["gaps"][0]["cause"] == "damaged"
    database.write_bytes(b"x" * 5000)
    with server() as client:
        wait_until(lambda: alerts(client))
        answer = ask(client, "Did a blue box come?")
        assert answer["text"].startswith(UNKNOWN) and answer["gaps"][0]["cause"] == "damaged"
    assert (database.parent.with_name("memory.1.tide.archive") / database.name).exists()


@pytest.mark.parametrize("flags", [("--detail", "low"), using("qwen3.5-small")[:4]])
def test_the_record_outlives_the_model(server, camera, tmp_path, flags):
    camera.shows = ["green"]
    with server() as client:
        watch_for(client, 2)
    old, camera.shows = memory_in(tmp_path).read_bytes(), []
    with server(*flags) as client:
        assert ask(client, "Was there a green box?")["text"].startswith("Yes")
        wait_until(lambda: len(timeline(client)["kept"]) > 1)
        assert timeline(client)["kept"][0]["t0"] < 1  # from the archive
    assert memory_in(tmp_path).with_name("memory.1.tide").read_bytes() == old


def test_a_change_of_the_clocks(server, camera):
    change = datetime.now(timezone.utc) + timedelta(hours=1, seconds=12)  # in summer time
    day = change.timetuple().tm_yday - 1
    camera.shows = ["red"]
    with server(env={"TZ": f"WIN0SUM-1,{(day + 180) % 365}/0,{day}/{change:%H:%M:%S}"}) as client:
        wait_until(lambda: timeline(client)["zones"][-1:] == ["WIN"])
        watch_for(client, 1)
        (began, before), *_, (t, after) = timeline(client)["clocks"]
        assert after - before == pytest.approx(t - began - 3600, abs=3)
        text = ask(client, "Was there a red box?")["text"]
        assert text.index("SUM") < text.index("WIN")
        passed = f"{change - timedelta(seconds=2):%I:%M:%S %p}"  # and comes again in an hour
        assert ask(client, f"Was there a red box at {passed}?")["text"].startswith("Yes")
