"""Sound as the models take it: mono, 16 kHz, in short pieces that keep their time."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import av
import numpy as np

from tide_edge.errors import InputError
from tide_edge.units import Floats

RATE = 16_000
PIECE = RATE // 10  # samples
JITTER = RATE // 25  # samples by which a timestamp may be off and the sound count as unbroken
MAX_PUSHED_SECONDS = 3600

_SILENCE = 2**-13  # four steps of 16-bit sound
_CANCELLED = 0.25  # the power of two channels' sum, as a share of that of their difference


@dataclass(frozen=True)
class Sound:
    time: float
    samples: Floats

    @property
    def end(self) -> float:
        return round(self.time + len(self.samples) / RATE, 7)


def is_silent(samples: Floats) -> bool:
    return not np.any(np.abs(samples) > _SILENCE)


def as_pcm(audio: object) -> Floats:
    """Accept [samples] or [samples, channels], as floats from -1 to 1 or 16 or 32-bit integers."""
    try:
        array = np.asarray(audio)
    except (TypeError, ValueError) as error:
        raise InputError(f"audio must be an array of samples: {error}") from None
    if array.dtype.kind != "f" and array.dtype not in (np.int16, np.int32):
        raise InputError(f"audio must hold floats, int16 or int32, not {array.dtype}")
    if array.ndim == 2 and 0 < array.shape[0] <= 8 < array.shape[1]:
        array = array.T  # channels first, as PyAV and librosa have it
    if array.ndim != 1 and not (array.ndim == 2 and 0 < array.shape[1] <= 8):
        raise InputError(f"audio must be [samples] or [samples, channels], not {list(array.shape)}")
    if len(array) > MAX_PUSHED_SECONDS * RATE:
        raise InputError(f"one push takes at most {MAX_PUSHED_SECONDS} s of audio, at {RATE} Hz")
    if array.dtype.kind == "i":
        array = array / np.float32(-np.iinfo(array.dtype).min)
    elif array.size and not np.abs(array).max() <= 4:  # decoders overshoot 1 a little
        raise InputError("audio of floats must lie between -1 and 1, with no NaN")
    samples = np.array(array, np.float32)
    if samples.ndim == 1:
        return samples
    for first in range(0, len(samples), PIECE):
        _put_in_phase(samples[first : first + PIECE])
    return np.asarray(samples.mean(axis=1), np.float32)


def _put_in_phase(samples: Floats) -> None:
    """Invert the second of two channels if it would cancel the first, as a miswired one does."""
    if samples.shape[1] == 2:
        left, right = samples.T
        if np.square(left + right).sum() < _CANCELLED * np.square(left - right).sum():
            right *= -1


def pieces(sound: Sound) -> Iterator[Sound]:
    for first in range(0, len(sound.samples), PIECE):
        yield Sound(round(sound.time + first / RATE, 7), sound.samples[first : first + PIECE])


class Recutter:
    """Resamples decoded sound, and cuts what lies in an interval at each tenth of a second."""

    def __init__(self, start: float = 0.0, end: float = math.inf) -> None:
        self._first, self._last = round(start * RATE), end * RATE
        self._resampler: av.AudioResampler | None = None
        self._form: tuple[str, str, int] | None = None
        self._expected = 0.0  # where the next frame would begin, in samples, with no gap
        self._held = np.empty((0, 1), np.float32)  # by sample and channel
        self._held_at = 0

    def add(self, time: float, frame: av.AudioFrame) -> Iterator[Sound]:
        form = (frame.format.name, frame.layout.name, frame.sample_rate)
        if form != self._form or abs(time * RATE - self._expected) > JITTER:
            yield from self.finish()
            # What overlaps sound already given is dropped.
            self._first = max(self._first, self._held_at)
            is_pair = frame.layout.nb_channels == 2  # which is mixed here, and not by FFmpeg
            self._resampler = av.AudioResampler("flt", "stereo" if is_pair else "mono", RATE)
            self._form, self._held = form, np.empty((0, 1 + is_pair), np.float32)
            self._expected = self._held_at = round(time * RATE)
        self._expected += frame.samples * RATE / frame.sample_rate
        frame.pts = None
        yield from self._resample(frame)

    def finish(self) -> Iterator[Sound]:
        yield from self._resample(None)
        yield from self._give(len(self._held))
        self._resampler = self._form = None

    def _resample(self, frame: av.AudioFrame | None) -> Iterator[Sound]:
        for part in self._resampler.resample(frame) if self._resampler else ():
            samples = np.nan_to_num(part.to_ndarray()).clip(-4, 4).reshape(part.samples, -1)
            self._held = np.concatenate([self._held, samples], dtype=np.float32)
        while len(self._held) >= (count := PIECE - self._held_at % PIECE):
            yield from self._give(count)

    def _give(self, count: int) -> Iterator[Sound]:
        at, samples = self._held_at, self._held[:count]
        self._held_at, self._held = at + count, self._held[count:]
        first, last = max(at, self._first), round(min(at + count, self._last))
        if first < last:
            _put_in_phase(samples)
            mixed = samples.sum(axis=1) * np.float32(samples.shape[1] ** -0.5)
            yield Sound(first / RATE, mixed[first - at : last - at].clip(-1, 1))
