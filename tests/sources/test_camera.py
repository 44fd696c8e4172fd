"""Cameras, against stand-ins for the kernel's video devices and for `rpicam-vid`."""

import errno
import fcntl
import os
import struct
import sys
from itertools import islice
from unittest.mock import Mock

import numpy as np
import psutil
import pytest

from tests.commands import assert_refused
from tests.footage import wait_until
from tide_edge import Camera, InputError, Session
from tide_edge.sources.live import camera, rpicam

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="looks for /dev/video*")

# What each kind of device says of itself: its driver, and its own capabilities.
WEBCAM, ITS_METADATA = ("uvcvideo", 0x04200001), ("uvcvideo", 0x04A00000)
PI_4 = [("unicam", 0x25200001), ("bcm2835-codec", 0x04204000), ("bcm2835-isp", 0x04200001)]
PI_5 = [("rp1-cfe", 0x24A00001), ("pispbe", 0x04201000)]

# It follows the program's source: its listing, its errors, and rows padded as on a Pi 5.
RPICAM_VID = r"""
import argparse, os, sys, time

SENSORS = [("imx708", 4608, 2592), ("imx219", 3280, 2464)]
fault = os.environ.get("FAULT")
parser = argparse.ArgumentParser(allow_abbrev=False)
for flag in ("list-cameras", "nopreview", "flush"):
    parser.add_argument(f"--{flag}", action="store_true")
numbers = dict(camera=0, width=640, height=480, framerate=30, timeout=5000, verbose=1)
for flag, default in numbers.items():
    parser.add_argument(f"--{flag}", type=int, default=default)
for flag in ("mode", "codec", "output"):
    parser.add_argument(f"--{flag}")
options = parser.parse_args()
if options.list_cameras:
    print("No cameras available!" if fault == "none" else "Available cameras\n-----------------")
    for index, (name, width, height) in enumerate(SENSORS * (fault != "none")):
        print(f"{index} : {name} [{width}x{height} 10-bit RGGB] (/base/axi/i2c@88000/{name}@1a)")
        print("    Modes: 'SRGGB10_CSI2P' : 1536x864 [120.13 fps - (768, 432)/3072x1728 crop]")
        print("                             2304x1296 [56.03 fps - (0, 0)/4608x2592 crop]\n")
    sys.exit()
assert (options.codec, options.output, options.timeout) == ("yuv420", "-", 0)
print("[0:01:02.3] [99]  INFO Camera camera_manager.cpp:327 libcamera\n" * 2000, file=sys.stderr)
if fault == "busy":
    sys.exit("ERROR: *** failed to acquire camera /base/axi/i2c@88000/imx708@1a ***")
while fault == "cable":
    print("ERROR: Device timeout detected, attempting a restart!!!", file=sys.stderr, flush=True)
    time.sleep(0.1)
pad = -options.width % 128
def plane(left, right, shrink):
    half, rows = options.width // shrink // 2, options.height // shrink
    return bytes([left] * half + [right] * half + [0] * (pad // shrink)) * rows
frame = plane(117, 20, 1) + plane(73, 128, 2) + plane(187, 128, 2)  # orange, and dark grey
for _ in range(3 if fault == "drops" else 10**6):
    sys.stdout.buffer.write(frame)
    sys.stdout.buffer.flush()
    time.sleep(1 / options.framerate)
"""


@pytest.fixture
def plug(tmp_path, monkeypatch):
    """Connects devices, which open and describe themselves but give OpenCV no frame."""
    kinds, opened, real_open, real_ioctl = {}, {}, os.open, fcntl.ioctl

    def open_(path, *arguments, **options):
        descriptor = real_open(path, *arguments, **options)
        opened[descriptor] = kinds.get(path)
        return descriptor

    def ioctl(descriptor, request, *arguments):
        is_query = request == (2 << 30 | 104 << 16 | ord("V") << 8)  # _IOR('V', 0, v4l2_capability)
        if not (is_query and opened.get(descriptor)):
            return real_ioctl(descriptor, request, *arguments)
        driver, own = opened[descriptor]
        return struct.pack("16s32s32s3I12x", driver.encode(), b"card", b"bus", 6, 0xFFFFFFFF, own)

    def connect(*devices):
        for kind in devices:
            kinds[path := tmp_path / f"video{len(kinds)}"] = kind
            path.symlink_to(os.devnull)

    monkeypatch.setattr(os, "open", open_)
    monkeypatch.setattr(fcntl, "ioctl", ioctl)
    monkeypatch.setattr(camera, "DEVICES", tmp_path)
    monkeypatch.setattr("tide_edge.cli.commands.webcam.microphones", list)
    monkeypatch.setenv("PATH", str(tmp_path))
    return connect


