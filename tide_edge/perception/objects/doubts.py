"""Rations the looks at motion like that which has lately been nothing, such as rain."""

import math
from collections.abc import Sequence

from tide_edge.perception.objects.activity import Patch
from tide_edge.perception.objects.allowance import Allowance

_MOST_PATCHES = 3  # in one look
_STANDS_OUT = 2.5  # times the weight of those that were nothing
_HALF_LIFE = 20.0  # seconds, of that weight


class _Ration:
    def __init__(self, rate: float, most: float) -> None:
        self.looks, self.vain_weight = Allowance(rate, most), 0.0

    def allows(self, patch: Patch, taken: int) -> bool:
        return self.looks.left >= taken + 1 or patch.weight > _STANDS_OUT * self.vain_weight


class Doubts:
    """Small patches and large ones have a ration each, so that rain never keeps a car waiting."""

    def __init__(self) -> None:
        self._rations = (_Ration(0.3, 2), _Ration(0.5, 8))

    def fade(self, seconds: float) -> None:
        for ration in self._rations:
            ration.looks.grow(seconds)
            ration.vain_weight *= 0.5 ** (seconds / _HALF_LIFE)

    def worth_a_look(self, patches: Sequence[Patch]) -> list[Patch]:
        """Precondition: the heaviest come first."""
        chosen: list[Patch] = []
        for one in patches:
            taken = sum(other.is_large == one.is_large for other in chosen)
            chosen += [one] * self._rations[one.is_large].allows(one, taken)
        return chosen[:_MOST_PATCHES]

    def note_vain(self, patch: Patch) -> None:
        ration = self._rations[patch.is_large]
        ration.looks.left = max(0.0, ration.looks.left - 1)
        ration.vain_weight = max(ration.vain_weight, patch.weight)

    def note_object(self) -> None:
        """Each object is looked for in vain a few times, as it comes and as it goes."""
        self._rations[True].looks.grow(math.inf)
