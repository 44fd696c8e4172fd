"""Whatever is interrupted, and wherever, the result is that of an unbroken run."""

import dataclasses
import random
import threading

import numpy as np
import pytest

from tests.footage import Listener, hiss, named, noise, wait_until, watching, write_media
from tide_edge import EngineError, Feed, Session, Source
from tide_edge.alerts.rules import Alerts
from tide_edge.engine.audio_encoder import AudioEncoder
from tide_edge.engine.interrupt import is_interrupted
from tide_edge.engine.kv_cache import KVCache
from tide_edge.engine.weights import Weights
from tide_edge.runtime.pipeline import Pipeline

pytestmark = pytest.mark.usefixtures("whole_pictures")
# Every call of the pipeline into the native library that takes any time.
CALLS = [
    (Weights, "encode"),
    (AudioEncoder, "_run"),
    (KVCache, "_append"),
    (KVCache, "keep"),
    (Listener, "probabilities"),
    (Listener, "transcribe"),
]
SECONDS = 9


class Saboteur:
    """Raises the session's interrupt at the start of each call that `is_chosen`.

    That is given the call's number in the whole run, and its number in its step. A step that
    follows an interrupted one is left alone, so that the run gets on.
    """

    def __init__(self, monkeypatch):
        self.aim(None)
        self.on_interrupt, step = lambda: None, Pipeline.step

        def counted_step(*arguments):
            self._in_step, self._spares, self._has_struck = 0, self._has_struck, False
            step(*arguments)

        monkeypatch.setattr(Pipeline, "step", counted_step)
        for owner, name in CALLS:
            monkeypatch.setattr(owner, name, self._wrapped(getattr(owner, name), name))

    def aim(self, session, is_chosen=lambda *_: False):
        self._session, self._is_chosen, self._has_struck = session, is_chosen, False
        self.calls, self.most_in_step = [], 0

    def _wrapped(self, function, name):
        def call(instance, *arguments):
            if self._session:
                if not self._spares and self._is_chosen(len(self.calls), self._in_step):
                    self._has_struck = True
                    self._session._lane.interrupt.set()
                    self.on_interrupt()
                self.calls.append(name)
                self._in_step += 1
                self.most_in_step = max(self.most_in_step, self._in_step)
            if isinstance(instance, Listener) and is_interrupted():  # as the real models do
                raise EngineError("interrupted")
            return function(instance, *arguments)

        return call


@pytest.fixture(params=["smol", "qwen", "omni", "minicpm"])
def any_model(request, monkeypatch):
    model, listener = request.getfixturevalue(request.param), Listener()
    monkeypatch.setattr("tide_edge.encoding.speech.SpeechDetector", lambda _: listener)
    monkeypatch.setattr(model.speech_models, "get", lambda *_: listener)
    monkeypatch.setattr("tide_edge.alerts.rules.FIRES", 0)
    monkeypatch.setattr("tide_edge.alerts.rules._ENDS", 2)  # so every other judgement fires
    return model


def sound():
    return np.concatenate([hiss(n, 16000) * (n in (0, 1, 6)) for n in range(SECONDS)])


def new_session(model):
    budget = 2 * model.family.largest_unit(model.family.fps) + 60
    return Session(model, budget=budget, alerts=["a cat", "a dog"], max_tokens=2)


def outcome(session, events):
    """All that a run gives, less its timings."""
    records = [dataclasses.asdict(event) | {"event": event.event} for event in events]
    timeless = [{k: v for k, v in r.items() if not k.endswith("ms")} for r in records]
    return timeless, session.logits("Why?").tolist()


def pushed(model, saboteur, is_chosen):
    """Return the outcome, the calls that were made, and the most that one step made."""
    session, fps, events = new_session(model), round(model.family.fps), []
    saboteur.aim(session, is_chosen)
    for index, part in enumerate(np.split(sound(), SECONDS * fps)):
        second, text = index // fps, "Look." if index % 4 == 2 else None
        events += session.push(noise(min(second, 3) if second < 6 else second), part, text)
    counts = saboteur.calls, saboteur.most_in_step
    saboteur.aim(None)
    return outcome(session, events), *counts


