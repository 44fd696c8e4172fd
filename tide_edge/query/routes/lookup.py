"""The way to answer when no other fits: the model gets what a search finds, and its memory."""

import itertools
import re
from collections.abc import Sequence

from tide_edge.archive.reader import Still
from tide_edge.events import ProgressEvent
from tide_edge.query.grammar import NUMBER
from tide_edge.query.inquiry import Answer, Inquiry
from tide_edge.query.parser import Asks
from tide_edge.query.wording import UNKNOWN
from tide_edge.units import Words

_FRAMES, _SENTENCES = 4, 40  # that stand for a period
_QUOTES, _NEARLY_ALL = 2, 0.7  # sentences, and the share of the keywords that they must hold
_LATE = 15.0  # seconds after the memory's start, from which an archive lacks the beginning


def look_up(inquiry: Inquiry, stills: Sequence[Still] | None = None) -> Answer:
    clues, question, recall = inquiry.clues, inquiry.question, inquiry.recall
    yield ProgressEvent("searching")
    said = clues.passages(question)
    stills = clues.stills(question, said) if stills is None else stills
    pages = [] if clues.speak_of(question) else _readable_pages(inquiry)
    page = yield from clues.first_to_mention(pages, inquiry.reading.topics)
    stills = list(dict.fromkeys([page, *stills])) if page else stills
    if telling := _telling(inquiry):
        yield quotation(inquiry, telling)
    elif pages and not (page or said or inquiry.reading.asks is Asks.OTHER):
        yield from not_found(inquiry, "anything about that")
    elif stills and reads_closely(inquiry, stills[0]):
        yield (yield from recall.one_picture(question, stills[0], said, closely=True))
    elif inquiry.model_hears and inquiry.reading.is_about_sound:
        yield (yield from recall.with_memory(inquiry.asked, said=said))
    elif inquiry.is_narrowed:
        yield from from_period(inquiry, stills, said)
    else:
        yield (yield from recall.with_memory(question, stills, said))


def from_period(
    inquiry: Inquiry, stills: Sequence[Still] = (), said: Sequence[Words] = ()
) -> Answer:
    """Fill up what was found with pictures from all over the period, and with its words."""
    said = said or list(itertools.islice(inquiry.clues.words(), _SENTENCES))
    shown = {*stills, *inquiry.clues.spread(_FRAMES - len(stills))}
    in_order = sorted(shown, key=lambda still: still.t0), sorted(said, key=lambda words: words.time)
    yield (yield from inquiry.recall.pictures(inquiry.question, *in_order))


def nothing(inquiry: Inquiry) -> Answer:
    """The archive is empty. For a model that hears, the sound may still be in the memory."""
    is_blank = not inquiry.recall.memory.cache.ledger.arrived
    is_searching = inquiry.is_narrowed or inquiry.reading.asks not in (Asks.GIST, Asks.OTHER)
    if inquiry.recall.gaps and (is_blank or (is_searching and not inquiry.model_hears)):
        yield f"{UNKNOWN}I have nothing from that time."
    elif inquiry.is_narrowed and not inquiry.reading.letters and not inquiry.model_hears:
        yield "The archive has nothing from that time."
    else:
        yield (yield from inquiry.recall.with_memory(inquiry.asked))


def not_found(inquiry: Inquiry, what: str, opening: str = "", hint: str = "") -> Answer:
    """The working memory may know of what was typed, or of what came before the archive began."""
    extent, ledger = inquiry.reader.extent(), inquiry.recall.memory.cache.ledger
    began_late = extent is not None and ledger.arrived > 0 and extent[0] > ledger.start + _LATE
    gaps = inquiry.recall.gaps
    if not inquiry.is_narrowed and ((began_late and not gaps) or inquiry.reading.is_personal):
        yield (yield from inquiry.recall.with_memory(inquiry.asked))
    elif gaps:
        yield f"{UNKNOWN}I did not find {what} in the time that I have a record of.{hint}"
    else:
        yield f"{opening}I did not find {what}.{hint}"


def reads_closely(inquiry: Inquiry, still: Still) -> bool:
    is_about_text = inquiry.reading.is_about_writing or inquiry.clues.is_page(still)
    return is_about_text and inquiry.recall.small_writing(still) is not None


def quotation(inquiry: Inquiry, spoken: Sequence[Words]) -> str:
    inquiry.recall.note_words(spoken)
    label = inquiry.reader.label
    return "\n".join(f'At {label(one.time)}: "{" ".join(one.text.split())}"' for one in spoken)


def _telling(inquiry: Inquiry) -> list[Words]:
    """Return what was said about a plain question of yes or no, or of how many.

    A small model that has these words in front of it still drops a "no" or misreads a number.
    """
    reading = inquiry.reading
    if not reading.is_all_of(inquiry.question) or reading.is_personal:
        return []
    if reading.asks is Asks.COUNT:
        said = inquiry.clues.about(inquiry.question, _NEARLY_ALL)
        return [words for words in said if re.search(NUMBER, words.text.lower())][:_QUOTES]
    return inquiry.clues.about(inquiry.question)[:_QUOTES] if reading.is_yes_or_no else []


def _readable_pages(inquiry: Inquiry) -> list[Still]:
    """Return the slides to look through for a question's words, if it is about slides."""
    reading = inquiry.reading
    if reading.letters or not reading.topics:
        return []
    pages = inquiry.clues.pages(inquiry.question)
    return [] if any(inquiry.recall.small_writing(p) is not None for p in pages[:2]) else pages
