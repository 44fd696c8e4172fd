"""Answers that the model puts in its own words: about one picture, or from its working memory."""

import itertools
import re

from tide_edge.archive import search
from tide_edge.archive.reader import Still
from tide_edge.events import Evidence, ProgressEvent
from tide_edge.query import geometry, lookout
from tide_edge.query import grammar as g
from tide_edge.query.finder import DOUBTFUL, Finder
from tide_edge.query.findings import Tally, Unknown, Why
from tide_edge.query.inquiry import Answer, Inquiry
from tide_edge.query.plan import Subject
from tide_edge.query.states import LYING, Judge
from tide_edge.query.topics import terms_of
from tide_edge.units import Words
from tide_edge.vlm.verifier import BUDGET, Cutout, Shown, Thinking

_LOOKS = (
    r"colou?r|wear\w*|wore|dressed|looks? like|kind|type|make|breed|describe|carr\w+|hold\w*|hair"
)
_LEGIBLE = 160  # pixels, across a crop on which something is to be read
_PICTURES, _QUOTES = 2, 3  # that are recalled into the working memory
_FRAMES, _SENTENCES = 4, 40  # that stand for a period
_AROUND = 15.0  # seconds of words on each side of a moment


def locate(inquiry: Inquiry) -> Thinking[Shown | Unknown | None]:
    """Find what the question takes for granted, and return the picture that it is about, if any."""
    plan, still = inquiry.plan, inquiry.reader.first() if inquiry.moment is not None else None
    found: list[tuple[Subject, Shown]] = []
    for place, subject in enumerate(() if still and inquiry.is_page(still) else plan.subjects):
        shown = yield from _view_of(inquiry, subject, 1 / (len(plan.subjects) - place))
        if isinstance(shown, Unknown):
            return shown
        found.append((subject, shown))
    # The one that is singled out decides, or else the rarer thing.
    ranked = sorted(found, key=lambda pair: (not pair[0].nth, bool(pair[0].sure)))
    chosen = ranked[0][1] if ranked else still
    is_small = isinstance(chosen, Cutout) and min(chosen.pixels.shape[:2]) < _LEGIBLE
    if chosen and is_small and g.has(g.WRITING, plan.text):
        return Unknown(Why.TOO_SMALL, spans=[(chosen.t0, chosen.t0 + 1)])
    return chosen


def about(inquiry: Inquiry, shown: Shown | None) -> Answer:
    """The model sees only the one that was meant, so it is not told which in order that is."""
    if shown is None:
        yield from open_answer(inquiry)
        return
    text, index = inquiry.plan.text, inquiry.index
    is_where = re.fullmatch(r"where (?:is|was) (?:\w+ ){0,1}\w+(?: right)?(?: now)?", text)
    if (
        is_where
        and index
        and isinstance(shown, Still)
        and any(one.is_person for one in inquiry.plan.subjects)
    ):
        posture = yield from Judge(inquiry, index, LYING).posture(shown)
        if posture == "lying on the floor":  # which a model is apt to leave out
            yield Tally(note=posture, spans=[(shown.t0, shown.t1)])
            return
    if any(subject.nth for subject in inquiry.plan.subjects):
        text = re.sub(rf"(?<=\bthe) (?:{g.ORDINAL})(?= \w)", "", text)
    for subject in inquiry.plan.subjects[:1]:  # for which a pronoun stood
        text = text if subject.words in text else re.sub(r"\b(?:it|they)\b", subject.words, text)
    question = text.capitalize() + ("." if re.match("describe|read", text) else "?")
    closely = g.has(g.WRITING, text) or (isinstance(shown, Still) and inquiry.is_page(shown))
    yield (yield from inquiry.recall.one_picture(question, shown, closely=closely))


