"""Settles what a plan is about: words or pictures, and which time. Then it chooses who answers."""

import math
from collections.abc import Callable
from dataclasses import replace

from tide_edge.archive import coverage
from tide_edge.events import GapEvent, ProgressEvent
from tide_edge.query import alarms, care, details, facts, lookout, sights, slides, summary, tally
from tide_edge.query import grammar as g
from tide_edge.query.findings import Finding, Offer, Unknown, Why
from tide_edge.query.inquiry import Answer, Inquiry
from tide_edge.query.plan import Asks, Event, Plan, Tense
from tide_edge.query.states import contrast_of
from tide_edge.vlm.verifier import Thinking

Settled = tuple[Inquiry, Answer]

_OF_ONE = (Asks.WHETHER, Asks.WHEN, Asks.COUNT, Asks.DURATION, Asks.DIRECTION, Asks.WHICH)
_OF_WORDS = (Asks.MENTION, Asks.TRANSCRIPT, Asks.TASKS, Asks.FACT)
_OF_EITHER = (*_OF_ONE, Asks.DETAIL, Asks.ORDER, Asks.WELFARE, Asks.OPEN)
_OF_STATES = (Asks.WHETHER, Asks.COUNT, Asks.WHICH, Asks.WELFARE)
_OF_A_MOMENT = (*_OF_STATES, Asks.CHOICE, Asks.DETAIL, Asks.SUMMARY, Asks.OPEN)
_LASTING = (Event.IN_VIEW, Event.STATE, Event.ABSENT, Event.PARKED, Event.MOVES)
_ANSWERERS: dict[Asks, Callable[[Inquiry], Answer]] = dict.fromkeys(_OF_ONE, sights.about_one) | {
    Asks.ORDER: sights.order,
    Asks.CHOICE: sights.choice,
    Asks.NEIGHBOUR: summary.neighbour,
    Asks.CHAPTER_COUNT: summary.chapter_count,
    Asks.CHAPTERS: summary.chapters,
    Asks.SUMMARY: summary.summary,
    Asks.WELFARE: care.welfare,
}
# Seconds on each side of a time at which something is said to have happened.
_ABOUT, _ABOUT_BY_THE_CLOCK = 5.0, 300.0


def dispatch(inquiry: Inquiry) -> Thinking[Settled]:
    """Note the gaps that touch the time which is asked about."""
    plan = inquiry.plan
    if plan.asks is Asks.WATCH:
        return inquiry, _only(Offer(plan.state))
    inquiry = _in_its_period(inquiry)
    if _may_be_told(inquiry):
        found = yield from _from_words(inquiry)
        if not isinstance(found, Unknown) or not _may_be_seen(inquiry):
            _note_gaps(inquiry)
            asks = plan.asks if plan.asks in (*_OF_WORDS, Asks.ORDER) else Asks.FACT
            return inquiry.asking(replace(plan, asks=asks)), _only(found)
    if refusal := _refusal(inquiry):
        return inquiry, _only(refusal)
    if plan.anchor:
        if isinstance(beside := (yield from _beside(inquiry, plan.anchor)), Unknown):
            _note_gaps(inquiry)
            return inquiry, _only(beside)
        inquiry = beside
    if (time := _moment_of(inquiry)) is None:
        return (yield from _over_its_period(inquiry))
    return (yield from _at_a_moment(inquiry, time))


def _only(finding: Finding) -> Answer:
    yield finding


def _note_gaps(inquiry: Inquiry) -> None:
    gaps = inquiry.recall.account.gaps
    gaps[:] = coverage.joined([*gaps, *inquiry.reader.gaps()])


def _in_its_period(inquiry: Inquiry) -> Inquiry:
    plan, period = inquiry.plan, inquiry.plan.period
    if period and not period.is_moment:
        return inquiry.within(period.start, period.end)
    if period and (plan.asks in _OF_WORDS or plan.event not in _LASTING):
        about = _ABOUT_BY_THE_CLOCK if inquiry.reader.opening() else _ABOUT
        about *= 3 if plan.asks in _OF_WORDS and about == _ABOUT else 1
        around = inquiry.within(
            max(period.start - about, min(0, period.start)), period.start + about
        )
        return around.asking(replace(plan, period=None))
    return inquiry


# Words or pictures.


