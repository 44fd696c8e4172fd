"""Who is refused, and what never gets in or out."""

import base64
import logging
import re
import socket
import stat
from time import monotonic

import pytest
import requests

from tests.footage import noise, wait_until, write_media
from tests.receivers import Hook, served
from tests.server.conftest import Client, events_in, jpeg, refusal
from tests.sources.test_rtsp import free_port
from tide_edge.cli.options import Serve
from tide_edge.server import limits
from tide_edge.server.host import is_private


def chat_about(client, url):
    content = [{"type": "image_url", "image_url": {"url": url}}]
    body = {"model": "talk", "messages": [{"role": "user", "content": content}]}
    return client.post("/v1/chat/completions", json=body)


def test_only_loopback_is_private():
    assert Serve().host == "127.0.0.1"
    for name, wanted in (("127.0.0.1", True), ("localhost", True), ("0.0.0.0", False)):
        with socket.socket() as bound:  # which never listens
            bound.bind((name, 0))
            assert is_private(bound) == wanted


@pytest.mark.parametrize("is_loopback", [True, False])
def test_every_address_needs_the_token_that_the_first_start_made(
    serving, monkeypatch, capfd, is_loopback
):
    monkeypatch.setattr("tide_edge.cli.commands.serve.is_private", lambda _: is_loopback)
    tokens = []
    for _ in range(2):
        with serving() as owner, Client(owner.url, owner.service) as client:
            file = client.service.site.data.token_file
            tokens.append(token := file.read_text().strip())
            assert (f"#token={token}" in capfd.readouterr().err) == (len(tokens) == 1)
            assert stat.S_IMODE(file.stat().st_mode) == 0o600
            bearer = {"Authorization": f"Bearer {token}"}
            paths = client.get("/openapi.json", headers=bearer).json()["paths"]
            for path in {*paths, "/", "/docs", "/openapi.json"} - {"/health", "/api/sign-in"}:
                for method in paths.get(path, ["get"]):
                    assert client.request(method, path).status_code == 401, path
            for wrong in ("Bearer ", f"Bearer {token}x", f"Basic {token}", "Bearer é"):
                assert (
                    client.get("/api/status", headers={"Authorization": wrong}).status_code == 401
                )
            by_address = client.get("/api/status", headers=bearer | {"Host": "192.168.1.2:8770"})
            assert by_address.ok != is_loopback
            assert client.get("/", headers=bearer | {"Host": "evil.example"}).status_code == 403
            assert client.post("/api/sign-in", json={"token": "wrong"}).status_code == 401
            reply = client.post("/api/sign-in", json={"token": token})
            cookie = reply.raw.headers.getlist("Set-Cookie")[0]
            assert {"HttpOnly", "SameSite=strict"} <= set(cookie.split("; "))
            assert token not in reply.text + cookie
            assert client.get("/api/status", params=reply.json()).ok
            assert client.get("/api/status").status_code == 401
            client.cookies.clear()
            assert client.get("/api/status", params=reply.json()).status_code == 401
    assert tokens[0] == tokens[1]


@pytest.mark.parametrize("is_in_time", [True, False])
def test_a_later_start_logs_a_link_that_signs_in_once(serving, capfd, monkeypatch, is_in_time):
    with serving(loaded=False):
        capfd.readouterr()
    with serving(loaded=False) as owner, Client(owner.url) as client:
        body = {"token": re.search(r"#token=(\S+)", capfd.readouterr().err)[1]}
        as_bearer = {"Authorization": f"Bearer {body['token']}"}
        assert client.get("/api/status", headers=as_bearer).status_code == 401
        if not is_in_time:
            monkeypatch.setattr("tide_edge.server.access.monotonic", lambda: monotonic() + 601)
        assert (reply := client.post("/api/sign-in", json=body)).ok == is_in_time
        assert client.get("/api/status", params={"key": reply.json().get("key")}).ok == is_in_time
        assert client.post("/api/sign-in", json=body).status_code == 401


