"""Frames that are not decoded change nothing in the frames that are given."""

import math
from fractions import Fraction

import av
import numpy as np
import pytest

from tests.footage import noise, of_type, read, write_media
from tide_edge import Session, Source
from tide_edge.sources import tracks
from tide_edge.sources.frames import Frame

RATE = 20
QUIET = "log-level=none:pools=none"
# The file's suffix, the encoder and its options, and the largest share of frames to decode.
KINDS = {
    "a key frame each second": ("mp4", "libx264", {"x264-params": "keyint=20:bframes=0"}, 0.2),
    "key frames out of step": ("ts", "libx264", {"x264-params": "keyint=27:bframes=3"}, 0.6),
    "one key frame": ("mkv", "libx264", {"x264-params": "bframes=3:b-adapt=0"}, 0.7),
    "open groups": ("mp4", "libx264", {"x264-params": "keyint=13:open-gop=1:b-adapt=0"}, 0.8),
    "intra refresh": ("mp4", "libx264", {"x264-params": "keyint=15:intra-refresh=1"}, 1),
    "interlaced": ("mp4", "libx264", {"x264-params": "keyint=20:interlaced=1"}, 1),
    "HEVC": ("mp4", "libx265", {"x265-params": f"keyint=20:open-gop=0:{QUIET}"}, 0.3),
    "HEVC, open": ("mp4", "libx265", {"x265-params": f"keyint=13:b-adapt=0:{QUIET}"}, 0.8),
    "HEVC, layers": ("mp4", "libx265", {"x265-params": f"temporal-layers=3:{QUIET}"}, 1),
    "VP9": ("webm", "libvpx-vp9", {"g": "20", "deadline": "realtime"}, 0.2),
    "stills": ("mov", "mjpeg", {}, 0.2),
    "MPEG-4": ("avi", "mpeg4", {"bf": "2"}, 1),
}


def write(folder, kind, times):
    suffix, codec, options, _ = KINDS[kind]
    with av.open(str(path := folder / f"video.{suffix}"), "w") as container:
        stream = container.add_stream(codec, RATE, options, width=128, height=96)
        stream.codec_context.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        for index, time in enumerate(times):
            frame = av.VideoFrame.from_ndarray(np.roll(noise(0), index, axis=1), format="rgb24")
            frame.pts, frame.time_base = int(time), Fraction(1, RATE)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def plainly(path, fps, start, end):
    """Decode every frame, and give each tick its first, or the last that has not been given."""
    with av.open(str(path)) as container:
        frames = [(f.time, f.to_ndarray(format="rgb24")) for f in container.decode(video=0)]
    ticks = [math.floor((time - frames[0][0] - start + 1e-6) * fps) for time, _ in frames]
    chosen = {}
    for tick in range(ticks[-1] + 1):
        index = ticks.index(tick) if tick in ticks else sum(one < tick for one in ticks) - 1
        if index not in chosen.values() and start + tick / fps < end:
            chosen[round(start + tick / fps, 6)] = index
    return [(time, frames[index][1].tobytes()) for time, index in chosen.items()]


def given(path, *sampling):
    return [(f.time, f.pixels.tobytes()) for f in of_type(read(path, *sampling), Frame)]


@pytest.mark.parametrize("kind", KINDS)
def test_the_frames_are_those_of_a_plain_decoder(tmp_path, kind):
    steady = np.arange(120)
    with_gaps = np.cumsum(np.random.default_rng(0).choice([1] * 14 + [2, 3, 50], 120))
    for times in (steady, with_gaps):
        path = write(tmp_path, kind, times)
        for sampling in ((1, 0, math.inf), (0.4, 0, math.inf), (3, 1.3, 4.5), (30, 0, 2)):
            assert given(path, *sampling) == plainly(path, *sampling)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if KINDS[kind][-1] < 1])
def test_most_frames_are_not_decoded(tmp_path, kind, monkeypatch):
    path, decoded = write(tmp_path, kind, range(400)), []
    monkeypatch.setattr(tracks, "check_size", lambda *size: decoded.append(size))
    assert len(read(path)) == 20
    assert 20 <= len(decoded) <= 400 * KINDS[kind][-1]


def test_recordings_joined_end_to_end_lose_no_frame(tmp_path):
    path = write(tmp_path, "key frames out of step", range(60))
    once = given(path)
    path.write_bytes(path.read_bytes() * 2)
    assert given(path) == once + [(time + 3, pixels) for time, pixels in once]


def test_a_large_frame_is_shrunk_for_the_session_and_whole_for_its_user(tmp_path, smol):
    path = write_media(tmp_path / "large.mp4", [noise(0, 1440, 2560)])
    (shrunk,) = Source(path).read(1, 0, math.inf, side=smol.family.frame_side)
    assert np.abs(shrunk.pixels - noise(0, 1080, 1920).astype(int)).mean() < 4
    with Session(smol) as session:
        list(session.stream(Source(path)))
        assert session.frame_at(0).shape == (1440, 2560, 3)
        assert np.array_equal(session.frame_at(0), read(path)[0].pixels)
