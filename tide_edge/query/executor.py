"""Chooses how to answer a question. See docs/answers.md.

Code does the searching, timing and counting, and writes those answers itself. The model confirms
what the index proposes, and writes the other answers from a few pictures or its working memory.
"""

from collections.abc import Callable

from tide_edge.perception.embedder import Index
from tide_edge.query.inquiry import Answer, Inquiry
from tide_edge.query.parser import Asks, read, stem_and_rest
from tide_edge.query.periods import period_in
from tide_edge.query.recall import Recall
from tide_edge.query.routes import lookup, moments, scenes, things, words

Route = Callable[[Inquiry], Answer]

_ROUTES: dict[Asks, Route] = {
    Asks.TRANSCRIPT: words.transcript,
    Asks.SAID: words.said,
    Asks.TIMELINE: scenes.timeline,
    Asks.GIST: scenes.gist,
}
_WITH_INDEX: dict[Asks, Route] = {
    Asks.SCENE_COUNT: scenes.count,
    Asks.NEIGHBOUR: scenes.neighbour,
    Asks.ORDER: things.order,
    Asks.WHICH: things.which,
    Asks.WHO: things.who,
    Asks.DETAIL: things.detail,
    **dict.fromkeys(
        (Asks.WHEN, Asks.DURATION, Asks.TIMES, Asks.COUNT, Asks.WHETHER), things.appearances
    ),
}
_OF_ONE_MOMENT = (
    Asks.GIST,
    Asks.WHICH,
    Asks.COUNT,
    Asks.WHETHER,
    Asks.WHO,
    Asks.DETAIL,
    Asks.OTHER,
)


def answer(
    question: str, recall: Recall, index: Index | None, *, is_ongoing: bool, is_narrowed: bool
) -> Answer:
    """In a stream that `is_ongoing`, the present tense means the newest frame."""
    stem, rest = stem_and_rest(question)
    period, stem = period_in(stem, recall.verifier.reader)
    inquiry = Inquiry(question, stem + rest, read(stem + rest), recall, index, is_narrowed)
    if period and not period.is_moment:
        inquiry.narrow(period.start, period.end)

    if inquiry.reader.extent() is None:
        yield from lookup.nothing(inquiry)
    elif period and period.is_moment:
        yield from moments.at(inquiry, period.start)
    elif not inquiry.is_narrowed and _is_about_present(inquiry, is_ongoing):
        yield from moments.present(inquiry)
    else:
        routes = _ROUTES | (_WITH_INDEX if inquiry.can_search else {})
        yield from routes.get(inquiry.reading.asks, lookup.look_up)(inquiry)


def _is_about_present(inquiry: Inquiry, is_ongoing: bool) -> bool:
    reading = inquiry.reading
    if reading.asks not in _OF_ONE_MOMENT:
        return False
    is_implied = is_ongoing and reading.could_be_now
    return reading.is_now or (is_implied and not inquiry.clues.tell_of(inquiry.question))
