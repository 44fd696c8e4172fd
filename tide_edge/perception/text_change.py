"""Finds changes that are too fine for a thumbnail: marks on plain ground, such as a word."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from tide_edge.perception.restless import CELLS, boxes
from tide_edge.support.exit_guard import using_opencv
from tide_edge.units import Mask, Pixels

_SIDE = 960  # pixels, about, on the longer side; all other sizes here are in such pixels
_STIR, _NOISE_SIGMAS = 20, 6.0  # the least difference between two frames, in levels of 255
_INK, _OF_CONTRAST = 40, 0.3  # the same for a stroke, and for both as a share of the contrast
_LEAST_INK, _LEAST_WIDTH, _HEIGHTS = 6, 3, (3, 60)
_PLAIN, _MOSTLY = 12, 0.6  # levels from the ground's, and the share of pixels that are that near
_PAD, _CONTEXT = 4, 16
_EDGES_OF_A_WORD, _LARGEST_LETTER = 5, 32
_MOST_TRIED, _LONGEST_TRIED = 12, 96
_REACH, _FINER, _EXPLAINED = 3, 3, 0.3  # of the search for a shift, and the error that it may leave


@dataclass(frozen=True)
class Mark:
    cell: tuple[int, int]  # of its centre, by row and column
    is_word: bool  # it is wide, and made of several strokes
    is_rewritten: bool  # it is a letter or two, where there was ink before


@using_opencv()
def fine_plane(pixels: Pixels) -> Pixels:
    """Return the brightness, shrunk by a whole factor, which is quick."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    factor = max(1, min(round(max(grey.shape) / _SIDE), *grey.shape))
    height, width = (side // factor for side in grey.shape)
    even = grey[: height * factor, : width * factor]
    size = max(width, 3), max(height, 3)  # OpenCV takes up to four values for a scalar
    return np.asarray(cv2.resize(even, size, interpolation=cv2.INTER_AREA), np.uint8)


@using_opencv()
def stirred_cells(old: Pixels, new: Pixels) -> Mask:
    rows, columns = np.divmod(np.flatnonzero(_differing(old, new, _STIR).view(bool)), new.shape[1])
    cells = rows * CELLS // new.shape[0] * CELLS + columns * CELLS // new.shape[1]
    return np.asarray(np.bincount(cells, minlength=CELLS**2).reshape(CELLS, CELLS) >= 2)


@using_opencv()
def marks(old: Pixels, new: Pixels, ignored: Mask) -> list[Mark]:
    return list(_marks(old, new, ignored))


def _marks(old: Pixels, new: Pixels, ignored: Mask) -> Iterator[Mark]:
    ink = _differing(old, new, _INK)
    if cv2.countNonZero(ink) < _LEAST_INK:
        return
    joined = cv2.morphologyEx(ink, cv2.MORPH_CLOSE, np.ones((3, 9), np.uint8))
    tried = 0
    for x, y, width, height, _ in sorted(boxes(joined), key=lambda box: -box[2]):
        row, column = y + height // 2, x + width // 2
        cell = row * CELLS // new.shape[0], column * CELLS // new.shape[1]
        if ignored[cell] or width < _LEAST_WIDTH or not _HEIGHTS[0] <= height <= _HEIGHTS[1]:
            continue
        if (tried := tried + 1) > _MOST_TRIED:
            return
        right = x + min(width, _LONGEST_TRIED)
        box = np.s_[y : y + height, x:right]
        near, around = (
            np.s_[max(0, y - pad) : y + height + pad, max(0, x - pad) : right + pad]
            for pad in (_PAD, _CONTEXT)
        )
        if ink[box].sum() < _LEAST_INK or not _is_on_plain_ground(old[near], new[near]):
            continue
        if not _moved(old[around], new[around]):
            edges = max(_edges(plane[box]) for plane in (old, new))
            is_word = width >= 1.5 * height and edges >= _EDGES_OF_A_WORD
            is_small = max(width, height) <= _LARGEST_LETTER and edges > 0
            has_ink = bool(min(np.ptp(old[box]), np.ptp(new[box])) >= _INK)
            yield Mark(cell, is_word, is_small and has_ink)


def _edges(patch: Pixels) -> float:
    """Return how often a row usually passes between ink and ground."""
    is_dark = patch < (int(patch.min()) + int(patch.max())) / 2
    crossings = np.count_nonzero(np.diff(is_dark, axis=1), axis=1)
    return float(np.quantile(crossings, 0.6)) if np.ptp(patch) >= _INK else 0.0


def _differing(old: Pixels, new: Pixels, least: int) -> Pixels:
    """Return 1 where they differ by more than light, noise and compression explain, else 0."""
    some = new[::8, ::8].astype(np.int16) - old[::8, ::8]
    light = float(np.median(some))
    noise = 1.48 * float(np.median(np.abs(some - light)))
    differences = cv2.absdiff(new, cv2.add(old, np.array([light])) if light else old)
    limit = max(least, _NOISE_SIGMAS * noise)
    found = cv2.threshold(differences, limit, 1, cv2.THRESH_BINARY)[1]
    if cv2.countNonZero(found):  # compression rings around edges, by a share of their contrast
        contrast = cv2.morphologyEx(new, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8))
        found = found * (differences > cv2.convertScaleAbs(contrast, alpha=_OF_CONTRAST))
    return np.asarray(found, np.uint8)


def _is_on_plain_ground(*patches: Pixels) -> bool:
    """Writing has blank rows above and below it, whatever stands beside it."""
    rims = [np.concatenate([patch[:3], patch[-3:]]).astype(np.int16) for patch in patches]
    return all((np.abs(rim - np.median(rim)) <= _PLAIN).mean() >= _MOSTLY for rim in rims)


def _moved(before: Pixels, after: Pixels) -> bool:
    """Whether it is the same ink, a little to one side, as when a camera trembles."""
    if min(before.shape) <= 2 * _REACH:
        return False
    soft = (cv2.GaussianBlur(patch.astype(np.float32), (3, 3), 0.7) for patch in (before, after))
    old, new = (cv2.resize(patch, None, fx=_FINER, fy=_FINER) for patch in soft)
    reach = _REACH * _FINER
    errors = cv2.matchTemplate(new, old[reach:-reach, reach:-reach], cv2.TM_SQDIFF)
    return bool(errors.min() < _EXPLAINED * errors[reach, reach])
