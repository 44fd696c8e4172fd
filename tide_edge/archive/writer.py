"""Adds to the archive. Each function belongs inside a transaction."""

from dataclasses import dataclass
from sqlite3 import Connection

from tide_edge.archive import blobs
from tide_edge.events import AlertEvent
from tide_edge.support.times import SLACK
from tide_edge.units import Floats, Picture, Words

_LONGEST_GAP = 10.0  # seconds of dropped frames over which a picture is taken to have lasted
_LARGEST_ENCODING = 2**18  # bytes; a larger model encodes the JPEG again instead
_CLOCK_DRIFT = 2.0  # seconds
_NEWEST = "(SELECT max(id) FROM pictures)"


@dataclass(frozen=True)
class Checkpoint:
    """How far the archive had come when a memory was saved: the last ids, and the time."""

    pictures: int
    words: int
    alerts: int
    end: float


def add_picture(db: Connection, t0: float, t1: float, jpeg: bytes, vector: Floats | None) -> None:
    db.execute(
        f"UPDATE pictures SET t1 = ? WHERE id = {_NEWEST} AND t1 >= ?", (t0, t0 - _LONGEST_GAP)
    )
    picture = db.execute("INSERT INTO pictures (t0, t1) VALUES (?, ?)", (t0, t1)).lastrowid or 0
    db.execute("INSERT INTO jpegs VALUES (?, ?)", (picture, jpeg))
    if vector is not None:
        add_vector(db, picture, t0, vector)


def prolong_picture(db: Connection, t1: float) -> None:
    db.execute(f"UPDATE pictures SET t1 = ? WHERE id = {_NEWEST}", (t1,))


def add_vector(db: Connection, picture: int, time: float, vector: Floats) -> None:
    entry = blobs.entry_of(picture, time, vector)
    db.execute("INSERT OR REPLACE INTO vectors VALUES (?, ?)", (picture, entry))
    set_novelty(db, picture)


def set_novelty(db: Connection, picture: int) -> None:
    """A picture's novelty is its cosine distance from the one before."""
    pair = db.execute(
        "SELECT entry FROM vectors WHERE id <= ? ORDER BY id DESC LIMIT 2", (picture,)
    ).fetchall()
    vectors = [blobs.vectors_of(blobs.entries_of(entry, 1))[0] for (entry,) in pair]
    novelty = max(0.0, 1 - float(vectors[0] @ vectors[1])) if len(vectors) == 2 else 1.0
    db.execute("UPDATE pictures SET novelty = ? WHERE id = ?", (novelty, picture))


def add_encoding(db: Connection, picture: Picture, room: int) -> None:
    """Keep the vision encoder's output for the newest pictures, as many as fit in `room` bytes."""
    found = db.execute("SELECT max(id) FROM pictures WHERE t0 = ?", picture.times[-1:]).fetchone()
    if found[0] is None or picture.embeddings.size > _LARGEST_ENCODING:
        return
    scales, levels = blobs.quantised(picture.embeddings)
    row = (found[0], picture.columns, scales.tobytes(), levels.tobytes())
    db.execute("INSERT OR REPLACE INTO encodings VALUES (?, ?, ?, ?)", row)
    db.execute("DELETE FROM encodings WHERE id <= ?", (found[0] - room // levels.size,))


def add_words(db: Connection, words: Words) -> None:
    """Words that waited in a saved memory may be here already."""
    row = (words.time, blobs.storable(words.text))
    if not db.execute("SELECT 1 FROM words WHERE t = ? AND text = ?", row).fetchone():
        added = db.execute("INSERT INTO words VALUES (NULL, ?, ?, ?)", (*row, words.spoken))
        indexed = (added.lastrowid, blobs.indexable(words.text))
        db.execute("INSERT INTO words_index (rowid, text) VALUES (?, ?)", indexed)


def add_alert(db: Connection, alert: AlertEvent) -> None:
    row = (alert.t, blobs.storable(alert.condition), alert.confidence)
    db.execute("INSERT INTO alerts VALUES (NULL, ?, ?, ?)", row)


def set_clock(db: Connection, time: float, unix: float) -> None:
    """Tie the stream's time to the time of day, unless the last tie still holds."""
    last = db.execute("SELECT unix - t FROM clocks ORDER BY t DESC LIMIT 1").fetchone()
    if last is None or abs(unix - time - last[0]) > _CLOCK_DRIFT:
        db.execute("INSERT OR REPLACE INTO clocks VALUES (?, ?)", (time, unix))


def remove_pictures(db: Connection, first: int, last: int) -> None:
    for table in ("pictures", "jpegs", "vectors", "encodings"):
        db.execute(f"DELETE FROM {table} WHERE id BETWEEN ? AND ?", (first, last))


def checkpoint(db: Connection) -> Checkpoint:
    pictures, words, alerts = (
        db.execute(f"SELECT coalesce(max(id), 0) FROM {table}").fetchone()[0]
        for table in ("pictures", "words", "alerts")
    )
    (end,) = db.execute(
        f"""SELECT max(coalesce((SELECT t1 FROM pictures WHERE id = {_NEWEST}), 0),
                       coalesce((SELECT max(t) FROM words), 0))"""
    ).fetchone()
    return Checkpoint(pictures, words, alerts, float(end))


def roll_back(db: Connection, to: Checkpoint) -> None:
    remove_pictures(db, to.pictures + 1, 2**62)
    db.execute(f"UPDATE pictures SET t1 = min(t1, ?) WHERE id = {_NEWEST}", (to.end,))
    db.execute("DELETE FROM words WHERE id > ?", (to.words,))
    db.execute("DELETE FROM words_index WHERE rowid > ?", (to.words,))
    db.execute("DELETE FROM alerts WHERE id > ?", (to.alerts,))
    db.execute("DELETE FROM clocks WHERE t > ?", (to.end - SLACK,))
