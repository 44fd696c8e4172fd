"""Finds moments by what was seen or said. Nothing here asks the language model."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tide_edge.archive.index import Index
from tide_edge.archive.keywords import keywords
from tide_edge.archive.reader import Reader, Still
from tide_edge.archive.scenes import CUT
from tide_edge.errors import InputError, check_text, whole_number
from tide_edge.events import MatchEvent
from tide_edge.units import Floats, Mask, Words

MAX_MATCHES = 1000

# SigLIP's cosine between a text and a picture is about 0 if they are unrelated.
_NOTHING, _STRONGEST = -0.05, 0.15  # which are reported as 0 and 1
_WEAKEST, _STANDS_OUT = 0.03, 0.05  # a match scores the first, or the second above the unrelated
_CANDIDATES = 2**14
_DROP, _LEAST_DROP = 0.4, 0.015  # by which a neighbour's score may be lower, and it still joins
_LONGEST_RUN = 4096  # pictures on each side of the best one


@dataclass(frozen=True)
class Scores:
    """The cosine between a vector and each picture, in order of time."""

    ids: NDArray[np.int64]
    values: Floats


@dataclass(frozen=True)
class Stretch:
    """Neighbouring pictures that fit a text, with the one that fits best and its score."""

    t0: float
    t1: float
    best: Still
    score: float


@dataclass(frozen=True)
class Quote:
    words: Words
    share: float  # of the keywords that it holds


def scores(reader: Reader, vector: Floats) -> Scores:
    ids, values = [np.empty(0, np.int64)], [np.empty(0, np.float32)]
    for entries in reader.entries():
        ids.append(entries["id"].copy())
        # Unlike `@`, this starts no threads, which would compete with the model's.
        products = np.einsum("ij,j->i", entries["levels"].astype(np.float32), vector)
        values.append(products * entries["scale"])
    return Scores(np.concatenate(ids), np.concatenate(values))


def quotes(reader: Reader, terms: Sequence[str], limit: int) -> list[Quote]:
    """Return the words that hold the most of the terms first."""
    found = reader.saying(terms, limit)
    ranked = (Quote(words, held / len(terms)) for words, held in found)
    return sorted(ranked, key=lambda quote: -quote.share)


def check_search(text: object, limit: object) -> None:
    if not check_text("the search text", text).strip():
        raise InputError("the search text is empty")
    whole_number("the limit", limit, 1, MAX_MATCHES)


def search(reader: Reader, index: Index | None, text: str, limit: int) -> list[MatchEvent]:
    """Return the best matches first. Scores run from 0 to 1, and are not probabilities."""
    check_search(text, limit)
    matches = [
        MatchEvent(
            one.words.time, reader.end_of(one.words), "words", round(one.share, 3), one.words.text
        )
        for one in quotes(reader, keywords(text) or [text], limit)
    ]
    for one in itertools.islice(pictures(reader, index.of_text(text)), limit) if index else ():
        score = round(float(np.clip((one.score - _NOTHING) / (_STRONGEST - _NOTHING), 0, 1)), 3)
        matches.append(MatchEvent(one.t0, one.t1, "picture", score, ""))
    return sorted(matches, key=lambda match: -match.score)[:limit]


def pictures(reader: Reader, vector: Floats) -> Iterator[Stretch]:
    """Yield the stretches that score well, or that stand out from the rest, best first."""
    found = scores(reader, vector)
    values, is_taken = found.values, np.zeros(len(found.ids), bool)
    unrelated = min(0.0, float(np.quantile(values, 0.1))) if len(values) else 0.0
    for peak in peaks(values, _CANDIDATES):
        if (best := float(values[peak])) < min(_WEAKEST, unrelated + _STANDS_OUT):
            return
        if not is_taken[peak]:
            first, last = run_around(values, peak, least_beside(best, unrelated), is_taken)
            ids = reader.uncut(found.ids[[first, peak, last]].tolist(), CUT)
            first, last = np.searchsorted(found.ids, ids, "right") - 1
            is_taken[first : last + 1] = True
            t0, t1 = reader.still(ids[0]).t0, reader.still(found.ids[last]).t1
            yield Stretch(t0, t1, reader.still(found.ids[peak]), best)


def peaks(values: Floats, most: int) -> list[int]:
    """Return the places of the highest values, highest first."""
    top = np.argpartition(-values, most)[:most] if len(values) > most else np.arange(len(values))
    return list(map(int, top[np.lexsort((top, -values[top]))]))


def least_beside(best: float, unrelated: float) -> float:
    """Return the score down to which a neighbour of the best picture shows the same."""
    return best - max(_LEAST_DROP, _DROP * (best - unrelated))


def run_around(values: Floats, peak: int, least: float, is_taken: Mask) -> tuple[int, int]:
    """Return the first and last place of the run around `peak` that is free and at least `least`."""

    def length(side: slice, step: int) -> int:
        fits = ((values[side] >= least) & ~is_taken[side])[::step]
        return int(np.append(fits, False).argmin())

    before, after = slice(max(0, peak - _LONGEST_RUN), peak), slice(peak + 1, peak + _LONGEST_RUN)
    return peak - length(before, -1), peak + length(after, 1)
