"""Footage that needs no camera, for the demo and the benchmark."""

import itertools
import math
from collections.abc import Iterable
from pathlib import Path

import av
import cv2
import numpy as np

from tide_edge.units import Pixels

_HEIGHT, _WIDTH, _HORIZON = 384, 512, 270
_BALL_SECONDS, _BALL_RADIUS = 6.0, 56


def field(time: float, ball: tuple[int, int, int] = (220, 25, 25)) -> Pixels:
    """Draw a field under a drifting cloud. A ball bounces across in the first six seconds."""
    picture = np.empty((_HEIGHT, _WIDTH, 3), np.uint8)
    picture[:_HORIZON] = np.linspace((90, 160, 240), (200, 228, 255), _HORIZON)[:, None]
    picture[_HORIZON:] = np.linspace((90, 175, 70), (45, 125, 45), _HEIGHT - _HORIZON)[:, None]

    def disc(x: float, y: float, radius: int, colour: tuple[int, int, int]) -> None:
        cv2.circle(picture, (int(x), int(y)), radius, colour, cv2.FILLED, cv2.LINE_AA)

    cloud = (360 - 23 * time) % _WIDTH
    for dx, dy, radius in ((-38, 8, 22), (0, 0, 32), (36, 10, 22)):
        disc(cloud + dx, 62 + dy, radius, (255, 255, 255))
    if time < _BALL_SECONDS:
        x, y = 70 + 72 * time, _HORIZON - 80 * abs(math.sin(1.2 * time))
        disc(x, y, _BALL_RADIUS, ball)
        disc(
            x - 20,
            y - 22,
            9,
            (min(255, ball[0] + 150), min(255, ball[1] + 150), min(255, ball[2] + 150)),
        )
    return picture


def write_video(path: Path, frames: Iterable[Pixels], fps: int, *, lossless: bool = False) -> None:
    """Write frames with MPEG-4 part 2, which every build of FFmpeg can encode, or as RGB in PNG."""
    frames = iter(frames)
    first = next(frames)
    with av.open(f"file:{path}", "w") as container:
        stream = container.add_stream("png" if lossless else "mpeg4", rate=fps)
        assert isinstance(stream, av.VideoStream)
        stream.codec_context.pix_fmt = "rgb24" if lossless else "yuv420p"
        stream.codec_context.height, stream.codec_context.width = first.shape[:2]
        stream.codec_context.bit_rate = 4_000_000
        for pixels in itertools.chain([first], frames):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        container.mux(stream.encode())
