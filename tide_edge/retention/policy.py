"""What a retention policy is, and the steps that several share."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tide_edge.errors import InputError, real_number, whole_number
from tide_edge.retention.ledger import Ledger
from tide_edge.units import Mask


@dataclass
class Policy(ABC):
    """Decides which cells stay. Its fields are its options; numbers may not be negative.

    Room is made when a unit would pass `high`, by trimming to `low`. A watermark up to 1 is a
    share, of the budget for `high` and of `high` for `low`; above 1 it is a number of cells.
    """

    evicts: ClassVar[bool] = True
    reads_scores: ClassVar[bool] = True  # if not, `eval` tries only one signal with it

    high: float = 1.0
    low: float = 1.0

    def __post_init__(self) -> None:
        for option in fields(self):
            what, value = f"the policy option {option.name}", getattr(self, option.name)
            if option.type in (int, "int"):
                whole_number(what, value, 0)
            elif option.type in (float, "float"):
                real_number(what, value, 0, 2**30)

    @abstractmethod
    def keep(self, ledger: Ledger, room: int) -> Mask:
        """Return a flag for each of `ledger.cells`, with at most `room` set. Mutates nothing."""

    def recent_cells(self, ledger: Ledger, room: int) -> Mask:
        """Flag the cells that are kept for being recent. They get pages apart from the history."""
        return np.ones(len(ledger), bool)

    def watermarks(self, budget: int) -> tuple[int, int]:
        """Return the high and the low mark in cells."""
        high = cells_of(self.high, budget)
        low = cells_of(self.low, high)
        if not low <= high <= budget:
            raise InputError(
                f"the watermarks must keep low <= high <= budget, not {low}, {high} and {budget}"
            )
        return high, low


def cells_of(amount: float, whole: int) -> int:
    """Read an option that is a share of `whole` up to 1, and a number of cells above."""
    return round(amount * whole if amount <= 1 else amount)


def first_that_fit(sizes: ArrayLike, room: int) -> Mask:
    return np.cumsum(sizes) <= room


def last_that_fit(sizes: NDArray[np.intp] | Mask, room: int) -> Mask:
    return first_that_fit(sizes[::-1], room)[::-1]


def best_by_bucket(
    times: NDArray[np.float64],
    scores: ArrayLike,
    sizes: NDArray[np.intp],
    *,
    start: float,
    room: int,
    buckets: int,
) -> Mask:
    """Choose items as DeltaS does, the earlier winning a tie.

    The time from `start` to the last item is cut into equal buckets. Each fills an equal quota of
    `room` with its highest scores, and what is left over goes to the best that remain.
    """
    chosen = np.zeros(len(times), bool)
    if not len(times):
        return chosen
    buckets = max(1, buckets)
    order = np.argsort(-np.asarray(scores), kind="stable")
    elapsed = (times[order] - start) / max(times.max() - start, 1e-9)
    bucket_of = np.minimum((elapsed * buckets).astype(int), buckets - 1)
    for bucket in np.unique(bucket_of):
        members = order[bucket_of == bucket]
        chosen[members] = first_that_fit(sizes[members], room // buckets)
    others = order[~chosen[order]]
    chosen[others] = first_that_fit(sizes[others], room - int(sizes[chosen].sum()))
    return chosen
