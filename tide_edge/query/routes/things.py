"""Questions about something that may have been in view: when, how long, how many, and details."""

import dataclasses
import re

from tide_edge.archive.reader import Still
from tide_edge.archive.scenes import CUT, Scene
from tide_edge.query import wording
from tide_edge.query.finder import Appearance
from tide_edge.query.inquiry import Answer, Inquiry
from tide_edge.query.parser import Asks, Thing
from tide_edge.query.routes import lookup, objects
from tide_edge.query.routes.lists import MOST_EVENTS, lines
from tide_edge.query.routes.lookup import quotation
from tide_edge.vlm.verifier import BUDGET, Thinking

DOUBTFUL = 0.3  # the confidence under which one picture surely lacks what a question names
_NEAR_MISS = 0.4  # and from which a denial mentions the closest picture
_SEVERAL = 0.6  # the chance of "two or more" from which the model is asked for a number
_HOW_MANY = "How many {} are in the image? Answer with a number."


def appearances(inquiry: Inquiry) -> Answer:
    (thing,), reading = inquiry.reading.things, inquiry.reading
    if not reading.is_about_stream and inquiry.clues.tell_of(thing.name):
        yield from lookup.look_up(inquiry)  # as in "When is the exam?"
        return
    if told := objects.over_the_period(inquiry, thing):
        yield told
        return
    finder = inquiry.finder(thing, 0.7 if reading.asks is Asks.COUNT else 1.0)
    page = None if reading.asks is Asks.COUNT else (yield from _slide(inquiry, thing))
    if not (found := [page] if page else (yield from finder.all())):
        yield from _absent(inquiry, thing, finder.closest)
        return
    if thing.nth is not None and reading.asks is not Asks.COUNT and not page:
        if (one := (yield from finder.nth(found, thing.nth))) is None:
            yield from _too_few(inquiry, thing, found)
            return
        found = [one]
    counts: list[int | None] = []
    for one in found if reading.asks is Asks.COUNT else ():
        if inquiry.verifier.spent < BUDGET + 1:
            still = finder.stand_in(_middle(inquiry, one), one)
            counts.append((yield from count_in(inquiry, thing, still)))
        else:
            counts.append(None)
    inquiry.cite(found)
    if finder.unlisted and thing.nth is None:
        first, last = (inquiry.reader.label(one.t0) for one in (found[0], found[-1]))
        total = len(found) + finder.unlisted
        yield f"Seen about {total} times, first at {first} and last at {last}. I checked few."
        return
    yield wording.about(inquiry.reader, reading, found, counts)


def who(inquiry: Inquiry) -> Answer:
    (thing,) = inquiry.reading.things
    finder = inquiry.finder(thing)
    if not (found := (yield from finder.all())):
        yield from _absent(inquiry, thing)
        return
    if thing.nth and (one := (yield from finder.nth(found, thing.nth))):
        found = [one]
    seen = [Scene(one.t0, one.t1, _middle(inquiry, one).t0, is_event=True) for one in found]
    yield from lines(inquiry, seen, MOST_EVENTS)


def order(inquiry: Inquiry) -> Answer:
    found = []
    for thing, share in zip(inquiry.reading.things, (0.5, 1.0), strict=True):
        one = yield from locate(inquiry, dataclasses.replace(thing, nth=thing.nth or 1), share)
        if one is None:
            yield from _absent(inquiry, thing)
            return
        found.append(one)
    inquiry.cite(found)
    yield wording.order(inquiry.reader, inquiry.reading.things, found)


def which(inquiry: Inquiry) -> Answer:
    """A multiple-choice question has no option for none, so it gets the likeliest."""
    options, letters, closest = inquiry.reading.things, inquiry.reading.letters, {}
    for place, thing in enumerate(options):
        finder = inquiry.finder(thing, 1 / (len(options) - place))
        yield from finder.best(misses=2)
        if finder.closest:
            closest[f"{letters[place]}. {thing.name}" if letters else thing.name] = finder.closest
    name, best = max(closest.items(), key=lambda item: item[1].confidence)
    if letters or best.confidence >= DOUBTFUL:
        inquiry.cite([best])
        yield f"{wording.capitalised(name)}, at {inquiry.reader.label(best.t0)}."
    else:
        yield from lookup.not_found(inquiry, "any of them")


