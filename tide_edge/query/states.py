"""States such as lying, sitting or open, which are judged against their opposites, over time.

Asked whether a state holds, a small model leans to yes. Asked which of several holds, it cannot.
The index and the shapes of the boxes propose pictures, and the model decides.
"""

import math
import re
from dataclasses import dataclass, replace

import numpy as np

from tide_edge.archive import search
from tide_edge.archive.reader import Still
from tide_edge.events import ProgressEvent
from tide_edge.perception.embedder import LOG_ODDS, Index
from tide_edge.perception.objects import boxes
from tide_edge.query import geometry
from tide_edge.query import grammar as g
from tide_edge.query.clauses import said
from tide_edge.query.finder import CLEAR, DOUBTFUL, FOUND, shifted
from tide_edge.query.findings import Span
from tide_edge.query.geometry import Figure
from tide_edge.query.inquiry import Inquiry
from tide_edge.query.plan import Plan
from tide_edge.query.sightings import Sightings, Times
from tide_edge.support.times import SLACK
from tide_edge.units import Floats
from tide_edge.vlm.verifier import Shown, Thinking

_POSTURE = "Is the person standing, sitting or lying?"
_SEAT = "What is the person sitting on?"
_CAPTIONS = {
    "standing": ("a person standing", "a person walking"),
    "sitting": ("a person sitting", "a person sitting on a chair", "a person sitting on a bed"),
    "lying": ("a person lying down", "a person lying on the floor", "a person lying on a bed"),
    "": ("a person bending over", "an empty room"),
}
# Log-odds for each posture, by how many times as high as wide a person's box is.
_SHAPES, _BY_SHAPE = (
    (0.8, 1.2, 1.6, 2.2, 2.8),
    {
        "standing": (-3, -1, 0, 0, 1),
        "sitting": (0, 0, 0, 0, -2),
        "lying": (1, 0, -1, -3, -3),
    },
)
_INDEX_SAYS, _SHAPE_SAYS = 0.2, 0.4  # the shares of their log-odds that are added to the model's
_LIKE_PEAK = 0.5  # the share of a picture's lead down to which its neighbours show the same
_CANDIDATES, _MISSES = 4096, 3
_PLAIN = 4.0  # log-odds
_CHANGE = 2.0  # seconds beside a spell, which are the change to it or from it
_SUDDEN = 2.5  # seconds from standing to lying, within which that is a fall


@dataclass(frozen=True)
class Contrast:
    """The state holds if the model answers `question` with one of the `wanted` among `words`."""

    question: str
    words: tuple[str, ...]
    wanted: tuple[str, ...]
    noun: str = "person"
    seat: str = ""

    @property
    def is_posture(self) -> bool:
        return self.question == _POSTURE


LYING = Contrast(_POSTURE, tuple(g.POSTURES), ("lying",))


def contrast_of(plan: Plan) -> Contrast | None:
    if not (plan.subjects and (state := g.without(rf"\b(?:{g.HERE})$", said(plan.state)))):
        return None
    seat = rf"(?:(?P<on>on|in|onto) (?:(?:the|a|his|her) )?(?P<seat>{'|'.join(g.SEATS)}))?"
    for posture, words in [*g.POSTURES.items(), ("", "")] if plan.subject.is_person else ():
        if found := re.fullmatch(rf"(?:{words}) ?{seat}", state):
            is_down = found["seat"] == "floor" or (found["on"], found["seat"]) == ("in", "bed")
            wanted = (posture,) if posture else ("lying",) if is_down else ("sitting", "lying")
            return replace(LYING, wanted=wanted, seat=found["seat"] or "")
    noun = re.sub(r"^an? ", "", plan.subject.phrase)
    for pair in (pair for pair in g.OPPOSITES if state in pair and state != "walking"):
        question = f"Is {noun if noun == 'it' else f'the {noun}'} {pair[0]} or {pair[1]}?"
        return Contrast(question, pair, (state,), noun)
    return None


