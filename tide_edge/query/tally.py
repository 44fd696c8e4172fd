"""Counts, times and compares sightings. Nothing here reads the archive or asks a model."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tide_edge.archive.objects import DIRECTIONS, LABELS, Table
from tide_edge.events import Result, Verdict
from tide_edge.query.findings import LISTED, Finding, Span, Tally, Unknown, Ways, Why
from tide_edge.query.plan import Aggregate, Asks, Event, Plan, Tense
from tide_edge.query.sightings import Flags, Sightings, Times, Watched

STOP, PARK = 3.0, 10.0  # seconds of standing still
_HOUR = 3600.0
_OF_OBJECTS = (Event.MOVES, Event.STOPS, Event.PARKS, Event.PARKED)
_OF_SPELLS = (Event.IN_VIEW, Event.STATE)


def tally(plan: Plan, seen: Sightings, watched: Watched) -> Finding:
    needs_objects = plan.event in _OF_OBJECTS or plan.asks is Asks.DIRECTION or plan.bounds
    is_of_crowds = plan.aggregate in (Aggregate.AT_ONCE, Aggregate.BUSIEST)
    if len(seen.rows) and not seen.are_objects and (needs_objects or is_of_crowds or plan.zone):
        return Unknown(Why.NOT_FOLLOWED, spans=_listed(watched.spells(seen.rows)))
    if not len(seen.rows) and seen.doubtful:
        return Unknown(Why.DOUBTFUL, spans=seen.doubtful)
    if seen.is_missing or (
        not len(seen.rows) and plan.subject.is_presupposed and not _is_about_presence(plan)
    ):
        return Unknown(Why.NOT_FOUND, plan.subject.words)
    if seen.unlisted and (plan.asks is Asks.DURATION or plan.event is Event.ABSENT):
        return Unknown(Why.DOUBTFUL, spans=_listed(watched.spells(seen.rows)))
    if plan.event is Event.ABSENT:
        return _of_spells(plan, watched.absences(seen.rows), watched, seen)
    rows = chosen(plan, seen, watched)
    if (nth := plan.subject.nth) and plan.asks is not Asks.COUNT:
        if abs(nth) > len(rows) > 0:
            return Unknown(Why.TOO_FEW, str(len(rows)), spans=_spans(rows, watched))
        rows = rows[nth - (nth > 0) :][:1]
    if plan.aggregate is Aggregate.EACH:
        return _of_each(plan, seen, rows, watched)
    if not len(rows):
        return _of_none(plan, seen, watched)
    if is_of_crowds or (plan.bounds and plan.event is Event.IN_VIEW and plan.asks is Asks.WHEN):
        return _of_crowds(plan, rows, watched)
    if plan.asks is Asks.DIRECTION:
        return _of_ways(rows, watched)
    is_single = plan.aggregate in (Aggregate.LONGEST, Aggregate.SHORTEST)
    rows = extreme(plan, rows) if is_single else rows
    if plan.aggregate is Aggregate.THROUGHOUT or (
        plan.event in _OF_SPELLS
        and (plan.aggregate or not (plan.asks is Asks.COUNT or plan.bounds))
    ):
        return _of_spells(plan, watched.spells(rows), watched, seen)
    return _of_events(plan, rows, watched, seen)


def chosen(plan: Plan, seen: Sightings, watched: Watched) -> Table:
    """Return those of which the plan's event is true, in the order in which it happened."""
    rows, event = seen.rows, plan.event
    t0, t1, has_moved = rows["t0"], rows["t1"], rows["moved"]
    is_open = rows["is_open"] | watched.is_closing(t1)
    # What was there when watching began did not come, unless it was on its way through.
    is_settled = watched.is_opening(t0) & (is_open | ~has_moved)
    if not seen.are_objects and len(watched.stretches):
        is_settled &= (t0 < watched.stretches[0, 0] + 1) & (t1 > watched.stretches[-1, 1] - 1)
    if event is Event.ARRIVES:
        fits = ~is_settled & (t0 >= watched.start)
    elif event is Event.PASSES:
        is_person = rows["label"] == LABELS.index("person")
        fits = (
            has_moved | (is_person & ~(watched.is_opening(t0) & is_open)) | (not seen.are_objects)
        )
    elif event is Event.LEAVES:
        fits = ~is_open & (t1 <= watched.end)
    elif event is Event.MOVES:
        fits = has_moved
    elif event in (Event.STOPS, Event.PARKS):
        is_long = rows["rest"] >= max(plan.least_seconds, PARK if event is Event.PARKS else STOP)
        fits = is_long & (has_moved | ~watched.is_opening(t0)) & _rests_within(rows, watched)
    elif event is Event.PARKED:
        fits = ~has_moved | ((rows["rest"] >= PARK) & _rests_within(rows, watched))
    else:
        fits = np.ones(len(rows), bool)
    is_along = np.isin(rows["direction"], [DIRECTIONS.index(way) for way in plan.axis])
    if event is Event.PASSES and is_along.any():  # as those who cross do
        fits = fits & is_along
    if plan.direction:
        fits = fits & (rows["direction"] == DIRECTIONS.index(plan.direction))
    kept: Table = rows[fits & (t1 - t0 >= plan.least_seconds)]
    return kept[np.argsort(_times(event, kept), kind="stable")]


