"""What comes back after a stop or a kill, and how declared streams meet stored ones."""

import shutil

import pytest

from scripts import pin
from tests.commands import assert_refused
from tests.footage import wait_until
from tests.receivers import Hook
from tests.server.conftest import jpeg, refusal
from tests.site.processes import process
from tests.sources.test_rtsp import camera_at, free_port
from tide_edge.site import declarations

SETTINGS = ("id", "name", "kind", "source", "alerts", "masks", "cooldown")


def settings_of(client):
    views = client.api("GET", "streams")
    return [[*map(view.get, SETTINGS), [one["name"] for one in view["outputs"]]] for view in views]


def past_of(client, name, end):
    """All that the server tells of a stream's time before `end`."""
    path, period = f"streams/{name}", {"start": 0, "end": end}
    chat = client.api("GET", f"{path}/chat")[:1]
    questions = ("Transcribe it.", "What was there at the start?", "When did a cat appear?")
    answers = [client.api("POST", f"{path}/chat", {"question": q} | period) for q in questions]
    return {
        "chat": chat or answers[:1],
        "answers": [(answer["text"], answer["evidence"]) for answer in answers],
        "alerts": [one for one in client.api("GET", f"{path}/alerts") if one["t"] < end - 2],
        "matches": client.api("GET", f"{path}/search", text="tide", **period),
        "frame": client.get(f"/api/{path}/frame.jpg?t={end - 1}").content,
    }


def sent_by(client, name):
    """A receiver has a notice before the server knows so, and a kill in between repeats it."""
    return client.view(name)["outputs"][0]["sent"]


def test_after_a_kill_everything_is_as_it_was(tmp_path, talk):
    def sent():
        return sorted(post["t"] for post in hook.posts if post["stream"] != "door")

    port = free_port()
    url = f"rtsp://keeper:s3cret@127.0.0.1:{port}/door"
    with camera_at(url, port, tmp_path), Hook() as hook:
        with process(tmp_path, talk, "--alert", "a cat", "--notify", hook.url) as client:
            client.api("POST", "streams", {"source": url, "masks": ["0,0,9,9"], "cooldown": 5})
            client.post("/api/uploads?name=sent", data=talk.read_bytes())
            client.api("PATCH", "streams/talk", {"name": "renamed"})
            client.api("POST", "streams/door/alerts", {"condition": "a dog"})
            wait_until(lambda: client.view("door")["time"] > 9)
            for name in ("renamed", "sent"):
                client.reach(name, "ended")
            ends = {"renamed": 12, "sent": 12, "door": 7}
            before = settings_of(client), {n: past_of(client, n, end) for n, end in ends.items()}
            assert all(past["alerts"][0]["description"] for past in before[1].values())
            reached = client.view("door")["time"]
            wait_until(lambda: min(sent_by(client, name) for name in ("renamed", "sent")) >= 2)

        with process(tmp_path, "--alert", "a cat", "--notify", hook.url) as client:
            wait_until(lambda: client.view("door")["time"] > reached + 3)
            after = settings_of(client), {n: past_of(client, n, end) for n, end in ends.items()}
            assert after == before
            alerts = client.api("GET", "streams/door/alerts")
            assert all(one["end"] is not None for one in alerts[:-2])
            wait_until(lambda: len(sent()) >= 10)
    assert sent() == sorted([2, 4, 6, 8, 10] * 2)  # with the repeats that the kill found held


def test_a_recording_that_a_kill_cut_short_alerts_only_once(tmp_path, talk):
    with Hook() as hook:
        flags = [talk, "--realtime", "--alert", "a cat", "--notify", hook.url, "--cooldown", 0]
        with process(tmp_path, *flags) as client:
            wait_until(lambda: sent_by(client, "talk") == 2)
        with process(tmp_path, *flags) as client:
            client.reach("talk", "ended")
            alerts = client.api("GET", "streams/talk/alerts")
            wait_until(lambda: len(hook.posts) >= 5)
    assert [(one["t"], one["end"]) for one in alerts] == [(2, 4), (6, 8), (10, None)]
    assert [post["t"] for post in hook.posts] == [2, 4, 6, 8, 10]


def test_a_kill_before_the_reply_repeats_that_notice_alone_with_its_id(tmp_path, talk):
    with Hook() as hook:
        flags = [talk, "--alert", "a cat", "--notify", hook.url, "--cooldown", 0]
        hook.is_open.clear()
        with process(tmp_path, *flags):
            wait_until(lambda: hook.requests)
        hook.is_open.set()
        wait_until(lambda: hook.posts)
        with process(tmp_path, *flags):
            wait_until(lambda: len(hook.posts) >= 6)
    assert [post["t"] for post in hook.posts] == [2, 2, 4, 6, 8, 10]
    assert hook.posts[0]["id"] == hook.posts[1]["id"]
    assert len({post["id"] for post in hook.posts}) == 5


