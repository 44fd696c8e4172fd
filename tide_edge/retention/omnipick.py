"""OmniPick, from OmniTide (arXiv 2609.34653): retention by structure, with no attention scores."""

from dataclasses import dataclass

import numpy as np

from tide_edge.retention.ledger import Ledger, Units
from tide_edge.retention.policy import Policy, first_that_fit, last_that_fit
from tide_edge.units import Kind, Mask


@dataclass
class OmniPick(Policy):
    """Recent units stay whole; older ones shrink to their framing and a prefix of each span.

    Departure: a unit that would keep nothing but its framing is dropped.
    """

    reads_scores = False

    low: float = 0.72  # the paper's 1,800 of 2,500
    recent: int = 4  # units
    image: int = 8  # cells kept of each older image or slice
    audio: int = 4  # cells kept of each older audio span
    text: int = 512  # cells, for all older text together

    def keep(self, ledger: Ledger, room: int) -> Mask:
        units = ledger.units()
        recent = self.recent_cells(ledger, room)
        words = (ledger.cells["kind"] == Kind.TEXT) & ~recent
        words &= first_that_fit(words, self.text)
        kept = recent | self._framed(ledger, units, words | self._prefixes(ledger, units))

        sizes = units.count(kept)
        untouched = units.whole & (sizes == units.cells)
        first_to_go = np.argsort(
            untouched.astype(int) + units.count(recent).astype(bool), kind="stable"
        )
        stays = np.empty(len(units), bool)
        stays[first_to_go] = last_that_fit(sizes[first_to_go], room)
        return kept & stays[units.of_cell]

    def recent_cells(self, ledger: Ledger, room: int) -> Mask:
        units = ledger.units()
        return units.of_cell >= len(units) - self.recent

    def _prefixes(self, ledger: Ledger, units: Units) -> Mask:
        kind, rank = ledger.cells["kind"], ledger.cells["rank"]
        is_sliced = units.count(kind == Kind.SLICE)[units.of_cell] > 0
        overview = (kind == Kind.IMAGE) & is_sliced
        picture = np.isin(kind, (Kind.IMAGE, Kind.SLICE)) & (rank < self.image)
        sound = (kind == Kind.AUDIO) & (rank < self.audio)
        return np.asarray(overview | picture | sound)

    @staticmethod
    def _framed(ledger: Ledger, units: Units, content: Mask) -> Mask:
        """Add the boundary cells of each unit that has some `content`."""
        has_content = units.count(content)[units.of_cell] > 0
        return np.asarray(content | (has_content & (ledger.cells["kind"] == Kind.BOUNDARY)))
