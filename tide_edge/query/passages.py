"""Finds the sentences and lines of slides that hold a topic, by spelling and by meaning.

A sentence that is near a question in meaning is often only about the same thing. So each term of
the question must also be there, as itself or as a word that means the same.
"""

import itertools
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tide_edge.archive import search
from tide_edge.archive.keywords import keywords
from tide_edge.archive.reader import Still
from tide_edge.query import grammar as g
from tide_edge.query import slides
from tide_edge.query.findings import Passage
from tide_edge.query.inquiry import Inquiry
from tide_edge.query.plan import Topic
from tide_edge.units import Words
from tide_edge.vlm.verifier import Thinking

Terms = Sequence[str]

_BY_SPELLING, _BY_MEANING, _WEIGHED = 32, 6, 8  # sentences
_UNLIKE, _SYNONYM = 0.4, 0.72  # the sentence model's cosines between two words
_BY_SYNONYM = 0.8  # what a term counts for that is there in another word
_RELATED = 0.4  # the cosine that a sentence needs, if it has no term in the same spelling
_PARTS = 6  # pairs of characters, by which a word without spaces is compared too
_OF_LIGHT = 0.3  # by which the weight of a light word is multiplied
LEAST_OWN = 0.25  # of a topic, that a passage must hold without its context
_LEADS = 0.1  # in the score, for opening with a term, as a definition does
_BESIDE = 15.0  # seconds, within which the sentence before and after give a sentence its context
_ON_THE_SLIDE, _NEXT_TO_IT = 0.85, 0.6  # what a term counts for that is only in the context
_LIGHTEST = 0.15  # the weight of a term that is in every sentence
_OF_CONTEXT = 1.2  # and that of what a pronoun stands for
_NEARNESS, _OWN = 0.08, 0.3  # in the score: the whole sentence's cosine, and its own terms
_ROOT = 8  # letters, after which two words may differ and be one
_COMPOUND = 4  # and from which one counts as a part of another, as "fall" is of "rainfall"
_STEM = re.compile(r"(?<=[a-z]{3})(?:i?e?s|i?ed|ing|ly|e|y)$")


@dataclass(frozen=True)
class Match:
    passage: Passage
    setting: tuple[Passage, ...]  # itself among the sentences beside it, or with all of its slide
    coverage: float  # the share of the topic that it holds, with its context
    own: float  # and without
    nearness: float
    is_spelt: bool  # it has the topic in its own words, and not only in others like them
    leads: bool  # it opens with one of them
    could_answer: bool  # if it holds enough of the topic

    @property
    def score(self) -> float:
        return self.coverage + _NEARNESS * self.nearness + _OWN * self.own + _LEADS * self.leads


