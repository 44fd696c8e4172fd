"""Reading pictures from files as users have them."""

import math
import socket
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from tests.footage import noise, of_type, read, write_media
from tide_edge import InputError, Session, WarningEvent
from tide_edge.sources import demo_video
from tide_edge.sources.frames import Frame
from tide_edge.sources.sound import Sound


def write_greys(path, times, codec="mpeg4"):
    """Write a frame at each time, whose grey level is ten times its index."""
    with av.open(f"file:{path}", "w") as container:
        stream = container.add_stream(codec, rate=1000, width=64, height=48)
        for index, time in enumerate(times):
            pixels = np.full((48, 64, 3), 10 * index, np.uint8)
            frame = av.VideoFrame.from_ndarray(pixels, format="rgb24")
            frame.pts, frame.time_base = round(1000 * time), Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def sampled(path, fps=1, start=0, end=math.inf):
    return [(f.time, round(f.pixels.mean() / 10)) for f in read(path, fps, start, end)]


def test_sampling_goes_by_timestamp_from_the_first_frame(tmp_path):
    path = write_greys(tmp_path / "a:b \u00e9.mkv", [10 + n / 4 for n in range(13)])
    assert sampled(path) == [(0, 0), (1, 4), (2, 8), (3, 12)]
    assert sampled(path, fps=2, start=1, end=2) == [(1, 4), (1.5, 6)]
    assert sampled(path, fps=100, end=0.6) == [(0, 0), (0.25, 1), (0.5, 2)]


def test_a_gap_costs_nothing_and_the_picture_left_on_show_is_seen(tmp_path):
    path = write_greys(tmp_path / "gap.mkv", [0, 0.2, 0.4, 7200, 7201])
    assert sampled(path) == [(0, 0), (1, 2), (7200, 3), (7201, 4)]


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_a_late_start_seeks_to_the_right_frame(tmp_path, suffix):
    path = write_greys(tmp_path / f"long.{suffix}", range(0, 200, 10))
    assert sampled(path, fps=0.1, start=150, end=180) == [(150, 15), (160, 16), (170, 17)]
    with pytest.raises(InputError, match="before the start"):
        sampled(path, start=500)


