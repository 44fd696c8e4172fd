"""The sentences for a whether, a when, a count or a duration."""

from tide_edge.query.findings import Tally
from tide_edge.query.plan import Aggregate, Asks, Event
from tide_edge.query.wording.context import Context
from tide_edge.query.wording.phrases import WAYS, capitalised, counted, length, listed

_OPENINGS = {"yes": "Yes", "no": "No"}
_INSTANTS = (Event.LEAVES, Event.FALLS, Event.RISES)
_VERBS = {
    Event.ARRIVES: "come",
    Event.PASSES: "pass",
    Event.LEAVES: "leave",
    Event.MOVES: "move",
    Event.STOPS: "stop",
    Event.PARKS: "park",
    Event.PARKED: "stand parked",
    Event.FALLS: "fall",
    Event.RISES: "get up",
}


def tallied(one: Tally, context: Context) -> str:
    plan, result = context.plan, one.result
    if plan.asks is Asks.DETAIL:
        return f"{capitalised(one.note)}, at {context.spans(one.spans)}."
    if plan.asks is Asks.CHAPTER_COUNT:
        return f"I counted {result.count}, at {context.starts(one)}."
    if plan.event is Event.RETURNS:
        return f"Yes. All looks as it did at the start, with {result.count} in view."
    if result.times == []:
        return _denial(one, context)
    if plan.aggregate in (Aggregate.EACH, Aggregate.THROUGHOUT) and result.verdict:
        return _of_all(one, context)
    if context.when:
        return _of_a_moment(one, context)
    doubts = [f"I had no time to check {one.unchecked} of these."] if one.unchecked else []
    doubts += [f"I am not sure about {context.spans(one.unsure)}."] if one.unsure else []
    return " ".join([_of_a_period(one, context), *doubts])


def _of_a_period(one: Tally, context: Context) -> str:
    plan, result = context.plan, one.result
    opening, at = _OPENINGS.get(result.verdict or ""), context.spans(one.spans, one.unlisted)
    lead = f"{opening}. " if opening else ""
    if plan.aggregate is Aggregate.BUSIEST and result.seconds:
        return f"The most came in one hour at {at}: {result.count}."
    is_at_once = plan.aggregate in (Aggregate.AT_ONCE, Aggregate.BUSIEST)
    if is_at_once or (plan.bounds and not result.seconds):
        return f"{lead}At most {result.count} at once, at {at}."
    if plan.asks is Asks.DURATION:
        return f"About {length(result.seconds or 0)}{' in all' * (len(one.spans) > 1)}, at {at}."
    if plan.event in _INSTANTS:
        at = context.starts(one, one.unlisted)
    if plan.asks is Asks.COUNT or plan.bounds:
        return f"{lead}{_count(one, context)}, at {at}.{_besides(one)}"
    if one.is_led:
        first, others = context.spans(one.spans[:1]), context.spans(one.spans[1:])
        return f"At {first}. Something like it was also there at {others}."
    if len(one.spans) == 1 and not opening and plan.event not in _INSTANTS:
        at = ", until ".join(dict.fromkeys(map(context.label, one.spans[0])))
    left = f" {one.remaining} did not." if one.remaining else ""
    return f"{opening}, at {at}.{left}" if opening else f"At {at}.{left}"


def _count(one: Tally, context: Context) -> str:
    about, count = "about " * one.is_rough, one.result.count or 0
    is_of_times = context.plan.aggregate is Aggregate.TIMES
    return (
        capitalised(about + counted(count, "time")) if is_of_times else f"I counted {about}{count}"
    )


def _besides(one: Tally) -> str:
    parts = [f"{n} {what}" if " " in what else counted(n, what) for what, n in one.besides]
    return f" Also {listed(parts)}." if parts else ""


def _of_a_moment(one: Tally, context: Context) -> str:
    is_counted = context.plan.asks is Asks.COUNT or context.plan.bounds
    parts = [f"I count {one.result.count}", one.note] if is_counted else ["I see that"]
    found = " ".join(filter(None, [*parts, context.when]))
    return ", ".join(filter(None, [_OPENINGS.get(one.result.verdict or ""), f"{found}."]))


def _of_all(one: Tally, context: Context) -> str:
    at, count, holds = context.spans(one.spans), one.result.count, one.result.verdict == "yes"
    if context.plan.aggregate is Aggregate.THROUGHOUT:
        return f"Yes, all through {at}." if holds else f"No, not at {at}."
    if holds:
        return f"Yes, all {count}, seen at {at}."
    return f"No. {count} did, and {one.remaining} did not: {at}."


def _denial(one: Tally, context: Context) -> str:
    plan, when, at = context.plan, context.when, context.spans(one.spans)
    lead = {Asks.WHETHER: "No. ", Asks.COUNT: "None. "}.get(plan.asks, "")
    if plan.event is Event.ABSENT:
        what = "Somebody" if plan.subject.is_person else "Something"
        return f"{lead or 'Never. '}{what} was in view {when or 'all the time'}."
    if one.note:
        return f"{lead}The person is {one.note} {when}."
    if when and not one.remaining:
        last = f" The last sight was at {at}." if at else ""
        return f"{lead}I do not see {context.sought} {when}.{last}"
    if not one.remaining:
        return f"{lead}I did not find {context.sought}.{_besides(one)}"
    if plan.event is Event.RISES:
        return f"{lead}Not yet: down from {context.starts(one)} to the end."
    if plan.event is Event.LEAVES and not plan.least_seconds:
        return f"{lead}Not yet: in view at {at}, and still at the end."
    some = "it" if one.remaining == 1 and not plan.subject.is_person else "any"
    verb = f"{_VERBS.get(plan.event, 'stay so long')} {WAYS.get(plan.direction or '', '')}".strip()
    return f"{lead}I saw {one.remaining}, at {at}, and did not see {some} {verb}."
