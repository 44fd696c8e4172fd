"""Completes a question from the one before it. Only plans are kept, and nothing of the memory."""

import re
from collections.abc import Sequence
from dataclasses import replace

from tide_edge.archive.keywords import keywords
from tide_edge.query import grammar as g
from tide_edge.query import topics
from tide_edge.query.clauses import ANYONE, ANYTHING, read_clause
from tide_edge.query.parser import read
from tide_edge.query.plan import Aggregate, Asks, Event, Plan, Subject

_THAT = r"(?: (?:was|is|did|were) (?:that|it|this|there)(?: happen| last| go on)?(?: for)?)?"
_BARE = {  # questions that are no more than their first words
    rf"(?:{g.TIMES}){_THAT}": (Asks.COUNT, Aggregate.TIMES),
    rf"(?:{g.WHEN}){_THAT}(?: exactly)?": (Asks.WHEN, None),
    rf"(?:{g.DURATION}){_THAT}(?: for)?": (Asks.DURATION, None),
    rf"how many(?: of them)?{_THAT}": (Asks.COUNT, None),
    rf"(?:{g.DIRECTION})": (Asks.DIRECTION, None),
    r"(?:which ones?|who)(?: (?:was|is) (?:it|that))?": (Asks.WHICH, None),
}
_NTH = rf"(?:{g.WHEN}) (?:was|did) the ({g.ORDINAL})(?: one| time)?(?: happen)?"
_LOOK = r"(?:what|which) (?:colou?r|kind|type)"
_PRONOUN = r"(?:the )?(?:it|they|them|that(?: one)?|this one|one|of them|those)"
_REFERS = r"it|its|that|they|them|their|he|him|his|she|her|those|these|one"
_ONE = rf"\b((?:an?|the|any|that|those|many) (?!(?:{g.ORDINAL}|only|other) )\w+) one(s?)\b"
_INSTEAD = rf"(?:and )?(?:what|how) about|(?:and|or)(?! (?:wh|how|(?:{g.AUX})\b))"


def may_follow(plan: Plan) -> bool:
    is_referring = g.has(rf"{_REFERS}|ones|^(?:{_INSTEAD})|{_LOOK}$", plan.text)
    return bool(plan.anchor) or is_referring or _is_bare(plan) or not plan.topic.terms


def _is_bare(plan: Plan) -> bool:
    return any(re.fullmatch(one, g.without(g.NOW, plan.text)) for one in (*_BARE, _NTH))


def completed(plan: Plan, before: Plan | None, zones: Sequence[str]) -> Plan:
    """A question that stands alone is returned as it is."""
    plan = _with_subject(_with_noun(plan, before, zones), before, zones)
    text = g.without(g.NOW, plan.text)
    if before and before.asks is not Asks.OPEN and not plan.letters:
        if found := re.fullmatch(rf"(?:{_INSTEAD})\b ?(.*)", text):
            return _instead(plan, before, found[1] or "", zones)
        for pattern, (asks, aggregate) in _BARE.items():
            if re.fullmatch(pattern, text) and before.subjects:
                topic = replace(plan.topic, terms=before.topic.terms)
                event = Event.MOVES if asks is Asks.DIRECTION else before.event
                changes = replace(before, text=plan.text, topic=topic, event=event, bounds=None)
                return replace(changes, asks=asks, aggregate=aggregate)
        if (found := re.fullmatch(_NTH, text)) and before.subjects:
            subjects = (replace(before.subject, nth=g.NTH[found[1]]),)
            changes = replace(before, text=plan.text, subjects=subjects, bounds=None)
            return replace(changes, asks=Asks.WHEN, aggregate=None)
        if re.fullmatch(_LOOK, text) and before.subjects:
            whole = f"{text} was {before.subject.words}"
            return replace(plan, asks=Asks.DETAIL, text=whole, subjects=before.subjects)
        if text in ("where", "why", "how"):
            topic = replace(plan.topic, terms=before.topic.terms)
            asked = replace(plan, text=f"{text} was that", topic=topic, subjects=before.subjects)
            return replace(asked, asks=Asks.DETAIL, unseeable=text * (text != "where"))
        if g.has(_REFERS, text) or not plan.topic.terms:
            context = (*before.topic.terms, *before.topic.context)
            plan = replace(plan, topic=replace(plan.topic, context=context))
    if plan.anchor and plan.anchor.text in ("that", "this", "then"):
        is_known = before and before.subjects and not before.unread
        plan = replace(plan, anchor=before) if is_known else replace(plan, unread=plan.anchor.text)
    elif plan.anchor and plan.anchor.subjects:
        plan = replace(plan, anchor=replace(plan.anchor, subjects=(_meant(plan.anchor, before),)))
    if plan.subjects and _is_bare(plan) and not re.fullmatch(_PRONOUN, plan.subject.words):
        return replace(plan, unread=text)  # as there was nothing for it to follow
    if not plan.subjects or plan.asks is Asks.MENTION or plan.event is Event.ALERT:
        return plan
    return replace(plan, subjects=(_meant(plan, before), *plan.subjects[1:]))


