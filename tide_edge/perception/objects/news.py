"""Tells the gate of an object that has come, started or stopped."""

from collections.abc import Sequence

from tide_edge.perception.objects.allowance import Allowance
from tide_edge.perception.objects.targets import Target

_ENTERING = 1.5  # seconds for which the gate waits for an object to be in full view
_IN_VIEW = 0.6  # seconds since it was seen


class News:
    """A busy street would fill the working memory, so news is rationed."""

    def __init__(self) -> None:
        self._told: dict[Target, bool] = {}  # whether each was still, when the gate last knew
        self._allowance, self._time = Allowance(1 / 8, 3), 0.0

    def take(self, objects: Sequence[Target], time: float) -> bool:
        """Return whether the frame at this time shows news, which is then told."""
        self._allowance.grow(max(0.0, time - self._time))
        self._time = time
        # One that was there from the start is in the frame that began the scene.
        told = {
            one: self._told.get(one, one.is_still if one.is_surveyed else None) for one in objects
        }
        is_news = self._allowance.left >= 1 and any(
            _is_news(one, told[one], time) for one in objects
        )
        self._allowance.left -= is_news
        states = {one: one.is_still if is_news else told[one] for one in objects}
        self._told = {one: is_still for one, is_still in states.items() if is_still is not None}
        return is_news


def _is_news(target: Target, was_still: bool | None, time: float) -> bool:
    if target.seen_at < time - _IN_VIEW and not target.is_still:
        return False
    if was_still is None:
        return not target.is_entering or time >= target.t0 + _ENTERING
    return target.has_moved and target.is_still != was_still
