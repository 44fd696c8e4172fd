"""From a question as it was typed to its plan: its language, its period, and what it follows."""

import re
from collections.abc import Sequence
from dataclasses import replace

from tide_edge.archive.keywords import COMMON, words_of
from tide_edge.perception.objects.names import NOUNS
from tide_edge.query import follow_ups
from tide_edge.query import grammar as g
from tide_edge.query.inquiry import Inquiry
from tide_edge.query.parser import read, stem_and_rest
from tide_edge.query.periods import period_in
from tide_edge.query.plan import Aggregate, Asks, Event, Plan
from tide_edge.query.translation import into_english
from tide_edge.vlm.verifier import Thinking

_CHAIN = 4  # questions, through which a follow-up is traced back
_KNOWN = {*COMMON, *NOUNS, *g.COLOURS}


def is_foreign(question: str) -> bool:
    words = words_of(question.lower())
    is_known = all({word, word.removesuffix("s")} & _KNOWN or word.isdigit() for word in words)
    stem, rest = stem_and_rest(question)
    return bool(stem) and not (rest or is_known or g.is_english(question))


def understand(inquiry: Inquiry, earlier: Sequence[str]) -> Thinking[Plan]:
    zones = [zone.name for zone in inquiry.means.zones]
    plan, before = (yield from _alone(inquiry, zones)), None
    if earlier and follow_ups.may_follow(plan):
        before = yield from understand(replace(inquiry, asked=earlier[-1]), earlier[-_CHAIN:-1])
    plan = follow_ups.completed(plan, before, zones)
    # "Was it empty from 2 to 3?" asks about all of that time.
    is_ever = g.has("ever|(?:any|some) (?:point|time)", plan.text)
    is_named = inquiry.is_narrowed or (plan.period and not plan.period.is_moment)
    is_of_nobody = is_named or g.has("no ?(?:one|body)|no", plan.text)
    if (plan.asks, plan.event) == (Asks.WHETHER, Event.ABSENT) and is_of_nobody and not is_ever:
        return replace(plan, aggregate=Aggregate.THROUGHOUT)
    return plan


def _alone(inquiry: Inquiry, zones: Sequence[str]) -> Thinking[Plan]:
    question, translation = inquiry.asked, None
    if is_foreign(question) and (meanings := inquiry.means.meanings()):
        translation = yield from into_english(inquiry.verifier, meanings, question)
    stem, rest = stem_and_rest(translation.text if translation else question)
    period, stem = period_in(stem, inquiry.reader)
    plan = replace(read(stem + rest, zones), period=period)
    if translation is None:
        return plan
    foreign = tuple(words_of(question.lower()))
    topic = replace(plan.topic, text=re.sub(r"\s+", " ", question), foreign=foreign)
    if translation.is_faithful:
        return replace(plan, topic=topic)
    return Plan(
        Asks.FACT,
        topic=replace(topic, terms=(), is_in_doubt=True, hint=" ".join(topic.terms)),
        unread=question,
    )
