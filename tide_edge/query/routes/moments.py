"""Questions about the present, or about one time. The model sees that frame and no history."""

import itertools
import math
from dataclasses import replace

from tide_edge.archive.reader import Still
from tide_edge.query import gaps, wording
from tide_edge.query.finder import FOUND, weigh
from tide_edge.query.inquiry import Answer, Inquiry
from tide_edge.query.parser import Asks, Thing
from tide_edge.query.routes import lookup, objects, things
from tide_edge.query.timeline import CAPTION
from tide_edge.vlm.verifier import Thinking

_AROUND, _SENTENCES = 15.0, 12  # seconds of words on each side of a moment, and at most so many
_NAMING = (Asks.WHETHER, Asks.COUNT, Asks.WHO, Asks.DETAIL)


def present(inquiry: Inquiry) -> Answer:
    """If only its tense is of the present, a question may also be about a thing that has gone."""
    reading, still = inquiry.reading, inquiry.reader.last()
    if reading.is_about_sound or still is None:
        yield (yield from inquiry.recall.with_memory(inquiry.question))
    elif told := objects.at_a_moment(inquiry, inquiry.recall.present.time, "now"):
        yield told
    elif not (missing := (yield from _missing(inquiry, still))):
        yield from _about(inquiry, still, "now")
    elif reading.asks is Asks.DETAIL and not reading.is_now:
        yield from gaps.over_period(inquiry, things.detail)
    else:
        yield _denial(inquiry, missing, still, "now")
        if not reading.is_now and (
            last := (yield from things.locate(inquiry, replace(missing, nth=-1)))
        ):
            inquiry.cite([last])
            inquiry.recall.gaps += inquiry.reader.within(last.t0, math.inf).gaps()
            yield f" The last sight was at {inquiry.reader.label_span(last.t0, last.t1)}."


def at(inquiry: Inquiry, time: float) -> Answer:
    still = inquiry.reader.within(time, time + 1).first()
    when = f"at {inquiry.reader.label(time)}"
    inquiry.narrow(time - _AROUND, time + _AROUND)
    said = list(itertools.islice(inquiry.clues.words(), _SENTENCES))
    if inquiry.reading.is_about_sound and inquiry.model_hears and not said:
        yield (yield from inquiry.recall.with_memory(inquiry.asked))
    elif said and (inquiry.reading.is_about_sound or still is None):
        yield from lookup.from_period(inquiry, [still] if still else [], said)
    elif still is None:
        yield from lookup.nothing(inquiry)
    elif told := objects.at_a_moment(inquiry, time, when):
        yield told
    elif missing := (yield from _missing(inquiry, still)):
        yield _denial(inquiry, missing, still, when)
    else:
        yield from _about(inquiry, still, when)


def _about(inquiry: Inquiry, still: Still, when: str) -> Answer:
    """Asked freely whether or how many, a small model leans to yes and to two."""
    reading = inquiry.reading
    if reading.asks in (Asks.WHETHER, Asks.COUNT) and _can_check(inquiry, still):
        inquiry.cite([still])
        if reading.asks is Asks.WHETHER:
            yield f"Yes, I see that {when}."
        else:
            count = yield from things.count_in(inquiry, reading.things[0], still)
            yield f"I count {count} {when}."
        return
    question = CAPTION if reading.asks in (Asks.GIST, Asks.WHO) else inquiry.question
    said = inquiry.clues.about(question) if inquiry.is_narrowed else []
    closely = lookup.reads_closely(inquiry, still)
    yield (yield from inquiry.recall.one_picture(question, still, said, closely=closely))


def _can_check(inquiry: Inquiry, still: Still) -> bool:
    """A question about a slide is about what is written, and not about what can be seen."""
    return inquiry.can_search and not inquiry.clues.is_page(still)


def _missing(inquiry: Inquiry, still: Still) -> Thinking[Thing | None]:
    """Return a thing that the question names and the picture does not show."""
    asks, index = inquiry.reading.asks, inquiry.index
    if index and asks in _NAMING and _can_check(inquiry, still):
        for thing in inquiry.reading.things:
            check = yield from weigh(inquiry.verifier, index, thing.phrase, still)
            if check.best < things.DOUBTFUL if asks is Asks.DETAIL else check.confidence < FOUND:
                return thing
    return None


def _denial(inquiry: Inquiry, thing: Thing, still: Still, when: str) -> str:
    inquiry.cite([still])
    return f"{wording.denial(inquiry.reading.asks)}I do not see {wording.named(thing)} {when}."
