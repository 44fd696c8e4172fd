"""The microphone, through PortAudio."""

import time
from collections.abc import Generator
from typing import Any

import av

from tide_edge.errors import InputError
from tide_edge.sources.sound import Recutter, Sound

_DRIFT = 0.5  # seconds that the count of samples may stray from the clock


class Microphone:
    """`device` is an index, part of a name, or None for the system's choice."""

    name = "the microphone"

    def __init__(self, device: int | str | None = None) -> None:
        self._device = int(device) if isinstance(device, str) and device.isdecimal() else device
        self._open().close()

    def read(self) -> Generator[Sound, None, None]:
        stream, recutter = self._open(), Recutter()
        rate, began, at = int(stream.samplerate), time.monotonic(), 0.0
        try:
            stream.start()
            while True:
                samples, _ = stream.read(rate // 10)
                frame = av.AudioFrame.from_ndarray(samples.reshape(1, -1), "flt", "mono")
                frame.sample_rate = rate
                by_clock = max(0.0, time.monotonic() - began - len(samples) / rate)
                at = by_clock if by_clock - at > _DRIFT else at
                yield from recutter.add(at, frame)
                at += len(samples) / rate
        except _portaudio().PortAudioError as error:
            raise InputError(f"the microphone stopped: {error}") from None
        finally:
            stream.close()

    def _open(self) -> Any:
        portaudio = _portaudio()
        try:
            return portaudio.InputStream(device=self._device, channels=1, dtype="float32")
        except (portaudio.PortAudioError, ValueError) as error:
            raise InputError(
                f"cannot open the microphone ({error}); check that one is connected and that "
                "this program may use it, or leave out --mic"
            ) from None


def microphones() -> list[tuple[str, str]]:
    """Return the index and name of each."""
    devices = enumerate(_portaudio().query_devices())
    return [(str(index), one["name"]) for index, one in devices if one["max_input_channels"]]


def _portaudio() -> Any:
    try:
        import sounddevice
    except OSError:
        raise InputError(
            "the microphone needs PortAudio; install libportaudio2 (Debian, Ubuntu) or portaudio"
        ) from None
    return sounddevice
