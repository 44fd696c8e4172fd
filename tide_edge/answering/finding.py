"""When was something in view? The index proposes pictures, and the model confirms them."""

import math
from dataclasses import dataclass

import numpy as np

from tide_edge.answering.looking import Looker, Thinking
from tide_edge.archive import search
from tide_edge.archive.index import Index
from tide_edge.archive.reader import Still
from tide_edge.archive.scenes import CUT
from tide_edge.events import ProgressEvent
from tide_edge.units import Floats

FOUND = 0.5  # the confidence from which a picture counts
_EVEN_SCORE, _SCORE_WEIGHT = 0.04, 25.0  # how the index's score adds to the model's log-odds
_MISSES_BEFORE, _MISSES_AFTER = 6, 3  # in a row, before and after the first hit, that end a search
_ALIKE = 0.96  # the cosine from which one picture's verdict holds for another
_HALVINGS = 4  # to find the score at which the thing is no longer there
_CANDIDATES = 2048
_MOST_APPEARANCES = 2000
_BLINK = 1.5  # seconds; a shorter absence does not end an appearance


@dataclass
class Appearance:
    t0: float
    t1: float
    best: Still
    confidence: float | None  # None if only the index says so


class Finder:
    """For one phrase. No check begins once the looker has spent `budget`."""

    def __init__(self, looker: Looker, index: Index, phrase: str, budget: float) -> None:
        self.closest: Appearance | None = None  # of all that were checked, found or not
        self._looker, self._reader, self._index = looker, looker.reader, index
        self._phrase, self._budget = phrase, budget
        self._verdicts: list[tuple[Floats, float]] = []

    def best(self, misses: int = _MISSES_BEFORE) -> Thinking[Appearance | None]:
        """Return the likeliest appearance that the model confirms."""
        yield from self._scan()
        peak = yield from self._next_hit(misses)
        return None if peak is None else self._around(*peak, math.inf)

    def all(self) -> Thinking[list[Appearance]]:
        """Return every appearance in order. Past the budget, the index alone finds the rest."""
        yield from self._scan()
        if (peak := (yield from self._next_hit(_MISSES_BEFORE))) is None:
            return []
        least, found = (yield from self._threshold(peak[0])), []
        while peak is not None:
            found.append(self._around(*peak, least))
            peak = None if self._is_spent else (yield from self._next_hit(_MISSES_AFTER))
        while self._is_spent and len(found) < _MOST_APPEARANCES:
            unseen = np.where(self._is_seen, -1, self._scores)
            if unseen[place := int(unseen.argmax())] < least:
                break
            found.append(self._around(place, None, least))
        return _joined(found)

    def nth(self, found: list[Appearance], nth: int) -> Thinking[Appearance | None]:
        """Pick one of `all`, and remove from the list those in its place that the model denies."""
        for _ in range(_MISSES_AFTER):
            if abs(nth) > len(found) or (one := found[nth - (nth > 0)]).confidence is not None:
                break
            place = int(np.searchsorted(self._ids, one.best.id))
            one.confidence = yield from self._confidence(place)
            if one.confidence < FOUND:
                found.remove(one)
        return found[nth - (nth > 0)] if abs(nth) <= len(found) else None

    @property
    def _is_spent(self) -> bool:
        return self._looker.spent >= self._budget

    def _scan(self) -> Thinking[None]:
        yield ProgressEvent(f"searching for {self._phrase}")
        scores = search.scores(self._reader, self._index.of_text(self._phrase))
        self._ids, self._scores = scores.ids, scores.values
        self._is_seen = np.zeros(len(self._ids), bool)
        self._candidates = iter(search.peaks(self._scores, _CANDIDATES))

    def _next_hit(self, misses: int) -> Thinking[tuple[int, float] | None]:
        """A picture that looks like one that was checked costs nothing, and is not a miss."""
        for place in (place for place in self._candidates if not self._is_seen[place]):
            checks = len(self._verdicts)
            if (confidence := (yield from self._confidence(place))) >= FOUND:
                return place, confidence
            self._is_seen[place] = True
            misses -= len(self._verdicts) > checks
            if not misses or self._is_spent:
                break
        return None

    def _confidence(self, place: int) -> Thinking[float]:
        (vector,), score = self._reader.vectors([self._ids[place]]), float(self._scores[place])
        likeness, known = max(((v @ vector, c) for v, c in self._verdicts), default=(0, 0.0))
        if likeness >= _ALIKE:
            return known
        still = self._reader.still(self._ids[place])
        chance = min(max((yield from self._looker.chance_of(self._phrase, still)), 1e-6), 1 - 1e-6)
        odds = chance / (1 - chance) * math.exp(_SCORE_WEIGHT * (score - _EVEN_SCORE))
        self._verdicts.append((vector, confidence := odds / (1 + odds)))
        if self.closest is None or confidence > (self.closest.confidence or 0):
            self.closest = Appearance(still.t0, still.t1, still, confidence)
        return confidence

    def _threshold(self, hit: int) -> Thinking[float]:
        """Halve the range of scores between a picture that shows the thing and the lowest."""
        scores = self._scores
        low, high = float(scores.min()) - 1e-6, float(scores[hit])
        for _ in range(_HALVINGS):
            inside = np.flatnonzero((scores > low) & (scores < high))
            if not len(inside) or self._looker.spent >= self._budget / 2:
                break
            place = int(inside[np.abs(scores[inside] - (low + high) / 2).argmin()])
            if (yield from self._confidence(place)) >= FOUND:
                high = float(scores[place])
            else:
                low = float(scores[place])
        return (low + high) / 2

    def _around(self, place: int, confidence: float | None, least: float) -> Appearance:
        """Take in the neighbours that score well enough, as far as a cut."""
        score = float(self._scores[place])
        least = min(least, score) if math.isfinite(least) else search.least_beside(score, 0.0)
        first, last = search.run_around(self._scores, place, least, self._is_seen)
        ids = [int(self._ids[one]) for one in (first, place, last)]
        first_id, last_id = self._reader.uncut(ids, CUT)
        first, last = np.searchsorted(self._ids, [first_id, last_id], "right") - 1
        self._is_seen[first : last + 1] = True
        t0, t1 = self._reader.still(first_id).t0, self._reader.still(self._ids[last]).t1
        return Appearance(t0, t1, self._reader.still(ids[1]), confidence)


def _joined(found: list[Appearance]) -> list[Appearance]:
    joined: list[Appearance] = []
    for one in sorted(found, key=lambda one: one.t0):
        if joined and one.t0 - joined[-1].t1 < _BLINK:
            surer = max(joined[-1], one, key=lambda part: part.confidence or 0)
            joined[-1] = Appearance(joined[-1].t0, one.t1, surer.best, surer.confidence)
        else:
            joined.append(one)
    return joined
