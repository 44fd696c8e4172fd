"""Keeps the archive under its size, by removing old pictures that repeat the one before."""

import math
from sqlite3 import Connection

from tide_edge.archive import coverage, object_writer, writer
from tide_edge.archive.database import Database

_SPARED = 0.1  # the newest share of the pictures
_AT_ONCE = 64  # pictures, and at most a sixteenth of all
_ROUNDS = 16  # in one call, so that a limit that was lowered is reached over some frames
_UNINDEXED = 0.05  # the novelty that is assumed for a picture without a vector
# The cosine distance up to which one picture stands in for others. A search would give them all
# the same verdict anyway.
_SAME_VIEW = 0.03


def thin(database: Database, limit: int) -> None:
    """Words, events and the newest picture always stay."""
    for _ in range(_ROUNDS):
        if database.used_bytes() <= limit:
            return
        with database.transaction() as db:
            has_removed = object_writer.thin(db, limit)
            chosen = [] if has_removed else _least_worth(db)
            for picture in chosen:
                _remove(db, picture)
        with database.transaction() as db:
            db.executescript("PRAGMA incremental_vacuum")
        if not (chosen or has_removed):
            return


def _least_worth(db: Connection) -> list[int]:
    """Novelty is worth up to ten times less with age. No two of those returned are neighbours."""
    count, oldest, newest = db.execute("SELECT count(*), min(id), max(id) FROM pictures").fetchone()
    if count < 2:
        return []
    (spared,) = db.execute(
        "SELECT id FROM pictures ORDER BY id DESC LIMIT 1 OFFSET ?", (int(count * _SPARED),)
    ).fetchone()
    ranked = db.execute(
        """SELECT id FROM pictures WHERE id < :spared
        ORDER BY (coalesce(novelty, :same) + 1e-3) / (0.1 + 1.0 * (:newest - id) / :span), id
        LIMIT :most""",
        {"spared": spared, "newest": newest, "span": newest - oldest, "same": _UNINDEXED}
        | {"most": min(_AT_ONCE, 1 + count // 16)},
    ).fetchall()
    chosen: list[int] = []
    for (picture,) in ranked:
        if not {*chosen} & {*_neighbours(db, picture)}:
            chosen.append(picture)
    return chosen


def _neighbours(db: Connection, picture: int) -> tuple[int | None, int]:
    before = db.execute("SELECT max(id) FROM pictures WHERE id < ?", (picture,)).fetchone()
    after = db.execute("SELECT min(id) FROM pictures WHERE id > ?", (picture,)).fetchone()
    return before[0], after[0]


def _remove(db: Connection, picture: int) -> None:
    """Unless the picture before looks like all that this one stood for, the period is a gap."""
    before, after = _neighbours(db, picture)
    t0, t1, novelty, reach = db.execute(
        "SELECT t0, t1, novelty, reach FROM pictures WHERE id = ?", (picture,)
    ).fetchone()
    # The root of a cosine distance is a length, so small steps add up and cannot hide a large one.
    reach += math.inf if novelty is None else math.sqrt(novelty)
    query = "UPDATE pictures SET t1 = ?, reach = max(reach, ?) WHERE id = ? AND t1 = ?"
    if reach**2 > _SAME_VIEW or not db.execute(query, (t1, reach, before, t0)).rowcount:
        coverage.mark_thinned(db, t0, t1)
    writer.remove_pictures(db, picture, picture)
    if db.execute("SELECT 1 FROM vectors WHERE id = ?", (after,)).fetchone():
        writer.set_novelty(db, after)