class Search:
    """For one topic."""

    def __init__(self, inquiry: Inquiry, topic: Topic) -> None:
        self._inquiry, self._reader, self._topic = inquiry, inquiry.reader, topic
        self._meanings = inquiry.means.meanings()
        self._telling = sum(
            self._rarity(term) > 0.5 for term in topic.terms if term not in topic.light
        )
        own = {term: self._weight(term) for term in topic.terms}
        foreign = {word: self._weight(word) * self._stress(word) for word in topic.foreign}
        self._readings = [weights for weights in (own, foreign) if weights] or [{}]

    def in_speech(self, most: int = _WEIGHED) -> list[Match]:
        topic, reader = self._topic, self._reader
        terms = keywords(" ".join(topic.words))
        terms += [word for term in terms for word in _synonyms(term)]
        found = [one.words for one in search.quotes(reader, terms, _BY_SPELLING)[:most]]
        if self._meanings:
            near = search.alike(reader, self._meanings, topic.text, _BY_MEANING)
            found += (words for words, _ in near)
        return [self._of_words(words) for words in dict.fromkeys([*found, *self._inquiry.pending])]

    def slides(self, most: int) -> list[Still]:
        index, topic = self._inquiry.index, self._topic
        text = " ".join([*topic.terms, *topic.context]) or topic.hint
        return slides.best_for(self._reader, index, text, most) if index and text else []

    def on_slide(self, still: Still) -> Thinking[list[Match]]:
        """Return its lines with the title first, and then what was said to it."""
        lines = yield from slides.lines_of(self._inquiry.verifier, still)
        whole, title = " ".join(line.text for line in lines), "".join(one.text for one in lines[:1])
        said = itertools.islice(self._reader.within(still.t0, still.t1).words(), _WEIGHED)
        found = [self._weighed(line, whole, _ON_THE_SLIDE, line.title or "") for line in lines]
        found += [self._of_words(words, title) for words in said if lines]
        setting = tuple(one.passage for one in found)
        return [replace(one, setting=setting) for one in found]

    def _of_words(self, words: Words, title: str = "") -> Match:
        before = self._reader.within(words.time - _BESIDE, words.time).words(backwards=True)
        after = self._reader.within(words.time + 0.01, words.time + _BESIDE).words()
        around = [one for one in (next(before, None), words, next(after, None)) if one]
        context = " ".join(one.text for one in around if one is not words)
        setting = tuple(passage_of(self._inquiry, one) for one in around)
        match = self._weighed(setting[around.index(words)], context, _NEXT_TO_IT, title)
        return replace(match, setting=setting)

    def _weighed(self, passage: Passage, context: str, share: float, under: str) -> Match:
        """`under` is the title of its slide."""
        topic, words = self._topic, keywords(passage.text)
        title = keywords(under) if passage.text != under else []
        around = [*keywords(context), *title]
        found = (self._shares(weights, words, around, title, share) for weights in self._readings)
        coverage, own, count = (max(values) for values in zip(*found, strict=True))
        if topic.wants and topic.terms and all(self._held(term, title) for term in topic.terms):
            own = max(own, LEAST_OWN)  # as "Located in the brain" has none of "Where is the clock?"
        nearness = self._cosine(topic.text, passage.text)
        # Words that are only alike may be of another thing, as a bed is to a mattress.
        heavy = [term for term in topic.words if not g.has(g.LIGHT, term)]
        is_related = any(self._held(term, [*words, *around]) for term in heavy)
        is_related |= nearness >= _RELATED and not topic.is_in_doubt
        # One word in common is only the same subject, unless the right kind of thing is there too.
        is_close = count >= min(2, self._telling) or bool(topic.wants)
        return Match(
            *(passage, (passage,), coverage, own, nearness),
            is_spelt=any(self._held(term, words) for term in topic.words),
            leads=any(self._held(term, words[:1]) for term in topic.terms),
            could_answer=is_related and is_close and self._is_telling(passage.text.lower()),
        )

    def _shares(
        self, weights: dict[str, float], words: Terms, around: Terms, title: Terms, share: float
    ) -> tuple[float, float, int]:
        """Return the share of the terms with the context and without, and how many are there."""
        held = np.array([self._held(term, words, words) for term in weights] or [0.0])
        above = np.array([self._held(term, title, title) for term in weights] or [0.0])
        beside = np.array([self._held(term, around) for term in weights] or [0.0])
        both = list(np.max([held, share * beside, _ON_THE_SLIDE * above], axis=0))
        count, shares = sum(one >= _NEXT_TO_IT for one in both), list(weights.values()) or [1e-9]
        # What a slide's title says is true of all its lines, so it tells none from another.
        own = np.average(held, weights=np.where(above == 1, _LIGHTEST, 1) * shares)
        if context := self._topic.context:
            own += _OWN * max(self._held(term, words) for term in context)
            both.append(max(self._held(term, [*words, *around]) for term in context))
            shares.append(_OF_CONTEXT)
        return float(np.average(both, weights=shares)), float(own), count

    def _is_telling(self, text: str) -> bool:
        """Whether it holds more than the question, and the kind of thing that is asked for."""
        topic, terms = self._topic, self._topic.words
        is_choice = any("/" in term for term in terms) or g.has(
            f"^(?:{g.AUX}|{g.MODAL})", topic.text
        )
        is_new = any(self._held(word, terms, terms) < _BY_SYNONYM for word in keywords(text))
        if topic.text.startswith("where"):  # to which the question's own nouns are no answer
            text = re.sub(r"\w+", lambda one: "#" if self._held(one[0], terms) else one[0], text)
        return (is_choice or is_new) and bool(re.search(topic.wants, text))

    def _held(self, term: str, words: Terms, alike: Terms = ()) -> float:
        """Return how surely a term is among some `words`, or its meaning among those `alike`."""
        if "/" in term:
            return max(self._held(one, words, alike) for one in term.split("/"))
        parts, stems = keywords(term) or [term], {_STEM.sub("", word) for word in words}
        if stems & {_STEM.sub("", word) for word in _synonyms(term)}:
            return 1.0
        roots = {stem[:_ROOT] for stem in stems}
        spelt = sum(_STEM.sub("", part)[:_ROOT] in roots for part in parts)
        # A word of a script without spaces is looked for by its pairs of characters.
        if spelt >= max(1, len(parts) / 2) or not self._meanings or not alike:
            return float(bool(spelt))
        stem = _STEM.sub("", term)
        if len(stem) >= _COMPOUND and any(
            one.startswith(stem) or one.endswith(stem) for one in stems
        ):
            return _BY_SYNONYM
        of = self._meanings.of_word
        best = max(of(part) @ of(word) for part in {term, *parts[:_PARTS]} for word in alike)
        return float(np.interp(best, (_UNLIKE, _SYNONYM), (0, _BY_SYNONYM)))

    def _cosine(self, one: str, other: str) -> float:
        return float(self._meanings.of(one) @ self._meanings.of(other)) if self._meanings else 0.0

    def _rarity(self, term: str) -> float:
        """The more sentences hold a term, the less it tells them apart."""
        count, total = self._reader.count_saying(term), self._reader.count_saying() + 2
        return (math.log(total / (max(1, count) + 0.5)) / math.log(total / 1.5)) ** 2

    def _weight(self, term: str) -> float:
        is_light = g.has(g.LIGHT, term) or (term in self._topic.light and self._telling > 0)
        return max(_LIGHTEST, self._rarity(term) * (_OF_LIGHT if is_light else 1))

    def _stress(self, word: str) -> float:
        """In another language, a word matters as much as the question changes without it."""
        words = self._topic.foreign
        rest = " ".join(other for other in words if other != word)
        return max(1e-3, 1 - self._cosine(" ".join(words), rest)) ** 2


def _synonyms(term: str) -> list[str]:
    sets = (words.split() for words in g.ALIKE)
    return next((words for words in sets if {term, term.removesuffix("s")} & {*words}), [])


def best_first(found: Iterable[Match]) -> list[Match]:
    """Of a passage that was weighed twice, the better match stays."""
    ranked = sorted(found, key=lambda one: one.score)
    return sorted({one.passage: one for one in ranked}.values(), key=lambda one: -one.score)


def passage_of(inquiry: Inquiry, words: Words) -> Passage:
    return Passage(words.time, inquiry.reader.end_of(words), " ".join(words.text.split()))
