"""Answers questions about what was seen, from the sightings of their subjects."""

import re
from dataclasses import replace

import numpy as np

from tide_edge.archive.reader import Still
from tide_edge.events import Result
from tide_edge.query import grammar as g
from tide_edge.query import head_count, lookout, looks, tally
from tide_edge.query.finder import DOUBTFUL, FOUND, Finder
from tide_edge.query.findings import (
    Chosen,
    Comparison,
    Finding,
    More,
    Records,
    Span,
    Tally,
    Unknown,
    Why,
)
from tide_edge.query.inquiry import Answer, Inquiry
from tide_edge.query.plan import Aggregate, Asks, Event, Plan, Tense
from tide_edge.query.sightings import Sightings
from tide_edge.query.states import LYING, Judge, contrast_of
from tide_edge.vlm.verifier import BUDGET, Thinking

_LINES, _RECORDS = 12, 1000
_HOW_MANY = "How many {} are in the image? Answer with a number."
_AS_IT_WAS = 0.95  # the cosine from which two pictures show the same


def about_one(inquiry: Inquiry) -> Answer:
    plan = inquiry.plan
    if plan.event is Event.RISES:
        yield (yield from _rising(inquiry))
    elif plan.event is Event.RETURNS:
        yield (yield from _return(inquiry))
    elif (
        plan.asks is Asks.COUNT
        and not plan.subject.labels
        and (one := (yield from _in_one_picture(inquiry)))
    ):
        yield one
    elif (seen := (yield from lookout.look_for(inquiry))) is None:
        yield Unknown(Why.NOT_FOLLOWED)
    elif plan.asks is Asks.WHICH and seen.are_objects and len(seen.rows):
        yield from _listed(inquiry, seen)
    elif plan.asks is Asks.COUNT and not (seen.are_objects or plan.aggregate) and len(seen.rows):
        yield (yield from _counted(inquiry, seen))
    else:
        if plan.asks is Asks.DIRECTION and plan.subject.is_presupposed and seen.surest:
            seen = replace(seen, rows=lookout.the_one(inquiry, seen)) if _is_one(plan) else seen
        found = tally.tally(plan, seen, lookout.watched(inquiry))
        is_implied = inquiry.moment is not None and plan.tense is Tense.PRESENT
        if is_implied and plan.event is Event.IN_VIEW and found.result.verdict == "no":
            found = replace(found, spans=(yield from _last_sight(inquiry)))
        if isinstance(found, Tally) and len(seen.rows):
            found = replace(found, unsure=seen.doubtful)
        if plan.asks is Asks.WHEN and isinstance(found, Tally) and len(found.spans) > 1:
            found = _led_by_the_surest(inquiry, seen, found)
        contrast, still = contrast_of(plan), inquiry.reader.first()
        is_denied = isinstance(found, Tally) and inquiry.moment is not None and not len(seen.rows)
        if is_denied and contrast and contrast.is_posture and still and inquiry.index:
            posture = yield from Judge(inquiry, inquiry.index, LYING).posture(still)
            found = replace(found, note=posture) if isinstance(found, Tally) else found
        yield found


def order(inquiry: Inquiry) -> Answer:
    """Compare two subjects by when they came, how many they were, or how long they stayed."""
    plan, watched, found = inquiry.plan, lookout.watched(inquiry), []
    if not g.has("first|earlier|later|last|more|fewer|less|longer|shorter", plan.state):
        yield Unknown(Why.UNSEEABLE, plan.state)
        return
    is_of_time = g.has("first|earlier|later|last", plan.state)
    for subject, share in zip(plan.subjects, (0.5, 1.0), strict=True):
        part = lookout.sighting_of(
            inquiry, replace(subject, nth=subject.nth or 1) if is_of_time else subject
        )
        seen = yield from lookout.look_for(part, share)
        if seen is None or not len(
            rows := lookout.the_one(part, seen) if is_of_time else seen.rows
        ):
            yield Unknown(Why.NOT_FOUND, subject.words, spans=seen.doubtful if seen else ())
            return
        spells = watched.spells(rows)
        is_of_length = g.has("longer|shorter", plan.state)
        value = (
            np.diff(spells).sum() if is_of_length else rows["t0"][0] if is_of_time else len(rows)
        )
        found.append((float(value), subject, tuple(spells[0].tolist())))
    found.sort(key=lambda one: one[0], reverse=plan.is_after)
    values, subjects, spans = zip(*found, strict=True)
    shown = [inquiry.reader.label(one) if is_of_time else f"{one:.0f}" for one in values]
    result = Result(times=[round(one, 3) for one in values] if is_of_time else None)
    yield Comparison(subjects, shown, values[0] == values[1], result=result, spans=spans)


