"""Speech as text: cutting utterances, with stand-ins, and then with the real models."""

import csv
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import numpy as np
import pytest

from scripts.benchmarks.speech import streamed, word_errors
from tests.footage import Listener, hiss, named, noise, wait_until, watching
from tests.voices import jfk, samples_of
from tide_edge import DownloadError, EngineError, Feed, MarkEvent, Session, Source
from tide_edge.engine.whisper import Whisper
from tide_edge.hub import catalogue, store
from tide_edge.hub.resolve import resolve_speech
from tide_edge.hub.speech_models import SpeechModels
from tide_edge.sources.demo_video import write_video


@pytest.fixture
def listener(smol, monkeypatch):
    listener = Listener()
    monkeypatch.setattr("tide_edge.encoding.speech.SpeechDetector", lambda _: listener)
    monkeypatch.setattr(smol.speech_models, "get", lambda *_: listener)
    return listener


def seconds_of(pattern):
    return [hiss(n, 16000) * (mark == "#") for n, mark in enumerate(pattern)]


def said(session, pattern):
    events = [e for sound in seconds_of(pattern) for e in session.push(noise(0), sound)]
    return [(round(words.t), words.text) for words in named(events, "words")]


def test_speech_is_transcribed_by_utterance_with_its_own_time_under_a_still_picture(smol, listener):
    assert said(Session(smol), "..##.##.....###.....") == [(2, "4.0"), (12, "3.0")]
    assert (listener.calls[0][1], listener.calls[-1][1]) == (None, "de")


def test_speech_without_a_pause_is_cut_to_fit_whisper_and_none_is_lost(smol, listener):
    words = said(Session(smol), "#" * 70 + ".....")
    assert sum(float(text) for _, text in words) == pytest.approx(70, abs=0.2)
    assert max(length for length, _ in listener.calls) <= 30


def test_a_question_hears_speech_in_progress_and_leaves_no_trace(smol, listener):
    def logits(sound, asks):
        session = Session(smol, max_tokens=2)
        session.push(noise(0), sound)
        during = session.logits("What was said?") if asks else None
        said(session, "#.....")
        return during, session.logits("And now?")

    during, after = logits(hiss(0, 16000), asks=True)
    assert not np.allclose(during, logits(np.zeros(16000), asks=True)[0])
    assert np.array_equal(after, logits(hiss(0, 16000), asks=False)[1])


def test_speech_in_progress_is_saved(smol, listener, tmp_path):
    session = Session(smol)
    said(session, ".##")
    session.save(tmp_path / "a.tide")
    assert said(Session.load(tmp_path / "a.tide", smol), "#.....") == [(1, "3.0")]


def test_silence_noise_and_music_fetch_no_model(smol, monkeypatch):
    monkeypatch.setattr(smol.speech_models, "get", Mock())
    time = np.arange(4 * 16000) / 16000
    notes = 220 * 2 ** (np.array([0, 4, 7, 12, 7, 4, 5, 9])[(time * 2).astype(int)] / 12)
    tune = sum(np.sin(2 * np.pi * notes * n * time) / n for n in (1, 2, 3)) * np.exp(
        -6 * (time % 0.5)
    )
    session = Session(smol, max_tokens=1)
    for sound in (np.zeros(32000), hiss(0, 32000), 0.3 * tune):
        assert session.push(audio=sound) == []
        session.ask("What was said?")
    smol.speech_models.get.assert_not_called()


def test_if_whisper_cannot_be_fetched_the_stream_goes_on_with_one_warning(smol, monkeypatch):
    monkeypatch.setattr("tide_edge.encoding.speech.SpeechDetector", lambda _: Listener())
    monkeypatch.setattr(
        "tide_edge.hub.speech_models.resolve_speech", Mock(side_effect=DownloadError("offline"))
    )
    monkeypatch.setattr(smol, "speech_models", SpeechModels(1))
    session = Session(smol)
    events = [e for sound in seconds_of("##....##....") for e in session.push(audio=sound)]
    assert [event.message for event in events] == ["speech is ignored: offline"]


@pytest.mark.parametrize("has_picture", [True, False])
@pytest.mark.parametrize("fault", ["missing", "fails", "detector"])
def test_speech_that_is_ignored_is_a_gap_and_never_denied(
    smol, listener, monkeypatch, fault, has_picture
):
    failure = Mock(side_effect=EngineError("out of memory"))
    if fault == "missing":
        monkeypatch.setattr(smol.speech_models, "get", lambda *_: None)
    else:
        monkeypatch.setattr(
            listener, "transcribe" if fault == "fails" else "probabilities", failure
        )
    session = Session(smol, max_tokens=20)
    for sound in seconds_of("..###....."):
        session.push(noise(0) if has_picture else None, sound)
    answer = session.ask("Did anyone mention the tide?")
    (gap,) = answer.gaps
    assert (gap.cause, round(gap.t0), round(gap.t1)) == ("not heard", 2, 5)
    assert answer.text.startswith("I do not know")
    if has_picture:
        assert session.archive.gap_at(3) is None


