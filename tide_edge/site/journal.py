"""What a stream's page shows beside the archive: the chat, and each alert with its end."""

import contextlib
import json
import sqlite3
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tide_edge.archive.blobs import storable
from tide_edge.errors import StorageError
from tide_edge.events import AlertEndEvent, AlertEvent
from tide_edge.server import limits

VERSION = 1

_SCHEMA = f"""
PRAGMA journal_mode = WAL;
BEGIN;
CREATE TABLE answers (id INTEGER PRIMARY KEY, record TEXT NOT NULL);
CREATE TABLE alerts (
    id INTEGER PRIMARY KEY, t REAL NOT NULL, condition TEXT NOT NULL, confidence REAL NOT NULL,
    ended REAL, description TEXT NOT NULL DEFAULT '', UNIQUE (t, condition));
PRAGMA user_version = {VERSION};
COMMIT;
"""


@dataclass(frozen=True)
class Occurrence:
    t: float
    condition: str
    confidence: float
    end: float | None
    description: str


class Journal:
    """Threads may share it. Only the last `limits.KEPT` of each kind stay."""

    def __init__(self, path: Path) -> None:
        self._lock = threading.Lock()
        with _explained():
            self._db = sqlite3.connect(path, check_same_thread=False)
            if (version := self._db.execute("PRAGMA user_version").fetchone()[0]) == 0:
                self._db.executescript(_SCHEMA)
        if version > VERSION:
            raise StorageError("the stream's journal needs a newer tide-edge")

    def add_answer(self, record: dict[str, Any]) -> None:
        self._add("answers", "(record) VALUES (?)", json.dumps(record))

    def answers(self) -> list[dict[str, Any]]:
        return [json.loads(text) for (text,) in self._run("SELECT record FROM answers ORDER BY id")]

    def clear_answers(self) -> None:
        self._run("DELETE FROM answers")

    def note(self, event: AlertEvent | AlertEndEvent) -> bool:
        """Return whether it is news. After a kill, part of a recording is watched a second time."""
        if isinstance(event, AlertEvent):
            columns = "(t, condition, confidence) VALUES (?, ?, ?)"
            return self._add("alerts", columns, event.t, event.condition, event.confidence)
        query = "UPDATE alerts SET ended = ? WHERE condition = ? AND t <= ? AND ended IS NULL"
        with self._transaction() as db:
            return db.execute(query, (event.t, event.condition, event.t)).rowcount > 0

    def describe(self, alert: AlertEvent, description: str) -> None:
        query = "UPDATE alerts SET description = ? WHERE t = ? AND condition = ?"
        self._run(query, storable(description), alert.t, alert.condition)

    def occurrences(self) -> list[Occurrence]:
        query = "SELECT t, condition, confidence, ended, description FROM alerts ORDER BY id"
        return [Occurrence(*row) for row in self._run(query)]

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def _add(self, table: str, columns: str, *values: object) -> bool:
        with self._transaction() as db:
            added = db.execute(f"INSERT OR IGNORE INTO {table} {columns}", values).rowcount
            newest = f"(SELECT max(id) FROM {table})"
            db.execute(f"DELETE FROM {table} WHERE id <= {newest} - ?", (limits.KEPT,))
        return added > 0

    def _run(self, query: str, *values: object) -> list[Any]:
        with self._transaction() as db:
            return db.execute(query, values).fetchall()

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._lock, _explained(), self._db:
            yield self._db


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise StorageError(f"cannot use the stream's journal: {error}") from None
