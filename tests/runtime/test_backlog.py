"""What waits for the model: late, never lost, and bounded."""

import threading

import av
import pytest

from tests.colours import raise_alerts_by_colour, scene
from tests.footage import Listener, hiss, named, noise, wait_until, watching, write_media
from tests.glossary import know_synonyms
from tide_edge import Feed, GapEvent, Session
from tide_edge.alerts.rules import Alerts
from tide_edge.perception.observer import Observer
from tide_edge.sources.frames import Frame
from tide_edge.sources.live.capture import Capture, Pace

pytestmark = pytest.mark.usefixtures("whole_pictures")


@pytest.fixture
def stuck(monkeypatch, checks):
    """While this is set, the vision encoder waits."""
    raise_alerts_by_colour(monkeypatch, (flag := threading.Event()).is_set)
    yield flag
    flag.clear()


def day(second):
    return scene(*["red"] * (second % 10 in (4, 5, 6)), shift=second % 2 * 12)


def put_all(session, feed, seconds, **more):
    for second in seconds:
        feed.put(day(second), time=second, **more)
        wait_until(lambda: session._pipeline.perceiver.time >= second)  # noqa: B023


def alerts_in(events):
    return [(event.event, event.t) for event in events if event.event.startswith("alert")]


def test_a_backlog_raises_the_alerts_of_a_model_that_keeps_up_and_holds_few_frames(smol, stuck):
    prompt, late = (Session(smol, alerts=["a red box"], budget=200) for _ in range(2))
    wanted = alerts_in(e for second in range(200) for e in prompt.push(day(second), time=second))
    stuck.set()
    with watching(late, feed := Feed()) as events:
        put_all(late, feed, range(200))
        backlog = late._pipeline.backlog
        assert len(backlog) > 190 and sum(slot.entry is not None for slot in backlog._slots) <= 4
        stuck.clear()
    assert len(wanted) == 40 and alerts_in(events) == wanted
    assert (late.summary().dropped, late.archive.gaps()) == (0, [])
    assert late.summary().units == prompt.summary().units
    assert late.archive.database.value("SELECT count(*) FROM backlog") <= 1


@pytest.mark.usefixtures("ungated")
def test_a_frame_that_waited_on_the_disk_is_judged_to_the_bit_as_one_that_did_not(
    model, monkeypatch
):
    judged, confidences = [], Alerts.confidences
    monkeypatch.setattr(
        Alerts, "confidences", lambda *a: judged.append(confidences(*a)) or judged[-1]
    )
    for in_memory in (4, 0):
        monkeypatch.setattr("tide_edge.runtime.backlog._FRAMES_IN_MEMORY", in_memory)
        with watching(session := Session(model, fps=1, alerts=["a cat"]), feed := Feed()):
            for second in range(4):
                feed.put(noise(second, 300, 500), time=second)
                wait_until(lambda: session.time == second)  # noqa: B023
    half = len(judged) // 2
    assert half > 1 and judged[:half] == judged[half:]


def test_a_question_discards_no_frame_and_does_not_wait_for_a_long_backlog(smol, stuck):
    session = Session(smol, budget=200)
    stuck.set()
    with watching(session, feed := Feed()):
        put_all(session, feed, range(100))
        threading.Thread(
            target=lambda: (wait_until(lambda: not session._lane.is_idle), stuck.clear())
        ).start()
        session.subscribe(lambda event: event.event == "question" and times.append(session.time))
        times = []
        answer = session.ask("How often did a red box come?")
        assert answer.text.startswith("10 times") and answer.t == 99 and times[0] < 90
    assert (session.summary().dropped, session.time) == (0, 99)


def test_past_its_bound_the_model_misses_the_oldest_and_the_record_none(smol, stuck, monkeypatch):
    monkeypatch.setattr("tide_edge.runtime.backlog.LONGEST", 30)
    session = Session(smol, alerts=["a red box"], budget=200)
    stuck.set()
    with watching(session, feed := Feed()) as events:
        put_all(session, feed, range(100))
        waiting = len(session._pipeline.backlog)
        stuck.clear()
    assert waiting <= 31
    assert [alert.t for alert in named(events, "alert")] == [74, 84, 94]
    assert sum(drop.frames for drop in named(events, "drop")) == session.summary().dropped >= 67
    assert session.ask("How often did a red box come?").text.startswith("10 times")