def test_without_an_archive_ignored_speech_is_a_gap_too(smol, listener, monkeypatch):
    monkeypatch.setattr(smol.speech_models, "get", lambda *_: None)
    session = Session(smol, archive=False, max_tokens=1)
    said(session, ".##....")
    assert [gap.cause for gap in session.ask("What was said?").gaps] == ["not heard"]


def warnings_on_speech(model):
    session = Session(model, max_tokens=1)
    events = session.push(noise(0), jfk()) + session.push(noise(1), np.zeros(48000))
    assert session.ask("What was said?").tokens
    assert named(events, "unit")
    return [event.message for event in named(events, "warning")]


@pytest.mark.parametrize("content", [b"", b"lmgg", b"<html>" * 100, b"lmgg" + b"\xff" * 999])
def test_a_damaged_whisper_gives_one_warning_and_the_stream_goes_on(smol, monkeypatch, content):
    monkeypatch.setattr(smol, "speech_models", SpeechModels(1))
    store.folder("whisper-tiny", "Q8_0").mkdir(parents=True)
    (store.folder("whisper-tiny", "Q8_0") / store.SPEECH_FILE).write_bytes(content)
    (warning,) = warnings_on_speech(smol)
    assert warning.startswith("speech is ignored: cannot load whisper-tiny")
    assert "models rm whisper-tiny" in warning


@pytest.mark.parametrize("share", [None, 0, 0.001, 0.5, 0.999])
def test_so_does_a_detector_that_is_missing_or_cut_short(smol, monkeypatch, tmp_path, share):
    whole = resolve_speech("silero-vad").read_bytes()
    if share is not None:
        (tmp_path / "cut").write_bytes(whole[: int(share * len(whole))])
    monkeypatch.setattr("tide_edge.encoding.speech.resolve_speech", lambda _: tmp_path / "cut")
    (warning,) = warnings_on_speech(smol)
    assert warning.startswith(f"speech is ignored: cannot load {tmp_path / 'cut'}")


def test_so_does_a_whisper_that_fails_but_an_interrupted_one_is_tried_again(smol, listener):
    listener.transcribe = Mock(side_effect=EngineError("out of memory"))
    assert warnings_on_speech(smol) == ["speech is ignored: out of memory"]

    session = Session(smol)

    def be_interrupted(*_):
        del listener.transcribe
        session._lane.interrupt.set()
        raise EngineError("interrupted")

    listener.transcribe = be_interrupted
    assert said(session, "##.....") == [(0, "2.0")]
    assert "transcribe" not in vars(listener)


@pytest.fixture
def download(smol, monkeypatch):
    """Whisper's download begins, and lasts until the test lets it end."""
    began, may_end = threading.Event(), threading.Event()

    def fetch(_):
        began.set()
        assert may_end.wait(60)

    monkeypatch.setattr("tide_edge.encoding.speech.SpeechDetector", lambda _: Listener())
    monkeypatch.setattr("tide_edge.hub.speech_models.resolve_speech", fetch)
    monkeypatch.setattr("tide_edge.hub.speech_models.Whisper", lambda *_: Listener())
    monkeypatch.setattr(smol, "speech_models", SpeechModels(1))
    yield began, may_end
    may_end.set()


def test_a_session_can_be_asked_and_saved_while_whisper_downloads(smol, download, tmp_path):
    session, (began, may_end) = Session(smol, max_tokens=2), download
    with ThreadPoolExecutor(2) as pool:
        pushing = pool.submit(said, session, "##.....")
        assert began.wait(60)
        assert pool.submit(session.ask, "Why?").result(20).tokens
        pool.submit(session.save, tmp_path / "a.tide").result(20)
        assert not pushing.done()
        may_end.set()
        assert pushing.result(60) == [(0, "2.0")]


def test_live_frames_go_on_while_whisper_downloads_and_no_sound_is_lost(smol, download):
    session, queue, (began, may_end) = Session(smol), Feed(), download
    with watching(session, queue) as events:
        queue.put(audio=np.concatenate(seconds_of("##....###....")), time=0)
        assert began.wait(60)
        queue.put(noise(0), time=13)
        wait_until(lambda: named(events, "unit"))
        may_end.set()
    assert [(round(w.t), w.text) for w in named(events, "words")] == [(0, "2.0"), (6, "3.0")]


