"""Answers from speech and slides. They are quotations, so nothing in them can be invented."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import replace

from tide_edge.archive import search
from tide_edge.archive.keywords import keywords
from tide_edge.events import Result
from tide_edge.query import extracts, slides, topics
from tide_edge.query import grammar as g
from tide_edge.query.findings import Comparison, Finding, Passage, Quotation, Tasks, Unknown, Why
from tide_edge.query.inquiry import Inquiry
from tide_edge.query.passages import LEAST_OWN, Match, Search, best_first, passage_of
from tide_edge.query.plan import Topic
from tide_edge.vlm.verifier import Thinking

_ENOUGH, _ALL, _SOME = 0.62, 0.78, 0.45  # shares of a topic
_NEAR = 0.55  # the sentence model's cosine, from which a passage is shown as the nearest
_AS_GOOD = 0.2  # by which a second passage's score may be lower, and it is quoted too
_SLIDES, _QUOTES, _TASKS, _TRANSCRIPT = 2, 6, 12, 1000
_DUTY = (
    r"(?:your|you (?:must|should|need|have to|will)|please|remember to|(?:do not|don't) forget)"
    r"(?=.*\b(?:send|submit|upload|hand|read|write|prepare|finish|complete|report|sign|review)\b)"
    rf"|^(?:send|submit|upload|hand in|read|finish|complete)|{g.TASK}|by (?:{g.DAY})"
)
_DUTY_WORDS = "homework assignment deadline due exam midterm quiz essay project task report send"
_DUTY_WORDS += " submit upload read please remember forget finish complete monday friday"
_FIGURE = r"(\d[\d,]*(?:\.\d+)?) ?(thousand|million|billion)? ?(%|[a-z]+)?"
_UNIT = r"%|[kcm]?[mg]|(?:second|minute|hour|day|week|month|year)s?"
_MEASURES = r"\b(?:share|number|amount|size|length|percentage) of\b"
_SCALES = {"thousand": 1e3, "million": 1e6, "billion": 1e9}


def fact(inquiry: Inquiry) -> Thinking[Finding]:
    plan, topic = inquiry.plan, inquiry.plan.topic
    found = yield from _answering(inquiry, topic)
    if topic.context and len(topic.terms) > 1 and not any(map(_answers, found)):
        alone = yield from _answering(inquiry, replace(topic, context=()))
        found = [one for one in alone if one.coverage >= _ALL] or found
    for title in (one for one in found if one.passage.text == one.passage.title):
        is_all = len(topic.terms) <= len(keywords(title.passage.text)) and title.own > _ALL
        if (
            is_all
            and not topic.text.startswith("who")
            and not (topic.wants or topic.context or title.could_answer)
        ):  # about the slide
            lines = [one.passage for one in found if one.passage.title == title.passage.title]
            return Quotation(passages=[*lines, *_said_to(inquiry, title.passage)])
    best = _best([one for one in found if _answers(one)])
    # The QA model cannot be told what a follow-up leaves out.
    is_whole = bool(topic.foreign) or {*topic.terms} <= {*topics.topic_of(plan.text).terms}
    if is_whole and (not topic.context or (len(topic.terms) > 1 and not best)):
        passages = extracts.checked(inquiry, found, best)[:2]
    else:
        passages = [one.passage for one in best]
    return Quotation(passages=passages) if passages else _not_said(found)


def mention(inquiry: Inquiry) -> Thinking[Finding]:
    """A slide with the topic for its title is where that begins, with all that is said to it."""
    plan = inquiry.plan
    topic = plan.topic if plan.topic.terms else replace(plan.topic, terms=plan.topic.context)
    looking = Search(inquiry, replace(topic, context=(), wants=""))
    found, chapter = looking.in_speech(3 * _QUOTES), []
    for still in looking.slides(1):
        lines = yield from looking.on_slide(still)
        if lines and lines[0].own >= _ALL:
            chapter = [one.passage for one in lines]
        found += lines
    least = max([_ENOUGH, *(one.own - _AS_GOOD for one in found)])
    passages = sorted({one.passage: 0 for one in found if one.own >= least}, key=lambda one: one.t0)
    is_asked, is_when = re.match(rf"(?:{g.AUX})\b", plan.text), re.match(g.WHEN, plan.text)
    if is_asked and passages and not any(one.is_spelt and one.own >= least for one in found):
        # Wasps are much like bees, so a word that is only alike does not make a yes.
        return Unknown(Why.NOT_SAID, plan.subject.words, passages=passages[:2])
    if plan.subjects and plan.subject.nth == -1:
        passages = passages[-1:]
    elif chapter:
        said = [one for one in chapter if one.title is None]
        passages = [chapter[0], *said[:1]] if is_when or is_asked else chapter
    if passages:
        times = list(dict.fromkeys(one.t0 for one in passages))
        result = Result("yes" if is_asked else None, times=times)
        return Quotation(result=result, passages=passages[: 2 * _QUOTES if chapter else _QUOTES])
    missing = _not_said(found, " ".join(one.words for one in plan.subjects))
    is_denied = is_asked and not missing.passages and next(inquiry.words(), None)
    return replace(missing, result=Result("no")) if is_denied else missing


def comparison(inquiry: Inquiry) -> Thinking[Finding]:
    """Compare the figures or years that were stated. "First" without years is by mention."""
    plan, is_of_time = inquiry.plan, g.has("first|earlier|later|last", inquiry.plan.state)
    is_of_order = is_of_time and g.has(rf"{g.WAS_SAID}|{g.SCENE}|{g.STREAM}", plan.text)
    wants = "" if is_of_order else g.YEAR if is_of_time else r"\d"
    stated = []
    for subject in plan.subjects:
        topic = replace(topics.topic_of(g.without(_MEASURES, subject.words)), wants=wants)
        found = yield from _answering(inquiry, topic, slide_count=1)
        fits = [one.passage for one in found if _answers(one) or (is_of_order and one.own >= _ALL)]
        if not fits:
            return _not_said(found, subject.words)
        passage = min(fits, key=lambda one: one.t0) if is_of_order else fits[0]
        figure = (passage.t0, "", inquiry.reader.label(passage.t0)) if is_of_order else None
        stated.append((*(figure or _figure(passage.text, wants)), subject, passage))
    stated.sort(key=lambda one: one[0], reverse=plan.is_after == (plan.state != "older"))
    values, units, shown, subjects, passages = zip(*stated, strict=True)
    if units[0] != units[1] or "" in shown:
        return Unknown(Why.DOUBTFUL, passages=passages)
    return Comparison(subjects, shown, values[0] == values[1], passages=passages)


def tasks(inquiry: Inquiry) -> Thinking[Finding]:
    quotes = search.quotes(inquiry.reader, _DUTY_WORDS.split(), _TRANSCRIPT)
    said = [*(one.words for one in quotes), *inquiry.pending]
    found = [passage_of(inquiry, words) for words in said if g.has(_DUTY, words.text.lower())]
    index, asked = inquiry.index, "homework, reading and deadline"
    for still in slides.best_for(inquiry.reader, index, asked, 1) if index else ():
        lines = yield from slides.lines_of(inquiry.verifier, still)
        found += lines[1:] if any(g.has(_DUTY, line.text.lower()) for line in lines) else []
    if not found:
        return Unknown(Why.NOT_SAID, "tasks or dates")
    return Tasks(passages=sorted(found, key=lambda one: one.t0)[-_TASKS:])


def transcript(inquiry: Inquiry) -> Finding:
    said = list(itertools.islice(inquiry.words(), _TRANSCRIPT + 1))
    if not said:
        return Unknown(Why.NOT_FOUND, "any speech")
    passages = [passage_of(inquiry, words) for words in said[:_TRANSCRIPT]]
    return Quotation(len(said) > _TRANSCRIPT, passages=passages)


def _answering(inquiry: Inquiry, topic: Topic, slide_count: int = _SLIDES) -> Thinking[list[Match]]:
    """Return the matches, best first. A further slide is read only while nothing answers."""
    if not topic.words:
        return []
    looking = Search(inquiry, topic)
    found = looking.in_speech()
    for still in looking.slides(slide_count):
        found += yield from looking.on_slide(still)
        if any(_answers(one) and one.coverage >= _ALL for one in found):
            break
    return best_first(found)


def _said_to(inquiry: Inquiry, line: Passage) -> list[Passage]:
    said = itertools.islice(inquiry.within(line.t0, line.t1).words(), _QUOTES)
    return [passage_of(inquiry, words) for words in said]


def _answers(match: Match) -> bool:
    return match.coverage >= _ENOUGH and match.own >= LEAST_OWN and match.could_answer


def _best(answering: Sequence[Match]) -> Sequence[Match]:
    """Return the first, with the second if that is about as good."""
    if len(answering) < 2:
        return answering
    first, second = answering[:2]
    is_as_good = second.is_spelt and second.score >= first.score - _AS_GOOD
    is_as_good &= second.nearness >= first.nearness - _AS_GOOD
    return answering[: 1 + is_as_good]


def _not_said(found: Sequence[Match], what: str = "") -> Unknown:
    nearest = max(found, key=lambda one: one.score, default=None)
    passages: list[Passage] = (
        [nearest.passage] if nearest and (nearest.own >= _SOME or nearest.nearness >= _NEAR) else []
    )
    return Unknown(Why.NOT_SAID, what, passages=passages)


def _figure(text: str, wants: str) -> tuple[float, str, str]:
    """Return its one figure's value, unit and words. If it has several, the words are empty."""
    if wants == g.YEAR:
        years = re.findall(g.YEAR, text)
        return float(years[0]), "", years[0] * (len(years) == 1)
    first, *others = re.finditer(_FIGURE, text.lower())
    value = float(first[1].replace(",", "")) * _SCALES.get(first[2], 1)
    unit = first[3] if re.fullmatch(_UNIT, first[3] or "") else ""
    return value, unit.removesuffix("s"), (first[0] if unit else first[1]) * (not others)
