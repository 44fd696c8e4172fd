"""Turns a decoded frame into the picture that a player would show."""

import functools

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from tide_edge.sources import hdr
from tide_edge.sources.frames import Frame, ShrunkFrame, resize
from tide_edge.sources.scaler import rgb_of, scaled
from tide_edge.sources.shots import Shot
from tide_edge.support.areas import Size
from tide_edge.units import Pixels

_WIDEST = 8192


def shown(time: float, frame: av.VideoFrame, stream: av.VideoStream, side: int | None) -> Frame:
    """Return the frame, shrunk to `side` pixels each way where that saves work."""
    convert = functools.partial(_upright_rgb, frame, float(stream.sample_aspect_ratio or 1))
    if side and (scale := side / max(frame.width, frame.height)) < 1 and not hdr.is_hdr(frame):
        return ShrunkFrame(time, convert(scale), convert, scale)
    return Frame(time, convert())


def shot(
    time: float, frame: av.VideoFrame, stream: av.VideoStream, scaler: VideoReformatter
) -> Shot:
    aspect = float(stream.sample_aspect_ratio or 1)
    height, width = _stretched(frame.height, frame.width, aspect)
    size = (width, height) if _display_turn(frame)[0] else (height, width)
    return Shot(time, size, functools.partial(_upright_rgb, frame, aspect, scaler=scaler))


def _upright_rgb(
    frame: av.VideoFrame, aspect: float, scale: float = 1, scaler: VideoReformatter | None = None
) -> Pixels:
    """Apply the pixel aspect ratio, and the rotation and mirroring of the display matrix."""
    width, height = max(1, round(frame.width * scale)), max(1, round(frame.height * scale))
    if hdr.is_hdr(frame):
        pixels = hdr.tone_mapped(scaled(frame, width, height))
    else:
        pixels = rgb_of(scaled(frame, width, height, scaler=scaler) if scale < 1 else frame)
    if (size := _stretched(height, width, aspect)) != (height, width):
        pixels = resize(pixels, *size)
    swaps, down, across = _display_turn(frame)
    return np.ascontiguousarray((pixels.swapaxes(0, 1) if swaps else pixels)[::down, ::across])


def _stretched(height: int, width: int, aspect: float) -> Size:
    if aspect == 1 or not 0.1 < aspect < 10:
        return height, width
    shrink = min(1.0, _WIDEST / (width * aspect))  # a wide frame must not grow tenfold
    return max(1, round(height * shrink)), max(1, round(width * aspect * shrink))


def _display_turn(frame: av.VideoFrame) -> tuple[bool, int, int]:
    """Return whether the axes are swapped, and then the step down the rows and across them."""
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return False, 1, 1
    # A stored (x, y) is shown at (a x + c y, b x + d y).
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    if swaps := abs(b) > abs(a):
        a, d = c, b
    return swaps, -1 if d < 0 else 1, -1 if a < 0 else 1