@pytest.mark.parametrize(
    ("degrees", "mirror"), [(90, False), (180, False), (270, False), (0, True)]
)
def test_the_display_matrix_is_applied(tmp_path, degrees, mirror):
    path, pixels = tmp_path / "turned.mp4", noise(0)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("mpeg4", rate=1, width=128, height=96)
        stream.set_display_rotation(degrees, hflip=mirror)
        container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        container.mux(stream.encode())
    wanted = np.rot90(pixels, degrees // 90)[:, :: -1 if mirror else 1]
    (frame,) = read(path)
    assert np.abs(frame.pixels.astype(int) - wanted).mean() < 12


def test_a_truncated_file_gives_what_it_can_with_a_warning(tmp_path):
    demo_video.write_video(tmp_path / "whole.avi", map(noise, range(40)), 4)
    data = (tmp_path / "whole.avi").read_bytes()
    (tmp_path / "half.avi").write_bytes(data[: len(data) // 2])
    *frames, warning = read(tmp_path / "half.avi")
    assert 3 <= len(frames) <= 6
    assert isinstance(warning, WarningEvent)
    assert "read as far as 00:0" in warning.message


def test_an_mp4_cut_short_says_how_much_was_read_and_damage_inside_is_passed(tmp_path):
    whole = write_media(
        tmp_path / "a.mp4", map(noise, range(80)), options={"movflags": "faststart"}
    )
    data = bytearray(whole.read_bytes())
    (tmp_path / "cut.mp4").write_bytes(data[: len(data) // 2])
    assert "of 00:20" in read(tmp_path / "cut.mp4")[-1].message
    data[len(data) // 2 : len(data) // 2 + 9000] = bytes(9000)
    (tmp_path / "hole.mp4").write_bytes(data)
    *frames, warning = read(tmp_path / "hole.mp4")
    assert frames[-1].time == 19
    assert "damaged packet" in warning.message


def flat(level, height=48, width=64):
    return np.full((height, width, 3), level, np.uint8)


def levels(path, fps=1):
    return [(f.time, round(f.pixels.mean() / 10)) for f in of_type(read(path, fps), Frame)]


@pytest.mark.parametrize(
    ("name", "codec", "kind"),
    [
        ("raw.264", "libx264", {"format": "h264"}),
        ("clip.ts", "mpeg2video", {}),
        ("clip.flv", "flv", {}),
        ("live.mkv", "mpeg4", {"options": {"live": "1"}}),
        ("fragments.mp4", "libx264", {"options": {"movflags": "frag_keyframe+empty_moov"}}),
        ("with an edit list.mov", "libx264", {}),
    ],
)
def test_containers_with_odd_clocks_or_no_duration(tmp_path, name, codec, kind):
    frames = (flat(10 * (n // 5)) for n in range(75))
    assert levels(write_media(tmp_path / name, frames, 25, codec=codec, **kind)) == [
        (0, 0),
        (1, 5),
        (2, 10),
    ]


def test_an_edit_list_hides_the_frames_before_it(tmp_path):
    path = write_greys(tmp_path / "edited.mp4", [n / 2 - 2 for n in range(8)])
    assert levels(path) == [(0, 4), (1, 6)]


def test_a_gif_a_still_image_and_a_clip_shorter_than_a_unit(tmp_path, model):
    with av.open(tmp_path / "a.gif", "w") as gif:
        track = gif.add_stream("gif", rate=Fraction(2, 3))  # each picture lasts 1.5 s
        track.codec_context.pix_fmt = "rgb8"
        for level in (0, 255):
            gif.mux(track.encode(av.VideoFrame.from_ndarray(flat(level), "rgb24")))
    assert [level > 20 for _, level in levels(tmp_path / "a.gif")] == [False, True]
    cv2.imwrite(str(tmp_path / "still.png"), noise(0, 37, 51)[..., ::-1])
    still = (tmp_path / "still.png").rename(tmp_path / "100%d.png")
    assert np.array_equal(read(still)[0].pixels, noise(0, 37, 51))
    for path in (still, write_greys(tmp_path / "short.mp4", [0, 0.04])):
        assert [event.event for event in Session(model).stream(path)] == ["unit"]


def transport_stream(path, frames):
    return write_media(path, frames, 25, codec="libx264").read_bytes()


def test_a_size_change_and_a_clock_that_starts_again(tmp_path, model):
    small = transport_stream(tmp_path / "a.ts", [flat(50)] * 63)
    large = transport_stream(tmp_path / "b.ts", [flat(200, 120, 90)] * 62)
    (tmp_path / "joined.ts").write_bytes(small + large)
    frames = of_type(read(tmp_path / "joined.ts"), Frame)
    assert [(f.time, f.pixels.shape[0]) for f in frames] == [
        (t, 48 if t < 3 else 120) for t in range(5)
    ]
    session = Session(model, fps=2 / 1.5)
    assert list(session.stream(tmp_path / "joined.ts"))
    assert session.time > 4


def test_a_stream_joined_before_a_keyframe_starts_at_the_next(tmp_path):
    data = transport_stream(tmp_path / "a.ts", (flat(10 * (n // 25)) for n in range(500)))
    (tmp_path / "late.ts").write_bytes(data[188 * 60 :])
    assert levels(tmp_path / "late.ts")[:2] == [(0, 10), (1, 11)]


def test_4k_an_absurd_rate_and_wide_pixels(tmp_path):
    (frame,) = read(write_media(tmp_path / "4k.mp4", [noise(0, 2160, 3840)]))
    assert frame.pixels.shape == (2160, 3840, 3)
    assert len(read(write_media(tmp_path / "fast.mp4", [flat(9)] * 600, 60_000))) == 1
    with av.open(str(tmp_path / "wide.mp4"), "w") as container:
        stream = container.add_stream("mpeg4", rate=1, width=64, height=48)
        stream.codec_context.sample_aspect_ratio = Fraction(2)
        container.mux([*stream.encode(av.VideoFrame.from_ndarray(flat(9))), *stream.encode()])
    assert read(tmp_path / "wide.mp4")[0].pixels.shape == (48, 128, 3)


@pytest.mark.parametrize(
    ("transfer", "grey", "white"),
    [(16, 0.38, 0.58), (18, 0.38, 0.75), (1, 0.45, 0.88)],
    ids=["PQ", "HLG", "10-bit"],
)
def test_hdr_comes_out_like_ordinary_video(tmp_path, transfer, grey, white):
    """The signal levels of a grey card and of paper white are those of ITU-R BT.2408."""
    signal = np.zeros((32, 96, 3))
    signal[:, :32], signal[:, 32:64], signal[:, 64:] = (
        grey,
        white,
        (0.9 * white, grey / 2, grey / 2),
    )
    frame = av.VideoFrame.from_ndarray((signal * 65535).astype(np.uint16), format="rgb48le")
    with av.open(str(tmp_path / "hdr.mkv"), "w") as container:
        stream = container.add_stream("ffv1", rate=1, width=96, height=32, pix_fmt="yuv444p10le")
        stream.codec_context.color_trc = transfer
        stream.codec_context.color_primaries = 1 if transfer == 1 else 9
        container.mux([*stream.encode(frame), *stream.encode()])
    card, paper, red = read(tmp_path / "hdr.mkv")[0].pixels[16, 16::32].astype(int)
    assert np.abs(card - 105).max() < 15
    assert np.abs(paper - 228).max() < 12
    assert red[0] > 180 > 70 > red[1:].max()


def test_cover_art_is_no_picture(tmp_path):
    with av.open(str(tmp_path / "song.flac"), "w") as container:
        art = container.add_stream("png", width=64, height=48, pix_fmt="rgb24")
        art.disposition = av.stream.Disposition.attached_pic
        track = container.add_stream("flac", rate=8000, layout="mono")
        container.mux(art.encode(av.VideoFrame.from_ndarray(flat(9))))
        sound = av.AudioFrame.from_ndarray(np.zeros((1, 8000), np.int16), "s16", "mono")
        sound.sample_rate = 8000
        container.mux([*track.encode(sound), *track.encode()])
    assert {type(item) for item in read(tmp_path / "song.flac")} == {Sound}


def test_a_frame_past_the_limit_is_refused_without_being_decoded(tmp_path):
    (tmp_path / "huge.y4m").write_bytes(
        b"YUV4MPEG2 W12000 H12000 F1:1 C420jpeg\nFRAME\n" + bytes(99)
    )
    with pytest.raises(InputError, match="12000 x 12000 is over the limit"):
        read(tmp_path / "huge.y4m")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{}/a.ts\n#EXT-X-ENDLIST\n"),
        ("list.ffconcat", "ffconcat version 1.0\nfile '{}/a.ts'\n"),
    ],
)
def test_a_local_playlist_cannot_open_the_network(tmp_path, name, text):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        (tmp_path / name).write_text(text.format(f"http://127.0.0.1:{server.getsockname()[1]}"))
        with pytest.raises(InputError):
            read(tmp_path / name)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_every_sample_format_gives_its_picture_or_its_sound(media):
    upright = {"sample_edit_list.mp4": (1920, 1080), "sar_2x1.mp4": (360, 1280)}
    for path in sorted((media / "formats").iterdir()):
        items = read(path, end=3)
        frames = of_type(items, Frame)
        assert not of_type(items, WarningEvent), path.name
        assert (frames or of_type(items, Sound))[0].time < 0.1, path.name
        assert [frame.time for frame in frames] == list(range(len(frames))), path.name
        assert path.name not in upright or frames[0].pixels.shape[:2] == upright[path.name]


def test_a_tag_that_is_not_utf_8_does_not_stop_a_video(tmp_path):
    path = write_media(tmp_path / "a.mkv", map(noise, range(4)), 1)
    assert b"Lavf" in path.read_bytes()  # in the tag that names the encoder
    path.write_bytes(path.read_bytes().replace(b"Lavf", "Café".encode("latin-1")))
    assert len(read(path)) == 4
