"""Questions about what was said. The answer quotes the archive, so it cannot be invented."""

import itertools

from tide_edge.query.inquiry import Answer, Inquiry
from tide_edge.query.routes import lookup
from tide_edge.query.routes.lookup import quotation

_TRANSCRIPT, _QUOTES = 1000, 5  # sentences


def transcript(inquiry: Inquiry) -> Answer:
    spoken = list(itertools.islice(inquiry.clues.words(), _TRANSCRIPT + 1))
    if not spoken:
        yield from _nothing_said(inquiry, "any speech")
        return
    yield quotation(inquiry, spoken[:_TRANSCRIPT])
    if len(spoken) > _TRANSCRIPT:
        yield "\nThere is more, which `tide-edge export` writes to a file."


def said(inquiry: Inquiry) -> Answer:
    (topic,), opening = inquiry.reading.things, "Yes. " * inquiry.reading.is_yes_or_no
    if spoken := inquiry.clues.about(topic.name):
        yield opening + quotation(inquiry, spoken[-1:] if topic.nth == -1 else spoken[:_QUOTES])
    elif page := (yield from inquiry.clues.page_about(topic.name)):
        inquiry.cite([page])
        span = inquiry.reader.label_span(page.t0, page.t1)
        yield f"{opening}It is written on the screen at {span}, but was not said in those words."
    else:
        yield from _nothing_said(inquiry, f"anything said about {topic.name}")


def _nothing_said(inquiry: Inquiry, what: str) -> Answer:
    if inquiry.model_hears:
        return lookup.look_up(inquiry)
    return lookup.not_found(inquiry, what, "No. " * inquiry.reading.is_yes_or_no)
