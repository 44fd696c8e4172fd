"""Scales decoded frames and converts their colours, with FFmpeg.

It never starts threads. PyAV keeps a scaler for each thread that has used one, and a forked child
would wait for ever for that scaler's workers, already within `os.fork`.
"""

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from tide_edge.units import Pixels


def scaled(
    frame: av.VideoFrame,
    width: int,
    height: int,
    layout: str | None = None,
    scaler: VideoReformatter | None = None,
) -> av.VideoFrame:
    """A `scaler` takes longer to set up than to use, so frames of one size should share one."""
    scaler = scaler or VideoReformatter()
    return scaler.reformat(frame, width, height, layout, interpolation="AREA", threads=1)


def rgb_of(frame: av.VideoFrame) -> Pixels:
    return np.asarray(frame.to_ndarray(format="rgb24", threads=1), np.uint8)
