"""Four RTSP cameras with an alert each on one server: alone, and while 20 clients ask.

    python -m scripts.benchmarks.serving CLIPS [--nonstop] [--detail LEVEL] [--seconds N]

It then waits for the model to catch up, and compares the alerts with those of the same footage as a
file. It needs mediamtx. The cameras, the clients and the webhook run on the server's own cores.
"""

import argparse
import base64
import contextlib
import http.client
import itertools
import json
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil
import requests

from scripts.benchmarks.rtsp_cameras import LoopingCamera, looped, published, with_quiet
from tide_edge import AlertEvent, Model, Session, config
from tide_edge.archive.blobs import pixels_of


class Scene(NamedTuple):
    clip: str
    alert: str
    visit: tuple[float, float]  # a part of the clip that begins and ends with nothing there
    every: float  # seconds; they differ, so that visits sometimes fall together


CAMERAS = {
    "room": Scene("one-by-one-person-detection.mp4", "a person", (4, 22), 56),
    "hall": Scene("one-by-one-person-detection.mp4", "a person", (73, 91), 70),
    "road": Scene("car-detection.mp4", "a car", (3, 12), 47),
    "shelf": Scene("bottle-detection.mp4", "a hand", (0, 8.5), 40),
}
CLIENTS, CHATTING = 20, 4  # of which so many send a picture of their own
QUESTIONS = ("What is happening now?", "When did {} appear?", "Was there a dog?")
WARM_UP = 20.0  # seconds
SAME_ALERT = 2.5  # seconds by which a camera's alert may differ from the file's

Record = dict[str, Any]


@dataclass
class Log:
    """Each entry has the time at which it came."""

    records: list[tuple[float, Record]] = field(default_factory=list)
    posts: list[tuple[float, Record]] = field(default_factory=list)
    epoch: float = field(default_factory=lambda: time.time() - time.monotonic())
    waits: list[float] = field(default_factory=list)  # for each answer

    def listen(self, url: str) -> None:
        with contextlib.suppress(requests.RequestException):
            for line in requests.get(f"{url}/api/events", stream=True).iter_lines(None):
                if line.startswith(b"data: "):
                    self.records.append((time.monotonic(), json.loads(line[6:])))


@contextlib.contextmanager
def webhook(log: Log) -> Iterator[str]:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"]))
            log.posts.append((time.monotonic(), json.loads(body)))
            self.send_response_only(204)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"


@contextlib.contextmanager
def server_of(urls: dict[str, str], folder: Path, flags: list[str]) -> Iterator[tuple[str, int]]:
    entries = (
        f'[streams.{n}]\nsource = "{urls[n]}"\nalerts = "{CAMERAS[n].alert}"\n' for n in urls
    )
    (config := folder / "cameras.toml").write_text("".join(entries))
    flags = ["--config", str(config), "--data", str(folder / "data"), "--port", "0", *flags]
    command = [sys.executable, "-m", "tide_edge", "serve", "--json", "--no-token", *flags]
    command += ["--cooldown", "0"]
    with (out := folder / "out").open("w") as file, subprocess.Popen(command, stdout=file) as child:
        try:
            while '"unit"' not in out.read_text() and child.poll() is None:
                time.sleep(0.1)
            yield json.loads(out.read_text().partition("\n")[0])["url"], child.pid
        finally:
            child.kill()


def ask_on(connection: http.client.HTTPConnection, number: int, url: str, log: Log) -> None:
    """Ask again as soon as an answer has come, until the connection is shut."""
    model = name = list(CAMERAS)[number % len(CAMERAS)]
    contents: list[Any] = [text.format(CAMERAS[name].alert) for text in QUESTIONS]
    if number < CHATTING:
        model = requests.get(f"{url}/v1/models").json()["data"][0]["id"]
        jpeg = base64.b64encode(requests.get(f"{url}/api/streams/{name}/frame.jpg").content)
        picture = {"type": "image_url", "image_url": {"url": f"data:;base64,{jpeg.decode()}"}}
        contents = [[picture, {"type": "text", "text": "Describe this in one sentence."}]]
    with contextlib.suppress(OSError, http.client.HTTPException):
        for turn in itertools.count(number):
            message = {"role": "user", "content": contents[turn % len(contents)]}
            body, began = json.dumps({"model": model, "messages": [message]}), time.monotonic()
            connection.request(
                "POST", "/v1/chat/completions", body, {"Content-Type": "application/json"}
            )
            if "choices" not in (reply := json.load(connection.getresponse())):
                raise RuntimeError(reply)
            log.waits.append(time.monotonic() - began)


@contextlib.contextmanager
def clients(url: str, log: Log) -> Iterator[None]:
    connections = [http.client.HTTPConnection(url.removeprefix("http://")) for _ in range(CLIENTS)]
    for number, connection in enumerate(connections):
        threading.Thread(target=ask_on, args=(connection, number, url, log), daemon=True).start()
    yield
    for connection in connections:
        connection.sock.shutdown(socket.SHUT_RDWR)


def spread(values: list[float]) -> str:
    return "{:.1f}, {:.1f}, {:.1f}".format(*np.percentile(values, [50, 95, 100])) if values else "-"