def test_sound_that_waits_too_long_for_whisper_is_a_gap(smol, download, monkeypatch):
    monkeypatch.setattr("tide_edge.runtime.live._MOST_PARKED", 20)
    session, queue, (began, may_end) = Session(smol), Feed(), download
    with watching(session, queue) as events:
        queue.put(audio=np.concatenate(seconds_of("##....###...........")), time=0)
        assert began.wait(60)
        gap = wait_until(lambda: named(events, "gap"))[0]
        may_end.set()
    assert gap.cause == "not heard" and gap.t0 < 6 < gap.t1


def subtitled(tmp_path, cues):
    """A minute of still picture, with a cue at each of the given seconds."""
    blocks = (f"1\n00:00:{at:02},000 --> 00:00:{at:02},900\n{text}\n" for at, text in cues.items())
    (tmp_path / "a.srt").write_text("\n".join(blocks))
    if not (video := tmp_path / "a.mp4").exists():
        write_video(video, [noise(0)] * 59, 1)
    return Source(video, subtitles=tmp_path / "a.srt")


def test_subtitles_are_joined_into_sentences_that_do_not_wait_for_ever(smol, tmp_path):
    cues = {1: "It is", 3: 'in "Ohio."', 5: "Oh", 14: "Why?"} | dict.fromkeys(
        range(20, 59, 6), "la"
    )
    words = named(Session(smol).stream(subtitled(tmp_path, cues)), "words")
    assert [(said.t, said.text) for said in words] == [
        (1, 'It is in "Ohio."'),
        (5, "Oh"),
        (14, "Why?"),
        (20, "la la la la la"),
        (50, "la la"),
    ]


def test_half_a_subtitled_sentence_is_seen_by_a_question_and_saved(smol, tmp_path):
    def at_the_mark(first):
        session = Session(smol)
        events = session.stream(subtitled(tmp_path, {1: first, 4: "in Ohio."}), marks=[2])
        next(event for event in events if isinstance(event, MarkEvent))
        session.save(tmp_path / "a.tide")
        return session.logits("Where?")

    assert not np.allclose(at_the_mark("He was"), at_the_mark("It is"))
    resumed = Session.load(tmp_path / "a.tide", smol)
    events = resumed.stream(subtitled(tmp_path, {1: "It is", 4: "in Ohio."}))
    assert [said.text for said in named(events, "words")] == ["It is in Ohio."]


@pytest.mark.real
def test_the_converted_whisper_writes_what_the_publishers_does(users_home):
    name = catalogue.find("whisper-tiny").safetensors
    transformers = pytest.importorskip("transformers")
    processor = transformers.WhisperProcessor.from_pretrained(name)
    features = processor(jfk(), sampling_rate=16000, return_tensors="pt").input_features
    theirs = transformers.WhisperForConditionalGeneration.from_pretrained(name)
    (wanted,) = processor.batch_decode(theirs.generate(features), skip_special_tokens=True)
    text, language, *_ = Whisper(resolve_speech("whisper-tiny"), 2).transcribe(jfk(), None)
    assert len(wanted.split()) == 22
    assert (word_errors(wanted, text), language) == (0, "en")


@pytest.mark.real
def test_real_speech_is_found_and_written_down_word_for_word(smol, users_home):
    session = Session(smol)
    events = session.push(audio=np.pad(jfk(), (32000, 64000)))
    (words,) = named(events, "words")
    wanted = (
        "And so my fellow Americans ask not what your country can do for you "
        "ask what you can do for your country"
    )
    assert (round(words.t), word_errors(wanted, words.text)) == (2, 0)


@pytest.mark.real
def test_streamed_speech_is_as_good_as_whole_files(real, media, users_home):
    with (media / "speech/transcripts.tsv").open() as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    whisper, whole, pushed = real.speech_models.get("whisper-tiny", pytest.fail), 0, 0
    for row in rows:
        samples = samples_of(media / "speech" / row["file"])
        whole += word_errors(row["transcript"], whisper.transcribe(samples, "en")[0])
        pushed += word_errors(row["transcript"], streamed(whisper, samples, "en"))
    assert whole < 20
    assert pushed <= whole + 3


@pytest.mark.real
def test_a_word_in_the_last_second_of_31_is_kept(real, media, users_home):
    speech = samples_of(media / "speech/cards_001.wav")
    session = Session(real)
    session.push(audio=np.pad(speech, (31 * 16000 - len(speech), 0)))
    assert "club" in session.ask("What did the speaker say?").text.lower()


@pytest.mark.real
@pytest.mark.parametrize("flags", [[], ["--no-subtitles"], ["--no-audio"]])
def test_a_video_is_answered_from_its_narration_and_not_without(cli, media, users_home, flags):
    question = "Where is the telescope?"
    code, out, _ = cli("run", media / "clips/nasa_13013.mp4", "-q", question, *flags)
    assert code == 0
    is_right = any(word in out.lower() for word in ("goddard", "greenbelt", "clean"))
    assert is_right == (flags != ["--no-audio"]), out
