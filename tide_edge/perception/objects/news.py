"""Tells the gate of an object that has come, started or stopped."""

from collections.abc import Sequence
from dataclasses import dataclass

from tide_edge.perception.objects import boxes
from tide_edge.perception.objects.allowance import Allowance
from tide_edge.perception.objects.boxes import Box
from tide_edge.perception.objects.targets import Target

_ENTERING = 1.5  # seconds for which the gate waits for an object to be in full view
_IN_VIEW = 0.6  # seconds since it was seen
_SAME_PLACE = 0.6  # the overlap of two boxes


@dataclass(frozen=True)
class _Told:
    is_still: bool
    box: Box


class News:
    """A busy street would fill the working memory, so news is rationed."""

    def __init__(self) -> None:
        self._told: dict[Target, _Told] = {}  # how the gate last knew each
        self._allowance, self._time = Allowance(1 / 8, 3), 0.0

    def take(self, targets: Sequence[Target], time: float) -> bool:
        """Return whether the frame at this time shows news, which is then told."""
        self._allowance.grow(max(0.0, time - self._time))
        objects, self._time = [one for one in targets if one.id], time
        # One that is shown before it is known to be an object need not be shown again.
        shown = (one for one in targets if one.id or one in self._told or _is_news(one, None, time))
        now = {one: _Told(one.is_still, one.box) for one in shown}
        # One that was there from the start is in the frame that began the scene.
        told = {one: now[one] for one in objects if one.is_surveyed}
        told |= {one: known for one, known in self._told.items() if one in now}
        # Nor is it news that one has stopped where it was last shown.
        told |= {one: now[one] for one, known in told.items() if _has_stayed(known, now[one])}
        is_news = any(_is_news(one, told.get(one), time) for one in objects)
        is_news &= self._allowance.left >= 1
        self._allowance.left -= is_news
        self._told = now if is_news else told
        return is_news


def _has_stayed(known: _Told, now: _Told) -> bool:
    return now.is_still and bool(boxes.overlap(known.box, now.box) > _SAME_PLACE)


def _is_news(target: Target, known: _Told | None, time: float) -> bool:
    if target.seen_at < time - _IN_VIEW and not target.is_still:
        return False
    if known is None:
        return not target.is_entering or time >= target.t0 + _ENTERING
    return target.has_moved and target.is_still != known.is_still
