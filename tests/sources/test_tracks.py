"""Choosing among tracks, rolling captions, and clocks and cues that lie outside the picture."""

import contextlib
import logging
import math
import os
import threading

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.commands import assert_refused, only, using
from tests.footage import hiss, noise, of_type, read, write_media
from tests.voices import jfk, write_film
from tide_edge import Source, WarningEvent
from tide_edge.encoding.speech import Voices
from tide_edge.sources.rolling_captions import Unroller
from tide_edge.sources.sound import Sound
from tide_edge.sources.track_choice import Listening
from tide_edge.units import Words

SILENCE = np.zeros(176000, np.float32)
MUSIC = hiss(3, 176000)
WHOLE = [(t, t + 2, f"Line {'abcde'[t // 2]} of all that is said.") for t in range(0, 10, 2)]
FEW = [(4, 5, "Paris")]
DRONE = [
    (t, t + 1, f"F/2.8, SS 1/{500 + t}, ISO 100, GPS (8.54, 47.37), H {t}.5m") for t in range(11)
]
DASH_CAMERA = [(t, t + 1, f"2026-05-01 10:00:{t:02} 48 km/h") for t in range(11)]


@pytest.fixture(params=["file", "pipe"])
def given_as(request, tmp_path):
    """Return the path itself, or a named pipe through which the file comes."""

    def pour(path, pipe):
        with contextlib.suppress(BrokenPipeError):
            pipe.write_bytes(path.read_bytes())

    def convert(path):
        if request.param == "file":
            return path
        os.mkfifo(pipe := tmp_path / "pipe")
        threading.Thread(target=pour, args=(path, pipe), daemon=True).start()
        return pipe

    return convert


def taken(path, language=None, **options):
    """Return the sound and the words that a model without ears is given."""
    listening = Listening(language, Voices().seconds_in)
    items = list(Source(path, **options).read(1, 0, math.inf, listening=listening))
    sound = np.concatenate([np.empty(0), *(one.samples for one in of_type(items, Sound))])
    return sound, [words.text for words in of_type(items, Words)]


def is_same(got, wanted):
    return len(got) == len(wanted) and np.allclose(got, wanted, atol=1e-3)


@pytest.mark.parametrize(
    ("other", "tags", "language"),
    [
        ("silence", {"flags": "default"}, None),
        ("silence", {"language": "eng"}, "en"),
        ("music", {"flags": "default"}, None),
        ("speech", {"language": "ger", "flags": "default"}, "en"),
        ("speech", {"title": "German 5.1"}, "en"),
        ("speech", {"flags": "comment"}, None),
        ("speech", {"flags": "visual_impaired", "language": "eng"}, "en"),
        ("speech", {"title": "Director's Commentary", "flags": "default"}, None),
    ],
)
def test_the_first_sound_does_not_stand_in_for_the_speech(
    tmp_path, given_as, other, tags, language
):
    first = {"silence": SILENCE, "music": MUSIC, "speech": jfk() / 2}[other]
    film = write_film(tmp_path / "a.mkv", 11, [(first, tags), (jfk(), {"language": "eng"})])
    assert is_same(taken(given_as(film), language)[0], jfk())


def test_speech_is_found_in_a_long_film_and_the_default_wins_among_equals(tmp_path):
    late = np.concatenate([np.zeros(80 * 16000), jfk(), jfk()])
    tracks = [(np.zeros_like(late), {}), (late / 2, {}), (late, {"flags": "default"})]
    assert is_same(taken(write_film(tmp_path / "a.mkv", 102, tracks))[0], late)


@pytest.mark.parametrize(
    ("cues", "tags"),
    [
        (WHOLE, {"flags": "forced"}),
        (WHOLE, {"title": "English (Forced)", "flags": "default"}),
        (WHOLE, {"title": "Signs & Songs"}),
        (WHOLE, {"language": "fre"}),
        (DRONE, {}),
        (DASH_CAMERA, {"flags": "default"}),
    ],
)
@pytest.mark.parametrize("has_whole", [False, True])
def test_nor_do_other_subtitles(tmp_path, given_as, cues, tags, has_whole):
    wrong = [(t0, t1, text.upper()) for t0, t1, text in cues]
    subtitles = [(wrong, tags)] + [(WHOLE, {"title": "Non-forced"})] * has_whole
    film = write_film(tmp_path / "a.mkv", 11, [(jfk(), {})], subtitles)
    sound, words = taken(given_as(film), "en")
    assert words == [text for *_, text in WHOLE] * has_whole
    assert is_same(sound, jfk()[: 0 if has_whole else None])


def test_a_forced_track_with_no_label_is_known_by_how_little_it_holds(tmp_path):
    sound, words = taken(write_film(tmp_path / "a.mkv", 11, [(jfk(), {})], [(FEW, {})]))
    assert is_same(sound, jfk()) and words == ["Paris"]
    both = write_film(
        tmp_path / "b.mkv", 11, [(jfk(), {})], [(FEW, {"flags": "default"}), (WHOLE, {})]
    )
    assert len(taken(both)[1]) == 5
    sound, words = taken(write_film(tmp_path / "c.mkv", 11, [(MUSIC, {})], [(FEW, {})]))
    assert (len(sound), words) == (0, ["Paris"])


@pytest.fixture
def film(tmp_path):
    sounds = [(jfk(), {"language": "ger"}), (MUSIC, {"language": "eng", "title": "Score"})]
    subtitles = [(WHOLE, {"language": "ger"}), (FEW, {"language": "eng", "flags": "forced"})]
    return write_film(tmp_path / "a.mkv", 11, sounds, subtitles)