def test_sound_waits_on_the_disk_and_what_is_not_yet_heard_is_not_denied(smol, stuck, monkeypatch):
    monkeypatch.setattr("tide_edge.encoding.speech.SpeechDetector", lambda _: Listener())
    monkeypatch.setattr(smol.speech_models, "get", lambda *_: Listener())
    know_synonyms(monkeypatch)
    session = Session(smol, budget=200)
    stuck.set()
    with watching(session, feed := Feed()):
        for second in range(120):
            put_all(session, feed, [second], audio=hiss(0, 16000) * (second % 20 == 10))
        threading.Thread(
            target=lambda: (wait_until(lambda: not session._lane.is_idle), stuck.clear())
        ).start()
        answer = session.ask("Did anyone mention football?")
        assert answer.text.startswith("I do not know") and answer.gaps[0].cause == "not yet heard"
    assert [round(words.time) for words in session.archive.words()] == list(range(10, 120, 20))
    assert session.ask("Did anyone mention football?").text.startswith("No.")


def test_frames_that_perception_itself_drops_are_a_gap_that_no_visit_spans(
    smol, checks, monkeypatch
):
    monkeypatch.setattr("tide_edge.runtime.streamer._FEED_BYTES", 0)
    may_look, look, session = threading.Event(), Observer.look, Session(smol)
    monkeypatch.setattr(Observer, "look", lambda *a, **k: may_look.wait(60) and look(*a, **k))
    with watching(session, feed := Feed()):
        feed.put(scene("red"), time=0)
        wait_until(lambda: session.feed and not feed.has_frame)
        for second in range(1, 9):
            feed.put(scene("red"), time=second)
        may_look.set()
    answer = session.ask("How often did a red box come?")
    assert answer.gaps and {gap.cause for gap in answer.gaps} == {"dropped"}
    assert sum(gap.t1 - gap.t0 for gap in answer.gaps) == session.summary().dropped == 6
    assert len(answer.evidence) == len(answer.gaps) + 1


@pytest.mark.parametrize("archive", [True, False])
def test_a_feed_that_falls_silent_has_no_present_and_one_that_was_only_late_has_no_gap(
    smol, archive, monkeypatch
):
    monkeypatch.setattr("tide_edge.runtime.ingest.STALL", 0.5)
    session = Session(smol, fps=4, archive=archive)
    with watching(session, feed := Feed()) as events:
        wait_until(lambda: session.feed)
        assert "Nothing has come" in session.ask("Who is there?").text
        feed.put(noise(0), time=0)
        wait_until(lambda: session.outage)
        answer = session.ask("Is anyone there now?")
        assert answer.text.startswith("I do not know") and answer.gaps[0].cause == "stalled"
        opening = "I do not know" if archive else "From what I saw"
        assert session.ask("Wer war da?", max_tokens=30).text.startswith(opening)
        assert session.ask("Write a poem.", max_tokens=30).text.startswith("From what I saw")
        feed.put(noise(1), time=0.25)
    assert named(events, "gap") == [] and (not archive or session.archive.gaps() == [])


@pytest.mark.parametrize(
    ("stamps", "wanted"),
    [
        ([0, 1, 2, 3, 4], [0, 1, 11, 12, 13]),  # its clock stood still
        ([0, 1, 2, 12, 13], [0, 1, 2, 12, 13]),  # the decoder had one more from before
    ],
)
def test_frames_after_a_stall_get_the_time_at_which_they_were_taken(monkeypatch, stamps, wanted):
    now = [0]
    monkeypatch.setattr("tide_edge.sources.live.capture.monotonic", lambda: now[0])

    def read():
        for now[0], stamp in zip([0, 1, 11, 12, 13], stamps, strict=True):
            yield Frame(stamp, noise(0))

    capture = Capture("a camera", None, Pace.OWN, reopens=True, patience=5)
    assert [frame.time for frame in capture._through_stalls(read())] == wanted


def test_what_a_damaged_recording_lacks_is_a_gap(smol, tmp_path):
    video = write_media(
        tmp_path / "a.mp4", map(noise, range(40)), 2, options={"movflags": "faststart"}
    )
    with av.open(video) as whole:
        packets = [(one.pos, one.size) for one in whole.demux() if one.size]
    data = bytearray(video.read_bytes()[: packets[30][0]])
    for start, size in packets[10:18]:
        data[start : start + size] = b"\xff" * size
    video.write_bytes(data)
    with Session(smol) as session:
        events = list(session.stream(video))
        wanted = [GapEvent(6, 9, "damaged"), GapEvent(15, 20, "damaged")]
        assert named(events, "gap") == session.ask("Did a cat come?").gaps == wanted
