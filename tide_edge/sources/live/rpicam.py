"""Raspberry Pi camera modules, which OpenCV cannot read, through the `rpicam-vid` program."""

import os
import re
import select
import shutil
import subprocess
import time
from dataclasses import dataclass

import av
import numpy as np

from tide_edge.errors import InputError
from tide_edge.sources.scaler import rgb_of
from tide_edge.units import Pixels

PREFIX = "pi:"

_PROGRAM = "rpicam-vid"
_LISTED = re.compile(r"^(\d+) : (\S+) \[(\d+)x(\d+)", re.MULTILINE)
_REASON = re.compile(r"ERROR: (?:\*\*\* )?(.*?)(?: \*\*\*)?$", re.MULTILINE)
_WIDTH = 1024  # a multiple of 128, so that no Pi pads the rows
_FPS = 15
_PATIENCE = 10.0  # seconds
_LOG_BYTES = 4096  # of the program's messages, the last so many are kept


@dataclass(frozen=True)
class Module:
    index: int
    sensor: str
    width: int
    height: int

    @property
    def name(self) -> str:
        return f"{PREFIX}{self.index}"


def modules() -> list[Module]:
    """Return those that are connected, or none if the program is not installed."""
    try:
        listing = subprocess.run(
            [_PROGRAM, "--list-cameras"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_PATIENCE,
            check=False,
        ).stdout
    except (OSError, subprocess.TimeoutExpired):
        return []
    return [Module(int(i), sensor, int(w), int(h)) for i, sensor, w, h in _LISTED.findall(listing)]


def find(name: str) -> Module:
    if not shutil.which(_PROGRAM):
        raise InputError(
            f"a Raspberry Pi camera module needs {_PROGRAM}; "
            "install it with `sudo apt install rpicam-apps-lite`"
        )
    if found := next((module for module in modules() if module.name == name), None):
        return found
    raise InputError(
        f"{_PROGRAM} finds no camera module {name}; check its cable, "
        "or choose another from `tide-edge webcam --list`"
    )


class ModuleReader:
    """The program's frames. It opens with the first one grabbed."""

    def __init__(self, module: Module) -> None:
        height = 2 * round(_WIDTH * module.height / module.width / 2)
        self._planes = np.empty((height * 3 // 2, _WIDTH), np.uint8)
        self._log = b""
        options = {
            "camera": module.index,
            # The modes that are nearest to a small picture crop the view; this one does not.
            "mode": f"{module.width // 2}:{module.height // 2}",
            "width": _WIDTH,
            "height": height,
            "framerate": _FPS,
            "codec": "yuv420",
            "timeout": 0,
            "verbose": 0,
            "output": "-",
        }
        words = [word for key, value in options.items() for word in (f"--{key}", str(value))]
        # In a session of its own, Ctrl-C does not reach it. It ends when its pipe is closed.
        self._process = subprocess.Popen(
            [_PROGRAM, "--nopreview", "--flush", *words],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        if not self.grab():
            self.release()
            reasons = _REASON.findall(self._log.decode(errors="replace"))
            raise InputError(
                f"camera {module.name} gives no picture"
                + (f' ({_PROGRAM} says "{reasons[-1]}")' if reasons else "")
                + "; check its cable, and that no other program uses it"
            )

    def grab(self) -> bool:
        """Wait for the next frame. Return False if the program has ended or stalled."""
        frames, log = self._process.stdout, self._process.stderr
        assert frames and log
        missing, pipes = self._planes.data.cast("B"), [frames, log]
        deadline = time.monotonic() + _PATIENCE
        while missing:
            ready, _, _ = select.select(pipes, [], [], max(0.0, deadline - time.monotonic()))
            if log in ready and time.monotonic() < deadline:
                said = os.read(log.fileno(), _LOG_BYTES)
                self._log = (self._log + said)[-_LOG_BYTES:]
                pipes = pipes if said else [frames]
            elif frames in ready and (count := os.readv(frames.fileno(), [missing])):
                missing = missing[count:]
            else:
                return False
        return True

    def retrieve(self) -> Pixels | None:
        frame = av.VideoFrame.from_ndarray(self._planes, "yuvj420p")  # it uses JPEG's full range
        return rgb_of(frame)

    def release(self) -> None:
        with self._process:
            self._process.kill()
