"""When was something in view? The index proposes pictures, and the model confirms them.

A picture that the gate held back has no encoding, and costs five times as much to check. So one
that has an encoding is checked in its place wherever that will do.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from tide_edge.archive import coverage, search
from tide_edge.archive.keywords import keywords
from tide_edge.archive.reader import Reader, Still
from tide_edge.events import GapEvent, ProgressEvent
from tide_edge.perception.embedder import Index
from tide_edge.perception.objects.detector import Detector
from tide_edge.query.head_count import counted
from tide_edge.query.sightings import BLINK
from tide_edge.units import Floats
from tide_edge.vlm.verifier import Shown, Thinking, Verifier

# The confidences from which a picture is a near miss, counts, is enough for a yes about an action
# or from one crop, and outweighs the detector.
DOUBTFUL, FOUND, CLEAR, SURE = 0.4, 0.5, 0.65, 0.8
_POSSIBLE = 0.3  # and from which the detector is asked

# The index's score shifts the model's log-odds. A middling score adds little, because a picture
# gets one as soon as a part of the phrase fits.
_SCORES, _SHIFTS = (0.01, 0.04, 0.06, 0.11, 0.15), (-0.75, 0.0, 0.4, 0.4, 2.0)
# This model is less sure of a longer phrase even when it is true, and far less when it is false.
# It is the only figure that was fitted to a language model, so any other model goes without.
_ALLOWANCES = {"smolvlm2-500m": 1.0}  # log-odds
_LENGTHS = (2, 6)  # keywords, from which a phrase gets none of that, and all
# A high best score means a specific phrase, which a picture with half that score fits only loosely.
_SPECIFIC = 0.08
_MISSES_BEFORE, _MISSES_AFTER = 5, 3  # in a row, before and after the first hit, that end a search
_ALIKE = 0.97  # the cosine from which one picture's verdict holds for another
_HALVINGS = 4  # to find the score at which the thing is no longer there
_OFF_CENTRE = 0.25  # of the range, by which a halving may miss the middle to save an encoding
_LEEWAY = 0.2  # of the range of scores, by which a neighbour of a hit may always be lower
_CANDIDATES = 4096
_LISTED = 500  # unchecked appearances, from each end of the time


@dataclass(frozen=True)
class Check:
    chance: float  # by the model alone
    confidence: float  # with the index's score

    @property
    def best(self) -> float:
        """The index overlooks small things, so it has no say in doubting what a user asserts."""
        return max(self.chance, self.confidence)


@dataclass
class Appearance:
    t0: float
    t1: float
    best: Still
    confidence: float  # 0 if only the index says so


@dataclass(frozen=True)
class Probe:
    """A phrase to check pictures for. If the detector knows its noun, that is its `label`."""

    verifier: Verifier
    index: Index
    phrase: str
    detector: Detector | None = None
    label: str = ""
    is_second_look: bool = False  # that class was followed all along, and none was found

    def chance_in(self, shown: Shown) -> Thinking[float]:
        """By the model alone."""
        most = _ALLOWANCES.get(self.verifier.model.name, 0.0)
        chance = yield from self.verifier.chance_of(self.phrase, shown)
        return shifted(chance, np.interp(len(keywords(self.phrase)), _LENGTHS, (0, most)))

    def check(self, still: Still) -> Thinking[Check]:
        score = float(self.verifier.reader.vectors([still.id])[0] @ self.index.of_text(self.phrase))
        chance = yield from self.chance_in(still)
        check = Check(chance, shifted(chance, np.interp(score, _SCORES, _SHIFTS)))
        is_settled = check.best < _POSSIBLE or (chance >= SURE and not self.is_second_look)
        if is_settled or self.detector is None:
            return check
        if (yield from counted(self.verifier, self.detector, self.label, still, is_lax=True)):
            return Check(check.best, max(check.best, FOUND))
        if self.label == "person":  # whom it misses when they lie
            return check
        if min(chance, check.confidence) >= CLEAR:  # they disagree, which is a near miss
            return Check(DOUBTFUL, DOUBTFUL)
        return Check(chance / 3, check.confidence / 3)


def shifted(chance: float, log_odds: float) -> float:
    weighted = chance * math.exp(log_odds)
    return max(1e-9, weighted / (weighted + 1 - chance))


class Finder:
    """For one phrase. A search ends once the verifier has spent `budget`."""

    def __init__(self, probe: Probe, reader: Reader, budget: float) -> None:
        self._probe, self._verifier, self._reader = probe, probe.verifier, reader
        self._budget = budget
        self.unlisted = 0  # appearances that `all` only counted, as there were too many
        self._checked: list[tuple[Still, Floats, Check]] = []

    @property
    def closest(self) -> Appearance | None:
        """The likeliest of the pictures that were checked, whether or not it counts."""
        seen = (Appearance(s.t0, s.t1, s, check.confidence) for s, _, check in self._checked)
        return max(seen, key=lambda one: one.confidence, default=None)

    def plausible(self) -> Appearance | None:
        """Return the best of the checked pictures that count by the model's word alone."""
        seen = [Appearance(s.t0, s.t1, s, c.best) for s, _, c in self._checked if c.best >= FOUND]
        return max(seen, key=lambda one: one.confidence, default=None)

    def best(self, misses: int = _MISSES_BEFORE) -> Thinking[Appearance | None]:
        """Return the likeliest appearance that the model confirms."""
        yield from self._scan()
        hit = yield from self._next_hit(misses)
        return hit and self._around(*hit, math.inf)

    def all(self, misses: int = _MISSES_BEFORE) -> Thinking[list[Appearance]]:
        """Return every appearance in order. Past the budget, the index alone finds the rest."""
        yield from self._scan()
        if (hit := (yield from self._next_hit(misses))) is None:
            return []
        ids = self._scores.ids
        self._is_encoded = np.isin(ids, self._reader.encoded(ids[0], ids[-1]))
        floor = best / 2 if (best := float(self._scores.values[hit[0]])) >= _SPECIFIC else -1.0
        least, found = (yield from self._threshold(hit[0], floor)), []
        while hit is not None:
            found.append(self._around(*hit, least))
            if self._is_spent:
                break
            hit = yield from self._next_hit(_MISSES_AFTER, floor, least)
        if self._is_spent:
            runs = self._scores.free_runs(least)
            self.unlisted = max(0, len(runs) - 2 * _LISTED)
            for first, end in np.delete(runs, slice(_LISTED, _LISTED + self.unlisted), axis=0):
                place = int(first + self._scores.values[first:end].argmax())
                found += [] if self._scores.is_taken[place] else [self._around(place, 0.0, least)]
        for one in found:  # a picture that was checked on the way confirms its appearance
            seen = (c.confidence for s, _, c in self._checked if one.t0 <= s.t0 < one.t1)
            one.confidence = one.confidence or max((c for c in seen if c >= FOUND), default=0.0)
        return _joined(found, coverage.blind(self._reader.gaps()))

    def nth(self, found: list[Appearance], nth: int) -> Thinking[Appearance | None]:
        """Pick one of `all`, and remove from the list those in its place that the model denies."""
        for _ in range(2):
            if abs(nth) > len(found) or (one := found[nth - (nth > 0)]).confidence:
                break
            one.confidence = yield from self._confidence(one.best.id)
            if one.confidence < FOUND:
                found.remove(one)
        return found[nth - (nth > 0)] if abs(nth) <= len(found) else None

    @property
    def _is_spent(self) -> bool:
        return self._verifier.spent >= self._budget

    def _scan(self) -> Thinking[None]:
        yield ProgressEvent(f"searching for {self._probe.phrase}")
        self._scores = search.Scores(self._reader, self._probe.index.of_text(self._probe.phrase))
        self._candidates = iter(search.peaks(self._scores.values, _CANDIDATES))

    def _next_hit(
        self, misses: int, floor: float = -1, least: float | None = None
    ) -> Thinking[tuple[int, float] | None]:
        """A picture that looks like one that was checked costs nothing, and is not a miss."""
        scores = self._scores
        for place in (place for place in self._candidates if not scores.is_taken[place]):
            if scores.values[place] < floor:
                break
            checks = len(self._checked)
            confidence = 0.0 if least is None else (yield from self._cheap_confidence(place, least))
            if confidence < FOUND:  # any picture can confirm an appearance; only its best can deny
                confidence = yield from self._confidence(scores.ids[place])
            if confidence >= FOUND:
                return place, confidence
            scores.is_taken[place] = True
            misses -= len(self._checked) > checks
            if not misses or self._is_spent:
                break
        return None

    def _cheap_confidence(self, place: int, least: float) -> Thinking[float]:
        """Check the best encoded picture of the appearance, if that is another than this one."""
        scores = self._scores
        first, last = scores.around(place, least)
        cheap = first + np.flatnonzero(self._is_encoded[first : last + 1])
        if not len(cheap) or (best := cheap[scores.values[cheap].argmax()]) == place:
            return 0.0
        return (yield from self._confidence(scores.ids[best]))

    def _confidence(self, picture: int) -> Thinking[float]:
        (vector,) = self._reader.vectors([picture])
        likeness = [float(known @ vector) for _, known, _ in self._checked]
        if max(likeness, default=0) >= _ALIKE:
            return self._checked[int(np.argmax(likeness))][2].confidence
        still = self._reader.still(picture)
        check = yield from self._probe.check(still)
        self._checked.append((still, vector, check))
        return check.confidence

    def _threshold(self, hit: int, floor: float) -> Thinking[float]:
        """Halve the range of scores between a picture that shows the thing and the lowest."""
        values = self._scores.values
        low, high = max(floor, float(values.min()) - 1e-6), float(values[hit])
        until = (self._verifier.spent + self._budget) / 2
        for _ in range(_HALVINGS):
            inside = np.flatnonzero((values > low) & (values < high))
            if not len(inside):
                break
            if self._verifier.spent >= until:  # unsure, so on the safe side
                return max((low + high) / 2, search.least_beside(high, 0.0))
            off_centre = np.abs(values[inside] - (low + high) / 2) / (high - low)
            place = int(inside[(off_centre - _OFF_CENTRE * self._is_encoded[inside]).argmin()])
            is_there = (yield from self._confidence(self._scores.ids[place])) >= FOUND
            low, high = (low, float(values[place])) if is_there else (float(values[place]), high)
        return (low + high) / 2

    def _around(self, place: int, confidence: float, least: float) -> Appearance:
        leeway = self._scores.values[place] - _LEEWAY * self._scores.range
        stretch = self._scores.take(place, min(least, float(leeway)))
        return Appearance(stretch.t0, stretch.t1, stretch.best, confidence)


def _joined(found: list[Appearance], gaps: list[GapEvent]) -> list[Appearance]:
    joined: list[Appearance] = []
    for one in sorted(found, key=lambda one: one.t0):
        is_near = bool(joined) and one.t0 - joined[-1].t1 < BLINK
        if is_near and not any(joined[-1].t0 < gap.t1 and gap.t0 < one.t0 for gap in gaps):
            surer = max(joined[-1], one, key=lambda part: part.confidence)
            joined[-1] = replace(surer, t0=joined[-1].t0, t1=one.t1)
        else:
            joined.append(one)
    return joined
