"""Cameras on loopback: snapshots, passwords of any characters, and one that says nothing."""

import base64
import contextlib
import http.server
import itertools
import socket
import subprocess
import threading

import cv2
import pytest

from tests.commands import PROGRAM, assert_refused, only, using
from tests.footage import named, noise, read, write_media
from tide_edge import Camera, InputError, Session


@contextlib.contextmanager
def snapshot_camera(*, has_length=True, login=None, fails=()):
    """Give its port, and a list of the requests that got a picture."""
    served, count = [], itertools.count()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            wanted = login and f"Basic {base64.b64encode(login.encode()).decode()}"
            if self.headers["Authorization"] != wanted or next(count) in fails:
                self.send_response(401 if login else 503)
                self.send_header("WWW-Authenticate", 'Basic realm="camera"')
                self.end_headers()
                return
            jpeg = cv2.imencode(".jpg", noise(len(served)))[1].tobytes()
            served.append(self.path)
            self.send_response(200)
            if has_length:
                self.send_header("Content-Length", len(jpeg))
            self.end_headers()
            self.wfile.write(jpeg)

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.server_port, served
        finally:
            server.shutdown()


@pytest.mark.parametrize("has_length", [True, False])
@pytest.mark.parametrize("path", ["snapshot.jpg", "cgi-bin/api.cgi?cmd=Snap&n=%30d"])
@pytest.mark.parametrize("command", [["run", "--realtime"], ["webcam", "--camera"]])
def test_a_snapshot_url_is_polled_at_the_frame_rate(records, has_length, path, command):
    with snapshot_camera(has_length=has_length) as (port, served):
        url = f"http://127.0.0.1:{port}/{path}"
        found = records(*command, url, *using(), "--fps", 4, "--end", 1.5, "--every-frame")
    times = {unit["t0"] for unit in only(found, "unit")}
    assert len(times) > 1 and times <= {n / 4 for n in range(6)}
    assert len(served) <= 8 and set(served) == {f"/{path}"}
    assert not only(found, "warning")


@pytest.mark.parametrize("has_length", [True, False])
def test_otherwise_it_is_one_picture_and_a_note(cli, has_length):
    with snapshot_camera(has_length=has_length) as (port, served):
        code, _, err = cli("run", f"http://127.0.0.1:{port}/a.jpg", *using())
    assert (code, len(served)) == (0, 1)
    assert "--realtime asks it again" in err and "lost" not in err


def test_a_snapshot_camera_that_fails_for_a_while_is_lost_once(smol):
    with snapshot_camera(fails=(2, 3)) as (port, _):
        events, warnings = Session(smol, fps=4).stream(Camera(f"http://127.0.0.1:{port}/a")), []
        while len(warnings) < 2:
            warnings += [warning.message for warning in named([next(events)], "warning")]
        events.close()
    assert warnings[0].startswith("lost camera http://") and warnings[1].endswith("is back")


@pytest.mark.parametrize(
    ("typed", "password"),
    [
        *((one, one) for one in ("Se#cret", "Se/cr?et", "ab%cd", "p@ss:w rd", "100%", "/[ä]&=")),
        ("Se%2Fcr%40et", "Se/cr@et"),
    ],
)
def test_a_password_may_hold_any_character(typed, password):
    with snapshot_camera(login=f"admin:{password}") as (port, served):
        assert len(read(f"http://admin:{typed}@127.0.0.1:{port}/a?b=1")) == 1
    assert served == ["/a?b=1"]


def test_one_that_reads_as_a_port_gets_advice_and_is_not_shown():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with pytest.raises(InputError, match="percent-encode") as refusal:
        read(f"rtsp://127.0.0.1:{port}/cret@camera.invalid/door")
    assert "cret" not in str(refusal.value) and str(port) not in str(refusal.value)


def test_no_part_of_a_password_reaches_a_message_a_record_or_a_file(cli, tmp_path):
    files = ["--save", tmp_path / "out/a.tide", "--report", tmp_path / "out/a.html"]
    (tmp_path / "out").mkdir()
    with snapshot_camera(login="admin:Zq8x/Yw7v?Kp6j") as (port, _):
        url = f"http://admin:Zq8x/Yw7v?Kp6j@127.0.0.1:{port}/a"
        results = [cli("run", url, *using(), *files, "--json", "--verbose")]
    assert results[0][0] == 0
    for words in (
        ["run", url],
        ["run", "-", url],
        ["run", "-", "--subtitles", url],
        ["ask", url],
        [url],
    ):
        results.append(cli(*words))
        assert results[-1][0] == 2
    stored = b"".join(file.read_bytes() for file in (tmp_path / "out").rglob("*") if file.is_file())
    for part in ("Zq8x", "Yw7v", "Kp6j"):
        assert part not in str(results) and part.encode() not in stored


@pytest.mark.parametrize("scheme", ["rtsp", "http"])
def test_a_server_that_accepts_and_says_nothing(cli, monkeypatch, scheme):
    monkeypatch.setattr("tide_edge.sources.container._NETWORK_TIMEOUT", 0.5)
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"{scheme}://127.0.0.1:{server.getsockname()[1]}/door"
        assert_refused(cli("run", url), "does not answer")


def test_an_mp4_with_its_index_at_the_end_needs_a_path(tmp_path):
    data = write_media(tmp_path / "a.mp4", (noise(n, 240, 320) for n in range(200))).read_bytes()
    done = subprocess.run([*PROGRAM, "run", "-", *using()], input=data, capture_output=True)
    assert done.returncode == 2
    assert b"give the path of the file" in done.stderr
