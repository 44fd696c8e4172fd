"""Finds moments by what was seen or said. Nothing here asks the language model."""

import dataclasses
import functools
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tide_edge.archive import blobs, coverage
from tide_edge.archive.keywords import keywords
from tide_edge.archive.objects import Objects
from tide_edge.archive.reader import Reader, Still
from tide_edge.archive.scenes import CUT
from tide_edge.errors import InputError, check_text, whole_number
from tide_edge.events import MatchEvent
from tide_edge.perception.embedder import Index
from tide_edge.perception.meanings import Meanings
from tide_edge.perception.objects.names import subject_of
from tide_edge.support.times import SLACK
from tide_edge.units import Floats, Words

MAX_MATCHES = 1000

# SigLIP's cosine between a text and a picture is about 0 if they are unrelated.
_NOTHING, _STRONGEST = -0.05, 0.15  # which are reported as 0 and 1
WEAKEST, _STANDS_OUT = 0.03, 0.05  # a match scores the first, or the second above the unrelated
_WEAKEST_CROP = 0.065  # a crop is so plain that it scores this for things that it only resembles
_ALIKE = 0.33  # the sentence model's cosine from which words are about a text
_BY_MEANING = (0.55, 0.95)  # what they score: over a slide's look, and under the very words
_UNEMBEDDED = 500
_CANDIDATES = 2**14
_DROP, _LEAST_DROP = 0.4, 0.015  # by which a neighbour's score may be lower, and it still joins
_LONGEST_RUN = 4096  # pictures on each side of the best one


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


class Scores:
    """The cosine between a vector and each picture, in order of time.

    Of several vectors the highest counts. With `rivals`, it is the lead over the highest of theirs.
    """

    def __init__(self, reader: Reader, vector: Floats, rivals: Floats | None = None) -> None:
        ids, values = [np.empty(0, np.int64)], [np.empty(0, np.float32)]
        times = [np.empty(0)]
        for entries in reader.entries():
            times.append(entries["t0"].copy())
            ids.append(entries["id"].copy())
            behind = 0 if rivals is None else blobs.cosines(entries, rivals)
            values.append(blobs.cosines(entries, vector) - behind)
        self._reader = reader
        self.ids, self.values = np.concatenate(ids), np.concatenate(values)
        self.times = np.concatenate(times)
        gaps = coverage.blind(reader.gaps())
        # The places of the pictures that follow a gap.
        self._breaks = np.searchsorted(self.times, [gap.t0 - SLACK for gap in gaps])
        self.is_taken = np.zeros(len(self.ids), bool)
        self.range = float(np.ptp(self.values)) if len(self.ids) else 0.0

    def count_from(self, least: float) -> int:
        return min(_CANDIDATES, int(np.count_nonzero(self.values >= least)))

    def free_runs(self, least: float) -> NDArray[np.intp]:
        """Return the first place and the end of each run that is free and scores at least this."""
        fits = (self.values >= least) & ~self.is_taken
        edges = np.flatnonzero(np.diff(fits, prepend=False, append=False))
        breaks = np.unique(self._breaks[(self._breaks > 0) & (self._breaks < len(fits))])
        inside = breaks[fits[breaks - 1] & fits[breaks]]
        return np.sort(np.concatenate([edges, inside, inside])).reshape(-1, 2)

    def around(self, peak: int, least: float) -> tuple[int, int]:
        """Return the ends of a picture's free neighbours that score `least`, up to a cut or gap."""
        first = peak - self._run(slice(max(0, peak - _LONGEST_RUN), peak), -1, least)
        last = peak + self._run(slice(peak + 1, peak + _LONGEST_RUN), 1, least)
        first = int(self._breaks[self._breaks <= peak].max(initial=first))
        last = int((self._breaks[self._breaks > peak] - 1).min(initial=last))
        uncut = self._reader.uncut(self.ids[[first, peak, last]].tolist(), CUT)
        first, last = np.searchsorted(self.ids, uncut, "right") - 1
        return int(first), int(last)

    def take(self, peak: int, least: float) -> Stretch:
        """Take a picture with those `around` it."""
        first, last = self.around(peak, least)
        self.is_taken[first : last + 1] = True
        opening, best, closing = map(self._reader.still, self.ids[[first, peak, last]])
        return Stretch(opening.t0, closing.t1, best, float(self.values[peak]))

    def _run(self, side: slice, step: int, least: float) -> int:
        fits = ((self.values[side] >= least) & ~self.is_taken[side])[::step]
        return int(np.append(fits, False).argmin())


def quotes(reader: Reader, terms: Sequence[str], limit: int) -> list[Quote]:
    """Return the words that hold the most of the terms first."""
    found = reader.saying(terms, limit)
    ranked = (Quote(words, held / len(terms)) for words, held in found)
    return sorted(ranked, key=lambda quote: -quote.share)


