"""Tells a slide or a screen from a camera's picture, by its vector."""

from tide_edge.perception.embedder import Index
from tide_edge.units import Floats

_TEXTS = ("a photo", "a slide with text", "a screenshot", "a page of text")
_LEAST_SCORE, _LEAST_LEAD = 0.06, 0.035  # of a page, and over "a photo"


def is_page(index: Index, vector: Floats) -> bool:
    """Whether a picture is mostly writing, such as a slide or a screen."""
    photo, *pages = index.of_texts(_TEXTS) @ vector
    return bool(max(pages) >= max(_LEAST_SCORE, photo + _LEAST_LEAD))
