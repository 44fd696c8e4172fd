"""What a server's outputs get: a backlog, its troubles, and every alert in spite of kills."""

import contextlib
import json
import os
import random
import resource
import subprocess
import sys
import threading
import time

import psutil
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from tests.commands import using
from tests.footage import wait_until, write_noise
from tests.receivers import Hook, mosquitto, subscribed
from tests.server.conftest import refusal
from tests.site.processes import StandIn, process
from tests.sources.test_rtsp import free_port

KILLS = int(os.environ.get("TIDE_EDGE_KILLS", 12))


def troubles(posts):
    return [(post["event"], post["cause"]) for post in posts if "cause" in post]


def test_a_backlog_outlasts_a_new_name_a_new_password_and_a_restart(serving, talk):
    old, new = (f"http://me:{word}@127.0.0.1:{port}" for port in [free_port()] for word in "ab")
    with serving(talk, alert=["a cat"], cooldown="0", notify=[old]) as client:
        client.reach("talk", "ended")
        client.api("PATCH", "streams/talk", {"name": "hall"})
        (output,) = wait_until(
            lambda: (found := client.view("hall")["outputs"])[0]["trouble"] and found
        )
    assert (output["sent"], output["waiting"], output["lost"]) == (0, 5, 0)
    assert [one["label"] for one in output["undelivered"]] == [
        "0:02",
        "0:04",
        "0:06",
        "0:08",
        "0:10",
    ]
    with (
        Hook(int(new.rpartition(":")[2])) as hook,
        serving(alert=["a cat"], notify=[new]) as client,
    ):
        wait_until(lambda: client.view("hall")["outputs"][0]["sent"] == 5)
        assert client.view("hall")["outputs"][0]["undelivered"] == []
    assert [post["id"] for post in hook.posts] == [one["id"] for one in output["undelivered"]]
    assert {(post["stream"], post["late"]) for post in hook.posts} == {("hall", True)}


def test_a_guessable_topic_is_refused_and_a_stored_one_gets_nothing(serving, talk, monkeypatch):
    with Hook() as public:
        monkeypatch.setattr("apprise.plugins.ntfy.NotifyNtfy.cloud_notify_url", public.url)
        with serving(talk, loaded=False) as client:
            reply = client.post("/api/streams/talk/outputs", json={"url": "ntfy://my-topic"})
            assert refusal(reply)[0] == 400 and "easy to guess" in refusal(reply)[1]
            client.api("POST", "streams/talk/outputs", client.api("POST", "topics"))
            file = client.service.site.find("talk").folder.manifest
        stored = json.loads(file.read_text())
        stored["settings"]["notify"] = ["ntfy://my-topic"]
        file.write_text(json.dumps(stored))
        with serving(alert=["a cat"]) as client:
            client.reach("talk", "ended")
            assert "easy to guess" in wait_until(
                lambda: client.view("talk")["outputs"][0]["trouble"]
            )
    assert public.requests == []


