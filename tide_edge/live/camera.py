"""Cameras, through OpenCV."""

import errno
import itertools
import os
import sys
import time
from collections.abc import Generator
from pathlib import Path

import cv2
import numpy as np

from tide_edge.errors import InputError
from tide_edge.live.microphone import Microphone
from tide_edge.media.frames import Frame

DEVICES = Path("/dev")
_NAMES = Path("/sys/class/video4linux")
_PREVIEW_FPS = 8.0
_PROBED = 4  # indices, where the system has no list
_SEE_LIST = "connect one, or choose another from `tide-edge webcam --list`"
_BUSY = "close the other program that uses it, or choose another from `tide-edge webcam --list`"


class Camera:
    """An index or a device. A video file may stand in for one, and is played at its own speed.

    `microphone` is True for the system's own, or a device's index or name.
    """

    def __init__(
        self, device: int | str | os.PathLike[str] = 0, *, microphone: bool | int | str = False
    ) -> None:
        text = str(device) if isinstance(device, int) else os.fspath(device)
        if "://" in text:
            raise InputError("a network camera is a source for `tide-edge run`")
        self.name = f"camera {text}"
        self._device: int | Path = Path(text)
        if text.isdecimal():
            self._device = DEVICES / f"video{text}" if sys.platform == "linux" else int(text)
        chosen = None if isinstance(microphone, bool) else microphone
        self.microphone = None if microphone is False else Microphone(chosen)
        self._opened: cv2.VideoCapture | None = self._open()

    def read(self, fps: float) -> Generator[Frame, None, None]:
        """Yield frames, timed by the clock from the first, until the camera drops."""
        capture, self._opened = self._opened or self._open(), None
        is_file = isinstance(self._device, Path) and self._device.is_file()
        own_fps = capture.get(cv2.CAP_PROP_FPS)
        began, last = time.monotonic(), -1
        try:
            for index in itertools.count(1):
                now = time.monotonic() - began
                if (tick := int(now * max(fps, _PREVIEW_FPS))) > last:
                    last, (is_read, bgr) = tick, capture.retrieve()
                    if is_read:
                        rgb = np.asarray(cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB), np.uint8)
                        yield Frame(round(now, 3), rgb)
                if is_file:
                    due = began + index / (own_fps if own_fps > 0 else 25)
                    time.sleep(max(0.0, due - time.monotonic()))
                if not capture.grab():
                    return
        finally:
            capture.release()

    def close(self) -> None:
        if self._opened:
            self._opened.release()
        self._opened = None

    def _open(self) -> cv2.VideoCapture:
        """Return the camera, with its first frame grabbed."""
        device = self._device
        if isinstance(device, Path):
            self._check_access(device)
        capture = _capture(device)
        if capture.isOpened() and capture.grab():
            return capture
        capture.release()
        if isinstance(device, int):
            raise InputError(
                f"{self.name} is missing, busy or not allowed; allow this terminal in System "
                f"Settings > Privacy & Security > Camera, {_BUSY}"
            )
        if not device.is_char_device():
            raise InputError(f"{device} is neither a camera nor a video")
        raise InputError(f"{self.name} is busy or gives no picture; {_BUSY}")

    def _check_access(self, path: Path) -> None:
        try:
            os.close(os.open(path, os.O_NONBLOCK | (os.O_RDONLY if path.is_file() else os.O_RDWR)))
        except FileNotFoundError:
            raise InputError(f"there is no camera at {path}; {_SEE_LIST}") from None
        except PermissionError:
            raise InputError(
                f"permission to use {path} is denied; join the video group with "
                "`sudo usermod -aG video $USER`, and log in again"
            ) from None
        except OSError as error:
            advice = _BUSY if error.errno == errno.EBUSY else _SEE_LIST
            raise InputError(f"cannot open {path}: {error.strerror}; {advice}") from None


def cameras() -> list[tuple[str, str]]:
    """Return the index and name of each."""
    if sys.platform != "linux":
        return [(str(index), "camera") for index in range(_PROBED) if _capture(index).isOpened()]
    found = []
    for path in sorted(DEVICES.glob("video[0-9]*"), key=lambda path: (len(path.name), path.name)):
        label = _NAMES / path.name / "name"
        name = label.read_text(errors="replace").strip() if label.exists() else str(path)
        found.append((path.name.removeprefix("video"), name))
    return found


def _capture(device: int | Path) -> cv2.VideoCapture:
    level = cv2.utils.logging.setLogLevel(0)  # our own message says more than OpenCV's
    try:
        if isinstance(device, int):
            return cv2.VideoCapture(device)
        backend = cv2.CAP_FFMPEG if device.is_file() else cv2.CAP_V4L2
        return cv2.VideoCapture(str(device.absolute()), backend)
    finally:
        cv2.utils.logging.setLogLevel(level)