def test_two_servers_of_one_host_do_not_sign_each_other_out(serving, tmp_path):
    with (
        serving(loaded=False) as one,
        serving(loaded=False, data=str(tmp_path / "other")) as other,
        requests.Session() as browser,
    ):
        keys = {
            each.url: browser.post(f"{each.url}/api/sign-in", json={"token": each.token}).json()
            for each in (one, other)
        }
        assert all(browser.get(f"{url}/api/status", params=key).ok for url, key in keys.items())
        assert browser.get(f"{one.url}/api/status", params=keys[other.url]).status_code == 401


def test_no_token_admits_all_and_says_so(serving, capfd):
    with serving(no_token=True, loaded=False) as owner, Client(owner.url) as client:
        assert client.get("/api/status").ok
        assert client.get("/api/status", headers={"Host": "evil.example"}).status_code == 403
    err = capfd.readouterr().err
    assert "every user of this machine can watch" in err and "#token" not in err


def test_a_name_for_a_proxy_needs_the_token_too(serving):
    with serving(allow_host=["Cams.example"]) as owner, Client(owner.url, owner.service) as client:
        headers = {"Host": "cams.example", "Origin": "https://cams.example"}
        assert client.get("/api/status", headers=headers).status_code == 401
        headers["Authorization"] = f"Bearer {client.service.site.data.token()}"
        assert client.get("/api/status", headers=headers).ok


def test_a_foreign_host_or_origin_is_refused(server):
    for host in ("localhost:1", "[::1]:8770", "host.docker.internal:8770"):
        assert server.get("/api/status", headers={"Host": host}).ok
    assert server.get("/api/status", headers={"Origin": server.url}).ok
    assert server.get("/", headers={"Sec-Fetch-Site": "cross-site"}).ok
    hosts = (
        "evil.example",
        "localhost.evil.example",
        "127.0.0.1.evil.example",
        "10.0.0.2",
        "[",
        "",
    )
    origins = ("http://evil.example", "null", "http://127.0.0.1:1", f"{server.url}.evil.example")
    for headers in (
        *({"Host": host} for host in (*hosts, "evil.example@localhost")),
        *({"Origin": origin} for origin in origins),
        *({"Sec-Fetch-Site": site} for site in ("cross-site", "same-site")),
    ):
        for method, path in (("GET", "/frame.jpg"), ("DELETE", ""), ("OPTIONS", "")):
            reply = server.request(method, f"/api/streams/talk{path}", headers=headers)
            assert reply.status_code == 403, headers
            assert "Access-Control-Allow-Origin" not in reply.headers
    assert server.view("talk")


