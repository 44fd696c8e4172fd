"""A stream's chat: the questions that were asked of it, with their answers."""

import contextlib
import json
import sqlite3
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tide_edge.archive import events
from tide_edge.archive.store import Store
from tide_edge.errors import StorageError
from tide_edge.site import limits

VERSION = 2

_SCHEMA = f"""
PRAGMA journal_mode = WAL;
BEGIN;
CREATE TABLE answers (id INTEGER PRIMARY KEY, record TEXT NOT NULL);
PRAGMA user_version = {VERSION};
COMMIT;
"""
_TO_2 = """BEGIN; DROP TABLE alerts;
UPDATE answers SET record = json_insert(record, '$.gaps', json('[]'));
PRAGMA user_version = 2; COMMIT;"""


class Journal:
    """Threads may share it. Only the last `limits.KEPT` answers stay."""

    def __init__(self, path: Path) -> None:
        self._lock = threading.Lock()
        with _explained():
            self._db = sqlite3.connect(path, check_same_thread=False)
            if (version := self._db.execute("PRAGMA user_version").fetchone()[0]) == 0:
                self._db.executescript(_SCHEMA)
        if version > VERSION:
            raise StorageError("the stream's journal needs a newer tide-edge")

    def add_answer(self, record: dict[str, Any]) -> None:
        with self._transaction() as db:
            added = db.execute("INSERT INTO answers VALUES (NULL, ?)", (json.dumps(record),))
            db.execute("DELETE FROM answers WHERE id <= ? - ?", (added.lastrowid, limits.KEPT))

    def answers(self) -> list[dict[str, Any]]:
        return [json.loads(text) for (text,) in self._run("SELECT record FROM answers ORDER BY id")]

    def last_questions(self, count: int) -> list[str]:
        rows = self._run(f"SELECT record FROM answers ORDER BY id DESC LIMIT {count:d}")
        return [json.loads(text)["question"] for (text,) in reversed(rows)]

    def clear_answers(self) -> None:
        self._run("DELETE FROM answers")

    def hand_alerts_to(self, store: Store) -> None:
        """Format 1 kept alerts here. They go only once they are safe in an archive on the disk."""
        if self._run("PRAGMA user_version") == [(VERSION,)] or store.database.path is None:
            return
        with contextlib.suppress(StorageError):  # as on a full disk; the next start tries again
            rows = self._run("SELECT t, condition, confidence, ended, description FROM alerts")
            with store.transaction() as db:
                for row in rows:
                    events.take_over(db, events.Occurrence(*row))
            store.database.sync()
            with self._transaction() as db:
                db.executescript(_TO_2)

    def close(self) -> None:
        with self._lock:
            self._db.close()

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
