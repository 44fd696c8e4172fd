"""When a plan's subject was in view or in its state, and which times were watched."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from tide_edge.archive import coverage
from tide_edge.archive.objects import ROW, Table
from tide_edge.archive.reader import Reader, Still
from tide_edge.query.findings import Span
from tide_edge.support.times import SLACK

Times = NDArray[np.float64]
Flags = NDArray[np.bool_]

BLINK = 1.5  # seconds; a shorter absence does not end a spell
_NEAR = 0.5  # seconds from a break in the record, within which something began or ended with it


@dataclass(frozen=True)
class Sightings:
    """Its `rows` are objects, or else appearances in whole pictures, which have only times."""

    rows: Table
    are_objects: bool = False
    stills: Mapping[int, Still] = field(default_factory=dict)  # an appearance's best, by its id
    surest: int | None = None  # the id of the one that fits a description best
    unchecked: int = 0  # rows that only the index vouches for
    unlisted: int = 0  # and appearances that have no row, as there were too many
    doubtful: Sequence[Span] = ()  # near misses, which keep an empty search from being a no
    is_missing: bool = False  # the thing whose state is asked about was not found
    is_pieced: bool = False  # some were joined, where the tracker had lost them
    besides: Sequence[tuple[str, int]] = ()

    @classmethod
    def of_pictures(cls, found: Iterable[tuple[float, float, Still]]) -> "Sightings":
        seen = sorted(found, key=lambda one: one[0])
        rows = np.zeros(len(seen), ROW)
        rows["id"] = [still.id for *_, still in seen]
        rows["t0"], rows["t1"] = ([one[side] for one in seen] for side in (0, 1))
        return cls(rows, stills={still.id: still for *_, still in seen})


@dataclass(frozen=True)
class Watched:
    """`stretches` has a row for each unbroken part of the record, in and beyond the period."""

    start: float
    end: float
    stretches: Times

    @classmethod
    def of(cls, reader: Reader, whole: Reader) -> "Watched":
        """`whole` reads the same record, without the period's bounds."""
        first, last = whole.span() or (0.0, 0.0)
        start, end = max(first, reader.start), min(last, reader.end)
        gaps = coverage.blind(whole.within(start - BLINK, end + BLINK).gaps())
        starts, ends = [first, *(gap.t1 for gap in gaps)], [*(gap.t0 for gap in gaps), last]
        stretches = np.transpose([np.maximum.accumulate(starts), ends])
        return cls(start, end, stretches[stretches[:, 0] < stretches[:, 1] - SLACK])

    def is_opening(self, times: Times) -> Flags:
        """Return for each time whether watching began then."""
        return _is_near(times, self.stretches[:, 0])

    def is_closing(self, times: Times) -> Flags:
        return _is_near(times, self.stretches[:, 1])

    def spells(self, rows: Table, blink: float = BLINK) -> Times:
        """Return the times within the period at which any of them was seen, as rows of two."""
        rows = rows[np.argsort(rows["t0"], kind="stable")]
        reached = np.maximum.accumulate(rows["t1"])
        begins = np.flatnonzero(rows["t0"] >= np.append(-np.inf, reached[:-1]) + blink)
        ends = reached[np.append(begins[1:], len(rows)) - 1] if len(rows) else []
        return self._cut(np.transpose([rows["t0"][begins], ends]))

    def absences(self, rows: Table) -> Times:
        """Return the times at which none was seen. Only all of a stretch counts however short."""
        edges = np.concatenate([[-np.inf], self.spells(rows).ravel(), [np.inf]]).reshape(-1, 2)
        free = self._cut(edges)
        return free[free[:, 1] - free[:, 0] >= BLINK - SLACK] if len(rows) else free

    def _cut(self, spans: Times) -> Times:
        """Keep the parts that were watched. Precondition: they are in order, and apart."""
        parts = [np.empty((0, 2))]
        for start, end in np.clip(self.stretches, self.start, self.end):
            first = np.searchsorted(spans[:, 1], start, "right")
            parts.append(np.clip(spans[first : np.searchsorted(spans[:, 0], end)], start, end))
        kept = np.concatenate(parts)
        return kept[kept[:, 1] > kept[:, 0]]


def _is_near(times: Times, marks: Times) -> Flags:
    """Precondition: the marks are in order."""
    return np.asarray(
        np.searchsorted(marks, times + _NEAR, "right") > np.searchsorted(marks, times - _NEAR)
    )
