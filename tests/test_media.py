"""Reading video, and telling new frames from old."""

import math
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from tide_edge.media.video import Video

from tests.footage import noise
from tide_edge import InputError, WarningEvent
from tide_edge.media import drawing
from tide_edge.media.change import ChangeDetector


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
    return [(f.time, round(f.pixels.mean() / 10)) for f in Video(path).sample(fps, start, end)]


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
    (frame,) = Video(path).sample(1, 0, math.inf)
    assert np.abs(frame.pixels.astype(int) - wanted).mean() < 12


def test_a_truncated_file_gives_what_it_can_with_a_warning(tmp_path):
    drawing.write_video(tmp_path / "whole.avi", map(noise, range(40)), 4)
    data = (tmp_path / "whole.avi").read_bytes()
    (tmp_path / "half.avi").write_bytes(data[: len(data) // 2])
    *frames, warning = Video(tmp_path / "half.avi").sample(1, 0, math.inf)
    assert 3 <= len(frames) <= 6
    assert isinstance(warning, WarningEvent)
    assert "damaged" in warning.message


def scene():
    """Return a picture with both flat areas and texture."""
    picture = drawing.field(1.0).astype(float)
    picture[300:] += cv2.GaussianBlur(
        np.random.default_rng(0).normal(0, 60, (84, 512, 1)), (5, 5), 0
    )[..., None]
    return 0.75 * picture + 20


def taken(frames):
    detector, indices = ChangeDetector(), []
    for index, frame in enumerate(frames):
        if detector.is_new(np.clip(frame, 0, 255).astype(np.uint8)):
            detector.take()
            indices.append(index)
    return indices


def grain(seed, sigma):
    return np.random.default_rng(seed).normal(0, sigma, (384, 512, 3))


def test_noise_flicker_and_slow_light_are_not_new():
    still = scene()
    assert taken(still + grain(seed, 10) for seed in range(12)) == [0]
    assert taken(still * (1 + 0.01 * n) + grain(n, 3) for n in range(15)) == [0]

    def compressed(seed):
        noisy = np.clip(still + grain(seed, 3), 0, 255).astype(np.uint8)
        jpeg = cv2.imencode(".jpg", noisy, [cv2.IMWRITE_JPEG_QUALITY, 40 + 10 * (seed % 4)])[1]
        return cv2.imdecode(jpeg, cv2.IMREAD_COLOR)

    assert taken(map(compressed, range(12))) == [0]


@pytest.mark.parametrize(("top", "left"), [(0, 0), (150, 401), (201, 303), (340, 100)])
def test_a_small_object_that_enters_is_new(top, left):
    entered = scene()
    entered[top : top + 8, left : left + 8] -= 60
    assert taken([scene() + grain(0, 4), scene() + grain(1, 4), entered + grain(2, 4)]) == [0, 2]


def test_a_small_object_that_differs_only_in_colour_is_new():
    grey = np.full((384, 512, 3), 120.0)
    entered = grey.copy()
    entered[201:209, 303:311] = (170, 95, 120)
    assert taken([grey, grey, entered]) == [0, 2]


def test_slow_change_adds_up_and_a_light_switch_counts():
    def fading(step):
        picture = scene()
        picture[150:180, 350:380] -= step
        return picture

    assert 2 <= len(taken(map(fading, range(60)))) <= 5
    assert len(taken(np.roll(scene(), shift, axis=1) for shift in range(20))) >= 3
    assert taken([scene(), scene(), 0.8 * scene()]) == [0, 2]
