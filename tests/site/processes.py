"""A server in a process of its own, and a camera for it whose every fault can be switched on."""

import contextlib
import json
import os
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import cv2
import numpy as np

from scripts import pin
from tests.colours import scene
from tests.commands import using
from tests.footage import wait_until
from tests.server.conftest import Client


@contextlib.contextmanager
def process(folder, *words, program="tests.alarms", is_healthy=True, env=None):
    """A server that is killed at the end of the block."""
    flags = ["--data", folder / "data", "--port", 0, "--json", *using(), *words]
    command = [sys.executable, "-m", program, "serve", *map(str, flags)]
    with (
        (log := folder / "log").open("w") as out,
        subprocess.Popen(command, stdout=out, cwd=pin.ROOT, env=os.environ | (env or {})) as child,
    ):
        try:
            first = wait_until(lambda: log.read_text().partition("\n")[0])
            token = (folder / "data/token").read_text().strip()
            with Client(json.loads(first)["url"], token=token) as client:
                wait_until(lambda: client.get("/health").ok or not is_healthy)
                client.child = child
                yield client
        finally:
            child.kill()


class StandIn(ThreadingHTTPServer):
    """Sends Motion JPEG with a sensor's grain, of the squares that it `shows`.

    Its `fault` is None, "down" (it hangs up), "silent" or "frozen" (it repeats its last picture).
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Sender)
        self.url = f"http://127.0.0.1:{self.server_port}/door"
        self.shows, self.fault = (), None
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.fault = "down"
        self.shutdown()
        self.server_close()


class _Sender(BaseHTTPRequestHandler):
    def do_GET(self):
        camera, grain, jpeg = self.server, np.random.default_rng(0), None
        self.send_response(503 if camera.fault == "down" else 200)
        self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=x")
        self.end_headers()
        with contextlib.suppress(OSError):
            while camera.fault != "down":
                if camera.fault != "frozen" or jpeg is None:
                    pixels = scene(*camera.shows, grey=144) + grain.integers(-3, 4, (96, 192, 1))
                    bgr = pixels.clip(0, 255).astype(np.uint8)[..., ::-1]
                    jpeg = cv2.imencode(".jpg", bgr)[1].tobytes()
                if camera.fault != "silent":
                    head = b"--x\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n"
                    self.wfile.write(head % len(jpeg) + jpeg + b"\r\n")
                time.sleep(0.1)

    def log_message(self, *_):
        pass
