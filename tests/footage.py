"""Frames, sound and videos for the tests, and ways to feed and compare them."""

import contextlib
import math
import time
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import av
import cv2
import numpy as np

from tide_edge import Source
from tide_edge.engine.whisper import SPEECH_WINDOW, Heard
from tide_edge.sources.demo_video import write_video


def noise(seed, height=96, width=128):
    """Return coloured blocks, different for each seed."""
    blocks = np.random.default_rng(seed).integers(0, 256, (6, 8, 3), dtype=np.uint8)
    return cv2.resize(blocks, (width, height), interpolation=cv2.INTER_NEAREST)


def hiss(seed, samples):
    """Return noise with a tone in it, different for each seed."""
    tone = 0.3 * np.sin(np.arange(samples) * (0.05 + 0.013 * (seed % 50)))
    return (tone + 0.05 * np.random.default_rng(seed).standard_normal(samples)).astype(np.float32)


def write_noise(path, seconds, fps=4):
    write_video(path, map(noise, range(seconds * fps)), fps)
    return path


def write_media(
    path, frames=(), fps=4, sound=None, rate=16000, *, codec="mpeg4", sound_at=0.0, cues=(), **kind
):
    """Write RGB frames, sound as [channels, samples] from `sound_at`, and (t0, t1, text) cues."""
    frames = iter(frames)
    first = next(frames, None)
    with av.open(f"file:{path}", "w", **kind) as container:
        packets = []
        if first is not None:
            picture = container.add_stream(codec, rate=fps)
            picture.codec_context.height, picture.codec_context.width = first.shape[:2]
            for pixels in (first, *frames):
                packets += picture.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24"))
            packets += picture.encode()
        if sound is not None:
            sound = np.atleast_2d(sound)
            layout = {1: "mono", 2: "stereo", 6: "5.1"}[len(sound)]
            track = container.add_stream("pcm_s16le", rate=rate, layout=layout)
            for at in range(0, sound.shape[1], 1000):
                part = np.ascontiguousarray(sound[:, at : at + 1000], np.float32)
                piece = av.AudioFrame.from_ndarray(part, "fltp", layout)
                piece.sample_rate, piece.time_base = rate, Fraction(1, rate)
                piece.pts = at + round(sound_at * rate)
                packets += track.encode(piece)
        if cues:
            words = container.add_mux_stream("subrip")
            for t0, t1, text in cues:
                packet = av.Packet(text.encode())
                packet.stream, packet.time_base = words, Fraction(1, 1000)
                packet.pts = packet.dts = round(1000 * t0)
                packet.duration = round(1000 * (t1 - t0))
                packets.append(packet)
        container.mux(sorted(packets, key=lambda packet: (packet.dts or 0) * packet.time_base))
    return path


def read(source, fps=1, start=0, end=math.inf, hears=False, **tracks):
    return list(Source(source, **tracks).read(fps, start, end, hears=hears))


def of_type(items, kind):
    return [item for item in items if isinstance(item, kind)]


def feed(session, seeds):
    """Push one whole picture for each seed, and return the events."""
    frames = session.model.family.frames_per_picture
    return [event for seed in seeds for _ in range(frames) for event in session.push(noise(seed))]


def feed_with_sound(session, seeds):
    """Push a second of frames and sound for each seed."""
    count = round(session.fps)
    return [
        event
        for seed in seeds
        for part in np.split(hiss(seed, 16000), count)
        for event in session.push(noise(seed), part)
    ]


def named(events, name):
    return [event for event in events if event.event == name]


def relative_error(got, wanted, axis=None):
    return np.linalg.norm(got - wanted, axis=axis) / np.linalg.norm(wanted, axis=axis)


def wait_until(condition, patience=60):
    deadline = time.monotonic() + patience
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.01)
    return result


@contextlib.contextmanager
def watching(session, source, **options):
    """Stream on another thread, and give the list that its events go to."""
    events = []
    with ThreadPoolExecutor(1) as pool:
        stream = session.stream(source, **options)
        done = pool.submit(lambda: [events.append(event) for event in stream])
        try:
            yield events
        finally:
            if session.feed:
                session.feed.close()
            done.result(60)


class Listener:
    """Takes any loud sound for speech, and writes down how many seconds of it there were."""

    def __init__(self):
        self.calls = []

    def probabilities(self, samples):
        windows = np.pad(samples, (0, -len(samples) % SPEECH_WINDOW)).reshape(-1, SPEECH_WINDOW)
        return (np.abs(windows).max(axis=1) > 0.1).astype(np.float32)

    def transcribe(self, samples, language, usual=None):
        self.calls.append((len(samples) / 16000, language or usual))
        return Heard(f"{np.count_nonzero(samples) / 16000:.1f}", "de")
