"""Servers on loopback: places that alerts can be sent to, and a folder of files."""

import contextlib
import functools
import json
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from tests.conftest import required
from tests.footage import wait_until
from tests.sources.test_rtsp import is_listening


class Hook(ThreadingHTTPServer):
    """Keeps each POST that it accepts. It answers while `is_open`, with `statuses` first."""

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/secret-path"
        self.posts, self.requests, self.statuses = [], [], []
        self.is_open = threading.Event()
        self.is_open.set()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.is_open.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.path, self.headers, body))
        self.server.is_open.wait()
        status = self.server.statuses.pop(0) if self.server.statuses else 200
        if status == 200 and body.startswith(b"{"):
            self.server.posts.append(json.loads(body))
        self.send_response(status)
        self.send_header("Content-Length", "2")
        self.end_headers()
        self.wfile.write(b"{}")

    do_GET = do_POST

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def served(folder):
    """Give the URL of a folder's files."""
    handler = functools.partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextlib.contextmanager
def mosquitto(port, folder, *, anonymous=True):
    settings = f"listener {port} 127.0.0.1\nallow_anonymous {str(anonymous).lower()}\n"
    (folder / "mosquitto.conf").write_text(settings)
    command = [required("mosquitto"), "-c", folder / "mosquitto.conf"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as broker:
        try:
            wait_until(lambda: is_listening(port))
            yield
        finally:
            broker.kill()


@contextlib.contextmanager
def subscribed(port):
    """Give a client whose `heard` holds the payloads of each topic."""
    client, is_ready = Client(CallbackAPIVersion.VERSION2), threading.Event()
    client.heard = {}
    client.on_message = lambda _, __, one: client.heard.setdefault(one.topic, []).append(
        one.payload
    )
    client.on_subscribe = lambda *_: is_ready.set()
    client.connect("127.0.0.1", port)
    client.subscribe("#")
    client.loop_start()
    assert is_ready.wait(30)
    try:
        yield client
    finally:
        client.disconnect()
        client.loop_stop()
