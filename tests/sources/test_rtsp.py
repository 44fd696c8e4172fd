"""A real RTSP server on loopback, stopped and started again."""

import contextlib
import itertools
import json
import socket
import subprocess
import threading

import av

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
def camera_at(url, port, folder):
    rights = [{"action": "publish"}, {"action": "read"}]
    settings = dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False) | {
        "rtspAddress": f"127.0.0.1:{port}",
        "rtspTransports": ["tcp"],
        "authInternalUsers": [{"user": "keeper", "pass": "s3cret", "permissions": rights}],
        "paths": {"door": {}},
    }
    (folder / "server.yml").write_text(json.dumps(settings))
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


def test_restarting_the_server_loses_no_memory_and_hangs_nothing(smol, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url, session = f"rtsp://keeper:s3cret@127.0.0.1:{port}/door", Session(smol, fps=2, max_tokens=2)

    def opened():
        with contextlib.suppress(InputError):
            return Source(url)

    with contextlib.ExitStack() as stack:
        with camera_at(url, port, tmp_path):
            events = stack.enter_context(watching(session, wait_until(opened)))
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
