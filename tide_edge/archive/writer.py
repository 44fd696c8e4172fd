"""Adds to the archive. Each function belongs inside a transaction."""

import math
from sqlite3 import Connection

import numpy as np

from tide_edge.archive import blobs, coverage, facts, object_writer
from tide_edge.support.times import SLACK
from tide_edge.units import Floats, Picture, Words

_LARGEST_ENCODING = 2**18  # bytes; a larger model encodes the JPEG again instead
_NEWEST = "(SELECT max(id) FROM pictures)"


def add_picture(db: Connection, t0: float, t1: float, jpeg: bytes, vector: Floats | None) -> None:
    end_picture(db, t0)
    picture = db.execute("INSERT INTO pictures (t0, t1) VALUES (?, ?)", (t0, t1)).lastrowid or 0
    db.execute("INSERT INTO jpegs VALUES (?, ?)", (picture, jpeg))
    if vector is not None:
        add_vector(db, picture, t0, vector)


def prolong_picture(db: Connection, t1: float, since: float = -math.inf) -> None:
    """Make the newest picture last until `t1`, if it had lasted until `since`."""
    db.execute(f"UPDATE pictures SET t1 = ? WHERE id = {_NEWEST} AND t1 >= ?", (t1, since - SLACK))


def end_picture(db: Connection, t1: float) -> None:
    """See that the newest picture lasts no longer than this."""
    db.execute(f"UPDATE pictures SET t1 = max(t0, min(t1, ?)) WHERE id = {_NEWEST}", (t1,))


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
    # Rounding to 8 bits changes a vector's length, which would hide a small distance.
    vectors = [vector / (np.linalg.norm(vector) or 1) for vector in vectors]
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


def add_word_vector(db: Connection, words: int, time: float, vector: Floats) -> None:
    """The words may have been cut meanwhile."""
    query = "INSERT OR REPLACE INTO word_vectors SELECT id, ? FROM words WHERE id = ? AND t = ?"
    db.execute(query, (blobs.entry_of(words, time, vector), words, time))


def set_clock(db: Connection, time: float, unix: float) -> None:
    """From this time of the stream on, it keeps pace with this Unix time."""
    db.execute("DELETE FROM clocks WHERE t >= ?", (time,))
    db.execute("INSERT INTO clocks VALUES (?, ?)", (time, unix))


def set_encoder(db: Connection, name: str, *, keeps: bool) -> None:
    """Say whose the encodings are from now on, and whether those that are there are of use."""
    if not keeps:
        db.execute("DELETE FROM encodings")
    facts.put(db, "encoder", name)


def remove_pictures(db: Connection, first: int, last: int) -> None:
    for table in ("pictures", "jpegs", "vectors", "encodings"):
        db.execute(f"DELETE FROM {table} WHERE id BETWEEN ? AND ?", (first, last))


def cut(db: Connection, time: float) -> None:
    """Remove what begins with the frame at this time. Events that were passed on stay."""
    start = time - SLACK
    (first,) = db.execute("SELECT min(id) FROM pictures WHERE t0 >= ?", (start,)).fetchone()
    if first is not None:
        remove_pictures(db, first, 2**62)
    end_picture(db, time)
    later = (time + SLACK,)  # as the words of that time come before its frame
    db.execute("DELETE FROM words_index WHERE rowid IN (SELECT id FROM words WHERE t > ?)", later)
    db.execute("DELETE FROM word_vectors WHERE id IN (SELECT id FROM words WHERE t > ?)", later)
    db.execute("DELETE FROM words WHERE t > ?", later)
    db.execute("DELETE FROM events WHERE t0 >= ? AND NOT told", (start,))
    db.execute("DELETE FROM clocks WHERE t >= ?", (start,))
    coverage.cut(db, time)
    object_writer.cut(db, time)
