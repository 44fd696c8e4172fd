"""Tells when a picture's text is too small for the vision encoder, and cuts it into tiles."""

import cv2
import numpy as np

from tide_edge.support.exit_guard import using_opencv
from tide_edge.units import Pixels, Span
from tide_edge.vlm.verifier import Shown, Thinking, Verifier

_LEGIBLE = 8.0  # the height of a letter, in the encoder's pixels
_LEAST_LETTERS, _CONTRAST = 12, 60
_OVERLAP = 0.04  # of the picture, so that a word on a tile's edge is whole in one of them


def laid_out(verifier: Verifier, shown: Shown, *, closely: bool) -> Thinking[list[Span]]:
    """To read small text `closely`, the model gets that part, and if need be its quarters."""
    family, part = verifier.model.family, None
    if closely:
        pixels = verifier.pixels(shown)
        part = small_writing(pixels, family.picture_size(*pixels.shape[:2])[0])
    if part is None:
        return family.photograph((yield from verifier.picture(shown)))
    whole, tiles = (yield from verifier.encode(part, shown.t0)), []
    if max(part.shape) > max(family.picture_size(*part.shape[:2])):
        for pixels in quarters(part):
            tiles.append((yield from verifier.encode(pixels, shown.t0)))
    return family.close_up(whole, tiles) if tiles else family.photograph(whole)


@using_opencv()
def small_writing(pixels: Pixels, encoded_height: int) -> Pixels | None:
    """Return the part of a picture with letters that only its full size keeps, if it has any."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    edges = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8)) > _CONTRAST
    left, top, width, height, _ = cv2.connectedComponentsWithStats(edges.astype(np.uint8))[2][1:].T
    letters = (height >= 6) & (width <= 4 * height) & (height < len(grey) / 8)
    if len(grey) <= encoded_height or np.count_nonzero(letters) < _LEAST_LETTERS:
        return None
    # The lower half also holds the holes in letters, and dots.
    if np.quantile(height[letters], 0.6) * encoded_height / len(grey) >= _LEGIBLE:
        return None
    margin = encoded_height // 8
    rows = slice(max(0, top[letters].min() - margin), (top + height)[letters].max() + margin)
    columns = slice(max(0, left[letters].min() - margin), (left + width)[letters].max() + margin)
    return np.ascontiguousarray(pixels[rows, columns])


def quarters(pixels: Pixels) -> list[Pixels]:
    """Return four tiles, row by row."""
    height, width = (round(side * (0.5 + _OVERLAP)) for side in pixels.shape[:2])
    rows, columns = (slice(height), slice(-height, None)), (slice(width), slice(-width, None))
    return [np.ascontiguousarray(pixels[row, column]) for row in rows for column in columns]
