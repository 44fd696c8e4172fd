"""Falls, and whether all is well. Pictures can show that it is not, and never that it is."""

from dataclasses import replace

from tide_edge.events import Result, Verdict
from tide_edge.query import alarms, lookout
from tide_edge.query.clauses import ANYONE
from tide_edge.query.findings import Falls, Unknown, Why
from tide_edge.query.inquiry import Answer, Inquiry
from tide_edge.query.plan import Asks, Event, Plan
from tide_edge.query.states import LYING, Judge
from tide_edge.vlm.verifier import Thinking

_LATELY = 86_400.0  # seconds, in which a fall bears on how somebody is


def falls(inquiry: Inquiry) -> Thinking[Falls]:
    """The model is asked only about pictures in which the index sees somebody lying."""
    inquiry = inquiry.asking(Plan(Asks.WHEN, subjects=(ANYONE,), event=Event.FALLS))
    index, watched = inquiry.index, lookout.watched(inquiry)
    seen = (yield from Judge(inquiry, index, LYING).falls(is_eager=False)) if index else None
    seen = seen if seen and len(seen.rows) else alarms.as_sightings(inquiry)
    spans = [(t0, t1) for t0, t1 in watched.spells(seen.rows, 0).tolist()] if seen else []
    result = Result(None, len(spans), None, [t0 for t0, _ in spans])
    return Falls(bool(spans) and spans[-1][1] > watched.end - 1, result=result, spans=spans)


def welfare(inquiry: Inquiry) -> Answer:
    index, last = inquiry.index, inquiry.reader.last()
    if index is None or last is None:
        yield Unknown(Why.UNSEEABLE, "how somebody is")
        return
    lately = inquiry.within(last.t0 - _LATELY, last.t1)
    found, posture = (yield from falls(lately)), ""
    if not found.is_down:
        posture = yield from Judge(lately, index, LYING).posture(last)
    is_down, alerts = found.is_down or posture == "lying on the floor", len(alarms.fired(lately))
    verdicts: dict[str, Verdict] = {"wrong": "yes"} if found.spans or is_down else {}
    verdicts |= {"well": "no"} if is_down else {}
    verdict = verdicts.get(inquiry.plan.state, "unknown" if inquiry.plan.state else None)
    result = replace(found.result, verdict=verdict)
    yield replace(found, is_down=is_down, alerts=alerts, posture=posture, result=result)
