"""Tells what a Linux video device is. Most of /dev/video* are not cameras.

A USB camera has a second device for its metadata, and a Raspberry Pi has a dozen for its codecs and
its image processor.
"""

import fcntl
import os
import struct
from enum import Enum, auto
from pathlib import Path

# From linux/videodev2.h. The fields are the driver's name and this one device's capabilities.
_CAPABILITY = struct.Struct("16s72xI12x")
_VIDIOC_QUERYCAP = 0x80685600
_CAPTURES = 0x1 | 0x1000  # V4L2_CAP_VIDEO_CAPTURE, and its form with several planes
_NEEDS_PIPELINE = 0x20000000  # V4L2_CAP_IO_MC: only libcamera or media-ctl can set it up

# A Raspberry Pi's drivers. Some of their devices claim to capture.
_RECEIVERS = (b"unicam", b"rp1-cfe")
_PROCESSORS = (b"bcm2835-isp", b"pispbe")


class Role(Enum):
    CAMERA = auto()
    PI_RECEIVER = auto()  # the port of a camera module, which gives raw sensor data
    OTHER = auto()
    UNKNOWN = auto()  # it cannot be opened


def role_of(path: Path) -> Role:
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    except OSError:
        return Role.UNKNOWN
    try:
        reply = fcntl.ioctl(descriptor, _VIDIOC_QUERYCAP, bytes(_CAPABILITY.size))
    except OSError:
        return Role.OTHER
    finally:
        os.close(descriptor)
    driver, capabilities = _CAPABILITY.unpack(reply)
    if driver.startswith(_RECEIVERS):
        return Role.PI_RECEIVER
    captures = capabilities & _CAPTURES and not capabilities & _NEEDS_PIPELINE
    return Role.CAMERA if captures and not driver.startswith(_PROCESSORS) else Role.OTHER