def test_an_interrupt_at_every_step_changes_no_unit_alert_or_logit(any_model, monkeypatch):
    saboteur = Saboteur(monkeypatch)
    wanted, calls, most = pushed(any_model, saboteur, lambda *_: False)
    assert {"unit", "alert", "evict"} <= {record["event"] for record in wanted[0]}
    assert {"encode", "_append", "keep"} <= set(calls)
    assert "transcribe" in calls or "_run" in calls

    retried = 0
    for place in range(most):  # every step is interrupted at its first call, then its second, ...
        got, made, _ = pushed(any_model, saboteur, lambda _, n, place=place: n == place)
        assert got == wanted, place
        retried += len(made) - len(calls)
    assert retried > len(calls)
    for seed in range(2):
        rng = random.Random(seed)
        assert pushed(any_model, saboteur, lambda *_, rng=rng: rng.random() < 0.3)[0] == wanted


def until_ctrl_c(session, source, saboteur, at, path):
    """Stream, and at call `at` do what the command line does on Ctrl-C. Return the events."""
    published, before = [], []
    session._lane.events.announce = published.append

    def save():
        with session.paused():
            session.save(path)
            before.extend(published)

    def press():
        thread.start()
        wait_until(lambda: any(job.is_urgent for job in session._lane._queue))

    thread, saboteur.on_interrupt = threading.Thread(target=save), press
    saboteur.aim(session, lambda n, _: n == at)
    for _ in session.stream(source):
        if thread.ident:
            break
    thread.join()
    saboteur.aim(None)
    return before


def test_ctrl_c_anywhere_and_resuming_equals_an_unbroken_run(any_model, monkeypatch, tmp_path):
    frames = (noise(index // 2) for index in range(2 * SECONDS))
    film = write_media(tmp_path / "a.mkv", frames, 2, sound())
    (words := tmp_path / "a.srt").write_text("1\n00:00:02,200 --> 00:00:03,000\nLook.\n")
    saboteur, saved, rng = Saboteur(monkeypatch), tmp_path / "a.tide", random.Random(0)

    def source():
        return Source(film, subtitles=words if any_model.family.unit_seconds else False)

    saboteur.aim(session := new_session(any_model))
    events, calls = list(session.stream(source())), saboteur.calls
    saboteur.aim(None)
    wanted = outcome(session, events)
    for name in sorted(set(calls)):
        places = [at for at, call in enumerate(calls) if call == name]
        for at in rng.sample(places, 4 if name == "_append" else 1):
            before = until_ctrl_c(new_session(any_model), source(), saboteur, at, saved)
            resumed = Session.load(saved, any_model)
            assert outcome(resumed, before + list(resumed.stream(source()))) == wanted, (at, name)


def test_a_question_during_the_judging_of_an_alert_loses_neither_alert_nor_frame(smol, monkeypatch):
    session, queue = Session(smol, alerts=["a cat"], max_tokens=2), Feed()
    is_judging, real = threading.Event(), Alerts.confidences

    def confidences(alerts, segment):
        if not is_judging.is_set():
            is_judging.set()
            wait_until(lambda: not session._lane.is_idle)
        real(alerts, segment)
        return {"a cat": float(segment.t0 == 0)}

    monkeypatch.setattr(Alerts, "confidences", confidences)
    with watching(session, queue) as events:
        queue.put(noise(0), time=0)
        assert is_judging.wait(60)
        queue.put(noise(1), time=1)
        assert session.ask("What now?").t == 1
    assert [alert.t for alert in named(events, "alert")] == [0]
    assert (len(named(events, "unit")), session.summary().dropped) == (2, 0)
