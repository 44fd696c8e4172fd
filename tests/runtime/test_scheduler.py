"""How sessions, streams and answers share a model."""

import contextlib
import gc
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

from tests.conftest import load_test_model
from tests.footage import feed, named, noise, wait_until, watching
from tide_edge import EngineError, Feed, InputError, Session
from tide_edge.alerts.rules import Alerts
from tide_edge.engine.kv_cache import KVCache
from tide_edge.retention import Signal
from tide_edge.runtime import scheduler
from tide_edge.runtime.jobs import Step, Work
from tide_edge.runtime.lane import Lane
from tide_edge.runtime.live import Live
from tide_edge.runtime.segment_queue import MOST_WAITING

pytestmark = pytest.mark.usefixtures("whole_pictures")


def shares(monkeypatch, jobs, seconds=60, *, live=False):
    """Run endless jobs of (kind, seconds a step) by a made-up clock; return each one's share."""
    now, used, shared = [0.0], [0.0] * len(jobs), scheduler.Scheduler()
    monkeypatch.setattr(scheduler, "perf_counter", lambda: now[0])
    monkeypatch.setattr(scheduler, "_LINGER", 0)

    def steps(index, work, cost):
        while now[0] < seconds:
            yield Step(work)
            now[0] += cost
            used[index] += cost

    lanes = [Lane(shared) for _ in jobs]
    with shared.changed:
        running = [
            lane.submit(steps(n, *jobs[n]), in_background=live and jobs[n][0] is Work.STREAM)
            for n, lane in enumerate(lanes)
        ]
    for lane, job in zip(lanes, running, strict=True):
        lane.result_of(job)
    shared.stop()
    return [one / sum(used) for one in used]


def test_streams_get_equal_time_however_long_their_steps(monkeypatch):
    jobs = [(Work.STREAM, cost) for cost in (0.01, 0.1, 0.5, 1)]
    assert shares(monkeypatch, jobs) == pytest.approx([0.25] * 4, abs=0.03)


def test_answers_get_two_fifths_of_the_time_beside_streams_however_many_there_are(monkeypatch):
    jobs = [(Work.STREAM, 1), (Work.ANSWER, 0.03), (Work.ANSWER, 0.01)]
    assert shares(monkeypatch, jobs) == pytest.approx([0.6, 0.2, 0.2], abs=0.03)


def test_answers_give_way_to_several_cameras_but_not_to_several_recordings(monkeypatch):
    jobs = [(Work.ANSWER, 0.03), *[(Work.STREAM, 1)] * 4]
    assert shares(monkeypatch, jobs)[0] == pytest.approx(2 / 5, abs=0.03)
    assert shares(monkeypatch, jobs, live=True)[0] == pytest.approx(1 / 7, abs=0.03)


def test_alerts_go_first_and_leave_a_quarter_of_the_time(monkeypatch):
    jobs = [(Work.ALERT, 0.5), (Work.ALERT, 0.2), (Work.STREAM, 0.1), (Work.ANSWER, 0.03)]
    assert shares(monkeypatch, jobs, 200) == pytest.approx([0.375, 0.375, 0.15, 0.1], abs=0.015)


def longest_wait(monkeypatch, rivals):
    """Return the most seconds between two steps of a busy stream. `rivals` adds the other jobs."""
    now, times, shared = [0.0], [], scheduler.Scheduler()
    monkeypatch.setattr(scheduler, "perf_counter", lambda: now[0])
    monkeypatch.setattr(scheduler, "_LINGER", 0)

    def steps(work, since=0, log=None):
        while now[0] < 200:
            yield Step(work, when=lambda: now[0] >= since)
            now[0] += 1
            log is None or log.append(now[0])

    own, others = Lane(shared), [Lane(shared) for _ in range(3)]
    with shared.changed:
        job = own.submit(steps(Work.STREAM, log=times), in_background=True)
        rivals(own, others, steps)
    own.result_of(job)
    shared.stop()
    return np.diff(times).max()


def test_a_camera_that_was_quiet_for_long_does_not_then_shut_the_others_out(monkeypatch):
    def rivals(_, others, steps):
        others[0].submit(steps(Work.STREAM, since=100), in_background=True)

    assert longest_wait(monkeypatch, rivals) <= 5


def test_a_question_after_a_long_quiet_goes_ahead_of_a_camera_for_three_seconds(monkeypatch):
    def rivals(_, others, steps):
        others[0].submit(steps(Work.ANSWER, since=100))

    assert longest_wait(monkeypatch, rivals) == 3 + 1  # with the camera's own step


def test_a_camera_does_not_pay_for_the_answers_about_it(monkeypatch):
    def rivals(own, others, steps):
        own.submit(steps(Work.ANSWER))
        for lane in others:
            lane.submit(steps(Work.STREAM), in_background=True)

    assert longest_wait(monkeypatch, rivals) <= 8