def detail(inquiry: Inquiry) -> Answer:
    """What the question takes for granted is found first. The answer is about that picture."""
    things, stills = inquiry.reading.things, []
    if not things or inquiry.clues.tell_of(inquiry.question):
        yield from lookup.look_up(inquiry)
        return
    for place, thing in enumerate(things):
        finder = inquiry.finder(thing, 1 / (len(things) - place))
        if thing.nth is None:
            found = (yield from finder.best()) or finder.plausible()
        elif not (found := (yield from finder.nth(every := (yield from finder.all()), thing.nth))):
            yield from _too_few(inquiry, thing, every)
            return
        if found is None:
            yield from _absent(inquiry, thing)
            return
        stills.append(_middle(inquiry, found, thing.nth) if thing.nth else found.best)
    numbered = [still for still, thing in zip(stills, things, strict=True) if thing.nth]
    if inquiry.reading.is_about_action and not numbered:
        yield from lookup.look_up(inquiry, stills[:1])
        return
    still, question = (numbered or stills)[0], inquiry.reading.without_ordinals(inquiry.question)
    closely = lookup.reads_closely(inquiry, still)
    yield (yield from inquiry.recall.one_picture(question, still, closely=closely))


def locate(inquiry: Inquiry, thing: Thing, share: float = 1.0) -> Thinking[Appearance | None]:
    """Return the slide about the thing, or else its `nth` appearance, or its likeliest."""
    if page := (yield from _slide(inquiry, thing)):
        return page
    finder = inquiry.finder(thing, share)
    if thing.nth is None:
        return (yield from finder.best())
    return (yield from finder.nth((yield from finder.all()), thing.nth))


def count_in(inquiry: Inquiry, thing: Thing, still: Still) -> Thinking[int]:
    """Count in a picture that shows the thing."""
    name = re.sub(r"^visitors\b", "people", thing.name)
    if (yield from inquiry.verifier.chance_of(f"two or more {name}", still)) < _SEVERAL:
        return 1
    said = yield from inquiry.verifier.ask(_HOW_MANY.format(name), still, 4)
    return max(1, wording.number_in(said) or 2)


def _slide(inquiry: Inquiry, thing: Thing) -> Thinking[Appearance | None]:
    page = yield from inquiry.clues.page_about(thing.name)
    return Appearance(page.t0, page.t1, page, 1.0) if page else None


def _middle(inquiry: Inquiry, found: Appearance, nth: int | None = None) -> Still:
    """Half way through an appearance, the thing is most likely to be in full view.

    After a cut it may be another one, so the first or the last is taken from its own side.
    """
    reader = inquiry.reader.within(found.t0, found.t1)
    first, last = reader.first() or found.best, reader.last() or found.best
    if nth in (1, -1):
        ids = reader.uncut([first.id, first.id if nth == 1 else last.id, last.id], CUT)
        first, last = map(reader.still, ids)
    return reader.at(max(first.t0, (first.t0 + last.t1 - 1) / 2)) or found.best


def _too_few(inquiry: Inquiry, thing: Thing, found: list[Appearance]) -> Answer:
    if found:
        inquiry.cite(found)
        at = wording.times(inquiry.reader, [one.t0 for one in found])
        yield f"I found only {wording.counted(len(found), 'appearance')}, at {at}."
    else:
        yield from _absent(inquiry, thing)


def _absent(inquiry: Inquiry, thing: Thing, closest: Appearance | None = None) -> Answer:
    reading, said = inquiry.reading, inquiry.clues.about(thing.name)
    if said and reading.asks is Asks.WHEN:
        yield f"I did not see that, but it was spoken of.\n{quotation(inquiry, said[:3])}"
    elif (said and not reading.is_about_stream) or (reading.is_about_sound and inquiry.model_hears):
        yield from lookup.look_up(inquiry)
    else:
        hint = ""
        if closest and closest.confidence >= _NEAR_MISS:
            inquiry.cite([closest])
            hint = f" The closest is at {inquiry.reader.label(closest.t0)}."
        yield from lookup.not_found(
            inquiry, wording.named(thing), wording.denial(reading.asks), hint
        )
