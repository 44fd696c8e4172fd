"""Reads slides and screens. The index finds the right one, and only that is read."""

import itertools
import re

from tide_edge.archive import search
from tide_edge.archive.reader import Reader, Still
from tide_edge.perception.embedder import Index
from tide_edge.perception.pages import is_page
from tide_edge.query import small_text
from tide_edge.query.findings import Passage
from tide_edge.vlm.verifier import GLANCE, Thinking, Verifier

_TITLE = "What is the title? Answer with the title only."
_TEXT = "Output the text in this image."
_TITLE_TOKENS, _TEXT_TOKENS = 40, 160
_SAME = 0.97  # the cosine from which two pictures show one slide
_AMONG = 64  # pictures


def best_for(reader: Reader, index: Index, text: str, most: int) -> list[Still]:
    """Return the slides that fit a text best, if a slide fits it better than any other picture."""
    scores = search.Scores(reader, index.of_text(text))
    found: list[int] = []
    ids = scores.ids[search.peaks(scores.values, _AMONG)].tolist()
    vectors = list(reader.vectors(ids)) if ids else []
    for place, vector in itertools.takewhile(
        lambda one: is_page(index, one[1]), enumerate(vectors)
    ):
        if all(vector @ vectors[other] < _SAME for other in found):
            found.append(place)
    return [reader.still(ids[place]) for place in found[:most]]


def title_of(verifier: Verifier, still: Still) -> Thinking[str]:
    return (yield from verifier.ask(_TITLE, still, _TITLE_TOKENS)).strip('."')


def lines_of(verifier: Verifier, still: Still) -> Thinking[list[Passage]]:
    """Return the title first.

    Left to itself, a small model writes about a slide. So its answer is begun as a list.
    """
    family = verifier.model.family
    shown = yield from small_text.laid_out(verifier, still, closely=True)
    written: list[str] = []
    for question, most in ((_TITLE, _TITLE_TOKENS), (_TEXT, _TEXT_TOKENS)):
        yield None
        verifier.spent += GLANCE
        begun = family.reply(f"{written[0]}\n-") if written else ""
        prompt = verifier.prompt([*shown, *family.question(question, None, begun)], most)
        written.append((yield from verifier.write(prompt)).strip('." '))
    lines = (
        re.sub(r"^\W*?[-*\u2022] ", "", line).strip() for line in "\n".join(written).split("\n")
    )
    return [Passage(still.t0, still.t1, line, written[0]) for line in dict.fromkeys(lines) if line]
