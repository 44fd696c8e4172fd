"""The REST routes, as a program uses them."""

import contextlib
import io
import itertools
import threading

import av
import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.footage import noise, wait_until
from tests.receivers import Hook
from tests.server.conftest import MARKUP, events_in, jpeg, refusal
from tests.sources.test_masks import MASK, shows_red, window
from tests.sources.test_rtsp import camera_at, free_port
from tide_edge import DownloadError, InputError
from tide_edge.alerts.rules import Alerts
from tide_edge.archive.blobs import jpeg_of, pixels_of
from tide_edge.hub import store
from tide_edge.site.browser_camera import BrowserCamera

OWN_CONFIDENCES = Alerts.confidences
QUESTION = {"question": "What is happening now?"}


def seed_of(reply, among=48):
    pixels = pixels_of(reply.content).astype(float)
    return np.argmin([np.abs(pixels - noise(seed)).mean() for seed in range(among)])


def metric(client, name, **labels):
    families = text_string_to_metric_families(client.get("/metrics").text)
    samples = (sample for family in families for sample in family.samples)
    return next(one.value for one in samples if (one.name, one.labels) == (name, labels))


def test_a_recording_can_be_looked_at_searched_and_downloaded(server):
    assert seed_of(server.get("/api/streams/talk/frame.jpg?t=5.5")) == 20
    assert seed_of(server.get("/api/streams/talk/frame.jpg")) == 44
    assert pixels_of(server.get("/api/streams/talk/frame.jpg?side=64").content).shape == (48, 64, 3)
    said = [
        m for m in server.api("GET", "streams/talk/search", text="tide") if m["kind"] == "words"
    ]
    assert [(one["t0"], one["text"]) for one in said if one["score"] == 1] == [(9, "Low tide.")]

    timeline = server.api("GET", "streams/talk/timeline")
    assert (timeline["start"], timeline["end"], timeline["clocks"]) == (0, 12, [])
    assert [(one["t0"], one["t1"]) for one in timeline["alerts"]] == [(2, 4), (6, 8), (10, 12)]
    assert [one["t0"] for one in timeline["words"]] == [1, 9]
    assert len(timeline["kept"]) == len(server.session("talk").summary().kept)
    assert timeline["scenes"]
    assert len(server.api("GET", "streams/talk/timeline", last=3)["alerts"]) == 1

    assert "00:00:09,000" in server.get("/api/streams/talk/export.srt").text
    assert seed_of(server.get("/api/streams/talk/export.jpg?start=3")) == 12
    clip = server.get("/api/streams/talk/export.mp4?start=2&end=6")
    assert clip.headers["Content-Disposition"].endswith("talk%200-02.mp4")
    with av.open(io.BytesIO(clip.content)) as container:
        assert [frame.time for frame in container.decode()] == [0, 1, 2, 3, 4]
    assert refusal(server.get("/api/streams/talk/export.srt?start=11"))[0] == 400


def test_an_answer_streams_in_joins_the_chat_and_leaves_the_memory(server):
    before = server.session("talk").summary().kept
    whole = server.api("POST", "streams/talk/chat", QUESTION)
    reply = server.post("/api/streams/talk/chat", json=QUESTION | {"stream": True}, stream=True)
    *events, answer = events_in(reply)
    assert "".join(one.get("text", "") for one in events) == answer["text"] == whole["text"]
    assert answer["evidence"][0]["label"].startswith("0:11")
    assert server.api("GET", "streams/talk/chat") == [whole, answer]
    assert server.session("talk").summary().kept == before
    server.api("DELETE", "streams/talk/chat")
    assert server.api("GET", "streams/talk/chat") == []


def test_a_follow_up_follows_the_chat_or_the_messages_and_no_other_client(server):
    def understood(**body):
        return server.api("POST", "streams/talk/chat", body)["understood"]

    def completed(*texts):
        roles = itertools.cycle(["user", "assistant"])
        messages = [{"role": next(roles), "content": text} for text in texts]
        body = {"model": "talk", "messages": messages}
        return server.post("/v1/chat/completions", json=body).json()["understood"]

    first, wanted = "How many cars passed?", "how many: trucks, passing"
    understood(question=first)
    assert understood(question="And trucks?") == wanted
    assert wanted not in (understood(question="And trucks?", after=[]), completed("And trucks?"))
    assert completed(first, "None.", "And trucks?") == wanted
    server.api("DELETE", "streams/talk/chat")
    assert understood(question="And trucks?") != wanted
    server.api("DELETE", "streams/talk/chat")


