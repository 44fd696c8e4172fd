"""How pictures, vectors, encodings and words are stored in the archive's columns."""

import re
import unicodedata
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from tide_edge.config import FRAME_SIDE
from tide_edge.errors import DamageError
from tide_edge.sources.frames import fit
from tide_edge.support.exit_guard import using_opencv
from tide_edge.units import Floats, Pixels

Entries = NDArray[Any]  # of `entry_type`

_QUALITY = 80
_SIDES = (FRAME_SIDE, 1280)  # screens keep the first for their small text, as they compress well
_MOST_BYTES = 150_000  # at the first side
_ENTRY_HEAD = [("id", "<i8"), ("t0", "<f8"), ("scale", "<f4")]
# Thai, Lao, Japanese and Chinese have no spaces, and Korean has none before its particles.
_UNSPACED = re.compile("([\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af])")


@using_opencv()
def jpeg_of(pixels: Pixels) -> bytes:
    for side in _SIDES:
        pixels = fit(pixels, side, side)
        bgr = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
        jpeg = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, _QUALITY])[1].tobytes()
        if len(jpeg) <= _MOST_BYTES or max(pixels.shape) <= _SIDES[-1]:
            break
    return jpeg


@using_opencv()
def png_of(pixels: Pixels) -> bytes:
    return cv2.imencode(".png", cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR))[1].tobytes()


@using_opencv()
def pixels_of(image: bytes) -> Pixels:
    bgr = cv2.imdecode(np.frombuffer(image, np.uint8), cv2.IMREAD_COLOR) if image else None
    if bgr is None:
        raise DamageError("a picture in the archive is damaged")
    return np.asarray(cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB), np.uint8)


def quantised(rows: Floats) -> tuple[Floats, NDArray[np.int8]]:
    """Return a scale for each row, and the row in 8 bits."""
    scales = (np.abs(rows).max(axis=-1, keepdims=True) / 127 + 1e-30).astype("<f4")
    return scales, np.rint(rows / scales).astype(np.int8)


def rows_of(scales: bytes, levels: bytes) -> Floats:
    factors = np.frombuffer(scales, "<f4")[:, None]
    return np.asarray(factors * np.frombuffer(levels, np.int8).reshape(len(factors), -1), "f4")


def entry_of(picture: int, time: float, vector: Floats) -> bytes:
    """An entry repeats its picture's id and time, so that a search reads one column only."""
    scale, levels = quantised(vector)
    return np.array((picture, time, scale[0]), _ENTRY_HEAD).tobytes() + levels.tobytes()


def entries_of(joined: bytes, count: int) -> Entries:
    width = len(joined) // count - np.dtype(_ENTRY_HEAD).itemsize
    if width < 1 or len(joined) % count:
        raise DamageError("the archive's index is damaged")
    return np.frombuffer(joined, [*_ENTRY_HEAD, ("levels", "i1", width)])


def vectors_of(entries: Entries) -> Floats:
    return np.asarray(entries["levels"] * entries["scale"][:, None], np.float32)


def cosines(entries: Entries, vector: Floats) -> Floats:
    """Given several vectors as rows, return each entry's highest cosine."""
    # Taken row by row, the product starts no threads, which would compete with the model's.
    levels = entries["levels"].astype(np.float32)[:, None]
    products = (levels @ np.atleast_2d(vector).T)[:, 0].max(axis=1)
    return np.asarray(products * entries["scale"], np.float32)


def storable(text: str) -> str:
    """SQLite takes no lone surrogate, and ends a text at a NUL."""
    return text.replace("\0", " ").encode(errors="replace").decode()


def indexable(text: str) -> str:
    """In a script without spaces, each character becomes a word."""
    return _UNSPACED.sub(r" \1 ", unicodedata.normalize("NFKC", storable(text)))
