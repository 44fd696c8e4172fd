"""The sentences for a whether, a when, a count or a duration."""

from tide_edge.query.findings import Tally
from tide_edge.query.plan import Aggregate, Asks, Event
from tide_edge.query.wording.phrases import WAYS, capitalised, counted, length, listed
from tide_edge.query.wording.setting import Setting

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


def tallied(one: Tally, setting: Setting) -> str:
    plan, result = setting.plan, one.result
    if plan.asks is Asks.DETAIL:
        return f"{capitalised(one.note)}, at {setting.spans(one.spans)}."
    if plan.asks is Asks.CHAPTER_COUNT:
        return f"I counted {result.count}, at {setting.starts(one)}."
    if plan.event is Event.RETURNS:
        return f"Yes. All looks as it did at the start, with {result.count} in view."
    if result.times == []:
        return _denial(one, setting)
    if plan.aggregate in (Aggregate.EACH, Aggregate.THROUGHOUT) and result.verdict:
        return _of_all(one, setting)
    if setting.when:
        return _of_a_moment(one, setting)
    doubts = [f"I had no time to check {one.unchecked} of these."] if one.unchecked else []
    doubts += [f"I am not sure about {setting.spans(one.unsure)}."] if one.unsure else []
    return " ".join([_of_a_period(one, setting), *doubts])


def _of_a_period(one: Tally, setting: Setting) -> str:
    plan, result = setting.plan, one.result
    opening, at = _OPENINGS.get(result.verdict or ""), setting.spans(one.spans, one.unlisted)
    lead = f"{opening}. " if opening else ""
    if plan.aggregate is Aggregate.BUSIEST and result.seconds:
        return f"The most came in one hour at {at}: {result.count}."
    is_at_once = plan.aggregate in (Aggregate.AT_ONCE, Aggregate.BUSIEST)
    if is_at_once or (plan.bounds and not result.seconds):
        return f"{lead}At most {result.count} at once, at {at}."
    if plan.asks is Asks.DURATION:
        return f"About {length(result.seconds or 0)}{' in all' * (len(one.spans) > 1)}, at {at}."
    if plan.event in _INSTANTS:
        at = setting.starts(one, one.unlisted)
    if plan.asks is Asks.COUNT or plan.bounds:
        return f"{lead}{_count(one, setting)}, at {at}.{_besides(one)}"
    if one.is_led:
        first, others = setting.spans(one.spans[:1]), setting.spans(one.spans[1:])
        return f"At {first}. Something like it was also there at {others}."
    if len(one.spans) == 1 and not opening and plan.event not in _INSTANTS:
        at = ", until ".join(dict.fromkeys(map(setting.label, one.spans[0])))
    left = f" {one.remaining} did not." if one.remaining else ""
    return f"{opening}, at {at}.{left}" if opening else f"At {at}.{left}"


def _count(one: Tally, setting: Setting) -> str:
    about, count = "about " * one.is_rough, one.result.count or 0
    is_of_times = setting.plan.aggregate is Aggregate.TIMES
    return (
        capitalised(about + counted(count, "time")) if is_of_times else f"I counted {about}{count}"
    )


def _besides(one: Tally) -> str:
    parts = [f"{n} {what}" if " " in what else counted(n, what) for what, n in one.besides]
    return f" Also {listed(parts)}." if parts else ""


def _of_a_moment(one: Tally, setting: Setting) -> str:
    is_counted = setting.plan.asks is Asks.COUNT or setting.plan.bounds
    parts = [f"I count {one.result.count}", one.note] if is_counted else ["I see that"]
    found = " ".join(filter(None, [*parts, setting.when]))
    return ", ".join(filter(None, [_OPENINGS.get(one.result.verdict or ""), f"{found}."]))


def _of_all(one: Tally, setting: Setting) -> str:
    at, count, holds = setting.spans(one.spans), one.result.count, one.result.verdict == "yes"
    if setting.plan.aggregate is Aggregate.THROUGHOUT:
        return f"Yes, all through {at}." if holds else f"No, not at {at}."
    if holds:
        return f"Yes, all {count}, seen at {at}."
    return f"No. {count} did, and {one.remaining} did not: {at}."


def _denial(one: Tally, setting: Setting) -> str:
    plan, when, at = setting.plan, setting.when, setting.spans(one.spans)
    lead = {Asks.WHETHER: "No. ", Asks.COUNT: "None. "}.get(plan.asks, "")
    if plan.event is Event.ABSENT:
        what = "Somebody" if plan.subject.is_person else "Something"
        return f"{lead or 'Never. '}{what} was in view {when or 'all the time'}."
    if one.note:
        return f"{lead}The person is {one.note} {when}."
    if when and not one.remaining:
        last = f" The last sight was at {at}." if at else ""
        return f"{lead}I do not see {setting.sought} {when}.{last}"
    if not one.remaining:
        return f"{lead}I did not find {setting.sought}.{_besides(one)}"
    if plan.event is Event.RISES:
        return f"{lead}Not yet: down from {setting.starts(one)} to the end."
    if plan.event is Event.LEAVES and not plan.least_seconds:
        return f"{lead}Not yet: in view at {at}, and still at the end."
    some = "it" if one.remaining == 1 and not plan.subject.is_person else "any"
    verb = f"{_VERBS.get(plan.event, 'stay so long')} {WAYS.get(plan.direction or '', '')}".strip()
    return f"{lead}I saw {one.remaining}, at {at}, and did not see {some} {verb}."
