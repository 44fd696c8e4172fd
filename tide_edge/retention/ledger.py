"""The record of every live cell of the stream, oldest first. It holds no tensor."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tide_edge.events import Kept
from tide_edge.units import Ints, Mask, State, Unit

CELL = np.dtype(
    [
        ("id", np.int32),  # in the native cache
        ("unit", np.int64),  # serial number
        ("span", np.int32),  # within the unit
        ("kind", np.uint8),
        ("rank", np.int32),  # within the span, as it arrived
        ("columns", np.int32),  # of its image's grid under M-RoPE, else 0
        ("stacked", np.bool_),  # it shares its position with the rest of its span
        ("tick", np.int32),  # when its span begins within the unit, if placed by time
        ("period", np.int32),  # the ticks of its unit if placed by time, else 0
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

    def __init__(self, prefix: int = 0, first: int | None = None) -> None:
        self.prefix = prefix  # cells
        self._first = prefix if first is None else first  # position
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
        return _place(self.cells if mask is None else self.cells[mask], self._first)

    def positions_after(self, unit: Unit) -> Ints:
        """Return (t, y, x) of the cells of a unit that came next."""
        return _place(_joined(self.cells, self._describe(unit)), self._first)[len(self) :]

    def add(self, unit: Unit, ids: Ints) -> int:
        """Record a unit, with scores of zero, and return its serial number."""
        cells = self._describe(unit)
        cells["id"] = ids
        serial = self.arrived
        self.start = self.start if serial else unit.t0
        self.cells = _joined(self.cells, cells)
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

    def state(self) -> State:
        return {
            "cells": {name: self.cells[name] for name in CELL.names or ()},
            "units": [[serial, *vars(record).values()] for serial, record in self._records.items()],
            "arrived": self.arrived,
            "start": self.start,
        }

    def restore(self, state: State) -> None:
        self.cells = np.zeros(len(state["cells"]["id"]()), CELL)
        for name in CELL.names or ():
            self.cells[name] = state["cells"][name]()
        self._records = {serial: _Record(*record) for serial, *record in state["units"]}
        self.arrived, self.start = int(state["arrived"]), float(state["start"])
        if np.unique(self.cells["unit"]).tolist() != list(self._records):
            raise ValueError("the ledger's units are not those of its cells")

    def _describe(self, unit: Unit) -> Cells:
        spans, sizes = np.zeros(len(unit.spans), CELL), [len(span) for span in unit.spans]
        spans["unit"], spans["time"], spans["span"] = self.arrived, unit.t0, range(len(spans))
        for name in ("kind", "columns", "stacked", "tick", "period"):
            spans[name] = [getattr(span, name) or 0 for span in unit.spans]
        cells = spans.repeat(sizes)
        cells["rank"] = np.concatenate([np.arange(size) for size in sizes])
        return cells


def _joined(first: Cells, second: Cells) -> Cells:
    """As bytes, which is many times faster than field by field."""
    return np.concatenate([first.view(np.uint8), second.view(np.uint8)]).view(CELL)


def _place(cells: Cells, first: int) -> Ints:
    """Return the cells' positions. They come in steps, each starting past the furthest before it.

    A plain cell is a step, and so is a stacked span. So is a grid, whose cells share one t and keep
    their row and column. A run of spans that are placed by time is one step too: there t counts the
    ticks of the units that survive, a grid's rows and columns count from the start of the run, and
    sound advances all three axes, a tick for each cell.
    """
    if not len(cells):
        return np.empty((0, 3), np.int32)
    in_grid, is_timed = cells["columns"] > 0, cells["period"] > 0
    same_unit = np.concatenate([[False], np.diff(cells["unit"]) == 0])
    same_span = same_unit & (cells["span"] == np.roll(cells["span"], 1))
    in_run = is_timed & np.concatenate([[False], is_timed[:-1]])
    opens_step = ~(in_run | (same_span & (in_grid | cells["stacked"])))
    step, firsts = np.cumsum(opens_step) - 1, np.flatnonzero(opens_step)

    elapsed = np.cumsum(np.roll(cells["period"], 1) * (in_run & ~same_unit))
    t = is_timed * (elapsed - elapsed[firsts][step] + cells["tick"] + cells["rank"] * ~in_grid)
    row, column = np.divmod(cells["rank"], np.maximum(cells["columns"], 1))
    offsets = np.stack([t, np.where(in_grid, row, t), np.where(in_grid, column, t)], axis=1)
    extents = np.maximum.reduceat(offsets.max(axis=1), firsts) + 1
    return np.asarray((first + np.cumsum(extents) - extents)[step, None] + offsets, np.int32)
