"""The sentences of the answers that code writes."""

import re
from collections.abc import Sequence

from tide_edge.archive import coverage
from tide_edge.archive.keywords import keywords
from tide_edge.archive.reader import Reader
from tide_edge.events import ObjectEvent
from tide_edge.query.finder import Appearance
from tide_edge.query.grammar import CARDINALS
from tide_edge.query.parser import Asks, Reading, Thing
from tide_edge.support.times import written

UNKNOWN = "I do not know. "

_COURSES = {
    "left": "went left",
    "right": "went right",
    "towards": "came nearer",
    "away": "went away",
}
_LISTED = 12
_CLOSE = 0.1  # seconds
_AS_GOOD = 3.0  # log-odds


def about(
    reader: Reader, reading: Reading, found: Sequence[Appearance], counts: Sequence[int | None]
) -> str:
    """Answer when, how long, how often, how many or whether, from a thing's appearances."""
    spans = listed([reader.label_span(one.t0, one.t1) for one in found])
    unchecked = sum(not one.confidence for one in found)
    doubt = f" I had no time to check {unchecked} of these." if unchecked else ""
    if reading.asks is Asks.COUNT:
        total = sum(max(1, count or 1) for count in counts)
        return f"I counted {'about ' * (None in counts)}{total}, at {spans}.{doubt}"
    if reading.asks is Asks.TIMES:
        return f"{counted(len(found), 'time')}, at {spans}.{doubt}"
    if reading.asks is Asks.DURATION:
        total_time = _length(sum(one.t1 - one.t0 for one in found))
        return f"About {total_time}{' in all' * (len(found) > 1)}, at {spans}.{doubt}"
    if reading.asks is Asks.WHETHER:
        return f"Yes, at {spans}.{doubt}"
    if reading.is_about_end:
        hidden = {gap.t0 for gap in coverage.blind(reader.gaps())}
        unseen = [one.t1 for one in found if any(abs(one.t1 - t0) < _CLOSE for t0 in hidden)]
        if unseen:
            left = [one.t1 for one in found if one.t1 not in unseen]
            lost = f"Still in view at {times(reader, unseen)}, when the record breaks off."
            return (f"At {times(reader, left)}. " if left else UNKNOWN) + lost + doubt
        if (last := reader.last()) and last.t1 <= found[-1].t1 and len(found) == 1:
            return f"Not yet: in view from {reader.label(found[0].t0)} to the end."
        return f"At {times(reader, [one.t1 for one in found])}.{doubt}"
    # Of those that fit about as well as any, the earliest leads. A description means only one.
    leeway = 0.0 if len(keywords(reading.things[0].name)) > 2 else _AS_GOOD
    least = max(one.strength for one in found) - leeway
    best = next(one for one in found if one.strength >= least)
    if len(found) > 1 and best is found[0] and leeway:
        return f"At {spans}.{doubt}"
    others = [reader.label_span(one.t0, one.t1) for one in found if one is not best]
    also = f" Also at {listed(others)}." if others else ""
    return f"At {reader.label(best.t0)}, until {reader.label(best.t1)}.{also}{doubt}"


def total(reader: Reader, count: int, found: Sequence[Appearance], besides: Sequence[str]) -> str:
    """Objects that are in view together can hide each other, and then count twice."""
    spans = listed(
        [reader.label_span(one.t0, one.t1) for one in found[: _LISTED + 2]]
        + [""] * (len(found) - _LISTED - 2)
    )
    also = f" Also {listed(besides)}." if besides else ""
    return f"I counted {'about ' * (count > len(found) + 1)}{count}, at {spans}.{also}"


def course(one: ObjectEvent) -> str:
    return _COURSES.get(one.direction or "", "moved about" if one.moved else "did not move")


def order(reader: Reader, things: Sequence[Thing], found: Sequence[Appearance]) -> str:
    (one, other), (first, second) = (thing.name for thing in things), found
    one = capitalised(one)
    if first.t0 == second.t0:
        return f"{one} and {other} appeared together, at {reader.label(first.t0)}."
    relation = "before" if first.t0 < second.t0 else "after"
    return f"{one} ({reader.label(first.t0)}) came {relation} {other} ({reader.label(second.t0)})."


def named(thing: Thing) -> str:
    return f'anything like "{thing.name}"' if thing.is_clause else thing.name


def denial(asks: Asks) -> str:
    return {Asks.WHETHER: "No. ", Asks.COUNT: "None. "}.get(asks, "")


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def times(reader: Reader, moments: Sequence[float]) -> str:
    labels = [reader.label(time) for time in moments[: _LISTED + 2]]
    return listed(labels + [""] * (len(moments) - len(labels)))


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def number_in(text: str) -> int | None:
    found = re.search(rf"\d{{1,3}}|\b(?:{'|'.join(CARDINALS)})\b", text.lower())
    return found and (int(found[0]) if found[0].isdigit() else CARDINALS[found[0]])


def listed(items: Sequence[str]) -> str:
    if len(items) > _LISTED + 2:
        items = [*items[:_LISTED], f"{len(items) - _LISTED} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def _length(seconds: float) -> str:
    return counted(round(seconds), "second") if seconds < 120 else written(seconds)
