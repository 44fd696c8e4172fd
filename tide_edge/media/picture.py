"""Turns a decoded frame into the picture that a player would show."""

import av
import numpy as np

from tide_edge.media.frames import resize
from tide_edge.units import Pixels


def upright_rgb(frame: av.VideoFrame, stream: av.VideoStream) -> Pixels:
    """Apply the pixel aspect ratio, and the rotation and mirroring of the display matrix."""
    pixels = np.asarray(frame.to_ndarray(format="rgb24"), np.uint8)
    aspect = float(stream.sample_aspect_ratio or 1)
    if aspect != 1 and 0.1 < aspect < 10:
        pixels = resize(pixels, frame.height, max(1, round(frame.width * aspect)))

    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is not None:
        # A stored (x, y) is shown at (a x + c y, b x + d y).
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        if abs(b) > abs(a):
            pixels, a, d = pixels.swapaxes(0, 1), c, b
        pixels = pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]
    return np.ascontiguousarray(pixels)
