"""Live sources, threads and alerts, through the API."""

import contextlib
import functools
import http.server
import subprocess
import sys
import threading
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.commands import PROGRAM, assert_refused, only, using
from tests.footage import feed, hiss, named, noise, read, wait_until, watching, write_media
from tests.memory.test_cache import assert_ledger_equals_cache
from tide_edge import Camera, Feed, InputError, Session
from tide_edge.engine.interrupt import is_interrupted
from tide_edge.sources import demo_video
from tide_edge.support.redaction import redacted

pytestmark = pytest.mark.usefixtures("whole_pictures")


def drained(queue):
    return list(iter(queue.pop, None))


def test_a_backlog_keeps_the_newest_frame_and_the_one_that_stands_out():
    queue = Feed()
    queue.put(noise(0), time=0)
    queue.pop()
    for second, seed in enumerate([0, 0, 7, 0, 0, 0], 1):
        queue.put(noise(seed), time=second)
        queue.put(noise(9), time=second + 0.5)  # between two ticks, so it is never counted
    assert [frame.time for frame in drained(queue)] == [3, 6]
    assert queue.dropped == 4


def test_sound_that_waits_is_bounded_and_its_loss_is_told():
    queue = Feed()
    queue.put(audio=np.zeros(100 * 16000), time=0)
    assert 69 < drained(queue)[0].time < 71
    assert "70 s of sound lost" in queue.warnings()[0].message


def test_without_an_archive_a_question_goes_first_and_sees_the_present(smol, monkeypatch):
    session, queue = Session(smol, max_tokens=2, archive=False), Feed()
    entered, encode = threading.Event(), smol.encode

    def slow_encode(*arguments):
        """The first encode lasts until it is interrupted."""
        if not entered.is_set():
            entered.set()
            wait_until(is_interrupted)
        return encode(*arguments)

    monkeypatch.setattr(smol, "encode", slow_encode)
    with watching(session, queue) as events:
        queue.put(noise(0), time=0)
        assert entered.wait(60)
        for second in range(1, 50):
            queue.put(noise(second), time=second)
        assert session.lag == 49
        assert session.ask("What now?").t == 49
    assert [unit.t0 for unit in named(events, "unit")] == [49]
    assert sum(drop.frames for drop in named(events, "drop")) == session.summary().dropped == 49
    assert_ledger_equals_cache(session)


@pytest.mark.usefixtures("ungated")
def test_realtime_keeps_the_clock_and_the_timestamps(smol, video):
    began, session = time.monotonic(), Session(smol, fps=4)
    events = list(session.stream(video, start=3, end=4.5, realtime=True))
    assert time.monotonic() - began >= 1.25
    times = [unit.t0 for unit in named(events, "unit")]
    assert set(times) <= {3 + n / 4 for n in range(6)}
    assert (times[-1], len(times) + session.summary().dropped) == (4.25, 6)


def test_pushing_and_asking_from_two_threads_equals_one_thread(model):
    session, alone = (Session(model, budget=200, max_tokens=6) for _ in range(2))
    with ThreadPoolExecutor(3) as pool:
        pushing = pool.submit(feed, session, range(40))

        def ask_on():
            while True:
                pieces = session.ask_stream("What is there?")
                assert "".join(pieces) == pieces.answer.text
                assert not pieces.answer.cancelled
                if pushing.done():
                    return
                time.sleep(0.02)

        for asking in [pool.submit(ask_on) for _ in range(2)]:
            asking.result(60)
    feed(alone, range(40))
    assert np.array_equal(session.logits("Why?"), alone.logits("Why?"))


def test_a_push_finishes_an_answer_for_its_reader_and_cancel_ends_one(qwen):
    session = Session(qwen, max_tokens=20)
    feed(session, range(2))
    whole, pieces = session.ask("What is there?"), session.ask_stream("What is there?")
    first = next(pieces)
    feed(session, [2])
    assert first + "".join(pieces) == whole.text

    before, pieces = session.logits("Why?"), session.ask_stream("What is there?", remember=True)
    next(pieces)
    session.cancel()
    assert list(pieces) == []
    assert (pieces.answer.cancelled, pieces.answer.tokens < 20) == (True, True)
    assert np.array_equal(session.logits("Why?"), before)


