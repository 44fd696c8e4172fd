"""Our policy: OmniPick's units and modality budgets, with DeltaS choosing what stays whole."""

from dataclasses import dataclass

import numpy as np

from tide_edge.retention.ledger import Ledger, Units
from tide_edge.retention.omnipick import OmniPick
from tide_edge.retention.policy import best_by_bucket, last_that_fit
from tide_edge.units import Kind, Mask


@dataclass
class Tide(OmniPick):
    """The room goes, in this order, to recent units, older text, whole older units and prefixes.

    Text is kept newest first, so that old words never shut out new ones. It is promised `text`
    cells, up to half of what the recent units leave, and also gets all that pictures do not need.
    So it gives way a unit at a time. Prefixes, if asked for, are promised a quarter of the rest.
    """

    reads_scores = True

    low: float = 0.9
    image: int = 0
    audio: int = 0
    buckets: int = 4

    def keep(self, ledger: Ledger, room: int) -> Mask:
        units, kind = ledger.units(), ledger.cells["kind"]
        kept = self.recent_cells(ledger, room)

        def left() -> int:
            return room - int(kept.sum())

        # Words carry their own time, so the framing of a picture that goes is of no use to them.
        has_media = units.count(~np.isin(kind, (Kind.BOUNDARY, Kind.TEXT))) > 0
        words = (~has_media[units.of_cell] | (kind == Kind.TEXT)) & ~kept
        prefixes = self._framed(ledger, units, self._prefixes(ledger, units))
        media = ((units.whole & has_media)[units.of_cell] | prefixes) & ~kept & ~words
        spare = left() - int(media.sum()) if self.text else 0
        kept |= _newest(units, words, max(min(self.text, left() // 2), spare))

        promised = min(left() // 4, int((prefixes & ~kept).sum()))
        missing = units.count(~kept)
        rivals = units.whole & has_media & (missing > 0)
        chosen = np.zeros(len(units), bool)
        chosen[rivals] = best_by_bucket(
            units.time[rivals],
            units.score[rivals],
            missing[rivals],
            start=ledger.start,
            room=left() - promised,
            buckets=self.buckets,
        )
        kept |= chosen[units.of_cell]
        return kept | _newest(units, prefixes & ~kept, left())

    def recent_cells(self, ledger: Ledger, room: int) -> Mask:
        return _newest(ledger.units(), super().recent_cells(ledger, room), room)


def _newest(units: Units, wanted: Mask, room: int) -> Mask:
    """Take `wanted` cells a unit at a time, newest first, while they fit."""
    return wanted & last_that_fit(units.count(wanted), room)[units.of_cell]
