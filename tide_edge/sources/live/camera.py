"""Cameras: which there are, and their frames, timed by the clock."""

import contextlib
import functools
import os
import sys
import time
from collections.abc import Callable, Generator
from pathlib import Path

from tide_edge.errors import InputError
from tide_edge.sources.container import Location
from tide_edge.sources.frames import Frame
from tide_edge.sources.live import opencv, rpicam
from tide_edge.sources.live.microphone import Microphone
from tide_edge.sources.live.snapshots import snapshots
from tide_edge.sources.live.v4l2 import Role, role_of
from tide_edge.sources.source import Source

Reader = opencv.OpenCvReader | rpicam.ModuleReader

DEVICES = Path("/dev")
_NAMES = Path("/sys/class/video4linux")
_PREVIEW_FPS = 8.0
_PROBED = 4  # indices, where the system has no list


class Camera:
    """An index, a device, or "pi:0" for a Raspberry Pi camera module, or a snapshot URL.

    A video file may stand in for one, and is played at its own speed. `microphone` is True for the
    system's own, or a device's index or name.
    """

    def __init__(
        self, device: int | str | os.PathLike[str] = 0, *, microphone: bool | int | str = False
    ) -> None:
        text = str(device) if isinstance(device, int) else os.fspath(device)
        self._url = _snapshot_url(text) if "://" in text else None
        self.name = f"camera {self._url.name if self._url else text}"
        self._open = _opener(self.name, text)
        chosen = None if isinstance(microphone, bool) else microphone
        self.microphone = None if microphone is False else Microphone(chosen)
        self._opened: Reader | None = None if self._url else self._open()

    def read(self, fps: float) -> Generator[Frame, None, None]:
        """Yield frames, timed by the clock from the first, until the camera drops."""
        if self._url:
            yield from snapshots(self._url, fps)
            return
        reader, self._opened = self._opened or self._open(), None
        began, last = time.monotonic(), -1
        try:
            while True:
                now = time.monotonic() - began
                if (tick := int(now * max(fps, _PREVIEW_FPS))) > last:
                    last, pixels = tick, reader.retrieve()
                    if pixels is not None:
                        yield Frame(round(now, 3), pixels)
                if not reader.grab():
                    return
        finally:
            reader.release()

    def close(self) -> None:
        if self._opened:
            self._opened.release()
        self._opened = None


def cameras() -> list[tuple[str, str]]:
    """Return what `Camera` takes for each, and its name."""
    if sys.platform != "linux":
        return [(str(index), "camera") for index in range(_PROBED) if opencv.opens(index)]
    found = [(one.name, f"Raspberry Pi camera module ({one.sensor})") for one in rpicam.modules()]
    for path in sorted(DEVICES.glob("video[0-9]*"), key=lambda path: (len(path.name), path.name)):
        # One that cannot be opened is listed, since choosing it says how to get permission.
        if role_of(path) in (Role.CAMERA, Role.UNKNOWN):
            label = _NAMES / path.name / "name"
            name = label.read_text(errors="replace").strip() if label.exists() else str(path)
            found.append((path.name.removeprefix("video"), name))
    return found


def _snapshot_url(text: str) -> Location:
    if (location := Location(text)).scheme.startswith("http"):
        with contextlib.closing(Source(text)) as source:
            if source.is_snapshot:
                return location
    raise InputError("a network camera that streams is a source for `tide-edge run`")


def _opener(name: str, text: str) -> Callable[[], Reader]:
    if text.startswith(rpicam.PREFIX) and not Path(text).exists():
        return functools.partial(rpicam.ModuleReader, rpicam.find(text))
    device: int | Path = Path(text)
    if text.isdecimal():
        device = DEVICES / f"video{text}" if sys.platform == "linux" else int(text)
    first = DEVICES / "video0"
    # A Pi gives the first device to its camera port, so the default camera is then the module.
    if device == first and role_of(first) is Role.PI_RECEIVER and (modules := rpicam.modules()):
        return functools.partial(rpicam.ModuleReader, modules[0])
    return functools.partial(opencv.OpenCvReader, name, device)
