import contextlib
import json
import threading
from urllib.parse import quote

import cv2
import numpy as np
import pytest
import requests

from scripts.twins import files_of
from tests.figures import crossing, frames, standing
from tests.footage import noise, wait_until, write_media
from tide_edge.alerts import conditions
from tide_edge.cli.commands import serve
from tide_edge.cli.options import Serve
from tide_edge.perception.objects.names import subject_of

MARKUP = "<img src=x onerror=alert(1)></b>&amp;"


class Client(requests.Session):
    """Calls a server by path. `api` also checks the status, and reads the JSON."""

    def __init__(self, url, service=None, token=None):
        super().__init__()
        self.token = token
        self.headers.update({"Authorization": f"Bearer {token}"} if token else {})
        self.url, self.service, self.trust_env = url, service, False

    def request(self, method, path, **options):
        return super().request(method, self.url + path, **{"timeout": 120, **options})

    def api(self, method, path, body=None, **params):
        reply = self.request(method, f"/api/{path}", json=body, params=params)
        assert reply.ok, reply.text
        return reply.json() if reply.content else None

    def view(self, name):
        return self.api("GET", f"streams/{quote(name, '')}")

    def reach(self, name, *states):
        return wait_until(lambda: (view := self.view(name))["state"] in states and view)

    def session(self, name):
        return self.service.site.find(name).running.session


def refusal(reply):
    return reply.status_code, reply.json()["error"]["message"]


def events_in(reply):
    lines = (line for line in reply.iter_lines(None) if line.startswith(b"data: {"))
    return (json.loads(line[6:]) for line in lines)


def jpeg(seed, kind=".jpg"):
    return cv2.imencode(kind, np.ascontiguousarray(noise(seed)[..., ::-1]))[1].tobytes()


@pytest.fixture(scope="session")
def talk(tmp_path_factory):
    """Twelve seconds of noise, with two subtitles."""
    path, cues = (
        tmp_path_factory.mktemp("talk") / "talk.mkv",
        [(1, 2, "High water."), (9, 10, "Low tide.")],
    )
    return write_media(path, map(noise, range(48)), cues=cues)


@pytest.fixture
def serving(tmp_path, alarms):
    """Run a server in this process, on the test's one data folder. `load` brings its model."""

    @contextlib.contextmanager
    def run(*sources, loaded=True, model="smolvlm2-small", **flags):
        weights, projector = map(str, files_of(model))
        defaults = {"data": str(tmp_path / "data"), "port": 0, "threads": 1, "max_tokens": 4}
        given = defaults | flags | {"sources": list(map(str, sources))}
        options = Serve(model=weights, mmproj=projector, **given)
        with (
            serve.serving(options) as (service, url),
            Client(url, service, service.site.data.token()) as client,
        ):
            client.load = lambda: serve.run(options, service)
            if loaded:
                client.load()
            yield client

    return run


@pytest.fixture
def server(serving, talk):
    """A server that has watched `talk`, with an alert."""
    with serving(talk, alert=["a cat"]) as client:
        client.reach("talk", "ended")
        yield client


@pytest.fixture
def yard(serving, detector, tmp_path, monkeypatch):
    """A server that has watched a parked car, and a person who crosses a zone."""
    monkeypatch.setattr(conditions, "subject_of", subject_of)
    figures = [standing("blue", 0, 99, 280, 20), crossing("red", 1, 6)]
    video = write_media(tmp_path / "yard.mkv", frames(figures, 8), 10, codec="ffv1")
    zone = "gate=0,0,50%,0,50%,100%,0,100%"
    with serving(video, alert=["a person in the gate"], zones=[zone]) as client:
        client.reach("yard", "ended")
        yield client


@pytest.fixture
def slow_words(monkeypatch):
    """Answers never end, and each token takes a while. This counts the tokens."""
    tokens = []

    def pieces(decoding, _):
        while not threading.Event().wait(0.02):
            tokens.append(None)
            yield "word "

    monkeypatch.setattr("tide_edge.vlm.decoder.Decoding.pieces", pieces)
    return tokens