class Judge:
    """For one contrast, over an inquiry's period."""

    def __init__(self, inquiry: Inquiry, index: Index, contrast: Contrast) -> None:
        self._inquiry, self._index, self._contrast = inquiry, index, contrast
        self._verifier, self._reader = inquiry.verifier, inquiry.reader
        people = inquiry.objects.table(["person"] * (contrast.noun == "person"))
        self._people = geometry.figures(inquiry.objects, people[-geometry.FEW :])

    def spells(self, *, is_eager: bool = True) -> Thinking[Sightings]:
        """Unless it `is_eager`, the model is asked only if the index proposes a picture."""
        yield ProgressEvent(f"searching for {' or '.join(self._contrast.wanted)}")
        scores, misses = self._scores(), 0
        found: list[tuple[float, float, Still]] = []
        doubtful: list[Span] = []
        enough = FOUND if self._contrast.is_posture else CLEAR  # as no box bears the others out
        for place in search.peaks(scores.values, _CANDIDATES):
            lead = float(scores.values[place])
            if misses >= _MISSES or (lead <= 0 and (found or misses or not is_eager)):
                break
            if scores.is_taken[place]:
                continue
            least = max(0.0, _LIKE_PEAK * lead) if lead > 0 else lead
            still = self._cheapest(scores, place, least)
            stretch = scores.take(place, least)
            t0, t1 = stretch.t0, stretch.t1
            beside = [one for one in found if one[0] - SLACK < t1 and t0 < one[1] + SLACK]
            if beside and t1 - t0 < _CHANGE:
                continue
            if self._inquiry.is_spent:
                doubtful += [(t0, t1)] * (lead >= 1 or not found)
                misses += 1
            elif (chance := (yield from self._chance(still, lead))) >= enough:
                found = [one for one in found if one not in beside]
                whole = [(t0, t1, still), *beside]
                found.append(
                    (min(one[0] for one in whole), max(one[1] for one in whole), whole[-1][2])
                )
                misses = 0
            else:
                doubtful += [(t0, t1)] * (chance >= DOUBTFUL and not beside)
                misses += 1
        return replace(Sightings.of_pictures(found), doubtful=sorted(doubtful))

    def falls(self, *, is_eager: bool = True) -> Thinking[Sightings]:
        """Lying is a fall if it came at once from standing, or else if it is on the floor."""
        lying = yield from self.spells(is_eager=is_eager)
        kept = []
        for row in lying.rows:
            still = lying.stills[row["id"]]
            if self._was_upright(row["t0"]) or (yield from self._is_on(still, "floor")):
                kept.append((max(self._reader.start, 0, row["t0"] - 1), row["t1"], still))
                continue
            last = self._reader.within(row["t0"], row["t1"]).last()  # as after rolling out of bed
            if last and last.id != still.id and (yield from self._is_on(last, "floor")):
                kept.append((max(row["t0"], last.t0 - 1), row["t1"], last))
        doubtful = lying.doubtful or ([] if kept else self._drops())
        return replace(Sightings.of_pictures(kept), doubtful=doubtful)

    def posture(self, still: Still) -> Thinking[str]:
        """Return it with its seat, as in "lying on the floor", or nothing if that is in doubt."""
        is_there = self._in_view(still.t0)
        if not is_there and (yield from self._verifier.chance_of("a person", still)) < FOUND:
            return ""
        chances = yield from self._chances(still, LYING)
        if max(chances) < FOUND:
            return ""
        posture = LYING.words[int(np.argmax(chances))]
        is_down = posture == "lying" and (yield from self._is_on(still, "floor"))
        return "lying on the floor" if is_down else posture

    def _is_on(self, still: Still, seat: str, posture: str = "lying") -> Thinking[bool]:
        """Of two places the model leans to the first, so it is asked both ways round."""
        if posture == "sitting":
            chances = yield from self._verifier.choose(_SEAT, g.SEATS, still)
            return g.SEATS[int(np.argmax(chances))] == seat
        other = seat.replace("floor", "bed")
        places, odds = ["on the floor", f"on a {other}"], 0.0
        for first, second in (places, places[::-1]):
            question = f"Is the person {first} or {second}?"
            floor, raised = yield from self._verifier.choose(question, ("floor", other), still)
            odds += math.log(max(floor, 1e-6) / max(raised, 1e-6))
            if not 0 < odds < _PLAIN:  # which the other way round would not change
                break
        return (odds > 0) == (seat == "floor")

    def _scores(self) -> search.Scores:
        """Each picture's is the lead, in log-odds, of the wanted state over its likeliest rival."""
        contrast = self._contrast
        if contrast.is_posture:
            rows = iter(self._index.of_texts(sum(_CAPTIONS.values(), ())))
            vectors = [(word, next(rows)) for word, texts in _CAPTIONS.items() for _ in texts]
        else:
            texts = {word: f"{word} {contrast.noun}".removesuffix(" it") for word in contrast.words}
            vectors = [(word, self._index.of_text(text)) for word, text in texts.items()]
        own = np.stack([vector for word, vector in vectors if word in contrast.wanted])
        rivals = np.stack([vector for word, vector in vectors if word not in contrast.wanted])
        scores = search.Scores(self._reader, LOG_ODDS * own, LOG_ODDS * rivals)
        scores.values += self._by_shape(scores.times, contrast.wanted) if contrast.is_posture else 0
        return scores

    def _by_shape(self, times: Times, postures: tuple[str, ...]) -> Floats:
        """Of the people in view, the one whose box fits the posture best counts."""
        best = np.full(len(times), -np.inf, np.float32)
        odds = np.max([_BY_SHAPE[word] for word in postures], axis=0)
        for one in (figure.event for figure in self._people):
            during = slice(*np.searchsorted(times, (one.t0, one.t1)))
            when, _, _, width, height = np.transpose(one.path)
            shapes = np.interp(times[during], when, height / width)
            best[during] = np.maximum(best[during], np.interp(shapes, _SHAPES, odds))
        return np.where(np.isinf(best), 0, best)

    def _cheapest(self, scores: search.Scores, place: int, least: float) -> Still:
        """A picture that has an encoding stands in for the best one, if it is nearly as good."""
        first, last = scores.around(place, (least + float(scores.values[place])) / 2)
        encoded = self._reader.encoded(scores.ids[first], scores.ids[last])
        return self._reader.still(encoded[-1] if encoded else scores.ids[place])

    def _chances(self, still: Still, contrast: Contrast) -> Thinking[list[float]]:
        """Somebody who lies with their feet to the camera looks upright, but has a flat box."""
        shown, time = self._shown(still), np.array([still.t0])
        chances = yield from self._verifier.choose(contrast.question, contrast.words, shown)
        if not contrast.is_posture:
            return chances
        odds = np.concatenate([self._by_shape(time, (word,)) for word in contrast.words])
        weights = np.array(chances) * np.exp(_SHAPE_SAYS * odds)
        return [float(one) for one in weights / weights.sum()]

    def _chance(self, still: Still, lead: float) -> Thinking[float]:
        contrast, verifier = self._contrast, self._verifier
        chances = yield from self._chances(still, contrast)
        own = max(c for w, c in zip(contrast.words, chances, strict=True) if w in contrast.wanted)
        rival = max(
            c for w, c in zip(contrast.words, chances, strict=True) if w not in contrast.wanted
        )
        chance = shifted(float(own / (own + rival)), _INDEX_SAYS * float(np.clip(lead, -3, 3)))
        if chance < DOUBTFUL or contrast.noun != "person":
            return chance
        is_sure = any(self._in_view(still.t0 - before) for before in (0, _SUDDEN, 2 * _SUDDEN))
        if not is_sure and (yield from verifier.chance_of("a person", still)) < DOUBTFUL:
            return 0.0
        posture = contrast.words[chances.index(own)]
        is_there = not contrast.seat or (yield from self._is_on(still, contrast.seat, posture))
        return chance * is_there

    def _in_view(self, time: float) -> list[Figure]:
        return [one for one in self._people if one.event.t0 <= time < one.event.t1]

    def _shown(self, still: Still) -> Shown:
        """Where all are far away, the model gets the one who is least upright."""
        people = self._in_view(still.t0)
        if not people or any(one.height_at(still.t0) >= geometry.NEAR / 2 for one in people):
            return still
        chosen = min(people, key=lambda one: _shape(one, still.t0))
        return geometry.cutout(self._inquiry.objects, chosen, still)

    def _drops(self) -> list[Span]:
        """Return when a box went from upright to flat at once, which keeps a no from being sure."""
        found = []
        for one in self._people:
            for time, left, top, width, height in one.event.path:
                is_whole = (
                    min(left, top, one.size[1] - left - width, one.size[0] - top - height) > 2
                )
                was_upright = _shape(one, time - _SUDDEN / 2) >= _SHAPES[-2]
                if is_whole and was_upright and height < _SHAPES[1] * width:
                    found += [(time, time + 1)] * (self._reader.start <= time < self._reader.end)
                    break
        return found

    def _was_upright(self, time: float) -> bool:
        before = np.linspace(time - _SUDDEN, time, 6).tolist()
        return any(_shape(one, t) >= _SHAPES[-2] for t in before for one in self._in_view(t))


def _shape(figure: Figure, time: float) -> float:
    width, height = boxes.sides(figure.box_at(time))
    return float(height / width)
