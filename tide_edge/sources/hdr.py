"""Brings HDR pictures into the range and colours of ordinary video, which the models know."""

import functools

import av
import cv2
import numpy as np

from tide_edge.config import FRAME_SIDE
from tide_edge.sources.scaler import scaled
from tide_edge.support.exit_guard import using_opencv
from tide_edge.units import Floats, Pixels

_PQ, _HLG, _BT2020 = 16, 18, 9  # code points of ITU-T H.273
_WHITE = 203.0  # nits of paper white (ITU-R BT.2408)
_KNEE = 0.5  # of paper white; brighter light is compressed
_TO_BT709 = np.array(  # ITU-R BT.2407
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], np.float32
)


def is_hdr(frame: av.VideoFrame) -> bool:
    return frame.color_trc in (_PQ, _HLG)


@using_opencv()
def tone_mapped(frame: av.VideoFrame) -> Pixels:
    scale = min(1.0, FRAME_SIDE / max(frame.width, frame.height))
    width, height = max(1, round(frame.width * scale)), max(1, round(frame.height * scale))
    coded = scaled(frame, width, height, "rgb48le").to_ndarray()
    light = _light(int(frame.color_trc))[np.asarray(coded, np.uint16)]
    if frame.color_primaries == _BT2020:
        light = np.maximum(cv2.transform(light, _TO_BT709), 0)
    # One gain for the three channels keeps the hue.
    peak = np.maximum(functools.reduce(np.maximum, cv2.split(light)), _KNEE)
    over = (peak - _KNEE) / (1 - _KNEE)
    light *= ((_KNEE + (1 - _KNEE) * over / (1 + over)) / peak)[..., None]
    return np.asarray(cv2.convertScaleAbs(cv2.pow(light, 1 / 2.2), alpha=255), np.uint8)


@functools.cache
def _light(transfer: int) -> Floats:
    """Return the light of each 16-bit code, with paper white at 1 (ITU-R BT.2100)."""
    code = np.linspace(0, 1, 2**16)
    if transfer == _PQ:
        root = code ** (1 / 78.84375)
        linear = np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)
        nits = 10_000 * linear ** (1 / 0.1593017578125)
    else:
        bright = (np.exp((code - 0.55991073) / 0.17883277) + 0.28466892) / 12
        nits = 1000 * np.where(code <= 0.5, code**2 / 3, bright) ** 1.2
    return np.asarray(nits / _WHITE, np.float32)
