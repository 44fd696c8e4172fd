"""Tells an alert that only repeats the one before from one that is news."""

import math

from tide_edge.events import AlertEndEvent, AlertEvent
from tide_edge.support.times import SLACK

_FLICKER = 2.0  # seconds from an alert's end, within which it is likely to be the same event again


class Cooldown:
    """`seconds` are of stream, and count from the last alert of a condition that was news."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._sent: dict[str, float] = {}
        self._ended: dict[str, float] = {}
        self._repeating: set[str] = set()

    def hold(self, event: AlertEvent | AlertEndEvent) -> float:
        """Return the seconds for which a repeat or its end may wait, and 0 for anything else."""
        if event.object:  # which fires only once
            return 0.0
        text = event.condition
        left = self._sent.get(text, -math.inf) + self.seconds - event.t
        if isinstance(event, AlertEndEvent):
            self._ended[text] = event.t
        elif left > SLACK and event.t <= self._ended.get(text, -math.inf) + _FLICKER + SLACK:
            self._repeating.add(text)
        else:
            self._repeating.discard(text)
            self._sent[text] = event.t
        return max(0.0, left) if text in self._repeating else 0.0
