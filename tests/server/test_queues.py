"""Many clients at once, and clients that leave."""

import contextlib
import http.client
import json
import threading

import pytest

from tests.footage import wait_until
from tests.server.conftest import jpeg, refusal
from tests.server.test_streams import QUESTION, metric
from tide_edge.server import limits

CHAT = "/v1/chat/completions"


def begin(client, path, body):
    """Send a request, and return the connection without waiting for the reply."""
    connection = http.client.HTTPConnection(client.url.removeprefix("http://"))
    connection.request(
        "POST", path, json.dumps(body), {**client.headers, "Content-Type": "application/json"}
    )
    return connection


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("route", ["page", "memory", "plain"])
def test_a_client_that_leaves_cancels_its_answer(server, slow_words, route, stream):
    model = "talk" if route == "memory" else server.service.site.loader.name
    messages = [{"role": "user", "content": QUESTION["question"]}]
    path, body = CHAT, {"model": model, "messages": messages}
    if route == "page":
        path, body = "/api/streams/talk/chat", QUESTION
    first, second = (begin(server, path, body | {"stream": stream}) for _ in range(2))
    wait_until(lambda: slow_words and len(server.service.waiting) == 2)
    first.close()
    second.close()
    wait_until(lambda: metric(server, "tide_edge_requests_total", outcome="cancelled") == 2)
    written = len(slow_words)
    threading.Event().wait(0.2)
    assert (len(slow_words), server.api("GET", "streams/talk/chat")) == (written, [])


def test_a_full_queue_is_refused_and_starves_no_camera(server, slow_words):
    server.api("POST", "streams", {"kind": "browser", "name": "desk", "alerts": []})
    server.reach("desk", "waiting")
    with contextlib.ExitStack() as stack:
        for _ in range(limits.WAITING):
            stack.callback(begin(server, "/api/streams/talk/chat", QUESTION).close)
        wait_until(lambda: len(server.service.waiting) == limits.WAITING)
        reply = server.post("/api/streams/talk/chat", json=QUESTION)
        assert (refusal(reply)[0], reply.headers["Retry-After"]) == (429, "5")
        for seed in range(2):
            server.put("/api/streams/desk/frame.jpg", data=jpeg(seed))
            wait_until(lambda: server.session("desk").summary().units > seed)  # noqa: B023
            threading.Event().wait(1)
        assert server.get("/health").ok
        assert server.get("/api/streams/desk/timeline").ok  # so the page goes on working
    wait_until(lambda: not server.service.waiting)


def test_deleting_a_stream_ends_the_answers_about_it(server, slow_words):
    connections = [begin(server, "/api/streams/talk/chat", QUESTION) for _ in range(2)]
    wait_until(lambda: slow_words and len(server.service.waiting) == 2)
    server.api("DELETE", "streams/talk")
    assert [connection.getresponse().status for connection in connections] == [409, 409]


def test_listeners_and_streams_are_limited(server, monkeypatch):
    monkeypatch.setattr(limits, "LISTENERS", 2)
    monkeypatch.setattr("tide_edge.site.limits.STREAMS", 1)
    replies = [server.get("/api/events", stream=True) for _ in range(3)]
    assert [reply.status_code for reply in replies] == [200, 200, 429]
    for reply in replies:
        reply.close()
    wait_until(lambda: not server.service.listeners)
    assert "at most 1 streams" in refusal(server.post("/api/streams", json={"kind": "browser"}))[1]