@pytest.fixture
def rpicam_vid(plug, tmp_path):
    (tmp_path / "rpicam-vid").write_text(f"#!{sys.executable}\n{RPICAM_VID}")
    (tmp_path / "rpicam-vid").chmod(0o755)
    yield
    wait_until(lambda: not any(one.name() == "rpicam-vid" for one in psutil.Process().children()))


def test_no_camera_a_busy_one_and_a_denied_one_each_say_what_to_do(cli, plug, monkeypatch):
    assert_refused(cli("webcam"), "there is no camera at")
    assert "No camera was found" in cli("webcam", "--list")[2]
    plug(WEBCAM, ITS_METADATA)
    assert "video0" in cli("webcam", "--list")[1]
    assert_refused(cli("webcam"), "close the other program")
    assert_refused(cli("webcam", "--camera", 1), "another kind than a camera")
    for number, advice in ((errno.EACCES, "video group"), (errno.EBUSY, "close the other program")):
        with monkeypatch.context() as patch:
            patch.setattr(os, "open", Mock(side_effect=OSError(number, os.strerror(number))))
            refusal, listing = cli("webcam"), cli("webcam", "--list")
        assert_refused(refusal, advice)
        assert "video0" in listing[1]


@pytest.mark.parametrize("board", [PI_4, PI_5], ids=["Pi 4", "Pi 5"])
def test_only_real_cameras_are_listed(records, plug, rpicam_vid, board):
    plug(*board, WEBCAM, ITS_METADATA, None)
    listed = records("webcam", "--list")
    assert [one["index"] for one in listed] == ["pi:0", "pi:1", str(len(board))]
    assert "imx219" in listed[1]["name"]


@pytest.mark.parametrize(("device", "height"), [(0, 576), ("pi:0", 576), ("pi:1", 770)])
def test_a_module_gives_true_colours_in_its_sensors_shape(plug, rpicam_vid, device, height):
    plug(*PI_5)
    frames = Camera(device).read(1)
    for frame in islice(frames, 3):
        assert frame.pixels.shape == (height, 1024, 3)
        assert np.abs(frame.pixels[:, :500] - np.array([200, 94, 20])).max() <= 3
        assert np.abs(frame.pixels[:, 524:] - np.array(20)).max() <= 1
    frames.close()


def test_a_module_that_drops_is_opened_again(smol, rpicam_vid, monkeypatch):
    monkeypatch.setenv("FAULT", "drops")
    events = Session(smol).stream(Camera("pi:0"))
    warnings = islice((event for event in events if event.event == "warning"), 2)
    assert [one.message[:16] for one in warnings] == ["lost camera pi:0", "camera pi:0 is b"]
    events.close()


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("busy", "failed to acquire camera"),
        ("cable", "Device timeout"),
        ("none", "finds no camera"),
    ],
)
def test_a_module_that_fails_names_the_cause(rpicam_vid, monkeypatch, fault, cause):
    monkeypatch.setenv("FAULT", fault)
    monkeypatch.setattr(rpicam, "_PATIENCE", 3.0)
    with pytest.raises(InputError, match=cause):
        Camera("pi:0")


def test_without_the_program_a_module_says_what_to_install(cli, plug):
    plug(*PI_4)
    for flags in ([], ["--camera", "pi:0"]):
        assert_refused(cli("webcam", *flags), "install")
        assert "rpicam-apps" in cli("webcam", *flags)[2]