def _may_be_told(inquiry: Inquiry) -> bool:
    """As in "Is the exam in March?", a question need not say that it is about words."""
    plan, index = inquiry.plan, inquiry.index
    if plan.asks in _OF_WORDS:
        return not inquiry.model_hears or any(inquiry.words())
    is_of_a_moment = plan.tense is Tense.NOW or (plan.period and plan.period.is_moment)
    if plan.asks not in _OF_EITHER or plan.letters or is_of_a_moment:
        return False
    if not plan.topic.terms:
        return plan.asks is not Asks.OPEN and _is_all_slides(inquiry)
    if g.has(g.PERSONAL, plan.text):
        return False
    if plan.event is Event.ALERT:  # unless it is a talk about alarms
        return bool(plan.subject.words) and any(inquiry.words()) and not alarms.fired(inquiry)
    if _is_of_the_view(plan):
        return _is_all_slides(inquiry) or (inquiry.reader.last() is None and any(inquiry.words()))
    terms = " ".join(plan.topic.terms)
    return any(inquiry.words()) or bool(index and slides.best_for(inquiry.reader, index, terms, 1))


def _is_of_the_view(plan: Plan) -> bool:
    is_followed = plan.asks is not Asks.DETAIL and any(one.labels for one in plan.subjects[:1])
    is_action = plan.event is not Event.STATE or contrast_of(plan) is not None
    return g.has(g.SIGHT, plan.text) or (is_followed and is_action)


def _is_all_slides(inquiry: Inquiry) -> bool:
    return bool(stills := inquiry.spread(5)) and all(map(inquiry.is_page, stills))


def _may_be_seen(inquiry: Inquiry) -> bool:
    """Whether to look, when nothing that was said or written answers."""
    plan = inquiry.plan
    if plan.asks in _OF_WORDS or plan.asks is Asks.OPEN or inquiry.model_hears:
        return plan.asks not in _OF_WORDS
    if inquiry.reader.last() is None:
        return False
    if _is_all_slides(inquiry):
        return g.has("slides?|screen|background|picture|image|diagram|chart|logo", plan.text)
    if plan.asks is Asks.DETAIL:
        return bool(plan.subjects) or g.has(g.SIGHT, plan.text)
    is_general = plan.tense is Tense.PRESENT and plan.event is Event.IN_VIEW
    return inquiry.is_ongoing or not is_general or g.has("there", plan.text)


def _from_words(inquiry: Inquiry) -> Thinking[Finding]:
    if inquiry.is_ongoing:  # so that words which still wait are taken in first
        yield ProgressEvent("searching")
    asks = inquiry.plan.asks
    if inquiry.reader.span() is None and not inquiry.pending:
        return Unknown(Why.NO_RECORD)
    if asks is Asks.TRANSCRIPT:
        return facts.transcript(inquiry)
    ways = {Asks.MENTION: facts.mention, Asks.TASKS: facts.tasks, Asks.ORDER: facts.comparison}
    is_of_the_stream = asks is Asks.WHEN and g.has(
        f"{g.IN_STREAM}|{g.SCENE}|appear", inquiry.plan.text
    )
    found = yield from (facts.mention if is_of_the_stream else ways.get(asks, facts.fact))(inquiry)
    is_untranslated = isinstance(found, Unknown) and asks is Asks.FACT and not found.passages
    return Unknown(Why.UNTRANSLATED) if is_untranslated else found


def _refusal(inquiry: Inquiry) -> Unknown | None:
    """A question that does not fit its plan is never answered as another question."""
    plan = inquiry.plan
    if plan.asks is Asks.OPEN or (inquiry.model_hears and g.has(g.SOUND, plan.text)):
        return None
    if g.has(g.CALENDAR, plan.text) and not contrast_of(plan):
        return Unknown(Why.UNREAD, plan.text) if inquiry.reader.opening() else Unknown(Why.NO_CLOCK)
    if plan.asks is Asks.DETAIL and g.has(g.SAYS, plan.text) and not g.has(g.WRITING, plan.text):
        return Unknown(Why.NOT_SAID)
    if plan.unseeable and not (plan.asks is Asks.DETAIL and g.has(g.WRITING, plan.text)):
        return Unknown(Why.UNSEEABLE, plan.unseeable)
    return Unknown(Why.UNREAD, plan.unread) if plan.unread else None


# Time.


def _beside(inquiry: Inquiry, anchor: Plan) -> Thinking[Inquiry | Unknown]:
    """Narrow it to the time after something first happened, or before that."""
    part = inquiry.asking(anchor)
    seen = (yield from lookout.look_for(part, 0.5)) if anchor.subjects else None
    nth = anchor.subject.nth or 1 if seen else 1
    if seen is None or abs(nth) > len(rows := tally.chosen(anchor, seen, lookout.watched(part))):
        return Unknown(Why.NOT_FOUND, f'when "{anchor.text}"')
    row = rows[nth - (nth > 0)]
    if not inquiry.plan.is_after:
        return inquiry.within(-math.inf, float(row["t1" if anchor.event is Event.LEAVES else "t0"]))
    is_over = anchor.event in (Event.LEAVES, Event.PASSES, Event.IN_VIEW)
    return inquiry.within(float(row["t1" if is_over else "t0"]) + 0.01, math.inf)


