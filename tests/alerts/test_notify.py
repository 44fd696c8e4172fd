"""Alerts on their way to webhooks and Apprise's services."""

import base64
import contextlib
from datetime import datetime
from time import monotonic

import numpy as np
import pytest

from tests.commands import assert_refused, only, using
from tests.footage import feed, named, noise, wait_until
from tests.receivers import Hook
from tests.sources.test_rtsp import free_port
from tide_edge import AlertEndEvent, AlertEvent, Session
from tide_edge.alerts.destinations import destination_at
from tide_edge.alerts.notices import Notice
from tide_edge.alerts.outbox import Outbox
from tide_edge.archive.blobs import pixels_of
from tide_edge.archive.store import Store
from tide_edge.site.notifier import Notifier
from tide_edge.sources.names import name_of

pytestmark = pytest.mark.usefixtures("alarms")


@pytest.fixture
def hook():
    with Hook() as server:
        yield server


def notice(time=0.0):
    event = AlertEvent(time, "a cat", 0.9)
    return Notice(event, 0, "id", True, description="A cat.", jpeg=b"JPEG", stream="door")


@contextlib.contextmanager
def notifying(session, url, cooldown=0, patience=30):
    warnings, recorder = [], session.record.recorder
    box = Outbox(recorder.store if recorder else Store(10**9))
    notifier = Notifier(session, box, "door", cooldown, warnings.append)
    notifier.send_to([destination_at(url)])
    session.subscribe(notifier)
    try:
        yield notifier, warnings
    finally:
        notifier.close(patience)


def test_an_occurrence_ends_when_it_is_over_removed_or_forgotten(smol):
    session = Session(smol, alerts=["a cat", "a dog"])
    events = feed(session, range(7))
    assert named(events, "alert_end") == [AlertEndEvent(4, "a cat"), AlertEndEvent(4, "a dog")]
    assert session.occurring == ("a cat", "a dog")
    heard = []
    session.subscribe(heard.append)
    session.remove_alert("a dog")
    session.clear()
    assert heard == [AlertEndEvent(6, "a dog"), AlertEndEvent(6, "a cat")]
    assert (session.alerts, session.occurring) == (("a cat",), ())


def test_run_posts_each_alert_and_its_end(records, video, hook):
    flags = ["--alert", "a cat", "--notify", hook.url, "--cooldown", 0]
    lines = records("run", video, *using(), *flags)
    printed = [line for line in lines if line["event"] in ("alert", "alert_end")]
    assert [line["t"] for line in printed] == [2, 4, 6, 8, 10]
    assert len(hook.posts) == len(printed)
    for line, post in zip(printed, hook.posts, strict=True):
        assert post.items() >= (line | {"stream": "noise"}).items()
        assert (
            abs((datetime.now().astimezone() - datetime.fromisoformat(post["time"])).seconds) < 600
        )
        assert bool(post["description"]) == (line["event"] == "alert")


def test_webcam_sends_under_the_given_name(records, video, hook, monkeypatch):
    monkeypatch.setattr("tide_edge.cli.commands.webcam.watch_live", lambda w, c, _: w.watch(c))
    flags = ["--alert", "a cat", "--notify", hook.url, "--name", "Hall", "--end", 3.5]
    assert only(records("webcam", "--camera", video, *using(), *flags), "alert")
    assert hook.posts[0]["stream"] == "Hall"


@pytest.mark.parametrize("archive", [True, False])
def test_the_picture_is_the_alerts_own_frame_with_its_masks(smol, hook, archive):
    session = Session(smol, alerts=["a cat"], archive=archive, masks=["0,0,50%,100%"])
    with notifying(session, hook.url):
        feed(session, range(4))
    sent = pixels_of(base64.b64decode(hook.posts[0]["picture"])).astype(float)
    assert np.abs(sent[:, :60] - 128).max() < 8
    assert np.argmin([np.abs(sent - noise(seed))[:, 64:].mean() for seed in range(4)]) == 2


def test_the_cool_down_holds_back_a_repeat_until_it_is_over(smol, hook):
    session = Session(smol, alerts=["a cat"])
    with notifying(session, hook.url, cooldown=7):
        feed(session, range(6))
        wait_until(lambda: len(hook.posts) == 2)
        began = monotonic()
        feed(session, [6])
        wait_until(lambda: len(hook.posts) == 3)
        assert monotonic() - began >= 3  # which were left of it at 6 s
        feed(session, range(7, 13))
    assert [post["t"] for post in hook.posts] == [2, 4, 6, 8, 10, 12]


