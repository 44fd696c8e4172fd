"""Reads a stretch of the archive, a little at a time, so that memory stays flat."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from time import time as unix_now

import numpy as np

from tide_edge.archive import blobs, coverage, facts
from tide_edge.archive.blobs import Entries
from tide_edge.archive.calendar import Calendar
from tide_edge.archive.curtain import Curtain, painted
from tide_edge.archive.events import Occurrence
from tide_edge.archive.keywords import words_of
from tide_edge.events import GapEvent
from tide_edge.support.times import SLACK, STALL
from tide_edge.units import Floats, Picture, Words

_BATCH, _WORDS_AT_ONCE = 512, 4096  # rows
_MOST_TERMS = 32
_SECONDS_A_LETTER = 0.07  # of speech; only the start of an utterance is known


@dataclass(frozen=True)
class Still:
    """An archived picture. Nothing changed from `t0` until `t1`."""

    id: int
    t0: float
    t1: float


@dataclass(frozen=True)
class Reader(Calendar):
    """Only what lies from `start` until before `end` is seen."""

    start: float = -math.inf
    end: float = math.inf
    unwritten: tuple[GapEvent, ...] = ()  # gaps that the table lacks, as when the disk is full
    has_encodings: bool = True  # false if another model made them
    curtain: Curtain = dataclasses.field(default_factory=Curtain)

    def within(self, start: float, end: float) -> "Reader":
        return dataclasses.replace(self, start=max(self.start, start), end=min(self.end, end))

    # Pictures.

    def first(self) -> Still | None:
        showing = self.at(self.start)
        if showing and showing.t1 > self.start + SLACK:
            return showing
        return self._still("t0 >= ? AND t0 < ? ORDER BY t0", *self._bounds)

    def last(self) -> Still | None:
        still = self._still("t0 < ? ORDER BY t0 DESC", self.end - SLACK)
        return still if still and still.t1 > self.start + SLACK else None

    def at(self, time: float) -> Still | None:
        """Return the last picture that had begun by then."""
        return self._still("t0 <= ? ORDER BY t0 DESC", min(time + SLACK, self.end - SLACK))

    def gap_at(self, time: float) -> GapEvent | None:
        """Return the gap that leaves this time without a picture, if there is one."""
        moment = dataclasses.replace(self, start=time, end=time + 2 * SLACK)
        gaps = moment.gaps()
        return next(iter(coverage.blind(gaps) if gaps and moment.first() else gaps), None)

    def still(self, picture: int) -> Still:
        """If the picture has been thinned away since it was found, return the next."""
        return self._still("id >= ? ORDER BY id", int(picture)) or Still(0, self.start, self.start)

    def uncut(self, ids: Sequence[int], novelty: float) -> tuple[int, int]:
        """Of a first, a middle and a last id, move the outer two in past any picture so novel."""
        first, middle, last = ids
        query = "SELECT {}(id) FROM pictures WHERE id > ? AND id <= ? AND novelty >= ?"
        before = self.database.value(query.format("max"), first, middle, novelty)
        after = self.database.value(query.format("min"), middle, last, novelty)
        return before or first, after - 1 if after else last

    def share_as_novel_as(self, novelty: float) -> float:
        """Return the share of the pictures, after the first, that differ so much from the last."""
        first, last = self.first(), self.last()
        query = "SELECT avg(novelty >= ?) FROM pictures WHERE id > ? AND id <= ?"
        return float(
            (first and last and self.database.value(query, novelty, first.id, last.id)) or 0
        )

    def stills(self) -> Iterator[Still]:
        for first, last in self._batches():
            query = "SELECT id, t0, t1 FROM pictures WHERE id BETWEEN ? AND ?"
            yield from (self._clipped(*row) for row in self.database.rows(query, first, last))

    def jpeg(self, still: Still) -> bytes:
        query = "SELECT jpeg FROM jpegs WHERE id >= ? ORDER BY id LIMIT 1"
        jpeg = bytes(self.database.value(query, still.id) or b"")
        return painted(jpeg, self.curtain.masks) if self.curtain.is_before(still.id) else jpeg

    def encoding(self, still: Still) -> Picture | None:
        if not self.has_encodings or self.curtain.is_before(still.id):
            return None
        query = "SELECT columns, scales, levels FROM encodings WHERE id = ?"
        for columns, scales, levels in self.database.rows(query, still.id):
            return Picture(still.id, (still.t0, still.t0), blobs.rows_of(scales, levels), columns)
        return None

    def encoded(self, first: int, last: int) -> list[int]:
        """Return the ids, from `first` to `last`, of the pictures that have an encoding."""
        query = "SELECT id FROM encodings WHERE id BETWEEN ? AND ?"
        rows = self.database.rows(query, int(first), int(last)) if self.has_encodings else ()
        return [picture for (picture,) in rows if not self.curtain.is_before(picture)]

    def encoder(self) -> str | None:
        """Return whose the encodings are. An archive that began in format 1 may not say."""
        return facts.get(self.database, "encoder")

    def most_novel(self, count: int, among: int) -> list[Still]:
        """Return the newest picture, and of the last so many those that differ most, in order."""
        query = """SELECT id, t0, t1 FROM (
            SELECT * FROM pictures WHERE id <= ?1 ORDER BY id DESC LIMIT ?2)
            ORDER BY id = ?1 DESC, novelty DESC LIMIT ?3"""
        rows = self.database.rows(query, last.id, among, count) if (last := self.last()) else []
        return [Still(*row) for row in sorted(rows)]

    # Vectors.

    def entries(self) -> Iterator[Entries]:
        """SQLite joins each batch into one blob, which is twice as fast as reading rows."""
        query = """SELECT CAST(group_concat(entry, '') AS BLOB), count(*)
            FROM vectors WHERE id BETWEEN ? AND ?"""
        for first, last in self._batches():
            joined, count = self.database.rows(query, first, last)[0]
            if count:
                yield blobs.entries_of(joined, count)

    def vectors(self, pictures: Sequence[int]) -> Floats:
        query = "SELECT entry FROM vectors WHERE id >= ? ORDER BY id LIMIT 1"
        found = [self.database.value(query, int(picture)) or b"" for picture in pictures]
        return blobs.vectors_of(blobs.entries_of(b"".join(found), len(found)))

    def is_indexed(self) -> bool:
        """Whether the first and the last picture have vectors, which need the index model."""
        ends = [still.id for still in (self.first(), self.last()) if still]
        query = "SELECT 1 FROM vectors WHERE id = ?"
        return bool(ends) and all(self.database.value(query, picture) for picture in ends)

    # Words and events.

    def words(self, *, backwards: bool = False) -> Iterator[Words]:
        sign, order = ("<", "DESC") if backwards else (">", "ASC")
        query = f"""SELECT t, id, text, spoken FROM words
            WHERE (t, id) {sign} (?, ?) AND t >= ? AND t < ?
            ORDER BY t {order}, id {order} LIMIT ?"""
        place = (self._bounds[backwards], 0)
        while rows := self.database.rows(query, *place, *self._bounds, _BATCH):
            yield from (Words(time, text, bool(spoken)) for time, _, text, spoken in rows)
            place = rows[-1][:2]

    def words_with_ids(self, ids: Sequence[int]) -> list[tuple[int, Words]]:
        query = f"SELECT id, t, text, spoken FROM words WHERE id IN ({','.join('?' * len(ids))})"
        rows = self.database.rows(query, *ids) if ids else []
        return [(key, Words(time, text, bool(spoken))) for key, time, text, spoken in rows]

    def word_entries(self) -> Iterator[Entries]:
        """Yield the sentence model's vectors of the words, many at a time."""
        query = "SELECT min(id), max(id) FROM words WHERE t >= ? AND t < ?"
        first, last = self.database.rows(query, *self._bounds)[0]
        query = """SELECT CAST(group_concat(entry, '') AS BLOB), count(*)
            FROM word_vectors WHERE id BETWEEN ? AND ?"""
        for start in range(first, last + 1, _WORDS_AT_ONCE) if first else ():
            joined, count = self.database.rows(query, start, start + _WORDS_AT_ONCE - 1)[0]
            if count:
                times = (entries := blobs.entries_of(joined, count))["t0"]
                yield entries[(times >= self._bounds[0]) & (times < self._bounds[1])]

    def words_without_vectors(self, limit: int) -> list[Words]:
        """Return the newest so many. Vectors are made in the order of the ids."""
        query = """SELECT t, text, spoken FROM words
            WHERE id > (SELECT coalesce(max(id), 0) FROM word_vectors) AND +t >= ? AND +t < ?
            ORDER BY id DESC LIMIT ?"""
        rows = self.database.rows(query, *self._bounds, limit)
        return [Words(time, text, bool(spoken)) for time, text, spoken in rows]

    def count_saying(self, term: str = "") -> int:
        """Count the sentences of the whole record that hold a term, or all."""
        if phrase := _phrase(term):
            return int(self.database.value("SELECT count(*) FROM words_index(?)", phrase))
        return int(self.database.value("SELECT max(id) FROM words") or 0)

    def end_of(self, words: Words) -> float:
        """Estimate when the words ended."""
        following = self.database.value("SELECT min(t) FROM words WHERE t > ?", words.time)
        spoken = words.time + max(1.0, _SECONDS_A_LETTER * len(words.text))
        return round(min(spoken, math.inf if following is None else following), 3)

    def saying(self, terms: Sequence[str], limit: int) -> list[tuple[Words, int]]:
        """Return words that hold any of the terms, best first, and how many of them each holds."""
        quoted = list(filter(None, map(_phrase, terms)))[:_MOST_TERMS]
        first, last = (next(self.words(backwards=back), None) for back in (False, True))
        if not (quoted and first and last):
            return []
        holds = " + ".join(
            ["(id IN (SELECT rowid FROM words_index(?) WHERE rowid = id))"] * len(quoted)
        )
        rows = self.database.rows(
            f"""SELECT t, text, spoken, {holds} FROM (
                SELECT id, t, words.text, spoken FROM words_index(?) JOIN words
                ON id = words_index.rowid WHERE t BETWEEN ? AND ?
                ORDER BY bm25(words_index), t LIMIT ?)""",
            *quoted,
            " OR ".join(quoted),
            *(first.time, last.time, limit),
        )
        return [(Words(time, text, bool(spoken)), held) for time, text, spoken, held in rows]

    def occurrences(self, limit: int) -> list[Occurrence]:
        """Return the last so many that began in the period or lasted into it, in order."""
        query = """SELECT t0, condition, confidence, t1, description, nullif(object, 0) FROM events
            WHERE coalesce(t1, ?1) >= ?1 AND t0 < ?2 ORDER BY t0 DESC, id DESC LIMIT ?3"""
        return [Occurrence(*row) for row in self.database.rows(query, *self._bounds, limit)][::-1]

    def occurring(self) -> set[str]:
        """Return the conditions that hold of the whole picture."""
        rows = self.database.rows("SELECT condition FROM events WHERE t1 IS NULL AND NOT object")
        return {condition for (condition,) in rows}

    # Time.

    def gaps(self) -> list[GapEvent]:
        """Return the gaps that touch the period, whole and in order.

        If it was asked to start before a live source's record does, that time is a gap too.
        """
        start, end = self.start + SLACK, self.end - SLACK
        query = "SELECT t0, t1, cause FROM coverage WHERE cause NOT NULL AND t1 > ? AND t0 < ?"
        gaps = [GapEvent(*row) for row in self.database.rows(query, start, end)]
        gaps += (gap for gap in self.unwritten if gap.t1 > start and gap.t0 < end)
        opening = self.opening() if math.isfinite(self.start) else None
        if opening and self.start < opening[0] - STALL:
            gaps.append(GapEvent(round(self.start, 3), opening[0], "server down"))
        return coverage.joined(gaps)

    def outage(self) -> GapEvent | None:
        """Return the gap in which the record ends, if it does."""
        whole = dataclasses.replace(self, start=-math.inf)
        if (span := whole.span()) is None:
            return None
        gaps = coverage.blind(whole.within(span[1] - 3 * SLACK, math.inf).gaps())
        return gaps[-1] if gaps else None

    def unattended(self, patience: float) -> "Reader":
        """Return a view of a camera's record, in which the time since it ends is a gap."""
        span, now = self.span(), self.time_at(unix_now())
        if span is None or now is None or now < span[1] + patience:
            return self
        gap = GapEvent(span[1], round(now, 3), "server down")
        return dataclasses.replace(self, unwritten=(*self.unwritten, gap))

    def span(self) -> tuple[float, float] | None:
        """Return when the record begins and ends within the period, with its gaps."""
        spans = self.database.rows(
            """SELECT (SELECT min(t0) FROM coverage), t1 FROM coverage ORDER BY t0 DESC LIMIT 1"""
        )
        spans += [(gap.t0, gap.t1) for gap in self.unwritten]
        spans = [(max(t0, self.start), min(t1, self.end)) for t0, t1 in spans]
        spans = [(t0, t1) for t0, t1 in spans if t0 < t1] + list(filter(None, [self.extent()]))
        return (min(spans)[0], max(t1 for _, t1 in spans)) if spans else None

    def extent(self) -> tuple[float, float] | None:
        """Return when the first picture or words began and the last ended, if there are any."""
        spans = [(still.t0, still.t1) for still in (self.first(), self.last()) if still]
        for backwards in (False, True):
            if words := next(self.words(backwards=backwards), None):
                spans.append((words.time, self.end_of(words)))
        return (min(spans)[0], max(t1 for _, t1 in spans)) if spans else None

    @property
    def _bounds(self) -> tuple[float, float]:
        return self.start - SLACK, self.end - SLACK

    def _still(self, condition: str, *values: object) -> Still | None:
        query = f"SELECT id, t0, t1 FROM pictures WHERE {condition} LIMIT 1"
        return next((self._clipped(*row) for row in self.database.rows(query, *values)), None)

    def _clipped(self, picture: int, t0: float, t1: float) -> Still:
        return Still(picture, float(np.clip(t0, self.start, t1)), min(t1, self.end))

    def _batches(self) -> Iterator[tuple[int, int]]:
        first, last = self.first(), self.last()
        picture = first.id if first else None
        while last and picture is not None and picture <= last.id:
            yield picture, min(picture + _BATCH - 1, last.id)
            query = "SELECT min(id) FROM pictures WHERE id >= ?"
            picture = self.database.value(query, picture + _BATCH)


def _phrase(term: str) -> str:
    """Quote a term for the full-text index, so that it is never an operator."""
    words = " ".join(words_of(blobs.indexable(term)))
    return words and f'"{words}"'