def open_answer(inquiry: Inquiry) -> Answer:
    """For what no plan fits: the model gets what a search finds, and its memory or the period."""
    recall, plan = inquiry.recall, inquiry.plan
    yield ProgressEvent("searching")
    is_heard = inquiry.model_hears and g.has(g.SOUND, plan.text)
    still = inquiry.reader.first() if inquiry.moment is not None else None
    if still and not is_heard:
        around = inquiry.verifier.reader.within(still.t0 - _AROUND, still.t0 + _AROUND)
        said = _said(inquiry, list(itertools.islice(around.words(), _SENTENCES)))
        closely = g.has(g.WRITING, plan.text) or inquiry.is_page(still)
        yield (yield from recall.one_picture(inquiry.asked, still, said, closely=closely))
        return
    stills, said = _stills(inquiry), _said(inquiry)
    if inquiry.is_narrowed and not is_heard and inquiry.reader.extent():
        said = said or list(itertools.islice(inquiry.words(), _SENTENCES))
        shown = sorted({*stills, *inquiry.spread(_FRAMES - len(stills))}, key=lambda one: one.t0)
        yield (yield from recall.pictures(inquiry.asked, shown, sorted(said, key=lambda w: w.time)))
    else:
        yield (yield from recall.with_memory(inquiry.asked, stills, said))


def _view_of(inquiry: Inquiry, subject: Subject, share: float) -> Thinking[Shown | Unknown]:
    part, index = lookout.sighting_of(inquiry, subject), inquiry.index
    if not (subject.labels or subject.nth) and index:
        budget = (spent := inquiry.verifier.spent) + share * (BUDGET - spent)
        finder = Finder(lookout.probe(inquiry, index, subject.phrase), inquiry.reader, budget)
        best = (yield from finder.best()) or finder.plausible()
        if not best and inquiry.moment is not None and finder.closest:
            best = finder.closest if finder.closest.confidence >= DOUBTFUL else None
        return best.best if best else Unknown(Why.NOT_FOUND, subject.words)
    seen = yield from lookout.look_for(part, share)
    if seen is None or not len(row := lookout.the_one(part, seen)):
        why = Why.TOO_FEW if seen and len(seen.rows) else Why.NOT_FOUND
        what = str(len(seen.rows)) if seen and len(seen.rows) else subject.words
        return Unknown(why, what, spans=seen.doubtful if seen else ())
    is_of_looks = g.has(f"{_LOOKS}|{g.WRITING}", inquiry.plan.text) and inquiry.moment is None
    for figure in (
        geometry.figures(inquiry.objects, row) if seen.are_objects and is_of_looks else ()
    ):
        if cutout := geometry.cutout_of(inquiry.objects, figure):
            one = figure.event
            inquiry.recall.account.evidence.append(Evidence(one.t0, one.t1, "picture"))
            return cutout
    still = inquiry.reader.first() if inquiry.moment is not None else None
    return still or lookout.still_in(part, seen, row) or Unknown(Why.NOT_FOUND, subject.words)


def _stills(inquiry: Inquiry) -> list[Still]:
    """The index cannot read small text, so the best picture counts anyway if it is a page."""
    index, terms = inquiry.means.index, terms_of(inquiry.asked.lower())
    if index is None or not terms:
        return []
    found = search.pictures(inquiry.reader, index.of_text(" ".join(terms)), 1)
    best = itertools.islice(found, _PICTURES)
    return [one.best for one in best if one.score >= search.WEAKEST or inquiry.is_page(one.best)]


def _said(inquiry: Inquiry, among: list[Words] | None = None) -> list[Words]:
    """Return the words that fit best, best first, and what was said right after the best."""
    reader = inquiry.reader if among is None else inquiry.verifier.reader
    quotes = search.quotes(reader, terms_of(inquiry.asked.lower()), 64)
    found = [one.words for one in quotes if among is None or one.words in among][:_QUOTES]
    for best in found[:1]:
        following = reader.within(best.time, best.time + _AROUND).words()
        found += [words for words in itertools.islice(following, 2) if words not in found]
    return found