def choice(inquiry: Inquiry) -> Answer:
    """A multiple-choice question has no option for none, so it gets the likeliest."""
    plan, verifier, closest = inquiry.plan, inquiry.verifier, []
    assert inquiry.index
    for place, subject in enumerate(plan.subjects):
        budget = verifier.spent + max(1, BUDGET - verifier.spent) / (len(plan.subjects) - place)
        finder = Finder(
            lookout.probe(inquiry, inquiry.index, subject.phrase), inquiry.reader, budget
        )
        yield from finder.best(misses=2)
        closest += [(finder.closest, place)] if finder.closest else []
    best, place = max(closest, key=lambda pair: pair[0].confidence)
    if plan.letters or best.confidence >= FOUND:
        result, letter = Result(times=[best.t0]), plan.letters[place : place + 1]
        yield Chosen(plan.subjects[place], letter, result=result, spans=[(best.t0, best.t1)])
    else:
        spans = [(best.t0, best.t1)] * (best.confidence >= DOUBTFUL)
        yield Unknown(Why.NOT_FOUND, "any of them", spans=spans)


def _last_sight(inquiry: Inquiry) -> Thinking[list[Span]]:
    """If only its tense is of the present, a question may also be about a thing that has gone."""
    whole = replace(inquiry, reader=inquiry.verifier.reader, moment=None)
    seen = yield from lookout.look_for(
        part := lookout.sighting_of(whole, replace(inquiry.plan.subject, nth=-1))
    )
    return (
        [(float(one["t0"]), float(one["t1"])) for one in lookout.the_one(part, seen)]
        if seen
        else []
    )


def _led_by_the_surest(inquiry: Inquiry, seen: Sightings, whole: Tally) -> Tally:
    """Of "the white lorry", several may fit, and only one is meant."""
    plan, watched = inquiry.plan, lookout.watched(inquiry)
    if not (seen.are_objects and seen.surest and plan.subject.is_presupposed and _is_one(plan)):
        return whole
    one = tally.tally(plan, replace(seen, rows=lookout.the_one(inquiry, seen)), watched)
    if not (isinstance(one, Tally) and one.result.times):
        return whole
    others = [span for span in whole.spans if span not in one.spans]
    return replace(one, spans=[*one.spans, *others], is_led=bool(others))


def _is_one(plan: Plan) -> bool:
    return not g.has(r"\w+[^s]s|people|men|women|children", plan.subject.words)


def _listed(inquiry: Inquiry, seen: Sightings) -> Answer:
    plan, watched = inquiry.plan, lookout.watched(inquiry)
    whole = tally.tally(plan, seen, watched)
    rows = tally.chosen(plan, seen, watched)
    if not len(rows) or isinstance(whole, Unknown):
        yield whole
        return
    if plan.aggregate in (Aggregate.LONGEST, Aggregate.SHORTEST):
        rows = tally.extreme(plan, rows)
    elif plan.subject.nth:
        rows = lookout.the_one(inquiry, replace(seen, rows=rows))
    seconds = round(float((rows["t1"] - rows["t0"]).sum()), 3)
    result = Result(None, len(rows), seconds, rows["t0"][:_RECORDS].tolist())
    visits = looks.visits(inquiry, rows[: (most := _RECORDS if plan.form.keys else _LINES)])
    if plan.form.keys:
        yield Records(visits, result=result, spans=[one.spans[0] for one in visits])
    else:
        yield from (replace(one, result=result) for one in visits)
    if len(rows) > most:
        yield More(len(rows) - most)


def _counted(inquiry: Inquiry, seen: Sightings) -> Thinking[Finding]:
    """Of things that are not followed. Those that come add up, and others count at their most."""
    plan, watched = inquiry.plan, lookout.watched(inquiry)
    counts: list[int | None] = []
    whole = tally.tally(plan, seen, watched)
    if not isinstance(whole, Tally) or plan.event is Event.FALLS or not whole.result.count:
        return whole
    for row in tally.chosen(plan, seen, watched):
        still = None if counts and inquiry.is_spent else lookout.still_in(inquiry, seen, row[None])
        counts.append((yield from _count_in(inquiry, still)) if still else None)
    if counts == [None]:
        return Unknown(Why.DOUBTFUL, spans=whole.spans)
    is_added = plan.event not in (Event.IN_VIEW, Event.STATE)
    count = (sum if is_added else max)(one or 1 for one in counts) + seen.unlisted * is_added
    return replace(whole, result=replace(whole.result, count=count), is_rough=None in counts)