def test_closing_under_a_live_stream_ends_it(smol):
    session, queue = Session(smol), Feed()
    with pytest.raises(InputError, match="closed"), watching(session, queue) as events:
        queue.put(noise(0))
        wait_until(lambda: events)
        with pytest.raises(InputError, match="streaming already"):
            next(session.stream(Feed()))
        session.close()


def test_alerts_fire_once_for_each_occurrence_and_only_when_the_scene_changes(smol, monkeypatch):
    session = Session(smol, alerts=["a cat"])
    confidences = iter([0.1, 0.9, 0.5, 0.95, 0.2, 0.55, 0.8])
    monkeypatch.setattr(
        session._pipeline.alerts, "confidences", lambda _: {"a cat": next(confidences)}
    )
    alerts = named(feed(session, [0, 1, 1, 1, 2, 3, 4, 5, 6, 6]), "alert")
    assert [(a.t, a.condition, a.confidence) for a in alerts] == [
        (1, "a cat", 0.9),
        (8, "a cat", 0.8),
    ]


@pytest.mark.parametrize(("rest", "fired"), [(3, [0]), (6, [0, 7])])
def test_a_view_that_rests_in_doubt_does_not_hide_the_next_occurrence(
    smol, monkeypatch, tmp_path, rest, fired
):
    confidences = iter([0.9, 0.5, 0.9])
    monkeypatch.setattr(
        "tide_edge.alerts.rules.Alerts.confidences", lambda *_: {"a cat": next(confidences)}
    )
    session = Session(smol, alerts=["a cat"], archive=False)
    events = feed(session, [0, 1])
    session.save(tmp_path / "a.tide")
    events += feed(Session.load(tmp_path / "a.tide", smol), [1] * (rest - 1) + [2])
    assert [alert.t for alert in named(events, "alert")] == fired


def test_an_alert_is_judged_on_the_present_alone_and_leaves_the_memory_alone(model, monkeypatch):
    monkeypatch.setattr("tide_edge.alerts.rules.FIRES", 0)
    monkeypatch.setattr("tide_edge.alerts.rules._ENDS", 2)  # so every other picture fires

    def run(seeds, alerts):
        session = Session(model, alerts=alerts, every_frame=True)
        fired = [
            a.confidence for a in named(feed(session, seeds), "alert") if a.condition == "a cat"
        ]
        return fired, session.logits("Why?")

    fired, logits = run([1, 2, 3], ["a cat"])
    assert fired[0] != fired[1] == pytest.approx(run([7, 8, 3], ["a dog", "a cat"])[0][1], abs=0.01)
    assert np.array_equal(logits, run([1, 2, 3], [])[1])


@pytest.mark.real
def test_the_real_model_raises_both_alerts_while_it_writes_long_answers(real):
    """`scripts/benchmarks/busy_alerts.py` measures how late they are."""
    session, queue = Session(real, alerts=["a red ball"], max_tokens=2000), Feed()
    told = []
    session.subscribe(told.append)
    with pytest.MonkeyPatch.context() as patch, watching(session, queue) as events:
        patch.setattr(real.vocabulary, "ends_turn", set())
        queue.put(demo_video.field(9), time=0)
        wait_until(lambda: events, 300)
        for first in (1, 4):
            pieces = session.ask_stream("Write a long story about this place.")
            for second, at in enumerate((2, 3, 9), first):
                queue.put(demo_video.field(at), time=second)
                wait_until(lambda second=second: session.time == second, 300)
            pieces.cancel()
            list(pieces)
    order = [event.event for event in told if event.event in ("question", "alert", "answer")]
    assert order == ["question", "alert", "answer"] * 2
    assert [alert.t for alert in named(events, "alert")] == [1, 4]


def test_every_repeats_the_questions(records, video):
    lines = records("run", video, *using(), "-q", "What?", "--every", "4s")
    assert [answer["t"] for answer in only(lines, "answer")] == [4, 8, 11]


