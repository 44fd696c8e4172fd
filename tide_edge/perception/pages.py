"""Tells a slide or a screen from a camera's picture, by its vector."""

from tide_edge.perception.embedder import Index
from tide_edge.units import Floats

_TEXTS = ("a photo", "a slide with text", "a screenshot", "a page of text")
# A page has one of these scores with its lead over "a photo". Plain slides score low, but lead far.
_LEAST = ((0.06, 0.035), (0.04, 0.055))


def is_page(index: Index, vector: Floats) -> bool:
    """Whether a picture is mostly writing, such as a slide or a screen."""
    photo, *pages = index.of_texts(_TEXTS) @ vector
    return any(max(pages) >= max(score, photo + lead) for score, lead in _LEAST)
