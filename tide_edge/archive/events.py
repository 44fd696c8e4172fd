"""The table of events: each time that an alert fired. Writing belongs in a transaction."""

from dataclasses import dataclass
from sqlite3 import Connection

from tide_edge.archive.blobs import storable
from tide_edge.archive.database import Database
from tide_edge.events import AlertEndEvent, AlertEvent

BOTH_TOLD = 2  # in `told`, which counts how many of an event's start and end were passed on

# An object that is followed a second time may be found and lost a little earlier or later.
_SAME, _NEAR = "condition = ?2 AND object = ?3", "BETWEEN ?1 - 2 * (?3 > 0) AND ?1 + 2 * (?3 > 0)"
_SAME_START, _SAME_END = f"{_SAME} AND t0 {_NEAR}", f"{_SAME} AND t1 {_NEAR}"


@dataclass(frozen=True)
class Occurrence:
    """`end` is None while it goes on."""

    t: float
    condition: str
    confidence: float
    end: float | None
    description: str
    object: int | None = None


def add(db: Connection, event: AlertEvent | AlertEndEvent, *, is_told: bool = False) -> None:
    """After a kill, part of a stream is judged a second time, which adds nothing."""
    values = _values_of(event)
    if isinstance(event, AlertEvent):
        db.execute(
            f"""INSERT INTO events (t0, condition, object, confidence) SELECT ?1, ?2, ?3, ?4
            WHERE NOT EXISTS (SELECT 1 FROM events WHERE {_SAME_START})""",
            (*values, event.confidence),
        )
    else:
        query = f"UPDATE events SET t1 = ?1 WHERE {_SAME} AND t0 <= ?1 AND t1 IS NULL"
        db.execute(query, values)
    if is_told:
        which, told = _place_of(event)
        db.execute(f"UPDATE events SET told = max(told, {told}) WHERE {which}", values)


def end_all(db: Connection, time: float) -> None:
    """Those about an object end when it does."""
    db.execute("UPDATE events SET t1 = ?1 WHERE t0 <= ?1 AND t1 IS NULL AND NOT object", (time,))


def is_told(database: Database, event: AlertEvent | AlertEndEvent) -> bool:
    which, told = _place_of(event)
    query = f"SELECT min(told) FROM events WHERE {which}"
    return bool((database.value(query, *_values_of(event)) or 0) >= told)


def about(database: Database, object_id: int) -> list[Occurrence]:
    query = """SELECT t0, condition, confidence, t1, description, object FROM events
        WHERE object = ? ORDER BY id"""
    return [Occurrence(*row) for row in database.rows(query, object_id)]


def _values_of(event: AlertEvent | AlertEndEvent) -> tuple[float, str, int]:
    return event.t, storable(event.condition), event.object or 0


def _place_of(event: AlertEvent | AlertEndEvent) -> tuple[str, int]:
    """Return the condition on its row, and what `told` is once it has been."""
    return (_SAME_START, 1) if isinstance(event, AlertEvent) else (_SAME_END, BOTH_TOLD)


def describe(db: Connection, alert: AlertEvent, description: str) -> None:
    query = f"UPDATE events SET description = ?4 WHERE {_SAME_START}"
    db.execute(query, (*_values_of(alert), storable(description)))


def take_over(db: Connection, one: Occurrence) -> None:
    """Add an event that was kept elsewhere and has been told, in place of what was known of it."""
    db.execute(
        """INSERT OR REPLACE INTO events (t0, t1, condition, confidence, description, told)
        VALUES (?, ?, ?, ?, ?, ?)""",
        (one.t, one.end, one.condition, one.confidence, one.description, 1 + (one.end is not None)),
    )