def test_stdin_is_a_source_and_loses_nothing_while_it_is_ahead_of_the_clock(tmp_path):
    data = write_media(
        tmp_path / "a.ts", map(noise, range(150)), 25, codec="mpeg2video"
    ).read_bytes()
    command = [*PROGRAM, "run", "-", *using(), "--json", "--ask-at", "2", "Now?"]
    out = subprocess.run(command, input=data, capture_output=True, check=True).stdout.decode()
    assert '"answer", "t": 2.0' in out
    assert out.count('"event": "unit"') == 6


@contextlib.contextmanager
def serving(handler):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://keeper:s3cret@127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def test_http_gives_a_file_once_and_reopens_a_stream_with_no_password_shown(
    cli, tmp_path, monkeypatch
):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    data = write_media(
        tmp_path / "a.ts", map(noise, range(25)), 25, codec="mpeg2video"
    ).read_bytes()

    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            if not self.path.startswith("/live"):
                return super().do_GET()
            self.send_response(200)
            self.end_headers()
            return self.wfile.write(data)

        def log_message(self, *_):
            pass

    files = ["--save", tmp_path / "a.tide", "--report", tmp_path / "a.html", "--json", "--verbose"]
    with serving(functools.partial(Handler, directory=tmp_path)) as site:
        live = cli("run", f"{site}/live?token=s3cret", *using(), "--end", 3, *files)
        written = (tmp_path / "a.tide").read_bytes() + (tmp_path / "a.html").read_bytes()
        once = cli("run", f"{site}/a.ts", *using(), *files)
        missing, misplaced = cli("run", f"{site}/none"), cli("run", "a.ts", f"{site}/a.ts")
    assert (live[0], once[0]) == (0, 0)
    assert "is back" in live[1]
    assert "lost" not in once[1]
    assert_refused(missing, "404")
    assert "s3cret" not in repr([live, once, missing, misplaced])
    assert b"s3cret" not in written + (tmp_path / "a.tide").read_bytes()


def test_motion_jpeg_over_http_has_no_timestamps_so_it_takes_the_clocks(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    jpeg = cv2.imencode(".jpg", noise(0))[1].tobytes()
    part = b"--x\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n" % (
        len(jpeg),
        jpeg,
    )

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=x")
            self.end_headers()
            with contextlib.suppress(OSError):
                for _ in range(8):  # which at FFmpeg's guess of 25 a second would be 0.3 s
                    self.wfile.write(part)
                    time.sleep(0.2)

    with serving(Handler) as site:
        assert read(f"{site}/camera", fps=4)[-1].time >= 1


@given(
    st.text("ab@:#%?", max_size=8), st.sampled_from(["", "/live", "/x?k=Z", "/u=a&password=Z.sdp"])
)
def test_no_password_survives_redaction(extra, path):
    shown = redacted(f"rtsp://me:Z{extra}Z@camera:554{path}")
    assert "Z" not in shown
    assert shown.startswith("rtsp://camera:554")


def test_a_camera_that_drops_is_reopened_and_time_goes_on(smol, tmp_path):
    session = Session(smol, fps=4)
    short = write_media(tmp_path / "a.mp4", map(noise, range(4)), 8)
    events = list(session.stream(Camera(short), end=2))
    assert [w.message.split()[0] for w in named(events, "warning")][:2] == ["lost", "camera"]
    times = [unit.t0 for unit in named(events, "unit")]
    assert times == sorted(set(times))
    assert times[-1] > 0.7


def test_the_microphone_is_resampled_and_joins_the_frames(minicpm, video, monkeypatch):
    class Stream:
        samplerate, start, close = 48000.0, Mock(), Mock()

        def read(self, count):
            time.sleep(count / self.samplerate)
            return hiss(0, count)[:, None], False

    portaudio = Mock(InputStream=lambda **_: Stream(), PortAudioError=OSError)
    monkeypatch.setitem(sys.modules, "sounddevice", portaudio)
    session = Session(minicpm)
    deque(session.stream(Camera(video, microphone=True), end=2), 0)
    kinds = session.context.ledger.cells["kind"].tolist()
    assert (kinds.count(1) >= 16, 10 <= kinds.count(3) <= 21) == (True, True)

    portaudio.InputStream = Mock(side_effect=OSError("no device"))
    with pytest.raises(InputError, match="leave out --mic"):
        Camera(video, microphone=True)
