"""The record of every live cell of the stream, oldest first. It holds no tensor."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tide_edge.events import Kept
from tide_edge.units import Ints, Mask, Unit

CELL = np.dtype(
    [
        ("id", np.int32),  # in the native cache
        ("unit", np.int64),  # serial number
        ("span", np.int32),  # within the unit
        ("kind", np.uint8),
        ("rank", np.int32),  # within the span, as it arrived
        ("columns", np.int32),  # of its image's grid under M-RoPE, else 0
        ("time", np.float64),  # when its unit began
        ("score", np.float32),  # higher is more worth keeping
    ]
)
Cells = NDArray[Any]


@dataclass
class _Record:
    t0: float
    t1: float
    size: int


@dataclass(frozen=True)
class Units:
    """The surviving units, oldest first, as parallel arrays."""

    of_cell: NDArray[np.intp]  # for each cell, its index here
    cells: NDArray[np.intp]  # how many survive
    whole: Mask
    time: NDArray[np.float64]
    score: NDArray[np.float64]  # mean of the cells'

    def __len__(self) -> int:
        return len(self.cells)

    def count(self, mask: Mask) -> NDArray[np.intp]:
        """Return how many of each unit's cells are in `mask`."""
        return np.bincount(self.of_cell[mask], minlength=len(self))


class Ledger:
    """The system prefix is not listed, so no policy can evict it; positions start after it."""

    def __init__(self, prefix: int = 0) -> None:
        self.prefix = prefix
        self.cells: Cells = np.empty(0, CELL)
        self.arrived = 0  # units ever added, which is also the next one's serial number
        self.start = 0.0  # of the stream
        self._records: dict[int, _Record] = {}

    def __len__(self) -> int:
        return len(self.cells)

    def units(self) -> Units:
        _, first, of_cell, cells = np.unique(
            self.cells["unit"], return_index=True, return_inverse=True, return_counts=True
        )
        whole = cells == np.array([record.size for record in self._records.values()], np.intp)
        score = np.bincount(of_cell, self.cells["score"], len(cells)) / cells
        return Units(of_cell, cells, whole, self.cells["time"][first], score)

    def kept(self) -> list[Kept]:
        units = self.units()
        rows = zip(self._records.values(), units.cells.tolist(), units.whole.tolist(), strict=True)
        return [Kept(record.t0, record.t1, cells, whole) for record, cells, whole in rows]

    def is_whole(self, serial: int) -> bool:
        record = self._records.get(serial)
        return record is not None and np.count_nonzero(self.cells["unit"] == serial) == record.size

    def positions(self, mask: Mask | None = None) -> Ints:
        """Return (t, y, x) of each cell, as they would be if only those in `mask` were kept."""
        return _place(self.cells if mask is None else self.cells[mask], self.prefix)[0]

    def positions_after(self, unit: Unit) -> Ints:
        """Return (t, y, x) of the cells of a unit that came next."""
        return _place(self._describe(unit), _place(self.cells, self.prefix)[1])[0]

    def add(self, unit: Unit, ids: Ints) -> int:
        """Record a unit, with scores of zero, and return its serial number."""
        cells = self._describe(unit)
        cells["id"] = ids
        serial = self.arrived
        self.start = self.start if serial else unit.t0
        self.cells = np.concatenate([self.cells, cells])
        self._records[serial] = _Record(unit.t0, unit.t1, len(cells))
        self.arrived += 1
        return serial

    def set_scores(self, scores: ArrayLike, serial: int | None = None) -> None:
        """Score one unit's cells, or all cells."""
        self.cells["score"][... if serial is None else self.cells["unit"] == serial] = scores

    def set_end(self, serial: int, t1: float) -> None:
        if serial in self._records:
            self._records[serial].t1 = t1

    def keep(self, mask: Mask) -> None:
        self.cells = self.cells[mask]
        serials = np.unique(self.cells["unit"]).tolist()
        self._records = {serial: self._records[serial] for serial in serials}

    def _describe(self, unit: Unit) -> Cells:
        sizes = [len(span) for span in unit.spans]
        cells = np.zeros(sum(sizes), CELL)
        cells["unit"], cells["time"] = self.arrived, unit.t0
        cells["span"] = np.repeat(np.arange(len(sizes)), sizes)
        cells["kind"] = np.repeat([span.kind for span in unit.spans], sizes)
        cells["columns"] = np.repeat([span.columns or 0 for span in unit.spans], sizes)
        cells["rank"] = np.concatenate([np.arange(size) for size in sizes])
        return cells


def _place(cells: Cells, first: int) -> tuple[Ints, int]:
    """Return the cells' positions and the one that comes next.

    A plain cell takes the next position. The cells of a grid share one t and keep their row and
    column, and what follows starts past the furthest of those that survive.
    """
    if not len(cells):
        return np.empty((0, 3), np.int32), first
    in_grid = cells["columns"] > 0
    row, column = np.divmod(cells["rank"] * in_grid, np.maximum(cells["columns"], 1))
    same_span = (np.diff(cells["unit"]) == 0) & (np.diff(cells["span"]) == 0)
    opens_step = np.concatenate([[True], ~(same_span & in_grid[1:])])
    extents = np.maximum.reduceat(np.maximum(row, column), np.flatnonzero(opens_step)) + 1
    ends = first + np.cumsum(extents)
    t = (ends - extents)[np.cumsum(opens_step) - 1]
    return np.stack([t, t + row, t + column], axis=1).astype(np.int32), int(ends[-1])