def _with_noun(plan: Plan, before: Plan | None, zones: Sequence[str]) -> Plan:
    """After a question about a red ball, "a blue one" is a blue ball. Alone, it is not known."""
    if plan.letters or not (found := re.search(_ONE, plan.text)):
        return plan
    phrase = before.subject.phrase if before and before.subjects else ""
    if not (words := re.split(rf" (?:{g.PREPOSITION}|{g.WEARS}) ", phrase)[0].split()):
        return replace(plan, unread=found[0])
    text = plan.text.replace(found[0], f"{found[1]} {words[-1]}{found[2]}")
    return replace(read(text, zones), period=plan.period)


def _with_subject(plan: Plan, before: Plan | None, zones: Sequence[str]) -> Plan:
    """In "Were they playing?" or "Was it white?", only a noun tells where the subject ends."""
    if plan.letters or plan.unread or not plan.subjects:
        return plan
    if not (found := re.fullmatch(rf"(it|they) (?!{g.WEATHER})(.+)", plan.subject.words)):
        return plan
    earlier = _antecedent(before)
    if found[1] == "it" and not earlier:
        return plan  # which is all that the camera sees
    if re.match(r"an? ", found[2]):  # to find any taxi would not tell whether that car was one
        return replace(plan, unread=found[0])
    noun = re.sub(r"^an? ", "the ", earlier.phrase) if earlier else "people"
    again = read(re.sub(rf"\b{found[1]}\b", noun, plan.text, count=1), zones)
    subjects = tuple(replace(one, nth=earlier.nth if earlier else None) for one in again.subjects)
    return replace(again, subjects=subjects, period=plan.period, topic=plan.topic, text=plan.text)


def _antecedent(before: Plan | None) -> Subject | None:
    if not (before and before.subjects) or before.asks is Asks.MENTION or before.unread:
        return None
    return before.subject if before.subject.phrase else None


def _meant(plan: Plan, before: Plan | None) -> Subject:
    """Return what a pronoun stands for. Without an earlier subject, that is whatever was seen."""
    subject, earlier = plan.subject, _antecedent(before)
    if subject.words in ("he", "she", "him"):
        is_particular = earlier and earlier.is_person and (earlier.nth or not earlier.sure)
        return earlier if earlier and is_particular and not earlier.is_role else subject
    if not re.fullmatch(_PRONOUN, subject.words) or (plan.state and subject.words == "it"):
        return subject
    if earlier:
        return replace(earlier, nth=subject.nth or earlier.nth)
    is_of_people = plan.event in (Event.FALLS, Event.RISES) or g.has(r"walk\w*|wear\w*", plan.text)
    return replace(ANYONE if is_of_people else ANYTHING, words=subject.words, nth=subject.nth)


def _instead(plan: Plan, before: Plan, words: str, zones: Sequence[str]) -> Plan:
    """Ask the same of another subject, as in "And trucks?", or of another period."""
    period = plan.period or before.period
    if not words:
        return replace(before, period=plan.period, tense=plan.tense)
    topic = replace(topics.topic_of(words), wants=before.topic.wants)
    if before.asks in (Asks.MENTION, Asks.FACT):
        return replace(before, subjects=(Subject(words, words),), topic=topic, period=period)
    other = read_clause(Plan(Asks.WHEN), words, zones)
    if other.subjects and before.subjects:
        subject = other.subject
        if re.fullmatch(_PRONOUN, subject.words) or subject.words == "the":
            subject = replace(before.subject, nth=subject.nth)
        before = replace(before, subjects=(subject, *before.subjects[1:]))
    is_empty = not (keywords(words) or g.has(f"{_REFERS}|{g.ORDINAL}", words) or other.zone)
    unread = other.unread or other.state or words * is_empty
    return replace(
        before, topic=topic, period=period, zone=other.zone or before.zone, unread=unread
    )