def test_a_second_visitor_within_the_cool_down_is_sent_at_once(smol, hook, monkeypatch):
    def by_timetable(alerts, segment):
        return dict.fromkeys(alerts.conditions, 0.9 if segment.t0 in (1, 3, 9) else 0.1)

    monkeypatch.setattr("tide_edge.alerts.rules.Alerts.confidences", by_timetable)
    with notifying(session := Session(smol, alerts=["a cat"]), hook.url, cooldown=3600) as (one, _):
        feed(session, range(9))
        wait_until(lambda: len(hook.posts) == 2)
        assert one.outbox.released == 2  # the flicker at 3 s waits
        feed(session, [9])
        wait_until(lambda: len(hook.posts) == 5)
    assert [post["t"] for post in hook.posts] == [1, 2, 3, 4, 9]


def test_a_receiver_that_hangs_does_not_hold_the_stream_up(smol, hook):
    session = Session(smol, alerts=["a cat"])
    hook.is_open.clear()
    with notifying(session, hook.url):
        feed(session, range(3))
        wait_until(lambda: hook.requests)
        assert len(named(feed(session, range(3, 11)), "unit")) == 8
        assert hook.posts == []
        hook.is_open.set()
    assert [post["t"] for post in hook.posts] == [2, 4, 6, 8, 10]


def test_an_alert_goes_without_a_sentence_that_takes_too_long(smol, hook, monkeypatch):
    monkeypatch.setattr("tide_edge.site.notifier._PATIENCE", 0)
    with notifying(session := Session(smol, alerts=["a cat"]), hook.url):
        feed(session, range(3))
    assert hook.posts[0]["description"] == ""
    assert hook.posts[0]["picture"]


def test_delivery_is_tried_again_in_order_unless_the_message_itself_is_refused(smol, hook):
    hook.statuses[:] = [503, 200, 404, 200, 302, 200, 413, 200, 422, 422]
    with notifying(session := Session(smol, alerts=["a cat"]), hook.url) as (notifier, warnings):
        feed(session, range(13))
    assert [post["t"] for post in hook.posts] == [2, 4, 6, 8, 12]
    assert [bool(post["picture"]) for post in hook.posts] == [True, True, True, False, True]
    (courier,) = notifier.couriers.values()
    assert (courier.sent, courier.account.lost, courier.trouble) == (5, 1, None)
    ((refused, cause),) = notifier.outbox.undelivered(courier.account)
    assert (refused.event.t, "status 422" in cause) == (10, True)
    assert len(warnings) == 5
    assert "secret-path" not in str(warnings)


def test_what_could_not_be_delivered_is_reported(cli, video, monkeypatch):
    monkeypatch.setattr("tide_edge.cli.notifications._LAST_DELIVERY", 1)
    url = f"http://me:hunter2@127.0.0.1:{(port := free_port())}/hunter2"
    code, _, err = cli("run", video, *using(), "--alert", "a cat", "--notify", url)
    assert code == 0
    assert f"5 notices were not delivered to http://127.0.0.1:{port}" in err
    assert "hunter2" not in err


def test_a_webhook_takes_a_password_as_it_is_typed(hook):
    destination_at(hook.url.replace("//", "//me:a#b/c@")).send([notice()])
    assert hook.requests[0][1]["Authorization"] == f"Basic {base64.b64encode(b'me:a#b/c').decode()}"


def test_a_service_without_pictures_gets_the_text(hook):
    service = destination_at(f"gotify://127.0.0.1:{hook.server_port}/token")
    service.send([notice(2)])
    assert hook.posts[0]["message"] == "A cat. Seen at 0:02."


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--notify", "example.org/hunter2"], "begins like"),
        (["--notify", "nosuch://hunter2"], "does not know nosuch://"),
        (["--notify", "tgram://hunter2"], "lacks a part"),
        (["--notify", "http://me:hunter2@"], "no valid host"),
        (["--notify", "mqtt://127.0.0.1:hunter2"], "no valid host"),
        (["--notify", "mqtt://127.0.0.1/a+"], "cannot hold"),
        ([word for n in range(9) for word in ("--notify", f"http://127.0.0.1/{n}")], "at most 8"),
        (["--cooldown", "soon"], "--cooldown must look like"),
    ],
)
def test_a_bad_address_is_refused_before_the_model_is_loaded(cli, video, flags, cause):
    assert_refused(result := cli("run", video, "--model", "missing.gguf", *flags), cause)
    assert "hunter2" not in result[2]


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("clips/front door.mp4", "front door"),
        ("recordings/", "recordings"),
        ("rtsp://me:a/b@camera/door?password=x", "door"),
        ("rtsp://me:secret@192.168.1.9:554", "192.168.1.9"),
        ("rtsp://camera/user=admin&password=secret&channel=1.sdp", "user=admin&"),
        ("-", "stdin"),
        ("/", "stream"),
    ],
)
def test_names(source, name):
    assert name_of(source) == name
