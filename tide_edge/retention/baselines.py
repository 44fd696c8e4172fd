"""The policies that the others are measured against."""

from dataclasses import dataclass

import numpy as np

from tide_edge.retention.ledger import Ledger
from tide_edge.retention.policy import Policy, last_that_fit
from tide_edge.units import Mask


@dataclass
class Fifo(Policy):
    """Drops whole units, oldest first."""

    reads_scores = False

    def keep(self, ledger: Ledger, room: int) -> Mask:
        units = ledger.units()
        return last_that_fit(units.cells, room)[units.of_cell]


@dataclass
class Window(Policy):
    """Keeps the newest cells, wherever that cuts a unit."""

    reads_scores = False

    def keep(self, ledger: Ledger, room: int) -> Mask:
        return np.arange(len(ledger)) >= len(ledger) - room


@dataclass
class Sinks(Policy):
    """StreamingLLM (arXiv 2309.17453): the stream's first cells and its newest."""

    reads_scores = False

    sinks: int = 4

    def keep(self, ledger: Ledger, room: int) -> Mask:
        sinks, index = min(self.sinks, room), np.arange(len(ledger))
        return (index < sinks) | (index >= len(ledger) - (room - sinks))


@dataclass
class Full(Policy):
    """Keeps everything, so the stream ends when the budget is used up."""

    reads_scores = False
    evicts = False

    def keep(self, ledger: Ledger, room: int) -> Mask:
        return np.ones(len(ledger), bool)
