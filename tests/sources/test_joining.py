"""Several files as one stream, and resuming recordings that have changed since the save."""

import av
import cv2
import numpy as np
import pytest
import soundfile

from tests.commands import assert_refused, only, using
from tests.footage import hiss, named, noise, of_type, read, write_media
from tests.sources.test_media import flat, levels
from tide_edge import InputError, Session, Source, WarningEvent
from tide_edge.sources.sound import Sound
from tide_edge.units import Words


@pytest.fixture
def folder(tmp_path):
    """Three recordings of 2.5 s, whose grey levels go on from one to the next."""
    (folder := tmp_path / "door").mkdir()
    for n, name in enumerate(["Cam1.mkv", "cam2.MKV", "cam10.mkv"]):
        frames = (flat(10 * (5 * n + k)) for k in range(5))
        write_media(folder / name, frames, 2, hiss(n, 40000), format="matroska")
    return folder


WHOLE = [(second, 2 * second) for second in range(8)]


def test_files_a_folder_and_a_pattern_are_the_same_stream_in_natural_order(folder):
    files = sorted(folder.iterdir())
    cv2.imwrite(str(folder / "cam1.jpg"), noise(0))
    for name in ("notes.txt", "._cam1.mkv", ".DS_Store"):
        (folder / name).write_text("x")
    assert levels(files) == levels(files[::-1]) == levels(folder) == WHOLE
    assert levels(folder / "*.[mM]*") == WHOLE
    sounds = of_type(read(folder), Sound)
    wanted = np.concatenate([hiss(n, 40000) for n in range(3)])
    assert np.concatenate([one.samples for one in sounds]) == pytest.approx(wanted, abs=1e-3)
    assert sounds[-1].end == pytest.approx(7.5)


def test_an_interval_and_a_subtitle_file_go_by_the_whole_streams_time(folder, tmp_path):
    (tmp_path / "a.srt").write_text("1\n00:00:06,0 --> 00:00:07,0\nLate.\n")
    items = read(folder, start=4, end=7, subtitles=tmp_path / "a.srt")
    assert [item.time for item in items] == [4, 5, 6, 6]
    assert of_type(items, Words) == [Words(6, "Late.")]
    with pytest.raises(InputError, match="ends at 00:07, before the start"):
        read(folder, start=20)


@pytest.mark.parametrize("broken", ["cam0.mp4", "cam3.mp4", "cam11.mp4"])
def test_a_file_that_cannot_be_read_is_left_out_with_a_warning(folder, broken):
    (folder / broken).write_bytes(b"\0\0\0\x18ftypisom" + bytes(99))
    (warning,) = of_type(read(folder), WarningEvent)
    assert broken in warning.message
    assert levels(folder) == WHOLE


@pytest.mark.parametrize("name", ["", "frame%d.png", "frame%04d.png", "*.png"])
def test_numbered_pictures_take_a_tick_each(tmp_path, name):
    for n in range(12):
        cv2.imwrite(str(tmp_path / f"frame{n}.png"), flat(10 * n, 48 + n))
    assert levels(tmp_path / name, fps=2) == [(n / 2, n) for n in range(12)]


def test_sound_files_and_folders_of_days_join_too(tmp_path):
    for n, day in enumerate(["day 9", "day 10"]):
        (tmp_path / day).mkdir()
        soundfile.write(tmp_path / day / "00.wav", np.full(24000, (n + 1) / 4), 16000)
    sounds = of_type(read(tmp_path, start=1), Sound)
    assert [(one.time, one.samples[0]) for one in sounds[::5]] == [
        (1, 0.25),
        (1.5, 0.5),
        (2, 0.5),
        (2.5, 0.5),
    ]


def test_the_command_line(cli, records, folder):
    for sources in ([folder], sorted(folder.iterdir())):
        (summary,) = only(records("run", *sources, *using(), "--no-audio"), "summary")
        assert summary["media_seconds"] == 8
    assert_refused(cli("run", folder, folder / "gone.mp4"), "gone.mp4 is not a file")
    assert_refused(cli("run", folder, "Who came?"), 'as in -q "Who came?"')


def times_after_resuming(smol, tmp_path, first, then, **options):
    session = Session(smol, every_frame=True)
    list(session.stream(Source(first(), audio=False), **options))
    session.save(tmp_path / "a.tide")
    resumed = Session.load(tmp_path / "a.tide", smol)
    events = resumed.stream(Source(then(), audio=False), start=options.get("start"))
    return [unit.t0 for unit in named(events, "unit")]


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.mkv", "mpeg4", {"cluster_time_limit": "200"}),
        ("a.ts", "mpeg2video", {}),
        ("a.flv", "flv", {}),
        ("a.mp4", "mpeg4", {"movflags": "frag_every_frame+empty_moov"}),
    ],
)
def test_a_recording_that_grew_and_was_finalised_goes_on(smol, tmp_path, name, codec, options):
    with av.open(tmp_path / name, "w", options=options | {"flush_packets": "1"}) as recorder:
        stream = recorder.add_stream(codec, rate=25, width=64, height=48)

        def record(seconds):
            for n in range(25 * seconds.start, 25 * seconds.stop):
                recorder.mux(stream.encode(av.VideoFrame.from_ndarray(noise(n // 25, 48, 64))))
            return tmp_path / name

        def finish():
            record(range(4, 7))
            recorder.mux(stream.encode())
            recorder.close()
            return (tmp_path / name).rename(tmp_path / f"done-{name}")

        assert times_after_resuming(smol, tmp_path, lambda: record(range(4)), finish) == [4, 5, 6]


def test_another_recording_that_begins_alike_is_watched_from_its_start(smol, tmp_path):
    def written(last):
        return lambda: write_media(tmp_path / "a.mkv", [noise(0), noise(last), noise(0)], 1)

    assert times_after_resuming(smol, tmp_path, written(1), written(2)) == [3, 4, 5]


def test_a_folder_goes_on_though_its_oldest_file_is_gone(smol, tmp_path, folder):
    def rotated():
        (folder / "Cam1.mkv").unlink()
        return folder

    assert times_after_resuming(smol, tmp_path, lambda: folder, rotated, end=4) == [4, 5, 6, 7]


def test_the_first_runs_start_does_not_send_a_restart_back(smol, tmp_path, video):
    assert times_after_resuming(smol, tmp_path, lambda: video, lambda: video, start=6, end=9) == [
        9,
        10,
        11,
    ]