@pytest.mark.parametrize("which", [2, "2", "en", "ENG", "English", "score"])
def test_a_track_can_be_named_and_the_choice_is_told(film, which, caplog):
    with caplog.at_level(logging.INFO, "tide_edge"):
        sound, words = taken(film, audio_track=which)
    assert is_same(sound, MUSIC) and not words
    assert caplog.messages == ['took sound track 2 (en, "Score") of 2; --audio-track chooses']


def test_the_flags(cli, records, film):
    run = ["run", film, *using(), "-q", "Why?"]
    assert [one["text"] for one in only(records(*run, "--subtitle-track", "en"), "words")] == [
        "Paris"
    ]
    _, _, err = cli(*run)
    assert "took subtitle track 1 (de) of 2" in err
    assert "[00:02] heard: Line b of all that is said." in err
    assert_refused(cli(*run, "--audio-track", "3"), 'it has 1 (de), 2 (en, "Score")')
    assert_refused(cli(*run, "--subtitle-track", "fr"), "no subtitle track 'fr'")
    assert_refused(cli(*run, "--audio-track", "1", "--no-audio"), "turned off")


LINES = ["the parcel is by the gate", "and the key is", "under the pot", "so ring twice"]


def rolling(lines):
    """As YouTube does it: each line comes in below the last, and then stands alone for 10 ms."""
    for n, line in enumerate(lines):
        yield 2 * n, 2 * n + 1.99, f"{lines[n - 1] if n else ' '}\n{line}"
        yield 2 * n + 1.99, 2 * n + 2, f"{line}\n "


def test_rolling_captions_enter_once_from_a_file_or_a_track(tmp_path):
    blocks = (
        f"00:{t0:06.3f} --> 00:{t1:06.3f} align:start\n{text}\n" for t0, t1, text in rolling(LINES)
    )
    (tmp_path / "a.vtt").write_text("WEBVTT\n\n" + "\n".join(blocks))
    film = write_film(tmp_path / "a.mkv", 9, subtitles=[(list(rolling(LINES)), {})])
    wanted = [Words(2 * n, line) for n, line in enumerate(LINES)]
    assert of_type(read(film, subtitles=tmp_path / "a.vtt"), Words) == wanted
    assert of_type(read(film), Words) == wanted


@given(st.lists(st.integers(1, 4), min_size=1, max_size=8), st.integers(1, 4), st.booleans())
def test_any_window_over_the_lines_gives_each_word_once(lengths, rows, by_word):
    lines = [[f"w{n}x{k}" for k in range(length)] for n, length in enumerate(lengths)]
    unroller, said = Unroller(), []
    for n, line in enumerate(lines):
        for count in range(1 if by_word else len(line), len(line) + 1):
            shown = [*lines[max(0, n + 1 - rows) : n], line[:count]]
            time = len(said)
            said.append(unroller.fresh(time, time + 1, "\n".join(map(" ".join, shown))))
    assert " ".join(said).split() == [word for line in lines for word in line]


def test_what_is_really_said_twice_is_kept():
    unroller, cues = (
        Unroller(),
        [(0, 1, "No."), (1, 2, "No."), (2, 3, "No. Never"), (5, 6, "No. Never")],
    )
    assert [unroller.fresh(*cue) for cue in cues] == [text for *_, text in cues]


def test_cues_past_the_end_are_left_out_with_a_warning(tmp_path, given_as):
    cues = [(t, t + 1, f"Cue {'x' * t}.") for t in range(1, 200, 2)]
    items = read(given_as(write_film(tmp_path / "a.mkv", 4, subtitles=[(cues[:9], {})])))
    assert [words.time for words in of_type(items, Words)] == [1, 3]
    assert "7 subtitles come after the end" in items[-1].message

    blocks = (f"1\n00:{t // 60:02}:{t % 60:02},0 --> 01:00:00,0\n{text}\n" for t, _, text in cues)
    (subtitles := tmp_path / "a.srt").write_text("\n".join(blocks))
    items = read(write_film(tmp_path / "b.mkv", 4, [(jfk(), {})]), subtitles=subtitles)
    assert [words.time for words in of_type(items, Words)] == [1, 3, 5, 7, 9], "the sound goes on"
    assert "95 subtitles come after the end" in items[-1].message
    assert not of_type(read(tmp_path / "b.mkv", end=3, subtitles=subtitles), WarningEvent)
    cv2.imwrite(still := str(tmp_path / "a.jpg"), noise(0))
    assert len(of_type(read(still, subtitles=subtitles), Words)) == 100


@pytest.mark.parametrize("ahead", [40, 18_000])
@pytest.mark.parametrize(("name", "codec"), [("a.mkv", "pcm_s16le"), ("a.ts", "mp2")])
def test_a_sound_clock_far_from_the_pictures_is_set_right(tmp_path, given_as, ahead, name, codec):
    film = write_film(tmp_path / name, 12, [(jfk(), {"at": ahead})], codec=codec)
    sounds = of_type(read(given_as(film)), Sound)
    assert (sounds[0].time, sounds[-1].end) == pytest.approx((0, 11), abs=0.2)


def test_sound_that_really_begins_late_stays_there(tmp_path, given_as):
    film = write_media(tmp_path / "a.mkv", map(noise, range(100)), 1, jfk(), sound_at=70)
    assert of_type(read(given_as(film)), Sound)[0].time == 70
