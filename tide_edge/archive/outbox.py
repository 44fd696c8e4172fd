"""The table of notices that some output has yet to get. Writing belongs in a transaction."""

from sqlite3 import Connection

from tide_edge.archive import facts
from tide_edge.archive.database import Database


def put(db: Connection, number: int, notice: str, jpeg: bytes | None) -> None:
    db.execute("INSERT OR REPLACE INTO outbox VALUES (?, ?, ?)", (number, notice, jpeg))


def drop_picture(db: Connection, number: int) -> None:
    db.execute("UPDATE outbox SET jpeg = NULL WHERE id = ?", (number,))


def settle(db: Connection, state: str, delivered: int) -> None:
    """Keep the outputs' state, and remove the notices up to the last that all of them have."""
    facts.put(db, "outbox", state)
    db.execute("DELETE FROM outbox WHERE id <= ?", (delivered,))


def take_over(db: Connection, other: Database) -> None:
    """Copy the outbox of an archive that this one replaces."""
    for (number,) in other.rows("SELECT id FROM outbox"):
        put(db, *other.rows("SELECT * FROM outbox WHERE id = ?", number)[0])
    if text := state(other):
        settle(db, text, 0)


def state(database: Database) -> str | None:
    return facts.get(database, "outbox")


def notices(database: Database, first: int, last: int) -> list[tuple[int, str]]:
    return database.rows("SELECT id, notice FROM outbox WHERE id BETWEEN ? AND ?", first, last)


def picture(database: Database, number: int) -> bytes | None:
    jpeg: bytes | None = database.value("SELECT jpeg FROM outbox WHERE id = ?", number)
    return jpeg