def test_an_upload_is_watched_named_and_deleted_with_its_files(serving, talk, tmp_path):
    with serving(alert=["a cat"]) as client:
        for name in ("my talk", "my talk-2"):
            reply = client.post("/api/uploads?filename=../my talk.mkv", data=talk.read_bytes())
            assert (reply.status_code, reply.json()["name"]) == (201, name)
            assert client.reach(name, "ended")["alerts"] == ["a cat"]
        taken = client.patch("/api/streams/my talk", json={"name": "my talk-2"})
        assert refusal(taken) == (
            409,
            "the name 'my talk-2' is taken, by another stream or the model",
        )
        renamed = client.api("PATCH", "streams/my talk", {"name": MARKUP})
        assert client.view(renamed["id"])["name"] == MARKUP
        assert metric(client, "tide_edge_alerts_total", stream=MARKUP) == 3
        for view in client.api("GET", "streams"):
            client.api("DELETE", f"streams/{view['id']}")
        assert list((tmp_path / "data/streams").iterdir()) == []
        assert refusal(client.get("/api/streams/my talk"))[0] == 404


def test_the_live_picture_is_masked_at_any_resolution_and_after_a_restart(serving):
    for heights in ((360, 720), (720,)):
        with serving(masks=[MASK]) as client:
            if not client.api("GET", "streams"):
                client.api("POST", "streams", {"kind": "browser", "name": "desk"})
            client.reach("desk", "waiting")
            for height in heights:
                client.put("/api/streams/desk/frame.jpg", data=jpeg_of(window(height)))
                wait_until(lambda: client.view("desk")["has_picture"])
                path = "/api/streams/desk/frame.jpg"
                shown = pixels_of(wait_until(lambda: client.get(path)).content)  # noqa: B023
                assert (len(shown), shows_red(shown)) == (height, False)
            assert client.view("desk")["mask_areas"] == [[0.1, 0.1, 0.2, 0.2]]


def test_posted_frames_are_live_and_obey_new_masks_and_alerts(serving, monkeypatch):
    monkeypatch.setattr("tide_edge.site.browser_camera._SILENCE", 1.5)
    with serving() as client, Hook() as hook:
        client.api("POST", "streams", {"kind": "browser", "name": "desk", "cooldown": "0s"})
        client.reach("desk", "waiting")
        assert refusal(client.get("/api/streams/desk/frame.jpg"))[0] == 404
        client.api("POST", "streams/desk/alerts", {"condition": "a cat"})
        client.api("POST", "streams/desk/outputs", {"url": hook.url})
        client.api("PATCH", "streams/desk", {"masks": ["0,0,64,96"]})
        events = events_in(client.get("/api/streams/desk/events", stream=True))
        for seed in range(200):
            assert client.put("/api/streams/desk/frame.jpg", data=jpeg(seed)).status_code == 204
            if threading.Event().wait(0.2) or hook.posts:
                break
        assert seed_of(client.get("/api/streams/desk/frame.jpg"), 200) == seed
        view = client.view("desk")
        assert (view["state"], view["mask_areas"]) == ("live", [[0, 0, 0.5, 1]])
        archived = pixels_of(client.get("/api/streams/desk/frame.jpg?t=2").content)
        assert np.abs(archived[:, :48] - 128.0).max() < 8
        notice = next(event for event in events if event["event"] == "notice")
        assert notice["description"] == hook.posts[0]["description"]
        assert client.api("GET", "streams/desk/alerts")[0]["description"] == notice["description"]
        assert client.api("GET", "streams/desk/timeline")["clocks"]
        client.reach("desk", "waiting")

        assert client.api("POST", "streams/desk/outputs/0/test") == {"trouble": None}
        assert "a test" in [post["condition"] for post in hook.posts]
        assert client.api("DELETE", "streams/desk/outputs/0")["outputs"] == []
        assert client.api("DELETE", "streams/desk/alerts", condition="a cat")["alerts"] == []
        assert client.session("desk").alerts == ()
        client.api("DELETE", "streams/desk")
        assert list(events)[-1]["streams"] == []


def test_posted_sound_runs_on_without_gaps_at_the_pace_of_the_clock():
    posting, half_second = BrowserCamera(), np.full(8000, 2**13, "<i2").tobytes()
    with pytest.raises(InputError, match="faster than the clock"):
        for _ in range(60):
            posting.add_sound(half_second)
    pieces = list(iter(posting.feed.pop, None))
    assert [one.time for one in pieces[1:]] == pytest.approx([one.end for one in pieces[:-1]])
    assert 1.5 <= pieces[-1].end < 10
    assert set(np.concatenate([one.samples for one in pieces])) == {0.25}
    with pytest.raises(InputError, match="16-bit"):
        posting.add_sound(b"odd")


def test_a_trial_gives_the_confidence_that_the_alert_would_have(serving, monkeypatch):
    monkeypatch.setattr(Alerts, "confidences", OWN_CONFIDENCES)
    monkeypatch.setattr("tide_edge.alerts.rules.FIRES", 0)
    with serving() as client:
        client.api("POST", "streams", {"kind": "browser", "name": "desk", "alerts": ["a cat"]})
        client.reach("desk", "waiting")
        client.put("/api/streams/desk/frame.jpg", data=jpeg(1, ".png"))
        (fired,) = wait_until(lambda: client.api("GET", "streams/desk/alerts"))
        tried = client.api("POST", "streams/desk/alerts/try", {"condition": "a cat"})
        assert tried["confidence"] == fired["confidence"]


