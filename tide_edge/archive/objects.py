"""Reads the archive's objects, with their crops and vectors."""

import dataclasses
import functools
import json
import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tide_edge.archive import blobs, coverage, facts
from tide_edge.archive.reader import Reader
from tide_edge.errors import InputError, check_text
from tide_edge.events import ObjectEvent, parsed
from tide_edge.perception.objects import boxes
from tide_edge.perception.objects.classes import KINDS
from tide_edge.perception.objects.names import subject_of
from tide_edge.perception.objects.paths import row_at
from tide_edge.perception.objects.targets import Remembered
from tide_edge.support.areas import Size
from tide_edge.support.times import SLACK
from tide_edge.units import Floats, Ints, Pixels

LABELS, DIRECTIONS = tuple(KINDS), ("", "left", "right", "towards", "away")
# An object in a table. `label` and `direction` are places in those lists. If it `is_open`, it is
# still in view. It stood still for at most `rest` seconds, from `rest_t0` on.
_TIMES = [(name, "f8") for name in ("t0", "t1", "rest", "rest_t0")]
ROW = np.dtype(
    [("id", "i8"), *_TIMES, ("label", "u1"), ("direction", "u1"), ("moved", "?"), ("is_open", "?")]
)
Table = NDArray[Any]

_BATCH = 512  # rows
_COLUMNS = "id, label, t0, t1, moved, direction, zones, path"
_FRESH = 1.2  # seconds
_UNFOLLOWED = 2.0  # seconds, which a period may have and still count as followed
_quoted = functools.lru_cache(256)(json.dumps)


def labels_named(text: str) -> tuple[str, ...]:
    """Return the classes that a word such as "people" or "vehicle" stands for."""
    if (subject := subject_of(check_text("the label", text))) and subject.sure:
        return subject.sure
    raise InputError(
        f"{text[:80]!r} is no class of object; search finds a description. "
        f"The classes are {', '.join(KINDS)}, vehicle and animal"
    )