def alike(reader: Reader, meanings: Meanings, text: str, limit: int) -> list[tuple[Words, float]]:
    """Return the words that are nearest in meaning, with their cosines, best first.

    Of those that came before the sentence model was there, only the newest are looked at.
    """
    vector, found = meanings.of(text), reader.words_without_vectors(_UNEMBEDDED)
    scored = [(words, float(meanings.of(words.text) @ vector)) for words in found]
    for entries in reader.word_entries():
        values = blobs.cosines(entries, vector)
        least = sorted((score for _, score in scored), reverse=True)[limit - 1 : limit] or [-1.0]
        best = {int(entries["id"][at]): values[at] for at in peaks(values, limit)}
        better = [key for key, score in best.items() if score > least[0]]
        scored += ((words, float(best[key])) for key, words in reader.words_with_ids(better))
    return sorted(scored, key=lambda pair: -pair[1])[:limit]


def check_search(text: object, limit: object) -> None:
    if not check_text("the search text", text).strip():
        raise InputError("the search text is empty")
    whole_number("the limit", limit, 1, MAX_MATCHES)


def search(
    reader: Reader, index: Index | None, meanings: Meanings | None, text: str, limit: int
) -> list[MatchEvent]:
    """Return the best matches first. Scores run from 0 to 1, and are not probabilities."""
    check_search(text, limit)
    near = alike(reader, meanings, text, limit) if meanings else []
    scale = functools.partial(np.interp, xp=(_ALIKE, 1), fp=_BY_MEANING)
    said = {words: float(scale(cosine)) for words, cosine in near if cosine >= _ALIKE}
    for quote in quotes(reader, keywords(text) or [text], limit):
        said[quote.words] = max(quote.share, said.pop(quote.words, 0.0))
    matches = [
        MatchEvent(words.time, reader.end_of(words), "words", round(score, 3), words.text)
        for words, score in said.items()
    ]
    seen = _objects(Objects(reader), index, text, limit) if index else []
    for one in itertools.islice(pictures(reader, index.of_text(text)), limit) if index else ():
        # A stretch that is one object's stay is given once, as the object.
        score, same = _reported(one.score), [match for match in seen if _is_same(match, one)]
        if len(same) == 1:
            seen[seen.index(same[0])] = dataclasses.replace(
                same[0], score=max(score, same[0].score)
            )
        else:
            matches.append(MatchEvent(one.t0, one.t1, "picture", score, ""))
    matches += seen
    return sorted(matches, key=lambda match: -match.score)[:limit]


def _objects(objects: Objects, index: Index, text: str, limit: int) -> list[MatchEvent]:
    subject = subject_of(text)
    ids, values = objects.scores(
        index.of_text(text), (*subject.sure, *subject.may_be) if subject else ()
    )
    scores = {int(ids[place]): float(values[place]) for place in peaks(values, limit)}
    return [
        MatchEvent(one.t0, one.t1, "picture", _reported(scores[one.id]), "", one.id)
        for one in objects.with_ids(list(scores))
        if scores[one.id] >= _WEAKEST_CROP or (subject and one.label in subject.sure)
    ]


def _is_same(match: MatchEvent, stretch: Stretch) -> bool:
    shared = min(match.t1, stretch.t1) - max(match.t0, stretch.t0)
    return shared > max(match.t1 - match.t0, stretch.t1 - stretch.t0) / 2


def _reported(cosine: float) -> float:
    return round(float(np.clip((cosine - _NOTHING) / (_STRONGEST - _NOTHING), 0, 1)), 3)


def pictures(reader: Reader, vector: Floats, at_least: int = 0) -> Iterator[Stretch]:
    """Yield the stretches that score well, or that stand out from the rest, best first."""
    scores = Scores(reader, vector)
    unrelated = min(0.0, float(np.quantile(scores.values, 0.1))) if len(scores.ids) else 0.0
    good = scores.count_from(min(WEAKEST, unrelated + _STANDS_OUT))
    for peak in peaks(scores.values, max(good, at_least)):
        if not scores.is_taken[peak]:
            yield scores.take(peak, least_beside(float(scores.values[peak]), unrelated))


def peaks(values: Floats, most: int) -> list[int]:
    """Return the places of the highest values, highest first."""
    top = np.argpartition(-values, most)[:most] if len(values) > most else np.arange(len(values))
    return list(map(int, top[np.lexsort((top, -values[top]))]))


def least_beside(best: float, unrelated: float) -> float:
    """Return the score down to which a neighbour of the best picture shows the same."""
    return best - max(_LEAST_DROP, _DROP * (best - unrelated))