def test_one_failing_camera_leaves_the_others_running(serving, talk, tmp_path):
    port, broken = free_port(), tmp_path / "cameras.toml"
    url = f"rtsp://keeper:s3cret@127.0.0.1:{port}/door"
    broken.write_text('[streams.gone]\nsource = "gone.mp4"')
    with serving(url, talk, config=str(broken), fps=2) as client, contextlib.ExitStack() as camera:
        assert "Connection refused" in client.reach("door", "lost")["message"]
        assert "No such file" in client.reach("gone", "failed")["message"]
        client.reach("talk", "ended")
        camera.enter_context(camera_at(url, port, tmp_path))
        wait_until(lambda: client.view("door")["has_picture"])
        assert metric(client, "tide_edge_stream_state", stream="door", state="live") == 1
        began = client.session("door").archive.first().t0  # after the time that it was lost
        camera.close()
        client.reach("door", "lost")
        assert client.api("POST", "streams/door/chat", QUESTION)["evidence"]
        reached, port = client.view("door")["time"], free_port()
        url = f"rtsp://keeper:s3cret@127.0.0.1:{port}/door"
        with camera_at(url, port, tmp_path):
            client.api("PATCH", "streams/door", {"source": url})
            wait_until(lambda: client.view("door")["time"] > reached + 1)
        assert client.session("door").summary().kept[0].t0 == began


def test_the_server_answers_while_its_model_is_on_the_way(serving, talk, monkeypatch):
    with serving(talk, loaded=False) as client:
        assert (client.get("/health").status_code, client.view("talk")["state"]) == (
            503,
            "loading",
        )
        assert refusal(client.post("/api/streams/talk/chat", json=QUESTION))[0] == 503
        assert refusal(client.get("/v1/models"))[0] == 503
        client.api("POST", "streams/talk/alerts", {"condition": "a cat"})
        (work := store.folder(client.service.site.loader.name, ".Q8_0.partial")).mkdir(parents=True)
        (work / "part").write_bytes(bytes(1000))
        model = client.api("GET", "status")["model"]
        assert (model["state"], model["downloaded"]) == ("downloading", 1000)

        def offline(_):
            raise DownloadError("no network")

        with monkeypatch.context() as patch:
            patch.setattr("tide_edge.cli.commands.serve.open_model", offline)
            patch.setattr("tide_edge.site.model_loader._RETRY", 0.3)
            (loader := threading.Thread(target=client.load)).start()
            wait_until(lambda: client.api("GET", "status")["model"]["message"] == "no network")
        loader.join()
        assert client.get("/health").json() == {"status": "ok"}
        client.reach("talk", "ended")
        assert len(client.api("GET", "streams/talk/alerts")) == 3


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "cause"),
    [
        ("POST", "streams", {}, 400, "either a source"),
        ("POST", "streams", {"kind": "browser", "nmae": "x"}, 400, "nmae: no such key"),
        ("POST", "streams", {"kind": "browser", "name": "talk"}, 409, "is taken"),
        ("PATCH", "streams/talk", {"name": " "}, 400, "from 1 to 64"),
        ("PATCH", "streams/talk", {"name": "a\x1b[2J"}, 400, "control characters"),
        ("PATCH", "streams/talk", {"masks": ["1,2"]}, 400, "X,Y,W,H"),
        ("PATCH", "streams/talk", {"cooldown": -1}, 400, "at least 0"),
        ("PATCH", "streams/talk", {"notify": ["nosuch://x"]}, 400, "does not know"),
        ("PATCH", "streams/talk", {"alerts": list("abcdefghijklmnopqrstuvwxyz1234567")}, 400, "32"),
        ("PATCH", "streams/talk", {"source": "rtsp://127.0.0.1:9/"}, 400, "only a stream from"),
        ("POST", "streams/talk/alerts", {"condition": "x" * 161}, 400, "from 1 to 160"),
        ("DELETE", "streams/talk/alerts?condition=x", None, 404, "no alert"),
        ("DELETE", "streams/talk/outputs/0", None, 404, "no output"),
        ("POST", "streams/talk/chat", {"question": " "}, 400, "is empty"),
        ("POST", "streams/talk/chat", {"question": "x " * 900}, 400, "the limit is 768"),
        (
            "POST",
            "streams/talk/chat",
            {"question": "a", "start": "x", "stream": True},
            400,
            "look like",
        ),
        ("GET", "streams/talk/frame.jpg?t=nan", None, 400, "query.t"),
        ("PUT", "streams/talk/frame.jpg", None, 409, "source of its own"),
        ("POST", "uploads", {"not": "a video"}, 400, "not a video"),
        ("GET", "nothing", None, 404, "Not Found"),
    ],
)
def test_a_bad_request_names_its_cause_and_changes_nothing(
    server, method, path, body, status, cause
):
    before = server.api("GET", "streams")
    found, message = refusal(server.request(method, f"/api/{path}", json=body))
    assert (found, cause in message) == (status, True), message
    assert server.api("GET", "streams") == before
    assert len(list((server.service.site.data.path / "streams").iterdir())) == 1
