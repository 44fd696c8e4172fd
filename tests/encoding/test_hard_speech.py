"""Speech as it is really recorded: in two languages, out of phase, very quiet, and misheard."""

from unittest.mock import Mock

import numpy as np
import pytest
import soundfile

from tests.commands import only, using
from tests.footage import Listener, hiss, named
from tests.voices import german, jfk, samples_of, write_film
from tide_edge import DownloadError, Session
from tide_edge.encoding.languages import by_language
from tide_edge.encoding.loops import without_loops
from tide_edge.engine.whisper import Heard
from tide_edge.hub.speech_models import SpeechModels
from tide_edge.sources.sound import as_pcm

ASK_NOT = "what your country can do for you"


@pytest.fixture
def heard(records, users_home):
    def run(path, *flags):
        return [
            one["text"].lower() for one in only(records("run", path, *using(), *flags), "words")
        ]

    return run


def is_german(text):
    return "morgen" in text and "vor der" in text


@pytest.mark.real
@pytest.mark.parametrize("pause", [0.6, 3])
def test_a_change_of_language(heard, tmp_path, pause):
    gap = np.zeros(round(16000 * pause))
    soundfile.write(tmp_path / "a.wav", np.concatenate([jfk()[48000:128000], gap, german()]), 16000)
    first, second = heard(tmp_path / "a.wav")
    assert ASK_NOT in first and is_german(second)


@pytest.mark.real
@pytest.mark.parametrize("gains", [(1, -1), (-0.9, 1), (0.004,), (0.004, -0.004)])
def test_channels_out_of_phase_and_speech_at_minus_50_db(heard, tmp_path, gains):
    soundfile.write(tmp_path / "a.wav", np.outer(jfk(), gains), 16000)
    assert ASK_NOT in " ".join(heard(tmp_path / "a.wav"))


@pytest.mark.real
def test_the_track_in_the_language_is_heard_and_not_a_drones_figures(heard, tmp_path):
    sounds = [(german(), {"language": "ger", "flags": "default"}), (jfk(), {"language": "eng"})]
    figures = [(t, t + 1, f"ISO 100 SS 1/{t} F2.8") for t in range(11)]
    film = write_film(tmp_path / "a.mkv", 11, sounds, [(figures, {})])
    assert ASK_NOT in " ".join(heard(film, "--language", "en"))
    assert is_german(" ".join(heard(film)))


@pytest.mark.parametrize(("first", "wanted"), [(("da", 0.6), ["de"]), (("en", 0.9), ["en", "de"])])
def test_a_phrase_is_parted_from_its_utterance_only_if_its_language_is_clear(first, wanted):
    spoken = np.concatenate([np.arange(30), np.arange(50, 120)])
    found = {(0, 100): ("de", 0.84), (0, 30): first, (30, 100): ("de", 0.9)}
    parts = by_language(spoken, lambda *part: Heard("", *found[part]))
    assert [one.language for _, one in parts] == wanted
    assert np.array_equal(np.concatenate([windows for windows, _ in parts]), spoken)


def test_or_if_the_utterance_as_a_whole_drops_it():
    spoken = np.concatenate([np.arange(30), np.arange(50, 120)])
    english, spanish = Heard("He was not there.", "en"), Heard("El paquete está aquí.", "es", 0.4)
    parts = by_language(spoken, lambda first, _: spanish if first else english)
    assert [one for _, one in parts] == [english, spanish]


def test_only_channels_that_would_cancel_are_inverted(tmp_path):
    one, other = hiss(0, 8000), hiss(7, 8000)
    for pair, wanted in (
        ([one, -one], 2 * one),
        ([one, other], one + other),
        ([0 * one, one], one),
    ):
        soundfile.write(tmp_path / "a.wav", np.transpose(pair), 16000, "FLOAT")
        assert samples_of(tmp_path / "a.wav") == pytest.approx(
            (wanted / 2**0.5).clip(-1, 1), abs=1e-4
        )
        assert as_pcm(np.transpose(pair)) == pytest.approx(wanted / 2)


def test_quiet_noise_is_not_raised_into_speech(smol, monkeypatch):
    monkeypatch.setattr(smol.speech_models, "get", Mock())
    session, rng = Session(smol), np.random.default_rng(0)
    hum = np.sin(np.arange(80000) * 2 * np.pi * 50 / 16000)
    for sound in (rng.standard_normal(80000), hum, hiss(0, 80000)):
        session.push(audio=np.pad(0.002 * sound, (0, 48000)))
    smol.speech_models.get.assert_not_called()


@pytest.mark.parametrize(
    ("text", "seconds", "is_cut", "wanted"),
    [
        ("The next day, " * 7 + "The next day.", 3, False, ""),
        ("He left. " + "and then he " * 9 + "and th", 9, True, "He left. and then he"),
        ("Well " + "I think so, " * 9 + "and you?", 20, False, "Well I think so, and you?"),
        ("好的" + "谢谢大家" * 12, 2, True, "好的谢谢大家"),
        ("No, no, no, no, no, no, no.", 3, False, None),
        ("Come on, come on, come on, come on!", 2, False, None),
        ("It costs 1000000 and the code is 7 7 7 7.", 1, True, None),
    ],
)
def test_loops_go_and_what_people_repeat_stays(text, seconds, is_cut, wanted):
    assert without_loops(text, seconds, is_cut=is_cut) == (text if wanted is None else wanted)


def utter(session):
    return session.push(audio=np.pad(hiss(0, 32000), (0, 48000)))


def test_a_loop_is_not_stored(smol, monkeypatch):
    whisper = Mock(transcribe=Mock(return_value=Heard("Thank you. " * 12, "en", is_cut=True)))
    monkeypatch.setattr("tide_edge.encoding.speech.SpeechDetector", lambda _: Listener())
    monkeypatch.setattr(smol.speech_models, "get", lambda *_: whisper)
    assert utter(Session(smol)) == []
    whisper.transcribe.assert_called_once()


def test_a_failed_download_is_tried_again_less_and_less_often(smol, monkeypatch):
    fetch, now = Mock(side_effect=DownloadError("offline")), [0]
    monkeypatch.setattr("tide_edge.encoding.speech.SpeechDetector", lambda _: Listener())
    monkeypatch.setattr("tide_edge.hub.speech_models.resolve_speech", fetch)
    monkeypatch.setattr("tide_edge.hub.speech_models.Whisper", lambda *_: Listener())
    monkeypatch.setattr("tide_edge.support.backoff.monotonic", lambda: now[0])
    monkeypatch.setattr(smol, "speech_models", SpeechModels(1))
    session = Session(smol)
    assert len(named([event for _ in range(5) for event in utter(session)], "warning")) == 1
    assert fetch.call_count == 2
    fetch.side_effect, now[0] = None, 11
    assert named(utter(session), "words")