def extreme(plan: Plan, rows: Table) -> Table:
    lengths = rows["rest"] if plan.event in (Event.STOPS, Event.PARKS) else rows["t1"] - rows["t0"]
    return rows[[lengths.argmax() if plan.aggregate is Aggregate.LONGEST else lengths.argmin()]]


def levels(rows: Table, watched: Watched) -> tuple[Times, Times]:
    """Return the times at which the number in view changed, and that number from each on."""
    edges = np.clip(np.concatenate([rows["t0"], rows["t1"]]), watched.start, watched.end)
    times, places = np.unique(edges, return_inverse=True)
    return times, np.cumsum(np.bincount(places, np.repeat([1, -1], len(rows)), len(times)))


def _is_about_presence(plan: Plan) -> bool:
    """Of "Is the bird there?" and "Did the van come?", not finding it is the answer."""
    events = (Event.IN_VIEW, Event.ARRIVES, Event.PASSES, Event.ABSENT)
    is_of_presence = plan.asks in (Asks.WHETHER, Asks.COUNT) and plan.event in events
    return is_of_presence or plan.event in (Event.STATE, Event.FALLS)


def _rests_within(rows: Table, watched: Watched) -> Flags:
    begins = rows["rest_t0"]
    return np.asarray((begins < watched.end) & (begins + rows["rest"] > watched.start))


def _times(event: Event, rows: Table) -> Times:
    columns = {Event.LEAVES: "t1", Event.STOPS: "rest_t0", Event.PARKS: "rest_t0"}
    return np.asarray(rows[columns.get(event, "t0")])


def _spans(rows: Table, watched: Watched) -> list[Span]:
    return _listed(np.clip(np.transpose([rows["t0"], rows["t1"]]), watched.start, watched.end))


def _listed(spans: Times) -> list[Span]:
    return [(t0, t1) for t0, t1 in spans[:LISTED].tolist()]


def _verdict(plan: Plan, holds: object) -> Verdict | None:
    return ("yes" if holds else "no") if plan.asks is Asks.WHETHER else None


def _of_none(plan: Plan, seen: Sightings, watched: Watched) -> Finding:
    """The subject was not seen, or it was and did not do that."""
    rows, spans = seen.rows, _listed(watched.spells(seen.rows))
    last = watched.stretches[-1:, 1]
    is_cut_off = watched.is_closing(rows["t1"]) & (rows["t1"] < last.max(initial=0) - 1)
    if plan.event is Event.LEAVES and is_cut_off.any():
        return Unknown(Why.LOST_SIGHT, spans=_spans(rows[is_cut_off], watched))
    if seen.unchecked or seen.doubtful:
        return Unknown(Why.DOUBTFUL, spans=seen.doubtful or spans)
    if plan.event is Event.ARRIVES and len(rows) and plan.asks is Asks.WHEN:
        return Unknown(Why.ALREADY_THERE, spans=spans)
    if plan.asks is Asks.DIRECTION and not len(rows):
        return Unknown(Why.NOT_FOUND, plan.subject.words)
    count = 0 if plan.asks is Asks.COUNT else None
    seconds = 0.0 if plan.asks is Asks.DURATION else None
    result = Result("no" if count is None else None, count, seconds, [])
    return Tally(
        result=result, spans=spans, remaining=len(rows), besides=seen.besides, is_sweeping=True
    )


def _of_each(plan: Plan, seen: Sightings, fitting: Table, watched: Watched) -> Finding:
    """Its spans are the exceptions, if there are any."""
    rows = seen.rows[seen.rows["moved"]] if plan.direction else seen.rows
    if not len(rows):
        return Unknown(Why.NOT_FOUND, plan.subject.words)
    others = rows[~np.isin(rows["id"], fitting["id"])]
    result = Result(_verdict(plan, not len(others)), len(fitting))
    spans = _spans(others if len(others) else rows, watched)
    return Tally(result=result, spans=spans, remaining=len(others), is_sweeping=True)


