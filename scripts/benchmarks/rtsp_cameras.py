"""Clips played in a loop through a real RTSP server, as cameras that know when they sent what."""

import contextlib
import itertools
import json
import socket
import subprocess
import threading
import time
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from tide_edge import Source
from tide_edge.sources.frames import Frame
from tide_edge.units import Floats, Pixels

FPS = 10
_NEAR = 5  # seconds
_GROUP = 2 * FPS  # frames from one key frame to the next


def _look(pixels: Pixels) -> Floats:
    return np.asarray(cv2.resize(pixels, (96, 54), interpolation=cv2.INTER_AREA), np.float32)


def looped(clip: Path, start: float) -> Iterator[Pixels]:
    """Yield the whole clip, from `start` round to there."""
    yield from _between(clip, start, np.inf)
    yield from _between(clip, 0, start) if start else ()


def with_quiet(clip: Path, start: float, end: float, seconds: float) -> Iterator[Pixels]:
    """Yield part of a clip, and then its last frame under a sensor's noise, for so long in all."""
    random = np.random.default_rng(0)
    for last in _between(clip, start, end):
        yield last
    for _ in range(round(FPS * (seconds - (end - start)))):
        noise = random.normal(0, 2, (*last.shape[:2], 1))
        yield np.clip(last + noise, 0, 255).round().astype(np.uint8)


def _between(clip: Path, start: float, end: float) -> Iterator[Pixels]:
    items = Source(clip, audio=False).read(FPS, start, end)
    return (item.pixels for item in items if isinstance(item, Frame))


class LoopingCamera:
    """The frames are encoded beforehand, so sending them costs next to nothing.

    The loop is cut to whole groups of pictures, so a server samples the same frames in each round.
    """

    def __init__(self, frames: Iterator[Pixels], file: Path) -> None:
        self.file = file
        looks: list[Floats] = []
        with av.open(file, "w") as container:
            options = {"g": str(_GROUP), "sc_threshold": "0", "bf": "0", "preset": "veryfast"}
            track = container.add_stream("libx264", rate=FPS, options=options)
            groups = zip(*[frames] * _GROUP, strict=False)
            for pixels in itertools.chain.from_iterable(groups):
                if not looks:
                    track.height, track.width = pixels.shape[:2]
                looks.append(_look(pixels))
                container.mux(track.encode(av.VideoFrame.from_ndarray(pixels)))
            container.mux(track.encode())
        self._looks, self.seconds = np.stack(looks), len(looks) / FPS
        self.began = 0.0

    def publish(self, url: str, stop: threading.Event) -> None:
        with (
            av.open(self.file) as source,
            av.open(url, "w", format="rtsp", options={"rtsp_transport": "tcp"}) as target,
        ):
            track = target.add_stream_from_template(source.streams.video[0])
            packets = [(bytes(one), one.is_keyframe) for one in source.demux() if one.size]
            self.began = time.monotonic()
            for number, (data, is_keyframe) in enumerate(itertools.cycle(packets)):
                if stop.wait(self.began + number / FPS - time.monotonic()):
                    return
                packet = av.Packet(data)
                packet.stream, packet.time_base = track, Fraction(1, FPS)
                packet.pts, packet.dts, packet.is_keyframe = number, number, is_keyframe
                target.mux(packet)

    def sent_at(self, pixels: Pixels, about: float) -> float:
        """Return when the frame that looks most like this picture was sent, near that time."""
        times = np.arange(-_NEAR * FPS, _NEAR * FPS) + round((about - self.began) * FPS)
        distances = np.square(self._looks[times % len(self._looks)] - _look(pixels))
        return self.began + float(times[distances.sum(axis=(1, 2, 3)).argmin()]) / FPS


@contextlib.contextmanager
def published(cameras: dict[str, LoopingCamera], folder: Path) -> Iterator[dict[str, str]]:
    """Give each camera's URL."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    settings = dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False) | {
        "logLevel": "error",
        "rtspAddress": address,
        "rtspTransports": ["tcp"],
        "paths": {name: {} for name in cameras},
    }
    (folder / "rtsp.yml").write_text(json.dumps(settings))
    urls, stop = {name: f"rtsp://{address}/{name}" for name in cameras}, threading.Event()
    threads = [threading.Thread(target=cameras[n].publish, args=(urls[n], stop)) for n in cameras]
    with subprocess.Popen(["mediamtx", "rtsp.yml"], cwd=folder) as server:
        time.sleep(1)
        for thread in threads:
            thread.start()
        try:
            yield urls
        finally:
            stop.set()
            for thread in threads:
                thread.join()
            server.kill()
