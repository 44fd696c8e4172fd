"""Sparse optical flow: how the camera and each box have moved between two grey pictures."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from tide_edge.perception.objects import boxes
from tide_edge.perception.objects.boxes import Box, Values
from tide_edge.units import Mask, Pixels

_CORNERS, _LEAST_CORNERS = 60, 10
# Where in a box its points lie. The edges are background, and legs move otherwise than a body.
_GRID = np.array([(x, y) for x in (0.3, 0.43, 0.57, 0.7) for y in (0.15, 0.27, 0.4, 0.52, 0.65)])
_LEAST_POINTS = 4
_ASTRAY = 1.0  # pixels by which a point may miss its start when it is followed back
_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.05)
_LARGE = 40.0  # pixels; the points of a smaller box cannot tell whether it grows


@dataclass(frozen=True)
class Motion:
    step: Values
    growth: float


def corners(grey: Pixels) -> Values:
    half = cv2.pyrDown(grey)
    found = cv2.goodFeaturesToTrack(half, _CORNERS, 0.01, max(half.shape) // 16)
    return (
        np.empty((0, 2), np.float32) if found is None else np.asarray(2 * found[:, 0], np.float32)
    )


def camera_motion(old: Pixels, new: Pixels, points: Values) -> Values | None:
    """Return the shift, turn and zoom that most points share, as a matrix of 2 x 3."""
    if len(points) < _LEAST_CORNERS:
        return None
    ends, found, _ = cv2.calcOpticalFlowPyrLK(old, new, points, points.copy(), criteria=_STOP)
    if np.count_nonzero(is_found := found[:, 0] > 0) < _LEAST_CORNERS:
        return None
    motion, agreeing = cv2.estimateAffinePartial2D(
        points[is_found], ends[is_found], ransacReprojThreshold=1.5
    )
    return (
        None
        if motion is None or agreeing.sum() < len(points) / 3
        else np.asarray(motion, np.float32)
    )


def box_motions(
    old: Pixels,
    new: Pixels,
    places: Box,
    guesses: Values,
    shift: Values,
    may_be_on: Callable[[Values], Mask],
) -> list[Motion | None]:
    """Follow each box from a guess at its step. One that is hidden or has no texture gets None.

    The camera's `shift` is left out of the result. Where boxes overlap, the one that reaches lower
    is taken to be in front. `may_be_on` tells which points of the new picture are no background.
    """
    points = (places[:, None, :2] + _GRID * boxes.sides(places)[:, None]).astype(np.float32)
    ends, is_good = _followed(old, new, points.reshape(-1, 2), np.repeat(guesses, len(_GRID), 0))
    spots = points[:, :, None]
    is_inside = ((spots >= places[:, :2]) & (spots <= places[:, 2:])).all(axis=-1)
    is_hidden = (is_inside & (places[:, 3] > places[:, 3, None, None])).any(axis=-1)
    usable, ends = is_good.reshape(is_hidden.shape) & ~is_hidden, ends.reshape(points.shape)
    usable &= may_be_on(ends)
    return [
        _motion(points[i, use], ends[i, use] - shift, guesses[i] - shift, boxes.extent(places[i]))
        for i, use in enumerate(usable)
    ]


def _followed(old: Pixels, new: Pixels, points: Values, guesses: Values) -> tuple[Values, Mask]:
    def follow(a: Pixels, b: Pixels, starts: Values, hints: Values) -> tuple[Values, Mask]:
        flags = cv2.OPTFLOW_USE_INITIAL_FLOW
        ends, found, _ = cv2.calcOpticalFlowPyrLK(
            a, b, starts, hints.astype(np.float32), None, None, (9, 9), 3, _STOP, flags
        )
        return np.asarray(ends, np.float32), found[:, 0] > 0

    ends, is_found = follow(old, new, points, points + guesses)
    back, is_back = follow(new, old, ends, ends - guesses)
    return ends, is_found & is_back & (np.abs(back - points).max(axis=1) < _ASTRAY)


def _motion(starts: Values, ends: Values, guess: Values, extent: float) -> Motion | None:
    if len(starts) < _LEAST_POINTS:
        return None
    # Points on the background or on a post in front stand still, so those that move as expected
    # are believed even when they are fewer.
    steps = ends - starts
    is_expected = np.linalg.norm(steps - guess, axis=1) < np.linalg.norm(guess) / 2
    if np.count_nonzero(is_expected) >= _LEAST_POINTS:
        starts, ends, steps = starts[is_expected], ends[is_expected], steps[is_expected]
    growth = 1.0
    if extent >= _LARGE and len(starts) >= 2 * _LEAST_POINTS:
        before, after = (np.linalg.norm(one - one.mean(axis=0), axis=1) for one in (starts, ends))
        growth = float(np.clip(np.median((after + 1) / (before + 1)), 0.9, 1.1))
    return Motion(np.median(steps, axis=0), growth)