@pytest.mark.skipif(sys.platform != "linux", reason="other systems' libraries start threads too")
def test_four_sessions_take_turns_with_the_threads_of_one():
    def watch(count):
        order, most, barrier = [], 0, threading.Barrier(4)

        def one(index):
            nonlocal most
            session = Session(model) if index < count else None
            barrier.wait()
            for seed in range(12 if session else 0):
                session.push(noise(seed))
                order.append(index)
                most = max(most, psutil.Process().num_threads())
            barrier.wait()

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(one, range(4)))
        return order, most

    with load_test_model("smolvlm2-small", threads=2) as model:
        (_, with_one), (order, with_four) = watch(1), watch(4)
    assert with_four <= with_one
    assert min(order[:32].count(index) for index in range(4)) >= 3


@pytest.fixture
def endless(smol, monkeypatch):
    """Answers go on until they are cancelled, at a pace that the session's cells can bear."""
    predict = KVCache.predict

    def slow(*arguments):
        threading.Event().wait(0.005)
        return predict(*arguments)

    monkeypatch.setattr(KVCache, "predict", slow)
    monkeypatch.setattr(smol.vocabulary, "ends_turn", set())
    with Session(smol, max_tokens=20_000, budget=8000) as session:
        yield session


def is_cat_at(monkeypatch, *times):
    monkeypatch.setattr(Alerts, "confidences", lambda _, s: {"a cat": float(s.t0 in times)})


@pytest.mark.usefixtures("ungated")
def test_frames_are_judged_during_an_answer_and_stored_after_it(smol, endless, monkeypatch):
    is_cat_at(monkeypatch, 1, 2, 5)
    session, queue, told = endless, Feed(), []
    session.add_alert("a cat")
    session.subscribe(told.append)
    with watching(session, queue) as events:
        queue.put(noise(0), time=0)
        wait_until(lambda: events)
        pieces = session.ask_stream("What is there?")
        for second in range(1, 7):
            queue.put(noise(second), time=second)
            wait_until(lambda second=second: session.time == second)
        wait_until(lambda: len(named(events, "alert")) == 2)
        assert not named(told, "answer")
        pieces.cancel()
        assert (
            "".join(pieces) == pieces.answer.text == "".join(p.text for p in named(told, "piece"))
        )
    assert [alert.t for alert in named(events, "alert")] == [1, 5]
    assert [unit.t0 for unit in named(events, "unit")] == list(range(7))
    assert [e for e in told if e.event not in ("question", "piece", "answer")] == events
    assert all(session.frame_at(n)[0, 0].tolist() == noise(n)[0, 0].tolist() for n in range(7))
    unasked = Session(smol, max_tokens=20_000, budget=8000)
    feed(unasked, range(7))
    assert np.array_equal(session.logits("Why?"), unasked.logits("Why?"))


@pytest.mark.usefixtures("ungated")
def test_what_waits_for_an_answer_is_bounded_and_repeats_go_first(endless):
    session, queue = endless, Feed()
    with watching(session, queue) as events:
        queue.put(noise(0), time=0)
        wait_until(lambda: events)
        pieces = session.ask_stream("What is there?")
        for second in range(1, MOST_WAITING + 11):
            queue.put(noise(min(second, 5)), time=second)
            wait_until(lambda second=second: session.time == second)
        assert len(session._pipeline.queue.segments()) == MOST_WAITING
        pieces.cancel()
    assert [unit.t0 for unit in named(events, "unit")] == list(range(6))
    assert (named(events, "skip")[-1].t1, session.summary().dropped) == (MOST_WAITING + 11, 0)


def test_a_question_at_a_live_mark_is_about_the_mark_while_alerts_go_on(smol, monkeypatch):
    is_cat_at(monkeypatch, 2)
    session, queue, events = Session(smol, alerts=["a cat"]), Feed(), []
    queue.put(noise(0), time=0)
    queue.put(noise(1), time=1)
    for event in session.stream(queue, marks=[0.5]):
        events.append(event)
        if event.event == "mark":
            queue.put(noise(2), time=2)
            wait_until(lambda: named(session._lane.events.unread.copy(), "alert"))
            at_mark = session.logits("Why?")
            queue.close()
    assert [event.event for event in events] == ["unit", "mark", "alert", "unit", "unit"]
    stopped = Session(smol)
    stopped.push(noise(0)), stopped.push(time=0.5)
    assert np.array_equal(at_mark, stopped.logits("Why?"))


def test_clearing_at_a_live_mark_forgets_its_moment_and_does_not_repeat_the_mark(qwen):
    session, queue, marks = Session(qwen), Feed(), 0
    queue.put(noise(0), time=0)  # half of a pair, which the mark holds for a question
    queue.put(noise(1), time=1)
    for event in session.stream(queue, marks=[0.25]):
        if event.event == "mark":
            marks += 1
            if marks == 1:
                session.clear()
                at_mark = session.logits("Why?")
            queue.close()
    blind = Session(qwen)
    blind.push(time=0.25)
    assert marks == 1
    assert np.array_equal(at_mark, blind.logits("Why?"))


