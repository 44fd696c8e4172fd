"""Whisper's log-mel spectrogram, which both omni models' audio encoders take."""

import functools

import numpy as np

from tide_edge.sources.sound import RATE
from tide_edge.units import Floats

HOP = 160  # samples
_WINDOW = 400


def log_mel(samples: Floats, bands: int) -> Floats:
    """Return [band, frame], with a frame for each hop that has begun."""
    frames = -(-len(samples) // HOP)
    padded = np.pad(np.pad(samples, (0, _WINDOW)), (_WINDOW // 2, 0), "reflect")
    windows = np.lib.stride_tricks.sliding_window_view(padded, _WINDOW)[::HOP]
    power = np.abs(np.fft.rfft(windows * np.hanning(_WINDOW + 1)[:-1])) ** 2
    levels = np.log10(np.maximum(np.einsum("bf,tf->bt", filters(bands), power), 1e-10))
    return np.ascontiguousarray((np.maximum(levels, levels.max() - 8)[:, :frames] + 4) / 4, "f4")


@functools.cache
def filters(bands: int) -> Floats:
    """Return [band, frequency]: triangles of equal area on Slaney's scale, up to 8 kHz."""
    step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(RATE / 2000) / step, bands + 2)
    edges = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp(step * (mels - 15)))[:, None]
    hertz = np.linspace(0, RATE / 2, _WINDOW // 2 + 1)
    low, middle, high = edges[:-2], edges[1:-1], edges[2:]
    triangles = np.minimum((hertz - low) / (middle - low), (high - hertz) / (high - middle))
    return np.asarray(np.maximum(triangles, 0) * 2 / (high - low), np.float32)
