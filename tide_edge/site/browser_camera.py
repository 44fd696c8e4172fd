"""A camera and a microphone that a browser, or any program, posts piece by piece."""

import threading
from time import monotonic

import numpy as np

from tide_edge.errors import InputError
from tide_edge.sources.live.feed import Feed
from tide_edge.sources.sound import RATE
from tide_edge.sources.untrusted import picture_in

_SILENCE = 5.0  # seconds without a post, after which the sender counts as gone
_JITTER = 1.5  # seconds by which sound may come early or late, and still follow the last


class BrowserCamera:
    def __init__(self) -> None:
        self.feed = Feed()
        self._last_post: float | None = None
        self._sound_ends = -np.inf
        self._lock = threading.Lock()  # so that times never go backwards

    @property
    def is_sending(self) -> bool:
        return self._last_post is not None and monotonic() < self._last_post + _SILENCE

    def add_picture(self, data: bytes) -> None:
        pixels = picture_in(data)
        with self._lock:
            self.feed.put(pixels)
            self._last_post = monotonic()

    def add_sound(self, data: bytes) -> None:
        if not data or len(data) % 2:
            raise InputError("sound must be 16-bit little-endian samples, mono, at 16 kHz")
        samples = np.frombuffer(data, "<i2").astype(np.float32) / 2**15
        with self._lock:
            began = max(0.0, self.feed.now() - len(samples) / RATE)
            if self._sound_ends > began + _JITTER + len(samples) / RATE:
                raise InputError(
                    "the sound comes faster than the clock; upload a recording instead"
                )
            began = self._sound_ends if began < self._sound_ends + _JITTER else began
            self.feed.put(audio=samples, time=began)
            self._sound_ends, self._last_post = began + len(samples) / RATE, monotonic()