@pytest.mark.parametrize("earlier", [[], [0]])
def test_code_waits_for_a_record_that_is_far_behind_and_not_for_the_model(
    smol, monkeypatch, earlier
):
    session, queue = Session(smol, max_tokens=2), Feed()
    perceiver, is_asked = session._pipeline.perceiver, threading.Event()
    take, await_record = perceiver.take, Live.await_record
    monkeypatch.setattr(Live, "await_record", lambda live: (is_asked.set(), await_record(live)))
    monkeypatch.setattr(Live, "catch_up", lambda _: pytest.fail("it waited for the model"))
    with watching(session, queue):
        wait_until(lambda: session.feed)
        for time in earlier:
            queue.put(noise(time), time=time)
            wait_until(lambda: perceiver.reached and not session._streamer.live.ingest.is_behind(0))
        monkeypatch.setattr(perceiver, "take", lambda *given: (is_asked.wait(5), take(*given))[1])
        queue.put(noise(5), time=5)
        assert session.ask("Were there any alerts?").t >= 5


def test_a_second_question_does_not_abort_the_first_ones_catching_up(smol, monkeypatch):
    session, queue, encode = Session(smol, max_tokens=2), Feed(), smol.encode
    is_catching_up = threading.Event()

    def slow_encode(frames):
        if not is_catching_up.is_set():
            queue.put(noise(9), time=9)  # a newer frame, for which a question would interrupt
            is_catching_up.set()
            wait_until(lambda: len(session._lane._queue) == 2)
        return encode(frames)

    with watching(session, queue), ThreadPoolExecutor(1) as pool:
        wait_until(lambda: session.feed)
        monkeypatch.setattr(smol, "encode", slow_encode)
        with smol.scheduler.changed:  # so that the question comes before the stream gets the frame
            queue.put(noise(5), time=5)
            second = pool.submit(lambda: is_catching_up.wait(60) and session.ask("And now?"))
            first = session.ask("What now?")
        assert first.t in (5, 9)  # the stream may take the newer frame before the answer begins
        assert second.result(60).t == 9
    assert session.summary().dropped == 0


@pytest.mark.parametrize("streams", [False, True])
def test_remembering_an_answer_swallows_no_event_of_the_waiting_unit(qwen, monkeypatch, streams):
    is_cat_at(monkeypatch, 0)
    session = Session(qwen, alerts=["a cat"], max_tokens=2)
    assert session.push(noise(0)) == []  # half of a pair
    if streams:
        pieces = session.ask_stream("Why?", remember=True)
        list(pieces)
        events = session.push() + pieces.events
    else:
        session.ask("Why?", remember=True)
        events = session.push()
    assert [event.event for event in events] == ["unit", "alert", "unit"]


def test_closing_a_model_while_threads_make_sessions_is_safe():
    for delay in range(12):
        model, made = load_test_model("smolvlm2-small"), []

        def make(model=model, made=made):
            with pytest.raises(InputError, match="closed"):
                while True:
                    made.append(Session(model))

        with ThreadPoolExecutor(2) as pool:
            makers = [pool.submit(make) for _ in range(2)]
            threading.Event().wait(delay / 500)
            model.close()
            [maker.result(60) for maker in makers]
        assert all(session.closed for session in made)


def test_a_model_that_is_dropped_frees_itself_and_its_thread():
    before, model = set(threading.enumerate()), load_test_model("smolvlm2-small")
    (thread,), alive = set(threading.enumerate()) - before, weakref.ref(model)
    session = Session(model, max_tokens=2)
    session.push(noise(0)), session.ask("Why?")
    del model, session
    wait_until(lambda: gc.collect() is not None and alive() is None)
    thread.join(60)
    assert not thread.is_alive()


def test_a_signal_that_uses_its_session_gets_an_error_and_no_deadlock(smol):
    class Curious(Signal):
        def score(self, arrival):
            return session.ask("Why?").tokens

    session = Session(smol, signal=Curious())
    with pytest.raises(EngineError, match="from a policy or signal"):
        session.push(noise(0))


def test_a_pause_holds_other_threads_off_and_lets_its_own_thread_work(smol):
    session = Session(smol, max_tokens=2)
    with ThreadPoolExecutor(1) as pool, contextlib.ExitStack() as stack:
        stack.enter_context(session.paused())
        pushing = pool.submit(session.push, noise(1))
        wait_until(lambda: not session._lane.is_idle)
        assert session.push(noise(0))[0].t0 == 0
        assert session.ask("Why?").t == 0
        stack.close()
        assert pushing.result(60)[0].t0 == 1
