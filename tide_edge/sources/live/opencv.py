"""USB and built-in cameras, and video files that stand in for them, through OpenCV."""

import errno
import os
import time
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from tide_edge.errors import InputError
from tide_edge.sources.live.v4l2 import Role, role_of
from tide_edge.support.exit_guard import using_opencv
from tide_edge.units import Pixels

_ANOTHER = "choose another from `tide-edge webcam --list`"
_BUSY = f"close the other program that uses it, or {_ANOTHER}"
_LOGGING: Any = getattr(cv2.utils, "logging", cv2)  # OpenCV 4.13 moved it


class OpenCvReader:
    """`device` is a path, or an index where the system has no paths for cameras.

    It opens with the first frame grabbed.
    """

    @using_opencv()
    def __init__(self, name: str, device: int | Path) -> None:
        if isinstance(device, Path):
            _check_access(device)
        self._capture = _capture(device)
        if not (self._capture.isOpened() and self._capture.grab()):
            self.release()
            raise InputError(_why_no_picture(name, device))
        own_fps = self._capture.get(cv2.CAP_PROP_FPS)
        is_file = isinstance(device, Path) and device.is_file()
        self._period = 1 / (own_fps if own_fps > 0 else 25) if is_file else 0.0
        self._due: float | None = None

    @using_opencv()
    def grab(self) -> bool:
        """Wait for the next frame. A file is played at its own speed."""
        self._due = (self._due or time.monotonic()) + self._period
        time.sleep(max(0.0, self._due - time.monotonic()))
        return self._capture.grab()

    @using_opencv()
    def retrieve(self) -> Pixels | None:
        is_read, bgr = self._capture.retrieve()
        return np.asarray(cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB), np.uint8) if is_read else None

    @using_opencv()
    def release(self) -> None:
        self._capture.release()


@using_opencv()
def opens(index: int) -> bool:
    return _capture(index).isOpened()


def _check_access(path: Path) -> None:
    try:
        os.close(os.open(path, os.O_NONBLOCK | (os.O_RDONLY if path.is_file() else os.O_RDWR)))
    except FileNotFoundError:
        raise InputError(f"there is no camera at {path}; connect one, or {_ANOTHER}") from None
    except PermissionError:
        raise InputError(
            f"permission to use {path} is denied; join the video group with "
            "`sudo usermod -aG video $USER`, and log in again"
        ) from None
    except OSError as error:
        advice = _BUSY if error.errno == errno.EBUSY else f"connect one, or {_ANOTHER}"
        raise InputError(f"cannot open {path}: {error.strerror}; {advice}") from None


def _why_no_picture(name: str, device: int | Path) -> str:
    if isinstance(device, int):
        return (
            f"{name} is missing, busy or not allowed; allow this terminal in System "
            f"Settings > Privacy & Security > Camera, {_BUSY}"
        )
    if not device.is_char_device():
        return f"{device} is neither a camera nor a video"
    role = role_of(device)
    if role is Role.PI_RECEIVER:
        return (
            f"{device} is the port of a Raspberry Pi camera module, which is read through "
            "rpicam-vid; install rpicam-apps-lite, check the cable, and choose pi:0 or another "
            "from `tide-edge webcam --list`"
        )
    if role is Role.OTHER:
        return f"{device} is a device of another kind than a camera; {_ANOTHER}"
    return f"{name} is busy or gives no picture; {_BUSY}"


def _capture(device: int | Path) -> cv2.VideoCapture:
    level = _LOGGING.setLogLevel(0)  # our own message says more than OpenCV's
    try:
        if isinstance(device, int):
            return cv2.VideoCapture(device)
        backend = cv2.CAP_FFMPEG if device.is_file() else cv2.CAP_V4L2
        return cv2.VideoCapture(str(device.absolute()), backend)
    finally:
        _LOGGING.setLogLevel(level)
