"""Frames and videos for the tests, and ways to feed and compare them."""

import cv2
import numpy as np

from tide_edge.media.drawing import write_video


def noise(seed, height=96, width=128):
    """Return coloured blocks, different for each seed."""
    blocks = np.random.default_rng(seed).integers(0, 256, (6, 8, 3), dtype=np.uint8)
    return cv2.resize(blocks, (width, height), interpolation=cv2.INTER_NEAREST)


def write_noise(path, seconds, fps=4):
    write_video(path, map(noise, range(seconds * fps)), fps)
    return path


def feed(session, seeds):
    """Push one whole unit for each seed, and return the events."""
    frames = session.model.family.frames_per_picture
    return [event for seed in seeds for _ in range(frames) for event in session.push(noise(seed))]


def named(events, name):
    return [event for event in events if event.event == name]


def relative_error(got, wanted, axis=None):
    return np.linalg.norm(got - wanted, axis=axis) / np.linalg.norm(wanted, axis=axis)
