"""Which periods were watched, and why the others were not.

The table's rows never overlap. One without a cause was watched. Writing belongs in a transaction.
"""

from collections.abc import Iterable, Iterator
from sqlite3 import Connection

from tide_edge.events import Cause, GapEvent
from tide_edge.support.times import SLACK

_THINNED_TOGETHER = 60.0  # seconds between two thinned periods, under which they make one
_TOUCHING = """t0 BETWEEN coalesce((SELECT max(t0) FROM coverage WHERE t0 < :t0), :t0) AND :t1
    AND t1 >= :t0"""


def assign(db: Connection, t0: float, t1: float, cause: Cause | None) -> None:
    """Replace whatever was known of a period. Neighbours with the same cause join it."""
    if t1 <= t0:
        return
    rests = []
    for start, end, other in _touching(db, t0 - SLACK, t1 + SLACK):
        db.execute("DELETE FROM coverage WHERE t0 = ?", (start,))
        if other == cause:
            t0, t1 = min(t0, start), max(t1, end)
        else:
            rests += [(start, min(end, t0), other), (max(start, t1), end, other)]
    rows = [(t0, t1, cause), *(row for row in rests if row[0] < row[1])]
    db.executemany("INSERT OR REPLACE INTO coverage VALUES (?, ?, ?)", rows)


def mark_thinned(db: Connection, t0: float, t1: float) -> None:
    """Gaps that have no pictures stay as they are."""
    for start, end, cause in _touching(db, t0 - _THINNED_TOGETHER, t1 + _THINNED_TOGETHER):
        if cause == "thinned":
            t0, t1 = min(t0, end), max(t1, start)
    for start, end, cause in _touching(db, t0, t1):
        if cause in (None, "not heard"):
            assign(db, max(start, t0), min(end, t1), "thinned")


def mark_unheard(db: Connection, t0: float, t1: float) -> None:
    """Gaps of other causes stay as they are."""
    others = [GapEvent(start, end, cause) for start, end, cause in _touching(db, t0, t1) if cause]
    assign(db, t0, t1, "not heard")
    for gap in others:
        assign(db, gap.t0, gap.t1, gap.cause)


def cut(db: Connection, time: float) -> None:
    """Forget all from this time on."""
    db.execute("DELETE FROM coverage WHERE t0 >= ?", (time,))
    db.execute(
        "UPDATE coverage SET t1 = min(t1, ?) WHERE t0 = (SELECT max(t0) FROM coverage)", (time,)
    )


def joined(gaps: Iterable[GapEvent]) -> list[GapEvent]:
    """Return the gaps in order, with those of one cause that touch made one."""
    found: list[GapEvent] = []
    for gap in sorted(gaps, key=lambda gap: gap.t0):
        if found and found[-1].cause == gap.cause and gap.t0 <= found[-1].t1 + SLACK:
            found[-1] = GapEvent(found[-1].t0, max(found[-1].t1, gap.t1), gap.cause)
        else:
            found.append(gap)
    return found


def blind(gaps: Iterable[GapEvent]) -> list[GapEvent]:
    """Return the gaps that have no pictures at all. A thinned period keeps some."""
    return [gap for gap in gaps if gap.cause not in ("thinned", "not heard", "not yet heard")]


def around(t0: float, t1: float, gaps: Iterable[GapEvent]) -> Iterator[tuple[float, float]]:
    """Yield the parts of a period that lie outside the gaps, or all of it if there are none.

    Nothing is known to last through a gap. Precondition: the gaps are in order.
    """
    start, is_split = t0, False
    for gap in gaps:
        if gap.t0 < t1 and gap.t1 > start:
            if gap.t0 > start + SLACK:
                is_split = True
                yield start, gap.t0
            start = gap.t1
    if start < t1 - SLACK or not is_split:
        yield (start, t1) if start < t1 - SLACK else (t0, t1)


def _touching(db: Connection, t0: float, t1: float) -> list[tuple[float, float, Cause | None]]:
    query = f"SELECT t0, t1, cause FROM coverage WHERE {_TOUCHING} ORDER BY t0"
    return db.execute(query, {"t0": t0, "t1": t1}).fetchall()
