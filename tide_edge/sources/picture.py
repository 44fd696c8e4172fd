"""Turns a decoded frame into the picture that a player would show."""

import functools

import av
import numpy as np

from tide_edge.sources import hdr
from tide_edge.sources.frames import Frame, ShrunkFrame, resize
from tide_edge.units import Pixels

_WIDEST = 8192


def shown(time: float, frame: av.VideoFrame, stream: av.VideoStream, side: int | None) -> Frame:
    """Return the frame, shrunk to `side` pixels each way where that saves work."""
    convert = functools.partial(_upright_rgb, frame, float(stream.sample_aspect_ratio or 1))
    if side and (scale := side / max(frame.width, frame.height)) < 1 and not hdr.is_hdr(frame):
        return ShrunkFrame(time, convert(scale), convert, scale)
    return Frame(time, convert())


def _upright_rgb(frame: av.VideoFrame, aspect: float, scale: float = 1) -> Pixels:
    """Apply the pixel aspect ratio, and the rotation and mirroring of the display matrix."""
    pixels = hdr.tone_mapped(frame) if hdr.is_hdr(frame) else _rgb(frame, scale)
    height, width = pixels.shape[:2]
    if aspect != 1 and 0.1 < aspect < 10:
        # A wide frame must not grow tenfold.
        shrink = min(1.0, _WIDEST / (width * aspect))
        pixels = resize(
            pixels, max(1, round(height * shrink)), max(1, round(width * aspect * shrink))
        )

    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is not None:
        # A stored (x, y) is shown at (a x + c y, b x + d y).
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        if abs(b) > abs(a):
            pixels, a, d = pixels.swapaxes(0, 1), c, b
        pixels = pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]
    return np.ascontiguousarray(pixels)


def _rgb(frame: av.VideoFrame, scale: float) -> Pixels:
    if scale < 1:
        width, height = max(1, round(frame.width * scale)), max(1, round(frame.height * scale))
        frame = frame.reformat(width, height, interpolation="AREA")
    return np.asarray(frame.to_ndarray(format="rgb24"), np.uint8)