def _moment_of(inquiry: Inquiry) -> float | None:
    plan = inquiry.plan
    if plan.period and plan.period.is_moment:
        return plan.period.start
    is_lasting = plan.event in _LASTING and plan.asks in _OF_A_MOMENT
    if inquiry.is_narrowed or not is_lasting or plan.tense not in (Tense.NOW, Tense.PRESENT):
        return None
    is_state = plan.event in (Event.STATE, Event.ABSENT) or g.has("still|doing|where", plan.text)
    is_open = plan.asks is Asks.OPEN or (plan.asks is Asks.DETAIL and not plan.subjects)
    is_implied = (inquiry.is_ongoing or is_state) and (
        not is_open or g.has(r"\w+ing|see|there|where|colou?r|still|this", plan.text)
    )
    if plan.asks is Asks.WELFARE:  # which looks at the past as well, but needs the present
        return inquiry.recall.present.time if inquiry.reader.outage() else None
    return inquiry.recall.present.time if plan.tense is Tense.NOW or is_implied else None


def _at_a_moment(inquiry: Inquiry, time: float) -> Thinking[Settled]:
    """The model sees that picture and no history."""
    reader, plan = inquiry.reader, inquiry.plan
    gap: GapEvent | None = reader.gap_at(time) if plan.period else reader.outage()
    if gap:
        inquiry.recall.account.gaps.append(gap)
        return replace(inquiry, moment=time), _only(Unknown(Why.NO_PICTURE))
    still = reader.within(time, time + 1).first() if plan.period else reader.last()
    if still is None and not plan.period:
        return (yield from _over_its_period(inquiry))
    if still and not (plan.period or inquiry.is_ongoing):  # a recording ends after its last tick
        time = max(time, inquiry.objects.written_at())
    start, end = (reader.still(still.id).t0, still.t1) if still else (time, time + 1)
    moment = replace(inquiry.within(start, end), moment=time)
    if plan.asks is not Asks.DETAIL or plan.period or plan.tense is Tense.NOW:
        return (yield from _answerer(moment))
    # If only its tense is of the present, a question may also be about a thing that has gone.
    if isinstance(shown := (yield from details.locate(moment)), Unknown):
        return (yield from _over_its_period(inquiry))
    return moment, details.about(moment, shown)


def _over_its_period(inquiry: Inquiry) -> Thinking[Settled]:
    _note_gaps(inquiry)
    return (yield from _answerer(inquiry))


def _answerer(inquiry: Inquiry) -> Thinking[Settled]:
    plan, recall = inquiry.plan, inquiry.recall
    if plan.event is Event.ALERT:
        return inquiry, _only(alarms.answer(inquiry))
    is_empty = inquiry.reader.extent() is None and not inquiry.pending
    is_heard = inquiry.model_hears and (
        is_empty or plan.asks in (*_OF_WORDS, Asks.SUMMARY) or g.has(g.SOUND, plan.text)
    )
    is_blank = not recall.memory.cache.ledger.arrived
    is_general = plan.asks in (Asks.OPEN, Asks.SUMMARY) and not inquiry.is_narrowed
    is_lacking = inquiry.is_narrowed or recall.account.gaps
    if is_empty and is_lacking and not plan.letters and (is_blank or not (is_heard or is_general)):
        is_around = plan.asks is Asks.SUMMARY and inquiry.moment is not None
        return inquiry, summary.summary(inquiry) if is_around else _only(Unknown(Why.NO_RECORD))
    is_followed = plan.asks in _OF_ONE and plan.subject.sure and inquiry.objects.were_followed()
    is_told = plan.asks in (Asks.SUMMARY, Asks.CHAPTERS) and inquiry.reader.last() is None
    if (
        plan.asks is Asks.OPEN
        or is_empty
        or is_heard
        or not (inquiry.index or is_followed or is_told)
    ):
        return inquiry.asking(replace(plan, asks=Asks.OPEN)), details.open_answer(inquiry)
    if plan.asks is not Asks.DETAIL:
        return inquiry, _ANSWERERS[plan.asks](inquiry)
    if (shown := (yield from details.locate(inquiry))) is None:
        inquiry = inquiry.asking(replace(plan, asks=Asks.OPEN))
    return inquiry, _only(shown) if isinstance(shown, Unknown) else details.about(inquiry, shown)