def report(
    log: Log,
    cameras: dict[str, LoopingCamera],
    rounds: dict[str, list[float]],
    t0: float,
    t1: float,
) -> None:
    """`rounds` has, for each camera, the times within its loop at which a file raises an alert."""
    statuses = [one["streams"] for at, one in log.records if t0 <= at < t1 and "streams" in one]
    fired = {(r["stream"], r["t"]): at for at, r in log.records if r["event"] == "alert"}
    print("Seconds are the median, the 95th percentile and the most.")
    print("| Camera | Live | Lag | Dropped | As a file | Arrived | More | To event | To webhook |")
    for place, (name, camera) in enumerate(cameras.items()):
        views, to_event, to_hook, times, bare = [s[place] for s in statuses], [], [], [], 0
        for at, post in log.posts:
            if (post["event"], post["stream"]) == ("alert", name):
                seen = datetime.fromisoformat(post["time"]).timestamp() - log.epoch
                times.append(
                    sent := camera.sent_at(pixels_of(base64.b64decode(post["picture"])), seen)
                )
                if t0 <= sent < t1:
                    to_event.append(fired[name, post["t"]] - sent)
                    to_hook.append(at - sent)
                    bare += not post["description"]
        starts = np.arange(camera.began, t1 + camera.seconds, camera.seconds)
        due = [start + time for start in starts for time in rounds[name]]
        missed, more = unmatched(due, times)
        wanted, missed, more = ([t for t in one if t0 <= t < t1] for one in (due, missed, more))
        cells = (
            f"{np.mean([view['state'] == 'live' for view in views]):.0%}",
            spread([view["lag"] for view in views]),
            views[-1]["dropped"] - views[0]["dropped"],
            len(wanted),
            f"{len(wanted) - len(missed)}" + f" ({bare} without a sentence)" * bool(bare),
            len(more),
            *map(spread, (to_event, to_hook)),
        )
        print(f"| {name} | {' | '.join(map(str, cells))} |")
        if missed or more:
            places = [
                [round((t - camera.began) % camera.seconds) for t in one] for one in (missed, more)
            ]
            print(
                f"{name}: missed at {places[0]} of its loop, more at {places[1]}", file=sys.stderr
            )


def unmatched(due: list[float], came: list[float]) -> tuple[list[float], list[float]]:
    """Pair the times off, and return those of each list that are left."""
    missed, more = [], list(came)
    for time_due in due:
        nearest = min(more, key=lambda one: abs(one - time_due), default=np.inf)
        more.remove(nearest) if abs(nearest - time_due) <= SAME_ALERT else missed.append(time_due)
    return missed, more


def alerts_in_a_round(model: Model, camera: LoopingCamera, condition: str) -> list[float]:
    """Watch the loop twice as a file, and return when alerts come in the second round."""
    with Session(model, alerts=[condition]) as session:
        list(session.stream(camera.file))
        events = session.stream(camera.file)
        return [event.t - camera.seconds for event in events if isinstance(event, AlertEvent)]


def recorded(url: str, name: str) -> str:
    timeline = requests.get(f"{url}/api/streams/{name}/timeline").json()
    seconds = timeline["end"] - timeline["start"]
    return f"{name}: {seconds:.0f} s in the record, with the gaps {timeline['gaps']}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", type=Path)
    parser.add_argument("--seconds", type=float, default=280, help="of each of the two parts")
    parser.add_argument("--nonstop", action="store_true", help="loop whole clips, with no quiet")
    parser.add_argument("--detail", default=config.DETAIL)
    options = parser.parse_args()
    with contextlib.ExitStack() as stack:
        folder, log = Path(stack.enter_context(tempfile.TemporaryDirectory())), Log()
        cameras = {}
        for name, (clip, _, visit, every) in CAMERAS.items():
            path = options.clips / clip
            frames = looped(path, visit[0]) if options.nonstop else with_quiet(path, *visit, every)
            cameras[name] = LoopingCamera(frames, folder / f"{name}.mp4")
        with Model(detail=options.detail) as model:
            rounds = {n: alerts_in_a_round(model, cameras[n], CAMERAS[n].alert) for n in cameras}
        flags = ["--detail", options.detail, "--notify", stack.enter_context(webhook(log))]
        urls = stack.enter_context(published(cameras, folder))
        url, pid = stack.enter_context(server_of(urls, folder, flags))
        threading.Thread(target=log.listen, args=(url,), daemon=True).start()
        time.sleep(WARM_UP)
        process, parts = psutil.Process(pid), []
        for load in (contextlib.nullcontext(), clients(url, log)):
            with load:
                process.cpu_percent()
                began = time.monotonic()
                memory = []
                for _ in range(4):
                    time.sleep(options.seconds / 4)
                    memory.append(process.memory_info().rss >> 20)
                use = f"{process.cpu_percent() / 100:.2f} cores; MiB after each quarter: {memory}"
            parts.append((began, left := time.monotonic(), use))
        while requests.get(f"{url}/api/status").json()["waiting"]:
            time.sleep(0.02)
        emptied = time.monotonic() - left
        lags = [view["lag"] for view in requests.get(f"{url}/api/streams").json()]
        while any(
            view["lag"] > time.monotonic() - left
            for view in requests.get(f"{url}/api/streams").json()
        ):
            time.sleep(1)
        time.sleep(WARM_UP)  # for the last alerts
        records = [recorded(url, name) for name in cameras]
    for title, (t0, t1, use) in zip(("Alone", f"{CLIENTS} clients"), parts, strict=True):
        print(f"\n{title}: {use}")
        report(log, cameras, rounds, t0, t1)
    print("", *records, f"The lags were then {lags} s", sep="\n")
    print(f"\n{len(log.waits)} answers, after {spread(log.waits)} s")
    print(f"When the clients left, their requests were gone after {emptied:.2f} s")


if __name__ == "__main__":
    main()
