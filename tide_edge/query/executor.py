"""Chooses how to answer a question. See docs/answers.md.

Code does the searching, timing and counting, and writes those answers itself. The model confirms
what the index proposes, and writes the other answers from a few pictures or its working memory.
"""

from collections.abc import Callable

from tide_edge.perception.embedder import Index
from tide_edge.query import gaps
from tide_edge.query.inquiry import Answer, Inquiry
from tide_edge.query.parser import Asks, read, stem_and_rest
from tide_edge.query.periods import period_in
from tide_edge.query.recall import Recall
from tide_edge.query.routes import lookup, moments, scenes, things, words
from tide_edge.query.wording import UNKNOWN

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

    reader, reading = inquiry.reader, inquiry.reading
    outage = None if inquiry.is_narrowed else reader.outage()
    if period and period.is_moment:
        yield from _about_a_moment(inquiry, period.start)
    elif outage and reading.needs_the_present and not _is_told(inquiry):
        recall.gaps.append(outage)
        yield gaps.BLIND_NOW
    elif reader.extent() is None:
        yield from gaps.over_period(inquiry, lookup.nothing)
    elif not (inquiry.is_narrowed or outage) and _is_about_present(inquiry, is_ongoing):
        yield from moments.present(inquiry)
    else:
        routes = _ROUTES | (_WITH_INDEX if inquiry.can_search else {})
        yield from gaps.over_period(inquiry, routes.get(reading.asks, lookup.look_up))


def _about_a_moment(inquiry: Inquiry, time: float) -> Answer:
    if gap := inquiry.reader.gap_at(time):
        inquiry.recall.gaps.append(gap)
        yield f"{UNKNOWN}I have no picture from {inquiry.reader.label(time)}."
    elif inquiry.reader.extent() is None:
        yield from lookup.nothing(inquiry)
    else:
        yield from moments.at(inquiry, time)


def _is_told(inquiry: Inquiry) -> bool:
    """As in "Is the exam in March?", the present tense may ask for what was said or written."""
    return not inquiry.reading.is_now and inquiry.clues.tell_of(inquiry.question)


def _is_about_present(inquiry: Inquiry, is_ongoing: bool) -> bool:
    reading = inquiry.reading
    if reading.asks not in _OF_ONE_MOMENT:
        return False
    is_implied = is_ongoing and reading.could_be_now
    return reading.is_now or (is_implied and not inquiry.clues.tell_of(inquiry.question))