def test_a_lost_camera_and_a_full_disk_are_reported_and_so_are_their_ends(tmp_path):
    port = free_port()
    with StandIn() as camera, Hook() as hook, mosquitto(port, tmp_path), subscribed(port) as mqtt:
        flags = ["--notify", hook.url, "--notify", f"mqtt://127.0.0.1:{port}"]
        with process(tmp_path, camera.url, *flags) as client:
            wait_until(lambda: client.view("door")["time"] > 1)
            limit = psutil.Process(client.child.pid).rlimit
            limit(resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
            client.reach("door", "not recording")
            camera.fault = "down"
            wait_until(lambda: len(hook.posts) == 2)
            limit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
            camera.fault = None
            wait_until(lambda: len(hook.posts) == 4)
            heard = wait_until(
                lambda: len(found := mqtt.heard["tide-edge/door/trouble"]) == 4 and found
            )
    causes = ("camera lost", "disk full")
    assert sorted(troubles(hook.posts)) == [
        (kind, one) for kind in ("trouble", "trouble_end") for one in causes
    ]
    assert troubles(map(json.loads, heard)) == troubles(hook.posts)
    assert "The camera is back. The trouble lasted" in str(hook.posts)


def test_other_users_see_no_secret_in_the_command_line(tmp_path):
    place = f"127.0.0.1:{free_port()}"
    words = [
        f"rtsp://me:hunter2@{place}/a",
        "--notify",
        f"http://{place}/hunter2",
        f"--notify=ntfy://{place}/hunter2",
    ]
    with process(tmp_path, *words, is_healthy=False) as client:
        shown = " ".join(psutil.Process(client.child.pid).cmdline())
    assert f"rtsp://{place}/a" in shown and "hunter2" not in shown


def test_run_reports_a_camera_that_stalls():
    with StandIn() as camera, Hook() as hook:
        command = [
            sys.executable,
            "-m",
            "tide_edge",
            "run",
            camera.url,
            *using(),
            "--json",
            "--notify",
            hook.url,
        ]
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as child:
            try:
                next(line for line in child.stdout if b'"unit"' in line)
                camera.fault = "silent"
                assert wait_until(lambda: troubles(hook.posts))[0][0] == "trouble"
            finally:
                child.kill()


@contextlib.contextmanager
def coming_and_going(receiver, chance):
    """Have a receiver be there and not by turns. Give an event that makes it stay."""
    stays, ends = threading.Event(), threading.Event()

    def cycle():
        while not ends.is_set():
            with receiver():
                stays.wait(chance.uniform(0.5, 8))
                ends.wait(None if stays.is_set() else 0)
            stays.wait(chance.uniform(0.5, 8))

    (thread := threading.Thread(target=cycle)).start()
    try:
        yield stays
    finally:
        stays.set(), ends.set()
        thread.join()


@contextlib.contextmanager
def lasting_subscriber(port, heard):
    client = Client(CallbackAPIVersion.VERSION2, "lasting", clean_session=False)
    client.on_message = lambda _, __, one: heard.append(json.loads(one.payload))
    client.on_subscribe = lambda *_: is_ready.set()
    client.reconnect_delay_set(1, 1)
    is_ready = threading.Event()
    client.connect("127.0.0.1", port)
    client.subscribe("tide-edge/+/alert", qos=1)
    client.loop_start()
    assert is_ready.wait(30)
    try:
        yield
    finally:
        client.disconnect()
        client.loop_stop()


def test_every_alert_in_the_archive_is_delivered_however_the_server_is_killed(tmp_path):
    """`TIDE_EDGE_KILLS` sets how often. One stream is a camera, and the other a recording."""
    chance, ports, posts, heard = random.Random(0), (free_port(), free_port()), [], []
    film = write_noise(tmp_path / "film.mp4", seconds=4 * KILLS)

    def hook():
        (server := Hook(ports[0])).posts = posts
        return server

    def broker():
        return mosquitto(ports[1], tmp_path, remembers=True)

    with contextlib.ExitStack() as stack:
        with broker():
            stack.enter_context(lasting_subscriber(ports[1], heard))
        stayers = [
            stack.enter_context(coming_and_going(one, random.Random(n)))
            for n, one in enumerate((hook, broker))
        ]
        words = [
            stack.enter_context(StandIn()).url,
            film,
            "--realtime",
            "--alert",
            "a cat",
            "--save-every",
            2,
        ]
        words += [
            "--notify",
            f"http://127.0.0.1:{ports[0]}",
            "--notify",
            f"mqtt://127.0.0.1:{ports[1]}",
        ]
        for _ in range(KILLS):
            with process(tmp_path, *words, is_healthy=False):
                time.sleep(chance.uniform(0, 5))
        for stays in stayers:
            stays.set()
        with process(tmp_path, *words, "--cooldown", 0) as client:
            archived = {
                (name, one["t"])
                for name in ("door", "film")
                for one in client.api("GET", f"streams/{name}/alerts")
            }
            for got in (posts, heard):
                wait_until(lambda: archived <= ids_by_alert(got).keys(), 120)  # noqa: B023
    ids = ids_by_alert(posts + heard)
    assert {name for name, _ in archived} == {"door", "film"}
    assert all(len(found) == 1 for found in ids.values())
    assert len(set.union(*ids.values())) == len(ids)
    for name in ("door", "film"):
        times = [t for stream, t in ids_by_alert(posts) if stream == name]
        assert times == sorted(times)
    repeats = [
        sum(one["event"] == "alert" for one in got) - len(ids_by_alert(got))
        for got in (posts, heard)
    ]
    print(f"{KILLS} kills, {len(archived)} alerts, and repeats by webhook and MQTT: {repeats}")


def ids_by_alert(records):
    ids = {}
    for one in list(records):
        if one["event"] == "alert":
            ids.setdefault((one["stream"], one["t"]), set()).add(one["id"])
    return ids
