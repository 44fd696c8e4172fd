"""Adds objects to the archive, and removes old ones. Each function belongs inside a transaction."""

import json
from dataclasses import dataclass
from sqlite3 import Connection

from tide_edge.archive import blobs, facts
from tide_edge.events import ObjectEvent
from tide_edge.perception.objects.paths import longest_rest, row_at
from tide_edge.perception.objects.targets import Crop
from tide_edge.support.areas import Size
from tide_edge.support.times import SLACK

_CROPS, _OBJECTS = 0.2, 0.1  # the most of a full archive that crops take, and the rest of them
_OLD = "id <= ? AND id NOT IN (SELECT id FROM objects WHERE state NOT NULL)"
_SAMPLE = 64  # rows, by which a table's size is estimated
_ROW_BYTES = 100  # beside its path and its vector


@dataclass(frozen=True)
class Update:
    """`state` is "moving" or "still" while it is in view. A `crop` is given only if it is new."""

    event: ObjectEvent
    size: Size
    state: str | None
    crop: Crop | None


def put(db: Connection, update: Update) -> None:
    one, crop = update.event, update.crop
    texts = (json.dumps(value, separators=(",", ":")) for value in (one.zones, one.path))
    row = (one.id, one.label, one.t0, one.t1, one.moved, one.direction, *texts, *update.size)
    values = (*row, update.state, *longest_rest(one.path))
    db.execute(f"INSERT OR REPLACE INTO objects VALUES ({','.join('?' * len(values))})", values)
    if crop:
        place, jpeg = (
            json.dumps(crop.place.round().astype(int).tolist()),
            blobs.jpeg_of(crop.pixels),
        )
        db.execute(
            "INSERT OR REPLACE INTO crops VALUES (?, ?, ?, ?)", (one.id, crop.time, place, jpeg)
        )
    if crop and crop.vector is not None:
        entry = blobs.entry_of(one.id, one.t0, crop.vector)
        db.execute("INSERT OR REPLACE INTO crop_vectors VALUES (?, ?)", (one.id, entry))


def set_path(db: Connection, object_id: int, path: list[list[float]]) -> None:
    query = "UPDATE objects SET path = ?, rest = ?, rest_t0 = ? WHERE id = ?"
    db.execute(query, (json.dumps(path, separators=(",", ":")), *longest_rest(path), object_id))


def note_time(db: Connection, time: float) -> None:
    """Say that the rows of those in view are as of this time."""
    facts.put(db, "objects", repr(time))


def note_followed(db: Connection, t0: float, t1: float) -> None:
    """Say that objects were followed through a period."""
    query = "UPDATE followed SET t1 = ? WHERE t0 = (SELECT max(t0) FROM followed) AND t1 >= ?"
    if not db.execute(query, (t1, t0 - SLACK)).rowcount:
        db.execute("INSERT OR REPLACE INTO followed VALUES (?, ?)", (t0, t1))


def cut(db: Connection, time: float) -> None:
    """Forget all from this time on. An object that was in view then is so again."""
    start = time - SLACK
    for object_id, t0, t1, path in db.execute(
        "SELECT id, t0, t1, path FROM objects WHERE t1 > ?", (time + SLACK,)
    ).fetchall():
        if t0 >= start:
            _remove(db, "id = ?", object_id)
            continue
        rows = json.loads(path)
        last = [round(time - SLACK, 3), *map(round, row_at(rows, time)[1:])]
        query = "UPDATE objects SET t1 = ?, state = coalesce(state, 'moving') WHERE id = ?"
        db.execute(query, (min(t1, time), object_id))
        set_path(db, object_id, [*(row for row in rows if row[0] < last[0]), last])
    db.execute("DELETE FROM followed WHERE t0 >= ?", (start,))
    db.execute("UPDATE followed SET t1 = ?1 WHERE t1 > ?1", (time,))


def thin(db: Connection, limit: int) -> bool:
    """Remove some of the oldest crops, or else objects, that are past their share. Say if any."""
    if (last := _last_to_go(db, "crops", "length(jpeg)", _CROPS * limit)) is not None:
        return bool(db.execute(f"DELETE FROM crops WHERE {_OLD}", (last,)).rowcount)
    size = f"{_ROW_BYTES} + length(path) + (SELECT length(entry) FROM crop_vectors LIMIT 1)"
    last = _last_to_go(db, "objects", f"coalesce({size}, {_ROW_BYTES})", _OBJECTS * limit)
    (until,) = db.execute(f"SELECT max(t1) FROM objects WHERE {_OLD}", (last,)).fetchone()
    if until is None:
        return False
    _remove(db, _OLD, last)
    db.execute("DELETE FROM followed WHERE t1 <= ?", (until,))
    db.execute("UPDATE followed SET t0 = ?1 WHERE t0 < ?1", (until,))
    return True


def _last_to_go(db: Connection, table: str, size: str, room: float) -> int | None:
    """Return the id up to which a sixteenth of a table goes, if that is larger than `room`."""
    count, mean = db.execute(
        f"""SELECT (SELECT count(*) FROM {table}), avg(bytes)
        FROM (SELECT {size} AS bytes FROM {table} ORDER BY id DESC LIMIT {_SAMPLE})"""
    ).fetchone()
    if count < 2 or count * mean <= room:
        return None
    query = f"SELECT id FROM {table} WHERE {_OLD} ORDER BY id LIMIT 1 OFFSET ?"
    return next((found for (found,) in db.execute(query, (2**62, count // 16))), None)


def _remove(db: Connection, which: str, value: object) -> None:
    for table in ("crops", "crop_vectors", "objects"):
        db.execute(f"DELETE FROM {table} WHERE {which}", (value,))
