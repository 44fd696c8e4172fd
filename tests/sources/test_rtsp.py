"""A real RTSP server on loopback, stopped and started again."""

import base64
import contextlib
import hashlib
import itertools
import json
import socket
import subprocess
import threading
from urllib.parse import quote

import av
import pytest

from tests.conftest import required
from tests.footage import named, noise, wait_until
from tests.runtime.test_live import watching
from tide_edge import InputError, Session, Source


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def publish(url, stop):
    with av.open(url, "w", format="rtsp", options={"rtsp_transport": "tcp"}) as container:
        options = {"tune": "zerolatency", "g": "5"}
        stream = container.add_stream("libx264", rate=10, width=128, height=96, options=options)
        for seed in itertools.takewhile(lambda _: not stop.wait(0.1), itertools.count()):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(noise(seed))))


@contextlib.contextmanager
def camera_at(url, port, folder, password="s3cret", **more):
    hashed = f"sha256:{base64.b64encode(hashlib.sha256(password.encode()).digest()).decode()}"
    rights = [{"action": "publish"}, {"action": "read"}]
    settings = dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False) | {
        "rtspAddress": f"127.0.0.1:{port}",
        "rtspTransports": ["tcp"],
        "authInternalUsers": [{"user": "keeper", "pass": hashed, "permissions": rights}],
        "paths": {"door": {}},
    }
    (folder / "server.yml").write_text(json.dumps(settings | more))
    stop = threading.Event()
    publisher = threading.Thread(target=publish, args=(url, stop))
    with subprocess.Popen([required("mediamtx"), "server.yml"], cwd=folder) as server:
        try:
            wait_until(lambda: is_listening(port))
            publisher.start()
            yield
        finally:
            stop.set()
            if publisher.is_alive():
                publisher.join()
            server.kill()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def opened(url):
    with contextlib.suppress(InputError):
        return Source(url)


@pytest.mark.parametrize("password", ["Se#cr/e?t", "ab%cd"])
def test_a_password_is_taken_as_it_is_typed(tmp_path, password):
    port = free_port()
    encoded, typed = (
        f"rtsp://keeper:{one}@127.0.0.1:{port}/door" for one in (quote(password, ""), password)
    )
    with camera_at(encoded, port, tmp_path, password):
        wait_until(lambda: opened(encoded)).close()
        with contextlib.closing(Source(typed)) as source:
            assert source.name == f"rtsp://127.0.0.1:{port}/door"


def test_restarting_the_server_loses_no_memory_and_hangs_nothing(smol, tmp_path):
    port = free_port()
    url, session = f"rtsp://keeper:s3cret@127.0.0.1:{port}/door", Session(smol, fps=2, max_tokens=2)

    with contextlib.ExitStack() as stack:
        with camera_at(url, port, tmp_path):
            events = stack.enter_context(watching(session, wait_until(lambda: opened(url))))
            wait_until(lambda: len(named(events, "unit")) >= 2)
        wait_until(lambda: named(events, "warning"))
        assert session.ask("What was there?").tokens
        before = [unit.t0 for unit in session.summary().kept]
        with camera_at(url, port, tmp_path):
            wait_until(lambda: len(session.summary().kept) >= len(before) + 2)

    after = [unit.t0 for unit in session.summary().kept]
    assert after[: len(before)] == before
    assert after == sorted(set(after))
    lost, back, *_ = (warning.message for warning in named(events, "warning"))
    assert lost.startswith(f"lost rtsp://127.0.0.1:{port}/door")
    assert back.endswith("/door is back")
