"""Searches what was said and what is written on slides, for the words of a question."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tide_edge.archive import search
from tide_edge.archive.keywords import keywords
from tide_edge.archive.reader import Still
from tide_edge.archive.search import Quote
from tide_edge.perception.embedder import Index
from tide_edge.perception.pages import is_page
from tide_edge.query.grammar import GENERAL
from tide_edge.units import Words
from tide_edge.vlm.verifier import BUDGET, Thinking, Verifier

_QUOTES, _CANDIDATES = 3, 64
_ENOUGH = 0.5  # of a question's keywords, for words to be about it
_NEXT_SENTENCE = 12.0  # seconds
_PICTURES, _PAGES = 2, 12
_STEM = 5  # letters by which a keyword is recognised outside the full-text index
_MENTIONS = 'Does the text in the image mention "{}"? Answer yes or no.'
_MENTIONED, _MOST_TERMS = 0.4, 3


@dataclass(frozen=True)
class Clues:
    """`pending` are words that have been heard and are not in the archive yet."""

    verifier: Verifier
    index: Index | None
    pending: Sequence[Words]

    def words(self) -> Iterator[Words]:
        reader = self.verifier.reader
        yield from reader.words()
        yield from (words for words in self.pending if reader.start <= words.time < reader.end)

    def about(self, topic: str, enough: float = _ENOUGH) -> list[Words]:
        """Return, in order, the words that hold the most of the topic, if that is enough."""
        quotes = self._quotes(topic)
        best = [one.words for one in quotes if one.share >= max(enough, quotes[0].share)]
        return sorted(best, key=lambda words: words.time)

    def speak_of(self, text: str) -> bool:
        return bool(self.about(text))

    def tell_of(self, text: str) -> bool:
        """Whether the answer is more likely said or written than shown."""
        return self.speak_of(text) or any(map(self.is_page, self._best_stills(text, 1)))

    def passages(self, question: str) -> list[Words]:
        """Return the words that fit best, best first, and what was said right after the best."""
        found = [quote.words for quote in self._quotes(question)[:_QUOTES]]
        for best in found[:1]:
            following = self.verifier.reader.within(best.time, best.time + _NEXT_SENTENCE).words()
            found += [words for words in itertools.islice(following, 2) if words not in found]
        return found

    def stills(self, question: str, said: Sequence[Words]) -> list[Still]:
        """Return the pictures that fit best, and the slide under the best words."""
        under = (self.verifier.reader.at(words.time) for words in said[:1])
        slides = [still for still in under if still and self.is_page(still)]
        return list(dict.fromkeys([*self._best_stills(question, _PICTURES), *slides]))

    def spread(self, count: int) -> list[Still]:
        """Return so many pictures, evenly spread over the time."""
        reader = self.verifier.reader
        first, last = reader.first(), reader.last()
        times = np.linspace(first.t0, last.t0, max(0, count)).tolist() if first and last else []
        return [still for time in times if (still := reader.at(time))]

    def is_page(self, still: Still) -> bool:
        reader = self.verifier.reader
        if self.index is None or not reader.is_indexed():
            return False
        return is_page(self.index, reader.vectors([still.id])[0])

    def pages(self, text: str, most: int = _PAGES) -> list[Still]:
        """Return the pictures that fit best, in that order, for as long as they are slides."""
        if self.index is None or not (terms := _terms(text)):
            return []
        reader = self.verifier.reader
        scores = search.Scores(reader, self.index.of_text(" ".join(terms)))
        stills = (reader.still(scores.ids[place]) for place in search.peaks(scores.values, most))
        return list(itertools.takewhile(self.is_page, stills))

    def page_about(self, topic: str) -> Thinking[Still | None]:
        """Return the slide that fits the topic best, if the topic is written on it."""
        return (yield from self.first_to_mention(self.pages(topic, 4), [" ".join(_terms(topic))]))

    def first_to_mention(
        self, pages: Sequence[Still], terms: Sequence[str]
    ) -> Thinking[Still | None]:
        """Look for all the terms on each page, and then for any of them on the first."""
        each = [
            (page, term) for page in pages[:1] for term in terms[:_MOST_TERMS] if len(terms) > 1
        ]
        for page, term in [*((page, " ".join(terms)) for page in pages), *each]:
            if self.verifier.spent >= BUDGET:
                break
            if (yield from self.verifier.chance_of(term, page, _MENTIONS)) >= _MENTIONED:
                return page
        return None

    def _quotes(self, text: str) -> list[Quote]:
        if not (terms := _terms(text)):
            return []
        fresh = [Quote(words, _share(terms, words.text)) for words in self.pending]
        found = [*search.quotes(self.verifier.reader, terms, _CANDIDATES), *fresh]
        return sorted((one for one in found if one.share), key=lambda quote: -quote.share)

    def _best_stills(self, text: str, count: int) -> list[Still]:
        if self.index is None or not (terms := _terms(text)):
            return []
        # The index cannot read small text, so the best picture counts anyway if it is a page.
        vector = self.index.of_text(" ".join(terms))
        matches = itertools.islice(search.pictures(self.verifier.reader, vector, 1), count)
        return [
            one.best for one in matches if one.score >= search.WEAKEST or self.is_page(one.best)
        ]


def _terms(text: str) -> list[str]:
    return [word for word in keywords(text) if not re.fullmatch(GENERAL, word)]


def _share(terms: Sequence[str], text: str) -> float:
    return sum(term.removesuffix("s")[:_STEM] in text.lower() for term in terms) / max(
        1, len(terms)
    )