def test_sigterm_saves_the_working_memory(tmp_path):
    with process(tmp_path) as client:
        client.api("POST", "streams", {"kind": "browser", "name": "desk"})
        client.reach("desk", "waiting")
        seeds = iter(range(10**6))
        wait_until(
            lambda: (
                client.put("/api/streams/desk/frame.jpg", data=jpeg(next(seeds)))
                and len(client.api("GET", "streams/desk/timeline")["kept"]) > 2
            )
        )
        client.child.terminate()
        assert client.child.wait(30) == 143
    with process(tmp_path) as client:
        client.reach("desk", "waiting")
        assert len(client.api("GET", "streams/desk/timeline")["kept"]) > 2


def test_only_what_changed_in_the_config_overrides_the_page(serving, talk, tmp_path):
    shutil.copy(talk, tmp_path / "a.mkv")
    file = tmp_path / "cameras.toml"
    file.write_text('[streams.door]\nsource = "a.mkv"\nalerts = ["a", "b", "c"]\ncooldown = "2m"')
    with serving(config=str(file), loaded=False, alert=["flag"]) as client:
        assert client.view("door")["cooldown"] == 120
        client.api("PATCH", "streams/door", {"name": "gate", "alerts": ["b", "c", "flag", "page"]})
    file.write_text('[streams.door]\nsource = "a.mkv"\nalerts = ["a", "b", "d"]\ncooldown = 9')
    with serving(config=str(file), loaded=False, alert=["other"]) as client:
        (view,) = client.api("GET", "streams")
        assert (view["name"], view["cooldown"]) == ("gate", 9)
        assert view["alerts"] == ["b", "page", "d", "other"]


def test_a_stream_that_moves_into_the_config_stays_the_same_stream(serving, talk, tmp_path):
    with serving(talk, loaded=False, alert=["a cat"]) as client:
        before = client.api("GET", "streams")
    (file := tmp_path / "cameras.toml").write_text(f'[streams.talk]\nsource = "{talk}"')
    with serving(config=str(file), loaded=False, alert=["a cat"]) as client:
        assert client.api("GET", "streams") == before


def test_what_a_flag_gave_ends_without_it_but_a_mask_stays(serving, talk, caplog):
    with Hook() as hook, Hook() as own:
        flags = {"alert": ["a cat"], "notify": [hook.url], "masks": ["0,0,9,9"], "cooldown": "5"}
        with serving(talk, loaded=False, **flags) as client:
            client.api("POST", "streams/talk/alerts", {"condition": "a dog"})
            client.api("POST", "streams/talk/outputs", {"url": own.url})
        with serving(masks=["9,9,9,9"]) as client:
            view = client.reach("talk", "ended")
            wait_until(lambda: own.posts)
        assert hook.requests == []
    assert (view["alerts"], view["masks"]) == (["a dog"], ["0,0,9,9", "9,9,9,9"])
    assert (len(view["outputs"]), view["cooldown"]) == (1, 30)
    assert caplog.messages == [
        f"talk: alerts no longer go to http://127.0.0.1:{hook.server_port}, as that address is "
        "not given",
        'talk: the alert "a cat" has ended, as it is not given',
        "talk: the cool-down is 30 s again, as --cooldown is not given",
        "talk: the mask 0,0,9,9 stays until it is removed on the page",
    ]


def test_an_output_lasts_for_as_long_as_the_file_a_flag_or_the_page_gives_it(
    serving, talk, tmp_path
):
    def ports(in_file, flags, on_page=()):
        def urls(some):
            return [f"http://127.0.0.1:{port}" for port in some]

        file = tmp_path / "cameras.toml"
        file.write_text(f'[streams.a]\nsource = "{talk}"\nnotify = {urls(in_file or ())}')
        config = None if in_file is None else str(file)
        with serving(config=config, notify=urls(flags), loaded=False) as client:
            for url in urls(on_page):
                client.api("POST", "streams/a/outputs", {"url": url})
            return sorted(int(one["name"][-1]) for one in client.view("a")["outputs"])

    assert ports([1], [1, 2], [3]) == [1, 2, 3]
    assert ports([1, 2], [2, 3]) == [1, 2, 3]
    assert ports([1], [2]) == [1, 2, 3]
    assert ports([1], []) == [1, 3]
    assert ports(None, []) == [3]
    assert ports([1], []) == [1, 3]


def test_sources_are_told_apart_by_more_than_their_names(serving, talk, tmp_path):
    other, place = shutil.copy(talk, tmp_path), f"127.0.0.1:{free_port()}/live"
    with serving(talk, f"rtsp://me:old@{place}?channel=1", loaded=False):
        pass
    with serving(other, *(f"rtsp://me:new@{place}?channel={n}" for n in (1, 2)), loaded=False) as c:
        assert [view["name"] for view in c.api("GET", "streams")] == [
            *("talk", "live", "talk-2", "live-2")
        ]
        assert "me:new@" in c.service.site.find("live").settings.source


