"""Notices outlast a signal, a kill, a full disk, a new name and a long outage."""

import base64
import contextlib
import signal
import subprocess
import sys

import numpy as np
import pytest

from scripts import pin
from tests.alerts.test_notify import notice, notifying
from tests.commands import using
from tests.footage import feed
from tests.receivers import Hook
from tests.sources.test_rtsp import free_port
from tide_edge import Session
from tide_edge.alerts.destinations import destination_at
from tide_edge.alerts.outbox import Outbox
from tide_edge.archive.blobs import pixels_of
from tide_edge.archive.store import Store
from tide_edge.errors import StorageError

pytestmark = pytest.mark.usefixtures("alarms")


@pytest.mark.parametrize(
    ("stop", "flags"),
    [
        (signal.SIGINT, ""),
        (signal.SIGKILL, ""),
        (signal.SIGKILL, "--no-archive"),
        (signal.SIGKILL, "--save {0} --resume {0}"),
        (signal.SIGINT, "--save {0}"),
    ],
)
def test_run_sends_at_the_next_start_what_it_had_not(cli, video, tmp_path, stop, flags):
    port, own = free_port(), flags.format(tmp_path / "a.tide").split()
    words = [
        "run",
        str(video),
        *using(),
        "--alert",
        "a cat",
        "--notify",
        f"http://127.0.0.1:{port}",
        *own,
    ]
    command = [sys.executable, "-m", "tests.alarms", *words, "--realtime", "--json"]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=pin.ROOT, text=True, **pipes) as child:
        next(line for line in child.stdout if '"alert_end"' in line)
        child.send_signal(stop)
        told = "".join(child.communicate())
    assert ("will be sent after the next start" in told) == (stop == signal.SIGINT)
    with Hook(port) as hook:
        assert cli(*words, "--end", 1.5)[0] == 0
    assert [(post["t"], post["late"]) for post in hook.posts[:2]] == [(2, True), (4, True)]
    assert bool(hook.posts[0]["picture"]) == ("--no-archive" not in flags)
    assert len({post["id"] for post in hook.posts}) == len(hook.posts)
    assert not list(tmp_path.glob("home/outboxes/*"))


def test_two_runs_of_one_recording_give_other_ids(records, video):
    with Hook() as hook:
        for _ in range(2):
            records("run", video, *using(), "--alert", "a cat", "--notify", hook.url, "--end", 3)
    assert len({post["id"] for post in hook.posts}) == 2
    assert [post["late"] for post in hook.posts] == [False, False]


@contextlib.contextmanager
def full(store, monkeypatch):
    def refuse():
        raise StorageError("the disk is full")

    with monkeypatch.context() as patch:
        patch.setattr(store, "transaction", refuse)
        yield


def test_a_long_outage_takes_no_more_memory_and_loses_nothing(monkeypatch):
    store, hook = Store(10**9), destination_at("http://127.0.0.1/")
    (box := Outbox(store)).open_accounts([hook])
    for time in range(1500):
        with full(store, monkeypatch) if 500 <= time < 700 else contextlib.nullcontext():
            box.put(notice(time))
    assert len(box._held) == 100
    account = (again := Outbox(store)).accounts[hook.key]
    last, due = again.due(account, 10**6)
    assert [one.event.t for _, one in due] == list(range(account.waiting)) == list(range(1500))
    assert (again.picture(last - 1000), again.picture(1)) == (b"JPEG", None)
    again.settle(account, last, [one for _, one in due])
    assert (store.database.value("SELECT count(*) FROM outbox"), account.lost) == (0, 0)


def test_a_mask_covers_a_picture_that_was_waiting(smol):
    session, port = Session(smol, alerts=["a cat"]), free_port()
    with contextlib.ExitStack() as later, notifying(session, f"http://127.0.0.1:{port}"):
        feed(session, range(3))
        session.set_masks(["0,0,64,96"])
        hook = later.enter_context(Hook(port))
    sent = pixels_of(base64.b64decode(hook.posts[0]["picture"])).astype(float)
    assert np.abs(sent[:, :56] - 128).max() < 8 < sent[:, 64:].std()
