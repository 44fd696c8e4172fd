"""DeltaS (arXiv 2609.27470): keep the cells with the highest score in each stretch of time."""

from dataclasses import dataclass

import numpy as np

from tide_edge.retention.ledger import Ledger
from tide_edge.retention.policy import Policy, best_by_bucket, cells_of
from tide_edge.units import Mask

_PAPER_WINDOW = 1024


@dataclass
class DeltaS(Policy):
    """Sinks and a recent window are protected; the rest compete within buckets of arrival time.

    Departure: the paper's window of 1,024 cells shrinks to a quarter of the room when that is less.
    """

    low: float = 0.9
    sinks: int = 4
    window: float = 0  # cells, or a share of the room; 0 is as above
    buckets: int = 4

    def keep(self, ledger: Ledger, room: int) -> Mask:
        kept = self.recent_cells(ledger, room)
        kept[: min(self.sinks, room)] = True
        rest = ledger.cells[~kept]
        kept[~kept] = best_by_bucket(
            rest["time"],
            rest["score"],
            np.ones(len(rest), np.intp),
            start=ledger.start,
            room=room - int(kept.sum()),
            buckets=self.buckets,
        )
        return kept

    def recent_cells(self, ledger: Ledger, room: int) -> Mask:
        window = cells_of(self.window, room) or min(_PAPER_WINDOW, room // 4)
        return np.arange(len(ledger)) >= len(ledger) - min(window, room - self.sinks)
