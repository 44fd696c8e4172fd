"""Finds a plan's subject: among the objects, on their crops, or in whole pictures."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np

from tide_edge.archive import search
from tide_edge.archive.objects import LABELS, Table
from tide_edge.archive.reader import Still
from tide_edge.perception.embedder import Index
from tide_edge.query import alarms, geometry, tally
from tide_edge.query import grammar as g
from tide_edge.query.clauses import ANYONE, ANYTHING, phrase_of
from tide_edge.query.finder import CLEAR, DOUBTFUL, FOUND, SURE, Finder, Probe, shifted
from tide_edge.query.findings import Span
from tide_edge.query.head_count import counted, label_of, label_of_belonging
from tide_edge.query.inquiry import Inquiry
from tide_edge.query.plan import Asks, Event, Plan, Subject
from tide_edge.query.sightings import BLINK, Sightings, Watched
from tide_edge.query.states import LYING, Judge, contrast_of
from tide_edge.vlm.verifier import BUDGET, Thinking

_PLAUSIBLE = 0.035  # by which a crop's cosine may be under the best, and it may still fit
_STRONG, _SHIFTS = (0.09, 0.13), (0.0, 1.5)  # cosines, and the log-odds that they add
_EXTENTS = (24, 64)  # pixels; a crop is a blur up to the first, and clear from the second
_MISSES = 4  # crops in a row that end a search
_SECOND_LOOKS = 3  # pictures, once the objects have had nothing to show
FEW_VISITS = 12


def watched(inquiry: Inquiry) -> Watched:
    return Watched.of(inquiry.reader, inquiry.verifier.reader)


def look_for(inquiry: Inquiry, share: float = 1.0) -> Thinking[Sightings | None]:
    """Use this share of the budget that is left. Return None if there is no means to look."""
    plan, spent = inquiry.plan, inquiry.verifier.spent
    budget, seen = spent + share * max(0, BUDGET - spent), None
    is_state = plan.event in (Event.STATE, Event.FALLS, Event.RISES)
    if plan.subject.labels and not is_state and inquiry.objects.were_followed():
        seen = yield from _among_objects(inquiry, budget)
        if len(seen.rows) or seen.doubtful or not _needs_second_look(inquiry):
            return seen
    if (index := inquiry.index) is None:
        return seen
    if plan.event is Event.FALLS and plan.subject.is_person:
        seen = yield from Judge(inquiry, index, LYING).falls()
    elif contrast := contrast_of(plan):
        finder = Finder(probe(inquiry, index, plan.subject.phrase), inquiry.reader, budget / 2)
        is_there = contrast.noun in ("person", "it") or (yield from finder.best(_SECOND_LOOKS))
        if not (is_there or finder.plausible()):
            return replace(Sightings.of_pictures([]), is_missing=True)
        seen = yield from Judge(inquiry, index, contrast).spells()
    elif g.has(f"^(?:{g.HANDLED})", plan.state) and not plan.subject.labels:
        # It was not, if it was never there. Otherwise there is no telling.
        thing = yield from _in_pictures(sighting_of(inquiry, plan.subject), index, budget)
        spans = [(one["t0"], one["t1"]) for one in thing.rows]
        seen = replace(Sightings.of_pictures([]), doubtful=spans or thing.doubtful)
    else:
        seen = yield from _in_pictures(inquiry, index, budget, is_second_look=seen is not None)
    return seen if len(seen.rows) else alarms.as_sightings(inquiry) or seen


def sighting_of(inquiry: Inquiry, subject: Subject) -> Inquiry:
    """Return the inquiry into when this subject was in view."""
    return inquiry.asking(Plan(Asks.WHEN, subjects=(subject,)))


def probe(inquiry: Inquiry, index: Index, phrase: str) -> Probe:
    detector = inquiry.means.detector()
    label = label_of(detector, phrase) if detector else ""
    return Probe(inquiry.verifier, index, phrase, detector if label else None, label)


def _needs_second_look(inquiry: Inquiry) -> bool:
    """The detector overlooks things. A whole picture shows no zone, and no motion."""
    plan = inquiry.plan
    is_of_motion = plan.event in (Event.MOVES, Event.STOPS, Event.PARKS)
    return not (plan.zone or plan.subject.is_negated or (is_of_motion and plan.subject.sure))


def _is_known(plan: Plan) -> bool:
    """Who asks when "the man in jeans" came knows that there was one."""
    return plan.subject.is_presupposed and plan.asks is not Asks.WHETHER


def _among_objects(inquiry: Inquiry, budget: float) -> Thinking[Sightings]:
    plan, subject = inquiry.plan, inquiry.plan.subject
    rows, doubtful = _table(inquiry)
    if subject.labels == ANYTHING.labels and plan.event is not Event.MOVES:
        rows = rows[rows["moved"] | (rows["label"] == LABELS.index("person"))]
    is_sure = np.isin(rows["label"], [LABELS.index(label) for label in subject.sure])
    if is_sure.any() or not len(rows):
        others = Counter(LABELS[code] for code in rows["label"][~is_sure].tolist())
        seen = Sightings(rows[is_sure], True, doubtful=doubtful, besides=list(others.items()))
        seen = yield from _followed_further(inquiry, seen)
    else:
        seen = yield from _on_crops(inquiry, Sightings(rows, True), budget)
    if plan.asks is Asks.DIRECTION and plan.axis and len(seen.rows) <= geometry.FEW:
        seen = replace(seen, rows=geometry.along(inquiry.objects, seen.rows, plan.axis))
    return seen


def _table(inquiry: Inquiry) -> tuple[Table, list[Span]]:
    """Return the objects of the subject's classes, and any time of which a zone's are not known."""
    objects, plan, labels = inquiry.objects, inquiry.plan, inquiry.plan.subject.labels
    rows = objects.table(labels)
    if inquiry.moment is not None:
        rows = objects.table_at(inquiry.moment, labels)
    zone = next((one for one in inquiry.means.zones if one.name == plan.zone), None)
    if zone and len(rows) <= geometry.FEW:
        rows = geometry.inside(objects, rows, zone)
    elif zone and not len(rows := objects.table(labels, zone.name)):
        # The zone may be newer than they are.
        return rows, [(watched(inquiry).start, watched(inquiry).end)]
    elif zone and len(rows) <= geometry.FEW:
        rows = geometry.inside(objects, rows, zone)
    if inquiry.moment is not None:  # one that is still in view may not have been written since
        rows["t1"] = np.maximum(rows["t1"], inquiry.reader.end)
        rows["t0"] = np.minimum(rows["t0"], inquiry.reader.start)
    return rows, []


def _followed_further(inquiry: Inquiry, seen: Sightings) -> Thinking[Sightings]:
    """The detector loses people who lie down. So one who vanished in mid-room is looked for."""
    plan, index, objects = inquiry.plan, inquiry.index, inquiry.objects
    if len(seen.rows) > FEW_VISITS or plan.zone:
        return seen
    rows = geometry.undoubled(objects, seen.rows)
    if inquiry.moment is not None:
        return replace(seen, rows=rows)
    ends = [
        one.event.t1 for one in geometry.figures(objects, seen.rows) if one.is_in_mid_room(np.inf)
    ]
    rows = geometry.pieced(objects, rows)
    is_of_ends = plan.event in (Event.IN_VIEW, Event.LEAVES, Event.ABSENT)
    for t0, t1 in watched(inquiry).absences(rows).tolist():
        gone = next((end for end in ends if abs(end - t0) < BLINK / 2), None)
        if (
            gone is None
            or not (index and is_of_ends)
            or plan.asks is Asks.COUNT
            or inquiry.is_spent
        ):
            continue
        after = inquiry.reader.within(t0 + 1, t1)
        finder = Finder(Probe(inquiry.verifier, index, ANYONE.phrase), after, BUDGET)
        if (found := (yield from finder.all(misses=1))) and found[0].t0 < t0 + 1 + BLINK:
            rows["t1"][np.abs(rows["t1"] - gone) < 0.01] = found[0].t1
    return replace(seen, rows=rows, is_pieced=len(rows) < len(seen.rows))


def _on_crops(inquiry: Inquiry, among: Sightings, budget: float) -> Thinking[Sightings]:
    """Keep those that fit the description. Those that did what is asked about are checked first."""
    plan, subject, index, rows = inquiry.plan, inquiry.plan.subject, inquiry.means.index, among.rows
    fitting = tally.chosen(plan, among, watched(inquiry))
    rows = fitting if len(fitting) and not subject.is_presupposed else rows
    if index is None or (subject.is_role and len(fitting)):
        return Sightings(rows[:0], True, doubtful=[(one["t0"], one["t1"]) for one in rows[:3]])
    ids, values = inquiry.objects.scores(index.of_text(subject.phrase), subject.labels)
    scores = np.interp(rows["id"], ids, values) if len(ids) else np.zeros(len(rows))
    scores *= -1 if subject.is_negated else 1
    best_few = search.peaks(scores.astype(np.float32), geometry.FEW)
    for figure in geometry.figures(inquiry.objects, rows[best_few]):  # a blur fits anything
        scores[rows["id"] == figure.event.id] -= np.interp(figure.extent, _EXTENTS, (_PLAUSIBLE, 0))
    is_plausible = scores >= scores.max() - _PLAUSIBLE
    turns = (
        -scores if not subject.nth else np.where(is_plausible, subject.nth * rows["t0"], -scores)
    )
    order = np.lexsort((turns, ~is_plausible, ~np.isin(rows["id"], fitting["id"])))
    checker, misses = Probe(inquiry.verifier, index, subject.phrase), 0
    chances: dict[int, float] = {}
    for place in order.tolist():
        hits = sum(chance >= FOUND for chance in chances.values())
        is_enough = hits >= abs(subject.nth) if subject.nth else hits and not is_plausible[place]
        if is_enough or misses >= _MISSES or (chances and inquiry.verifier.spent >= budget):
            break
        for figure in geometry.figures(inquiry.objects, rows[[place]]):
            if shown := geometry.cutout_of(inquiry.objects, figure):
                chance = yield from checker.chance_in(shown)
                chance = shifted(chance, np.interp(scores[place], _STRONG, _SHIFTS))
                chances[place] = 1 - chance if subject.is_negated else chance
        misses = 0 if chances.get(place, 0) >= FOUND else misses + 1
    best = max(chances, key=lambda at: (min(chances[at], CLEAR), scores[at]), default=None)
    least = DOUBTFUL if _is_known(plan) else FOUND if plan.asks is Asks.COUNT else CLEAR
    if best is None or chances[best] < least:
        near = [best or 0] * (best is None or chances[best] >= DOUBTFUL)
        return Sightings(rows[:0], True, doubtful=[(one["t0"], one["t1"]) for one in rows[near]])
    if not (yield from _is_borne_out(inquiry, rows[[best]])):
        return Sightings(rows[:0], True, doubtful=[(rows["t0"][best], rows["t1"][best])])
    found = [place for place, chance in chances.items() if chance >= FOUND] or [best]
    # Those that there was no time for count if the index likes them as much as one that fits.
    is_left = (scores >= scores[found].min() - _PLAUSIBLE / 2) & is_plausible & (not subject.nth)
    is_left[list(chances)] = False
    is_left &= misses < _MISSES and chances[best] >= FOUND
    kept = rows[np.sort([*found, *np.flatnonzero(is_left)])]
    return Sightings(kept, True, surest=int(rows["id"][best]), unchecked=int(is_left.sum()))


def _is_borne_out(inquiry: Inquiry, row: Table) -> Thinking[bool]:
    """The model takes a bicycle for a motorbike, so the detector must see what a person has."""
    plan, detector = inquiry.plan, inquiry.means.detector()
    if not (detector and plan.subject.is_person) or plan.subject.is_negated or _is_known(plan):
        return True
    if label := label_of_belonging(detector, plan.subject.phrase):
        for figure in geometry.figures(inquiry.objects, row):
            if shown := geometry.cutout_of(inquiry.objects, figure):
                verifier = inquiry.verifier
                return bool((yield from counted(verifier, detector, label, shown, is_lax=True)))
    return True


def _in_pictures(
    inquiry: Inquiry, index: Index, budget: float, *, is_second_look: bool = False
) -> Thinking[Sightings]:
    plan = inquiry.plan
    phrase = re.sub(r"^a person (?=an? )", "", phrase_of(plan))
    phrase += " falling" * (plan.event is Event.FALLS)
    checker = replace(probe(inquiry, index, phrase), is_second_look=is_second_look)
    finder = Finder(checker, inquiry.reader, budget)
    found = yield from (finder.all(_SECOND_LOOKS) if is_second_look else finder.all())
    if found and plan.subject.nth and plan.asks is not Asks.COUNT:
        yield from finder.nth(found, plan.subject.nth)
    surest = max(found, key=lambda one: one.confidence, default=None)
    is_described = is_second_look and not (plan.subject.sure or _is_known(plan))
    least = SURE if is_described else CLEAR if plan.state else FOUND
    if surest is None or surest.confidence < least:
        near = [one for one in [finder.closest] if one and one.confidence >= DOUBTFUL]
        doubtful = [(one.t0, one.t1) for one in near if not is_described or found]
        return replace(Sightings.of_pictures([]), doubtful=doubtful)
    seen = Sightings.of_pictures((one.t0, one.t1, one.best) for one in found)
    unchecked = sum(not one.confidence for one in found) + finder.unlisted
    return replace(
        seen,
        surest=surest.best.id,
        unchecked=unchecked * (not plan.subject.nth),
        unlisted=finder.unlisted,
    )


def the_one(inquiry: Inquiry, seen: Sightings) -> Table:
    """Return the row, if any, that a subject such as "the van" or "the last car" means."""
    rows, nth = seen.rows, inquiry.plan.subject.nth
    if nth:
        return rows[nth - (nth > 0) :][: int(abs(nth) <= len(rows))]
    if seen.surest is not None:
        return rows.compress(rows["id"] == seen.surest)[:1]
    return rows[np.argsort(rows["t0"] - rows["t1"])[:1]]


def still_in(inquiry: Inquiry, seen: Sightings, row: Table) -> Still | None:
    """Return a picture in which a sighting is likely to be in full view."""
    if seen.are_objects:
        figures = geometry.figures(inquiry.objects, row)
        return geometry.still_of(inquiry.objects, figures[0]) if figures else None
    (t0, t1), best = (float(row[side][0]) for side in ("t0", "t1")), seen.stills.get(row["id"][0])
    middle = inquiry.reader.at(max(t0, (t0 + t1 - 1) / 2))
    return middle if inquiry.plan.subject.nth or not best else best
