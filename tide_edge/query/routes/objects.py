"""Questions about a plain class, such as people or cars, from the objects that were followed.

Each function returns None if the objects cannot tell, which includes that none was found: the
detector overlooks things, so the pictures are then searched.
"""

from collections import Counter
from collections.abc import Iterator

from tide_edge.archive import coverage
from tide_edge.archive.objects import Objects
from tide_edge.archive.reader import Reader, Still
from tide_edge.perception.objects.names import Subject, subject_of
from tide_edge.query import wording
from tide_edge.query.finder import Appearance
from tide_edge.query.inquiry import Inquiry
from tide_edge.query.parser import Asks, Thing

_BLINK = 1.5  # seconds; a shorter absence does not end an appearance
_CITED = 1000


def over_the_period(inquiry: Inquiry, thing: Thing) -> str | None:
    reader, reading = inquiry.reader, inquiry.reading
    if (subject := _plain(thing, reader)) is None:
        return None
    seen = list(Objects(reader).spans((*subject.sure, *subject.may_be)))
    own = [one for one in seen if one[1] in subject.sure]
    # A car that is parked all the while did not come, if any other did.
    movers = [one for one in own if one[4] or one[1] == "person"]
    chosen = movers if movers and reading.is_about_coming else own
    spans = sorted((max(t0, reader.start), min(t1, reader.end)) for _, _, t0, t1, _ in chosen)
    if thing.nth and reading.asks is not Asks.COUNT:
        spans = [spans[thing.nth - (thing.nth > 0)]] if abs(thing.nth) <= len(spans) else []
    if not spans:
        return None
    found = list(_appearances(spans, reader))
    inquiry.cite(found[:_CITED])
    if reading.asks is not Asks.COUNT:
        return wording.about(reader, reading, found, [])
    others = Counter(label for _, label, *_ in seen if label not in subject.sure)
    besides = [wording.counted(count, label) for label, count in others.items()]
    besides += [f"{len(own) - len(chosen)} that did not move"] * (len(chosen) < len(own))
    return wording.total(reader, len(spans), found, besides)


def at_a_moment(inquiry: Inquiry, time: float, when: str) -> str | None:
    reading = inquiry.reading
    if reading.asks not in (Asks.WHETHER, Asks.COUNT):
        return None
    reader = inquiry.reader.within(time - 1, time + 1)
    if (subject := _plain(reading.things[0], reader)) is None:
        return None
    if not (count := sum(one.label in subject.sure for one in Objects(reader).at(time))):
        return None
    inquiry.cite(filter(None, [reader.at(time)]))
    return f"I count {count} {when}." if reading.asks is Asks.COUNT else f"Yes, I see that {when}."


def _plain(thing: Thing, reader: Reader) -> Subject | None:
    subject = subject_of(thing.name)
    return subject if subject and subject.sure and Objects(reader).were_followed() else None


def _appearances(spans: list[tuple[float, float]], reader: Reader) -> Iterator[Appearance]:
    joined = [spans[0]]
    for t0, t1 in spans[1:]:
        if t0 < joined[-1][1] + _BLINK:
            joined[-1] = (joined[-1][0], max(joined[-1][1], t1))
        else:
            joined.append((t0, t1))
    gaps = coverage.blind(reader.gaps())
    for t0, t1 in (part for span in joined for part in coverage.around(*span, gaps)):
        yield Appearance(t0, t1, Still(0, t0, t1), 1.0)
