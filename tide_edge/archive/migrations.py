"""Brings an archive of an earlier format up to date, in one transaction that a kill cannot tear."""

import itertools
from collections.abc import Iterator
from sqlite3 import Connection

from tide_edge.archive import blobs, coverage, events, object_writer
from tide_edge.archive.database import Database
from tide_edge.archive.schema import EVENTS, SINCE_2, SINCE_3, SINCE_4, SINCE_5, VERSION
from tide_edge.events import Cause, parsed
from tide_edge.support.times import INSTANT, SLACK, STALL


def migrate(database: Database) -> None:
    with database.transaction() as db:
        db.execute("BEGIN IMMEDIATE")  # or each change to a table would be committed by itself
        (version,) = db.execute("PRAGMA user_version").fetchone()
        for step in _STEPS[version - 1 :]:
            step(db)
        db.execute(f"PRAGMA user_version = {VERSION}")


def _to_2(db: Connection) -> None:
    """Format 1 has no coverage, so that is inferred. Nor does it say when an alert ended."""
    for statement in EVENTS + SINCE_2:
        db.execute(statement)
    db.execute("ALTER TABLE pictures ADD COLUMN reach REAL NOT NULL DEFAULT 0")
    db.execute(
        """INSERT OR IGNORE INTO events (t0, t1, condition, confidence, told)
        SELECT t, t, condition, confidence, ? FROM alerts ORDER BY id""",
        (events.BOTH_TOLD,),
    )
    db.execute("DROP TABLE alerts")
    first, last = db.execute(
        """SELECT min(t0), max(t1) FROM
        (SELECT t0, t1 FROM pictures UNION ALL SELECT t, t FROM words)"""
    ).fetchone()
    if first is not None:
        coverage.assign(db, first, last, None)
    for t0, t1, cause in _gaps_of_1(db):
        coverage.assign(db, t0, t1, cause)


def _gaps_of_1(db: Connection) -> Iterator[tuple[float, float, Cause]]:
    ties = db.execute("SELECT t, unix - t FROM clocks ORDER BY t").fetchall()
    began = ties[0][0] if ties else 0.0
    pictures = db.execute("SELECT id, t0, t1 FROM pictures ORDER BY id")
    for before, after in itertools.pairwise(itertools.chain([(0, began, began)], pictures)):
        has_hole = after[1] > before[2] + SLACK
        if after[0] > before[0] + 1:  # without a hole, the one before stands in for those removed
            yield before[2] if has_hole else before[1], after[1], "thinned"
        elif has_hole and before[0] and ties and before[2] >= began:
            yield before[2], after[1], "camera lost"
    # The stream's time stood still while nothing ran, so such a gap has next to no length in it.
    for (_, earlier), (time, later) in itertools.pairwise(ties):
        if later > earlier + STALL:
            yield time - INSTANT, time + INSTANT, "server down"


def _to_3(db: Connection) -> None:
    for statement in SINCE_3:
        db.execute(statement)


def _to_4(db: Connection) -> None:
    """Two objects can fire one alert at one time. A frame that waits says if they were followed."""
    columns = "id, t0, t1, condition, confidence, description, told"
    db.execute(f"CREATE TEMP TABLE earlier AS SELECT {columns} FROM events")
    db.execute("DROP TABLE events")
    for statement in EVENTS + SINCE_4:
        db.execute(statement)
    db.execute(f"INSERT INTO events ({columns}) SELECT * FROM earlier")
    db.execute("DROP TABLE earlier")
    db.execute(
        """UPDATE backlog SET entry = substr(entry, 1, length(entry) - 1) || ', false]'
        WHERE instr(entry, '["frame"') = 1"""
    )


def _to_5(db: Connection) -> None:
    """Words are cut up in another way, so their index is built again."""
    db.execute("DROP INDEX IF EXISTS objects_by_time")
    db.execute("DROP TABLE words_index")
    for statement in SINCE_5:
        db.execute(statement)
    words = ((key, blobs.indexable(text)) for key, text in db.execute("SELECT id, text FROM words"))
    db.executemany("INSERT INTO words_index (rowid, text) VALUES (?, ?)", words)
    for (key,) in db.execute("SELECT id FROM objects").fetchall():
        (path,) = db.execute("SELECT path FROM objects WHERE id = ?", (key,)).fetchone()
        object_writer.set_path(db, key, parsed(path))


_STEPS = (_to_2, _to_3, _to_4, _to_5)