@dataclass(frozen=True)
class Objects:
    """Those that were in view in a reader's period. Each is given whole."""

    reader: Reader

    def ids(self, labels: Collection[str] = ()) -> list[int]:
        """Return them in the order in which they were found."""
        among = f"AND label IN ({','.join('?' * len(labels))})" * bool(labels)
        query = f"SELECT group_concat(id) FROM objects WHERE t1 > ? AND t0 < ? {among}"
        reader = self.reader
        joined = reader.database.value(query, reader.start + SLACK, reader.end - SLACK, *labels)
        return sorted(map(int, joined.split(","))) if joined else []

    def all(self, labels: Collection[str] = ()) -> Iterator[ObjectEvent]:
        return self.with_ids(self.ids(labels))

    def with_ids(self, ids: Sequence[int]) -> Iterator[ObjectEvent]:
        for batch in self._rows(f"SELECT {_COLUMNS} FROM objects", ids):
            yield from map(_event_of, batch)

    def as_json(self, ids: Sequence[int]) -> Iterator[str]:
        """Yield their records as lines of JSON, many at a time. No path is parsed for that."""
        for batch in self._rows(f"SELECT {_COLUMNS} FROM objects", ids):
            yield "".join(
                f'{{"event": "object", "id": {key}, "label": {_quoted(label)}, "t0": {t0}, '
                f'"t1": {t1}, "moved": {_quoted(bool(moved))}, "direction": {_quoted(direction)}, '
                f'"zones": {zones}, "path": {path}}}\n'
                for key, label, t0, t1, moved, direction, zones, path in batch
            )

    def table(self, labels: Collection[str], zone: str | None = None) -> Table:
        """Return them in the order in which they came, without their paths.

        SQLite joins each column into one text. Row by row, it would give up Python's lock for each
        of a week's objects, and then wait for it behind busy threads.
        """
        which = (
            f"t1 > ? AND t0 < ? AND label IN ({','.join('?' * len(labels))}) AND instr(zones, ?)"
        )
        bounds = self.reader.start + SLACK, self.reader.end - SLACK
        return self._table(which, *bounds, *labels, json.dumps(zone) if zone else "[")

    def table_at(self, time: float, labels: Collection[str]) -> Table:
        ids = [one.id for one in self.at(time) if one.label in labels]
        return self._table(f"id IN ({','.join('?' * len(ids))})", *ids)

    def at(self, time: float) -> list[ObjectEvent]:
        """Those in view are written once a tick, and stand for the moment after that."""
        written = self.written_at()
        time = written if written < time <= written + _FRESH else time
        moment = dataclasses.replace(self.reader, start=time, end=time + 2 * SLACK)
        query = "SELECT id FROM objects WHERE state = 'still' AND label != 'person' AND t0 <= ?"
        parked = (key for (key,) in self.reader.database.rows(query, time))  # which may be hidden
        return list(self.with_ids(sorted({*Objects(moment).ids(), *parked})))

    def written_at(self) -> float:
        """Return the time as of which those in view were last written."""
        return float(facts.get(self.reader.database, "objects") or -math.inf)

    def sizes(self, ids: Sequence[int]) -> dict[int, Size]:
        """Return for each the height and width of the source, in whose pixels its path is."""
        rows = self._rows("SELECT id, height, width FROM objects", ids)
        return {key: (height, width) for batch in rows for key, height, width in batch}

    def time_of_crop(self, object_id: int) -> float | None:
        rows = self.reader.database.rows("SELECT t FROM crops WHERE id = ?", object_id)
        return next((float(time) for (time,) in rows), None)

    def crop(self, object_id: int) -> bytes | None:
        """Return its best picture as a JPEG, unless that has been thinned away."""
        query = "SELECT jpeg, place, height, width FROM crops JOIN objects USING (id) WHERE id = ?"
        for jpeg, place, *size in self.reader.database.rows(query, object_id):
            if not (masks := self.reader.curtain.masks).areas:
                return bytes(jpeg)
            # A mask may have been added since.
            part = np.divide(parsed(place), size[::-1] * 2).tolist()
            return blobs.jpeg_of(masks.paint_part(blobs.pixels_of(jpeg), part, (size[0], size[1])))
        return None

    def scores(self, vector: Floats, labels: Collection[str] = ()) -> tuple[Ints, Floats]:
        """Return the ids of those that have a vector, and its cosine with this one."""
        ids, values = [np.empty(0, np.int64)], [np.empty(0, np.float32)]
        query = "SELECT CAST(group_concat(entry, '') AS BLOB), count(*) FROM crop_vectors"
        for ((joined, count),) in self._rows(query, self.ids(labels)):
            if count:
                ids.append((entries := blobs.entries_of(joined, count))["id"].copy())
                values.append(blobs.cosines(entries, vector))
        return np.concatenate(ids), np.concatenate(values)

    def vector(self, object_id: int) -> Floats | None:
        entry = self.reader.database.value("SELECT entry FROM crop_vectors WHERE id = ?", object_id)
        return blobs.vectors_of(blobs.entries_of(entry, 1))[0] if entry else None

    def were_followed(self) -> bool:
        """Whether all that was watched of the period was searched for objects."""
        reader = self.reader
        if (span := reader.span()) is None:
            return False
        # The end of the last words is an estimate, which may lie past that of the stream.
        ended = reader.database.value("SELECT t1 FROM coverage ORDER BY t0 DESC LIMIT 1") or span[1]
        span = span[0], span[1] if reader.unwritten else max(span[0], min(span[1], ended))
        query = "SELECT t0, t1 FROM followed WHERE t1 > ? AND t0 < ?"
        known = reader.database.rows(query, *span)
        known += [(gap.t0, gap.t1) for gap in coverage.blind(reader.gaps())]
        reached, missed = span[0], 0.0
        for t0, t1 in (*sorted(known), (span[1], math.inf)):
            missed, reached = missed + max(0.0, t0 - reached), max(reached, t1)
        return missed <= min(_UNFOLLOWED, (span[1] - span[0]) / 2)

    def next_id(self) -> int:
        return int(self.reader.database.value("SELECT max(id) FROM objects") or 0) + 1

    def left_in_view(self) -> list[Remembered]:
        query = f"SELECT {_COLUMNS}, height, width, state FROM objects WHERE state NOT NULL"
        found = []
        for *row, height, width, state in self.reader.database.rows(query):
            event = _event_of(row)
            found.append(Remembered(event, (height, width), self._bare(event), state == "still"))
        return found

    def _table(self, which: str, *values: object) -> Table:
        label = " ".join(f"WHEN '{name}' THEN {code}" for code, name in enumerate(LABELS))
        direction = " ".join(f"WHEN '{name}' THEN {code}" for code, name in enumerate(DIRECTIONS))
        codes = [f"CASE label {label} END", f"CASE direction {direction} ELSE 0 END"]
        codes += ["moved", "state NOT NULL"]
        thousandths = ("t0", "t1", "rest", "rest_t0 - t0")
        columns = ["id", " + ".join(f"(({code}) << {8 * n})" for n, code in enumerate(codes))]
        columns += (f"CAST(({one}) * 1000 + 0.5 AS INTEGER)" for one in thousandths)
        query = f"SELECT {', '.join(f'group_concat({one})' for one in columns)} FROM objects"
        texts = self.reader.database.rows(f"{query} WHERE {which}", *values)[0]
        ids, packed, t0, t1, rest, late = (np.fromstring(one or "", int, sep=",") for one in texts)
        table = np.empty(len(ids), ROW)
        table["id"], table["t0"], table["t1"] = ids, t0 / 1000, t1 / 1000
        table["rest"], table["rest_t0"] = rest / 1000, (t0 + late) / 1000
        for place, name in enumerate(("label", "direction", "moved", "is_open")):
            table[name] = packed >> 8 * place & 255
        return table[np.lexsort((ids, t0))]

    def _bare(self, event: ObjectEvent) -> Pixels:
        """Return its crop without the surroundings."""
        query = "SELECT t, place, jpeg FROM crops WHERE id = ?"
        for time, place, jpeg in self.reader.database.rows(query, event.id):
            pixels, outer = blobs.pixels_of(jpeg), np.array(parsed(place), np.float32)
            inner = boxes.moved(boxes.from_row(row_at(event.path, time)), -outer[:2])
            scale = max(pixels.shape[:2]) / max(1.0, boxes.sides(outer).max())
            return pixels[boxes.window(inner * scale, pixels.shape[:2])]
        return np.zeros((1, 1, 3), np.uint8)

    def _rows(self, query: str, ids: Sequence[int]) -> Iterator[list[Any]]:
        for first in range(0, len(ids), _BATCH):
            batch = ids[first : first + _BATCH]
            among = ",".join("?" * len(batch))
            yield self.reader.database.rows(f"{query} WHERE id IN ({among}) ORDER BY id", *batch)


def _event_of(row: Sequence[Any]) -> ObjectEvent:
    object_id, label, t0, t1, moved, direction, zones, path = row
    return ObjectEvent(object_id, label, t0, t1, bool(moved), direction, zones, path)