def _count_in(inquiry: Inquiry, still: Still) -> Thinking[int | None]:
    """Precondition: it shows one. The model's number holds only if it says the same twice."""
    plan, verifier, detector = inquiry.plan, inquiry.verifier, inquiry.means.detector()
    name = f"{plan.subject.words} {plan.state}".strip()
    if detector and (label := _plain_label(inquiry)):
        count = yield from head_count.counted(verifier, detector, label, still)
        if count:
            return count
    if (yield from verifier.chance_of(f"two or more {name}", still)) < FOUND:
        return 1
    number = g.number_in((yield from verifier.ask(_HOW_MANY.format(name), still, 4)))
    return number if number and number > 1 else None


def _plain_label(inquiry: Inquiry) -> str:
    """Return the detector's class, if the subject is no more than that and perhaps a place."""
    plan, detector = inquiry.plan, inquiry.means.detector()
    head = re.split(rf" (?:{g.PREPOSITION}) ", plan.subject.phrase)[0]
    label = head_count.label_of(detector, head) if detector and not plan.state else ""
    return label * (len(head.split()) <= len(label.split()) + 1)


def _in_one_picture(inquiry: Inquiry) -> Thinking[Tally | None]:
    """The detector counts what it knows, though it cannot tell where in the picture that is."""
    plan, still, detector = inquiry.plan, inquiry.reader.first(), inquiry.means.detector()
    is_asked = plan.asks is Asks.COUNT and inquiry.moment is not None and not plan.subject.labels
    if not (is_asked and still and detector and (label := _plain_label(inquiry))):
        return None
    count = yield from head_count.counted(inquiry.verifier, detector, label, still)
    instead = "in the whole picture" * g.has(g.PREPOSITION, plan.subject.phrase)
    result = Result(count=count, times=[still.t0])
    return Tally(result=result, spans=[(still.t0, still.t1)], note=instead) if count else None


def _rising(inquiry: Inquiry) -> Thinking[Finding]:
    """Getting up is the end of lying, or else of sitting."""
    plan, index = inquiry.plan, inquiry.index
    if index is None or not plan.subject.is_person:
        return Unknown(Why.NOT_FOLLOWED)
    for posture in ("lying", "sitting"):
        seen = yield from Judge(inquiry, index, replace(LYING, wanted=(posture,))).spells()
        if len(seen.rows):
            # Whether it was only the last time that they stayed down matters most.
            rows = seen.rows[-1:] if plan.asks is Asks.WHETHER else seen.rows
            ended = replace(plan, event=Event.LEAVES)
            return tally.tally(ended, replace(seen, rows=rows), lookout.watched(inquiry))
    return Unknown(Why.NOT_FOUND, "anyone sitting or lying")


def _return(inquiry: Inquiry) -> Thinking[Finding]:
    """Nobody is recognised a second time. Things are back if all looks as it did at first."""
    plan, reader = inquiry.plan, inquiry.reader
    first, last = reader.first(), reader.last()
    seen = yield from lookout.look_for(lookout.sighting_of(inquiry, plan.subject))
    if not (seen and len(seen.rows) and first and last):
        return Unknown(Why.NOT_FOUND, plan.subject.words)
    if plan.subject.labels or plan.asks is not Asks.WHETHER:
        spans = lookout.watched(inquiry).spells(seen.rows)[:_RECORDS].tolist()
        return Unknown(Why.UNSEEABLE, "the same", spans=[(t0, t1) for t0, t1 in spans])
    before, after = reader.vectors([first.id, last.id])
    spans = [(one.t0, one.t1) for one in (first, last)]
    counts = []
    for still in (first, last):
        counts.append((yield from _count_in(inquiry, still)))
    if before @ after >= _AS_IT_WAS and counts[0] and counts[0] == counts[1]:
        return Tally(result=Result("yes", counts[1]), spans=spans)
    return Unknown(Why.DOUBTFUL, spans=spans[1:])