def test_what_cannot_be_opened_is_left_alone(serving, talk, video, tmp_path, caplog):
    with serving(talk, video) as client:
        folders = [client.service.site.find(name).folder for name in ("talk", "noise")]
        client.reach("talk", "ended")
    (tmp_path / "data/streams/cut-short").mkdir()
    (tmp_path / "data/streams/cut-short/upload").touch()
    folders[1].manifest.write_text('{"format": 2}')
    memory = folders[0].memory.read_bytes()
    folders[0].memory.write_bytes(memory := memory[:8] + bytes([99]) + memory[9:])
    with serving() as client:
        (view,) = client.api("GET", "streams")
        assert (view["state"], "needs a newer" in view["message"]) == ("failed", True)
        assert refusal(client.get("/api/streams/talk/timeline"))[0] == 409
        assert client.get("/health").status_code == 503
    assert "needs a newer tide-edge" in caplog.text
    assert folders[0].memory.read_bytes() == memory
    assert set((tmp_path / "data/streams").iterdir()) == {folder.path for folder in folders}


@pytest.mark.parametrize("flags", [{"model": "qwen3.5-small", "fps": 1}, {"detail": "low"}])
def test_a_recording_outlives_its_model_and_is_not_watched_twice(serving, talk, flags):
    def past(client):
        client.reach("talk", "ended")
        timeline = client.api("GET", "streams/talk/timeline")
        assert timeline.pop("kept")
        return timeline, client.api("GET", "streams/talk/alerts")

    with serving(talk, alert=["a cat"], cooldown="0") as client:
        wait_until(lambda: (found := past(client)[1]) and all(a["description"] for a in found))
        before, memory = past(client), client.service.site.find("talk").folder.memory
    old = memory.read_bytes()
    with serving(**flags) as client:
        assert past(client) == before
        assert client.api("POST", "streams/talk/chat", {"question": "When did a cat come?"})["text"]
    assert memory.with_name("memory.1.tide").read_bytes() == old


def test_a_stream_of_each_format_opens(serving, tmp_path):
    shutil.copytree(pin.ROOT / "tests/data/stream-1", tmp_path / "data/streams/0123456789ab")
    with serving() as client:
        view = client.reach("desk", "waiting")
        assert (view["alerts"], view["masks"], view["cooldown"]) == (["a cat"], ["0,0,9,9"], 5)
        assert client.api("GET", "streams/desk/alerts")[0]["description"] == "A cat."
        assert client.api("GET", "streams/desk/chat")[0]["question"] == "Who?"


def test_a_config_saved_by_a_windows_editor_reads_the_same(tmp_path):
    text, found = '[streams."Tür"]\nsource = "a.mp4"\nalerts = "a cat"\n', []
    for data in (text.encode(), text.replace("\n", "\r\n").encode("utf-8-sig")):
        (tmp_path / "a.toml").write_bytes(data)
        found += declarations.of_file(tmp_path / "a.toml")
    assert found[0] == found[1]
    assert (found[0].values["name"], found[0].values["alerts"]) == ("Tür", ["a cat"])


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"[streams.a]\nsource = rtsp://me:hunter2@x", "not valid TOML"),
        (b'[streams.a]\nsource = "x"\nalert = "hunter2"', "streams.a.alert: no such key"),
        (b'[streams.a]\nalerts = ["x"]', "streams.a.source: Field required"),
        (b'[[streams]]\nsource = "x"', "[streams.NAME]"),
        (b'[streams.a]\nsource = "x"\nmasks = ["1"]', "X,Y,W,H"),
        (b'[streams.a]\nsource = "-"', "not stdin"),
        ('[streams."Tür"]'.encode("cp1252"), "not UTF-8"),
    ],
)
def test_a_bad_config_is_refused(cli, tmp_path, data, cause):
    (tmp_path / "a.toml").write_bytes(data)
    assert_refused(result := cli("serve", "--config", tmp_path / "a.toml"), cause)
    assert "hunter2" not in result[2]


def test_bad_flags_are_refused(cli, serving, tmp_path, capfd):
    assert_refused(cli("serve", "missing.mp4"), "No such file")
    assert_refused(cli("serve", "--max-upload", "big"), "--max-upload must look like")
    assert_refused(cli("serve", "--port", 70000), "at most 65535")
    with serving(loaded=False) as client:
        capfd.readouterr()
        assert_refused(cli("serve", "--data", tmp_path / "data"), "another server is using")
        assert_refused(cli("serve", "--port", client.url.rpartition(":")[2]), "already in use")


def test_a_fault_names_its_place_and_keeps_its_text_to_itself(serving, talk, monkeypatch):
    def fail(*_, **__):
        raise ValueError("rtsp://user:secret@camera")

    monkeypatch.setattr("tide_edge.Session.stream", fail)
    with serving(talk) as client:
        message = client.reach("talk", "failed")["message"]
    assert message.startswith("a fault (ValueError in test_restart.py, line ")
    assert "secret" not in message
