"""What the alerts have found: as an answer, and as evidence for other questions."""

import dataclasses
import re

import numpy as np

from tide_edge.archive.events import Occurrence
from tide_edge.archive.keywords import keywords
from tide_edge.archive.objects import ROW
from tide_edge.events import Result
from tide_edge.query import grammar as g
from tide_edge.query.clauses import phrase_of, read_clause
from tide_edge.query.findings import LISTED, Alarms
from tide_edge.query.inquiry import Inquiry
from tide_edge.query.plan import Asks, Event, Plan
from tide_edge.query.sightings import Sightings, Watched

_MOST = 100_000


def answer(inquiry: Inquiry) -> Alarms:
    """The subject's words, if it has any, must be in an alert's condition."""
    plan = inquiry.plan
    wanted = _stems(plan.subject.words)
    found = [one for one in fired(inquiry) if wanted <= _stems(one.condition)]
    found = found[nth - (nth > 0) :][:1] if (nth := plan.subject.nth) else found
    is_asked = plan.asks is Asks.WHETHER or (not found and plan.asks is not Asks.COUNT)
    verdict = ("yes" if found else "no") if is_asked else None
    result = Result(verdict, len(found), None, [one.t for one in found[:LISTED]])  # type: ignore[arg-type]
    spans = [(one.t, max(one.end or 0, one.t + 1)) for one in found[:LISTED]]
    return Alarms(found, result=result, spans=spans, is_sweeping=not found)


def fired(inquiry: Inquiry) -> list[Occurrence]:
    return inquiry.reader.occurrences(_MOST)


def as_sightings(inquiry: Inquiry) -> Sightings | None:
    """Return the times at which an alert on the same thing held, if there are any."""
    found = fired(inquiry)
    fitting = {text for text in {one.condition for one in found} if _covers(text, inquiry.plan)}
    if not (found := [one for one in found if one.condition in fitting]):
        return None
    rows, watched = np.zeros(len(found), ROW), Watched.of(inquiry.reader, inquiry.verifier.reader)
    rows["t0"] = [one.t for one in found]
    rows["t1"] = [watched.end if one.end is None else max(one.end, one.t + 1) for one in found]
    spells = watched.spells(rows)
    rows = rows[: len(spells)]
    rows["t0"], rows["t1"] = spells.T[:, : len(rows)]
    return dataclasses.replace(Sightings.of_pictures([]), rows=rows)


def _covers(condition: str, plan: Plan) -> bool:
    alert = read_clause(Plan(Asks.WHETHER), " ".join(condition.lower().split()))
    if not alert.subjects or alert.unread or plan.subject.is_negated or alert.event is Event.ABSENT:
        return False
    if plan.event is Event.FALLS:
        return alert.event is Event.FALLS or g.has(r"f[ae]ll\w*|(?:on|to) the floor", condition)
    return _stems(phrase_of(plan)) <= _stems(phrase_of(alert))


def _stems(text: str) -> set[str]:
    return {re.sub(r"(?:ing|en|ed|s)$", "", word)[:5] for word in keywords(text)}
