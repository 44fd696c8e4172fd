"""The table of facts: single texts, each under a name. Writing belongs in a transaction."""

from sqlite3 import Connection

from tide_edge.archive.database import Database


def get(database: Database, name: str) -> str | None:
    text: str | None = database.value("SELECT value FROM facts WHERE name = ?", name)
    return text


def put(db: Connection, name: str, text: str) -> None:
    db.execute("INSERT OR REPLACE INTO facts VALUES (?, ?)", (name, text))
