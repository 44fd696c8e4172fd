"""The table of events: each time that an alert fired. Writing belongs in a transaction."""

from dataclasses import dataclass
from sqlite3 import Connection

from tide_edge.archive.blobs import storable
from tide_edge.archive.database import Database
from tide_edge.events import AlertEndEvent, AlertEvent

BOTH_TOLD = 2  # in `told`, which counts how many of an event's start and end were passed on


@dataclass(frozen=True)
class Occurrence:
    """`end` is None while it goes on."""

    t: float
    condition: str
    confidence: float
    end: float | None
    description: str


def add(db: Connection, event: AlertEvent | AlertEndEvent, *, is_told: bool = False) -> None:
    """After a kill, part of a stream is judged a second time, which adds nothing."""
    condition = storable(event.condition)
    if isinstance(event, AlertEvent):
        query = "INSERT OR IGNORE INTO events (t0, condition, confidence) VALUES (?, ?, ?)"
        db.execute(query, (event.t, condition, event.confidence))
    else:
        query = "UPDATE events SET t1 = ?1 WHERE condition = ?2 AND t0 <= ?1 AND t1 IS NULL"
        db.execute(query, (event.t, condition))
    if is_told:
        which, told = _place_of(event)
        db.execute(
            f"UPDATE events SET told = max(told, {told}) WHERE {which}", (event.t, condition)
        )


def end_all(db: Connection, time: float) -> None:
    db.execute("UPDATE events SET t1 = ?1 WHERE t0 <= ?1 AND t1 IS NULL", (time,))


def is_told(database: Database, event: AlertEvent | AlertEndEvent) -> bool:
    which, told = _place_of(event)
    query = f"SELECT min(told) FROM events WHERE {which}"
    return bool((database.value(query, event.t, storable(event.condition)) or 0) >= told)


def _place_of(event: AlertEvent | AlertEndEvent) -> tuple[str, int]:
    """Return the condition on its row, and what `told` is once it has been."""
    column, told = ("t0", 1) if isinstance(event, AlertEvent) else ("t1", BOTH_TOLD)
    return f"{column} = ? AND condition = ?", told


def describe(db: Connection, alert: AlertEvent, description: str) -> None:
    query = "UPDATE events SET description = ? WHERE t0 = ? AND condition = ?"
    db.execute(query, (storable(description), alert.t, storable(alert.condition)))


def take_over(db: Connection, one: Occurrence) -> None:
    """Add an event that was kept elsewhere and has been told, in place of what was known of it."""
    db.execute(
        """INSERT OR REPLACE INTO events (t0, t1, condition, confidence, description, told)
        VALUES (?, ?, ?, ?, ?, ?)""",
        (one.t, one.end, one.condition, one.confidence, one.description, 1 + (one.end is not None)),
    )