def _of_crowds(plan: Plan, rows: Table, watched: Watched) -> Finding:
    """How many were there at once, or when the most came."""
    if plan.aggregate is Aggregate.BUSIEST and watched.end - watched.start > 2 * _HOUR:
        begins = np.sort(rows["t0"])
        counts = np.searchsorted(begins, begins + _HOUR) - np.arange(len(begins))
        start = float(begins[counts.argmax()])
        result = Result(None, int(counts.max()), _HOUR, [round(start, 3)])
        return Tally(result=result, spans=[(start, min(start + _HOUR, watched.end))])
    times, counts = levels(rows, watched)
    most, (least, highest) = int(counts.max()), plan.bounds or (0, np.inf)
    is_shown = counts == most if plan.asks is not Asks.WHEN or not plan.bounds else counts >= least
    at = np.flatnonzero(is_shown[:-1])
    spans = _listed(np.transpose([times[at], times[at + 1]]))
    verdict = _verdict(plan, least <= most <= highest) if spans else "no"
    result = Result(verdict, most, None, [t0 for t0, _ in spans])
    return Tally(result=result, spans=spans, is_sweeping=bool(plan.bounds) and highest < np.inf)


def _of_ways(rows: Table, watched: Watched) -> Finding:
    ways = np.bincount(rows["direction"], minlength=len(DIRECTIONS)).tolist()
    counts = Counter({name: count for name, count in zip(DIRECTIONS, ways, strict=True) if count})
    if not (clear := [pair for pair in counts.most_common() if pair[0]]):
        return Ways([], result=Result("unknown"), spans=_spans(rows, watched))
    is_led = len(clear) == 1 or clear[0][1] > clear[1][1]
    result = Result(direction=clear[0][0] if is_led else None)
    return Ways(clear, result=result, spans=_listed(watched.spells(rows)))


def _of_spells(plan: Plan, spells: Times, watched: Watched, seen: Sightings) -> Finding:
    """Of times in view, in a state or absent, which do not tell one object from another."""
    spells = spells[spells[:, 1] - spells[:, 0] >= plan.least_seconds]
    lengths = spells[:, 1] - spells[:, 0]
    if len(spells) and plan.event is Event.ABSENT and (nth := plan.subject.nth):
        spells = spells[nth - (nth > 0) :][:1]
    elif len(spells) and plan.aggregate in (Aggregate.LONGEST, Aggregate.SHORTEST):
        spells = spells[[(lengths if plan.aggregate is Aggregate.LONGEST else -lengths).argmax()]]
    elif len(spells) and plan.tense is Tense.SO_FAR and watched.is_closing(spells[-1:, 1]).all():
        spells = spells[-1:]
    seconds, spans = round(float((spells[:, 1] - spells[:, 0]).sum()), 3), _listed(spells)
    if is_throughout := plan.aggregate is Aggregate.THROUGHOUT and plan.asks is Asks.WHETHER:
        is_absence = plan.event is Event.ABSENT
        others = watched.spells(seen.rows) if is_absence else watched.absences(seen.rows)
        result = Result(_verdict(plan, not len(others)), None, seconds)
        return Tally(result=result, spans=_listed(others) or spans, is_sweeping=is_throughout)
    count = len(spells) + seen.unlisted if plan.asks is Asks.COUNT else None
    verdict = _verdict(plan, True) if spans else "no" if count is None else None
    result = Result(verdict, count, seconds, [t0 for t0, _ in spans])
    return Tally(
        len(spells) - len(spans) + seen.unlisted,
        seen.unchecked,
        result=result,
        spans=spans,
        is_sweeping=not spans,
    )


def _of_events(plan: Plan, rows: Table, watched: Watched, seen: Sightings) -> Finding:
    if plan.event in (Event.STOPS, Event.PARKS):
        rows = rows.copy()
        rows["t0"], rows["t1"] = rows["rest_t0"], rows["rest_t0"] + rows["rest"]
    spells, (least, most) = watched.spells(rows, 0), plan.bounds or (0, np.inf)
    times = np.clip(_times(plan.event, rows[:LISTED]), watched.start, watched.end).round(3).tolist()
    seconds = round(float((spells[:, 1] - spells[:, 0]).sum()), 3)
    count = len(rows) + (0 if plan.subject.nth else seen.unlisted)
    result = Result(_verdict(plan, least <= count <= most), count, seconds, times)
    spans = _spans(rows, watched) if plan.asks is Asks.WHEN else _listed(watched.spells(rows))
    left_out = 0 if plan.subject.nth or plan.aggregate else len(seen.rows) - len(rows)
    besides: Sequence[tuple[str, int]] = seen.besides
    if plan.event in (Event.ARRIVES, Event.PASSES) and left_out and not plan.least_seconds:
        besides = [
            *besides,
            ("already there" if plan.event is Event.ARRIVES else "that did not move", left_out),
        ]
    finding = Tally(result=result, spans=spans, unchecked=seen.unchecked, besides=besides)
    return replace(
        finding,
        unlisted=count - (len(spans) if plan.asks is Asks.WHEN else len(rows)),
        # Objects that are in view together can hide each other, and then count twice.
        is_rough=seen.is_pieced or len(rows) > len(spells) + 1,
        remaining=left_out if plan.event is Event.LEAVES else 0,
        is_sweeping=most < np.inf,
    )
