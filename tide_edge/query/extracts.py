"""Has the QA model read the passages that were found, and say which of them answers.

A passage can hold a question's words and not answer it, or answer it in other words. The QA model
tells those apart, but it will also find a date for "When is the exam?" where no exam is mentioned.
So it only reads passages that the search has tied to the topic.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from tide_edge.query import grammar as g
from tide_edge.query.findings import Passage
from tide_edge.query.inquiry import Inquiry
from tide_edge.query.passages import Match
from tide_edge.query.plan import Topic

_SETTINGS = 4  # that are read for one question
_TIED, _NEAR = 0.3, 0.45  # the share of the topic, or the cosine, that a passage needs
_SURE, _NONE = 8.0, -2.0  # log-odds, from which there is an answer, and up to which there is none
_WHOLE = 0.99  # of a topic
_ASKING = rf"wh(?:at|ich|o|om|ose|en|ere|y)|how|^(?:{g.AUX}|{g.MODAL})"
_UNMARKED = "who|whom|whose|why|where"  # ask for what no pattern tells, as one tells a date


@dataclass(frozen=True)
class _Mark:
    passage: Passage
    margin: float
    setting: tuple[Passage, ...]


def checked(inquiry: Inquiry, found: Sequence[Match], best: Sequence[Match]) -> list[Passage]:
    """Return what to quote. `best` are those of `found` that answer, to go by their words."""
    topic, marks = inquiry.plan.topic, _marks(inquiry, found)
    sure = [
        one.passage
        for one in marks[:1]
        if one.margin >= _SURE and re.search(topic.wants, one.passage.text.lower())
    ]
    kept = (
        one.passage
        for one in best
        if (one.coverage >= _WHOLE or not sure) and not _is_denied(topic, one, marks)
    )
    return list(dict.fromkeys([*sure, *kept]))


def _marks(inquiry: Inquiry, found: Sequence[Match]) -> list[_Mark]:
    """Return the likeliest answer in each setting, best first. `found` is best first too."""
    plan, topic = inquiry.plan, inquiry.plan.topic
    extractor = inquiry.means.extractor()
    if extractor is None or topic.is_in_doubt or not g.has(_ASKING, plan.text):
        return []
    question = f"{plan.text.capitalize()}?" if topic.foreign else inquiry.asked
    tied = (one.setting for one in found if one.coverage >= _TIED or one.nearness >= _NEAR)
    marks = []
    for setting in list(dict.fromkeys(tied))[:_SETTINGS]:
        sentences = [re.sub(r"(?<=\w)$", ".", one.text) for one in setting]
        if g.is_english(" ".join(sentences)):
            extract = extractor.extract(question, sentences)
            marks.append(_Mark(setting[extract.place], extract.margin, setting))
    return sorted(marks, key=lambda one: -one.margin)


def _is_denied(topic: Topic, match: Match, marks: Sequence[_Mark]) -> bool:
    """The QA model misses a few answers, so it has no say where the words leave little doubt."""
    is_plain = not g.has(_UNMARKED, topic.text) and (match.coverage >= _WHOLE or topic.wants)
    margins = [one.margin for one in marks if match.passage in one.setting]
    return not (is_plain or topic.foreign) and max(margins, default=0) <= _NONE
