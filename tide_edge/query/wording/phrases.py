"""Small pieces of English: lists, counts, lengths of time and directions."""

from collections.abc import Callable, Sequence

from tide_edge.events import GapEvent, ObjectEvent
from tide_edge.support.times import written

WAYS = {
    "left": "to the left",
    "right": "to the right",
    "towards": "towards the camera (down the picture)",
    "away": "away from the camera (up the picture)",
}
MOST_LISTED = 12

_COURSES = {
    "left": "went left",
    "right": "went right",
    "towards": "came nearer",
    "away": "went away",
}
_PLURALS = {"person": "people", "bus": "buses", "sheep": "sheep"}


def listed(items: Sequence[str], more: int = 0) -> str:
    """`more` are not given, and are only counted."""
    if more or len(items) > MOST_LISTED + 2:
        shown = items[:MOST_LISTED]
        items = [*shown, f"{len(items) + more - len(shown)} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def counted(count: int, noun: str) -> str:
    return f"{count} {noun if count == 1 else _PLURALS.get(noun, f'{noun}s')}"


def length(seconds: float) -> str:
    return counted(round(seconds), "second") if seconds < 120 else written(seconds)


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def course(one: ObjectEvent) -> str:
    return _COURSES.get(one.direction or "", "moved about" if one.moved else "did not move")


def gaps_named(gaps: Sequence[GapEvent], label: Callable[[float, float], str]) -> str:
    """Of more than fit, the longest are named and the others counted."""
    longest = sorted(gaps, key=lambda gap: gap.t0 - gap.t1)
    named = sorted(longest[:MOST_LISTED], key=lambda gap: gap.t0)
    parts = [f"{label(gap.t0, gap.t1)} ({gap.cause})" for gap in named]
    if rest := longest[MOST_LISTED:]:
        causes = ", ".join(dict.fromkeys(gap.cause for gap in rest))
        parts.append(f"{counted(len(rest), 'shorter gap')} ({causes})")
    return f"Not in the record: {listed(parts)}."
