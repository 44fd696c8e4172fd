"""The line that says how a question was understood."""

import math

from tide_edge.query import grammar as g
from tide_edge.query.inquiry import Inquiry
from tide_edge.query.plan import Asks, Plan, Subject
from tide_edge.query.wording.context import Context
from tide_edge.query.wording.phrases import WAYS, length

_OF_TOPIC = (Asks.FACT, Asks.MENTION)


def understood(inquiry: Inquiry) -> str:
    plan, reader = inquiry.plan, inquiry.reader
    parts: list[str] = []
    if plan.asks in _OF_TOPIC:
        parts += [" ".join(plan.topic.terms or plan.topic.foreign)]
        parts += [f"as to {' '.join(plan.topic.context)}"] * bool(plan.topic.context)
    elif plan.asks is Asks.DETAIL:
        parts += [f'"{plan.text}"', *(_named(one) for one in plan.subjects)]
    elif plan.asks not in (Asks.OPEN, Asks.WELFARE):
        parts += [" or ".join(map(_named, plan.subjects)), plan.state, _doing(plan)]
    if inquiry.moment is not None:
        parts.append(Context(inquiry).when)
    elif inquiry.is_narrowed:
        start, end = (None if math.isinf(one) else one for one in (reader.start, reader.end))
        end = None if reader.end >= inquiry.verifier.reader.end else end
        parts += [f"from {reader.label(start)}"] if start else []
        parts += [f"until {reader.label(end)}"] if end is not None else []
    asks = "a comparison" if plan.asks is Asks.ORDER else plan.asks.value
    return ": ".join(filter(None, [asks, ", ".join(filter(None, parts))]))


def _named(subject: Subject) -> str:
    nth = next((word for word, place in g.NTH.items() if place == subject.nth), "")
    return f"{subject.words} ({nth})" if nth and subject.words else subject.words or nth


def _doing(plan: Plan) -> str:
    least, most = plan.bounds or (0, math.inf)
    parts = [
        plan.event.value if plan.subjects and plan.asks is not Asks.ORDER else "",
        WAYS.get(plan.direction or "", ""),
        " or ".join(plan.axis),
        f"in the zone {plan.zone}" if plan.zone else "",
        plan.aggregate.value if plan.aggregate else "",
        f"at least {least}" if least else "",
        f"at most {most}" if most < math.inf else "",
        f"for {length(plan.least_seconds)} or more" if plan.least_seconds else "",
    ]
    return ", ".join(filter(None, parts))