def test_no_source_in_a_request_is_a_local_path(server, video):
    forms = ("{}", "file://{}", "FILE://{}", "file:{}", "concat:{}", "crypto+file://{}", " {}")
    others = ("-", "/dev/video0", "camera:0", "pipe:0", "unix:///tmp/x", "rtsp:", "../talk.mkv")
    for source in (*(form.format(video) for form in forms), *others):
        status, message = refusal(server.post("/api/streams", json={"source": source}))
        assert (status, "must be a URL" in message) == (400, True), source
    for kind in ("file", "upload", "camera"):
        assert server.post("/api/streams", json={"kind": kind}).status_code == 400
    for path in ("/static/../app.py", "/static/%2e%2e/app.py", "/static//etc/passwd"):
        with socket.create_connection(("127.0.0.1", server.url.rpartition(":")[2])) as raw:
            raw.sendall(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
            assert raw.recv(12) == b"HTTP/1.1 404"


def test_no_playlist_leads_to_a_local_file(server, tmp_path):
    private = write_media(tmp_path / "private.ts", map(noise, range(8)), codec="mpeg2video", fps=25)
    lists = {
        "a.m3u8": f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nfile://{private}\n#EXT-X-ENDLIST\n",
        "a.ffconcat": f"ffconcat version 1.0\nfile 'file:{private}'\n",
    }
    for name, text in lists.items():
        status, message = refusal(server.post(f"/api/uploads?filename={name}", data=text))
        assert (status, "not a video" in message) == (400, True)
        assert (
            chat_about(server, f"data:,{base64.b64encode(text.encode()).decode()}").status_code
            == 400
        )
        (tmp_path / name).write_text(text)
    with served(tmp_path) as url:
        for name in (*lists, "private.ts"):
            view = server.api("POST", "streams", {"source": f"{url}/{name}"})
            view = server.reach(view["name"], "lost", "failed", "ended")
            assert view["has_picture"] == (name == "private.ts")  # which is served, and so is read


@pytest.mark.parametrize(
    "url",
    [
        "slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ?template=/etc/passwd",
        "slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ?to=a;%74emplate=/etc/passwd",
        "fcm://project/device?keyfile=/etc/passwd",
        "mailto://me:pw@127.0.0.1?pgpkey=/etc/passwd",
        " syslog://",
    ],
)
def test_no_output_in_a_request_reads_a_local_file(server, url):
    for reply in (
        server.post("/api/streams/talk/outputs", json={"url": url}),
        server.patch("/api/streams/talk", json={"notify": [url]}),
        server.post("/api/streams", json={"kind": "browser", "notify": [url]}),
    ):
        assert "only on the command line" in refusal(reply)[1]


def test_an_image_is_never_fetched(server, tmp_path):
    (tmp_path / "a.jpg").write_bytes(jpeg(1))
    with Hook() as hook:
        for url in (hook.url, f"file://{tmp_path}/a.jpg", f"{tmp_path}/a.jpg", ""):
            assert "must begin with data:" in refusal(chat_about(server, url))[1]
        assert hook.requests == []


def test_passwords_never_come_back_out(serving, caplog, capfd, tmp_path):
    place = f"127.0.0.1:{free_port()}"
    sources = [
        f"rtsp://me:hunter2@{place}/a",
        f"http://{place}/b?password=hunter2",
        f"rtsp://me:hun/ter2#hunter2@{place}/c",
        f"rtsp://{place}/user=me&password=hunter2",
    ]
    outputs = [
        f"http://{place}/hunter2",
        f"mqtt://me:hunter2@{place}",
        f"ntfy://me:hunter2@{place}/x",
    ]
    caplog.set_level(logging.INFO)
    with serving(*sources[:2], notify=outputs, json=True) as client:
        events, told = events_in(client.get("/api/events", stream=True)), []
        for source in sources[2:]:
            told.append(client.post("/api/streams", json={"source": source}).text)
            told.append(client.post("/api/streams", json={"source": source, "name": 5}).text)
            told.append(client.post("/api/streams", json={"source": f"x{source}"}).text)
            told.append(client.post("/api/streams", json=[source]).text)
        wait_until(lambda: {view["state"] for view in client.api("GET", "streams")} == {"lost"})
        told += [client.post(f"/api/streams/a/outputs/{n}/test").text for n in range(3)]
        told += [client.get(path).text for path in ("/api/status", "/metrics", "/v1/models")]
        told += [next(events) for _ in range(5)]
    assert place in str(told)
    assert "hunter2" not in str([told, caplog.text, capfd.readouterr()])
    files = list((tmp_path / "data").rglob("*.*"))
    holders = [path for path in files if path.is_file() and b"hunter2" in path.read_bytes()]
    assert {(path.name, stat.S_IMODE(path.stat().st_mode)) for path in holders} == {
        ("stream.json", 0o600)
    }


def test_bodies_and_uploads_have_limits(serving, talk, tmp_path):
    with serving(talk, max_upload="2MB") as server:
        for path, most in (
            ("/api/uploads", 2_000_000),
            ("/api/streams/talk/chat", limits.BODY),
            ("/v1/chat/completions", limits.BODY_WITH_PICTURES),
        ):
            for data in (bytes(most + 1), iter([bytes(most), b"1"])):  # with a length, and without
                with Client(server.url, token=server.token) as client:
                    status, message = refusal(client.post(path, data=data))
                assert (status, f"{most:,} bytes" in message) == (413, True)
        assert refusal(server.post("/api/uploads", files={"file": b"1"}))[0] == 415
        content = [{"type": "image_url", "image_url": {"url": "data:,"}}] * (limits.PICTURES + 1)
        body = {"model": "talk", "messages": [{"role": "user", "content": content}]}
        assert refusal(server.post("/v1/chat/completions", json=body))[0] == 413
        assert len(list((tmp_path / "data/streams").iterdir())) == 1
