"""The table of events: each time that an alert fired. Writing belongs in a transaction."""

from dataclasses import dataclass
from sqlite3 import Connection

from tide_edge.archive.blobs import storable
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


def add(db: Connection, event: AlertEvent | AlertEndEvent) -> None:
    """After a kill, part of a stream is judged a second time, which adds nothing."""
    condition = storable(event.condition)
    if isinstance(event, AlertEvent):
        query = "INSERT OR IGNORE INTO events (t0, condition, confidence) VALUES (?, ?, ?)"
        db.execute(query, (event.t, condition, event.confidence))
    else:
        query = "UPDATE events SET t1 = ?1 WHERE condition = ?2 AND t0 <= ?1 AND t1 IS NULL"
        db.execute(query, (event.t, condition))


def end_all(db: Connection, time: float) -> None:
    db.execute("UPDATE events SET t1 = ?1 WHERE t0 <= ?1 AND t1 IS NULL", (time,))


def mark_told(db: Connection, event: AlertEvent | AlertEndEvent) -> bool:
    """Return whether it is news, which it also is if the table could not take it."""
    column, told = ("t0", 1) if isinstance(event, AlertEvent) else ("t1", BOTH_TOLD)
    which, values = f"{column} = ? AND condition = ?", (event.t, storable(event.condition))
    (before,) = db.execute(f"SELECT min(told) FROM events WHERE {which}", values).fetchone()
    db.execute(f"UPDATE events SET told = max(told, {told}) WHERE {which}", values)
    return before is None or before < told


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
