"""Alerts that are about an object. Each fires once for each object, and ends when that has gone."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from tide_edge.alerts.conditions import Condition
from tide_edge.archive.events import Occurrence
from tide_edge.events import AlertEndEvent, AlertEvent
from tide_edge.perception.objects.targets import Target
from tide_edge.support.times import SLACK

Alert = AlertEvent | AlertEndEvent

_FIRST_WAIT, _LONGEST_WAIT = 1.5, 30.0  # seconds between two checks of one object, which double
_CLEARER = 1.3  # times the quality of the crop that was last checked


@dataclass
class _Standing:
    """Of one object."""

    fired: dict[str, float | None] = field(default_factory=dict)  # since when, until it ends
    asked: set[str] = field(default_factory=set)  # the conditions that were checked on a crop
    checked_at: float = -math.inf
    checked_quality: float = 0.0
    wait: float = _FIRST_WAIT / 2


class ObjectAlerts:
    """`occurring` may be read from any thread."""

    def __init__(self) -> None:
        self.occurring: frozenset[str] = frozenset()
        self._standings: dict[int, _Standing] = {}

    def recall(self, object_id: int, earlier: Iterable[Occurrence]) -> None:
        fired = {one.condition: one.t if one.end is None else None for one in earlier}
        self._standings[object_id] = _Standing(fired)
        self._note()

    def follow(
        self, target: Target, conditions: Mapping[str, Condition], unix: float | None
    ) -> tuple[list[Alert], list[str]]:
        """Return what fires or ends for an object, and the conditions to check on its crop now."""
        assert target.id
        time, alerts, doubts = target.seen_at, list[Alert](), []
        standing = self._standings.setdefault(target.id, _Standing())
        for text, condition in conditions.items():
            since = target.stays.get(condition.zone) if condition.zone else target.t0
            if text in standing.fired:
                alerts += self._end(target.id, [text], time) if since is None else ()
            elif (
                since is None
                or time + SLACK < since + condition.stay
                or not condition.subject
                or not condition.is_in_hours(unix)
            ):
                continue
            elif target.label in condition.subject.sure:
                alerts += self.fire(target.id, text, time, target.score)
            elif target.label in condition.subject.may_be:
                doubts.append(text)
        return alerts, doubts if doubts and _is_due(standing, target, doubts) else []

    def has_fired(self, object_id: int, text: str) -> bool:
        return object_id in self._standings and text in self._standings[object_id].fired

    def is_in_view(self, object_id: int) -> bool:
        return object_id in self._standings

    def fire(self, object_id: int, text: str, time: float, confidence: float) -> list[Alert]:
        self._standings[object_id].fired[text] = time = round(time, 3)
        self._note()
        return [AlertEvent(time, text, round(confidence, 4), object_id)]

    def leave(self, object_id: int, time: float) -> list[Alert]:
        """The object has gone."""
        standing = self._standings.get(object_id, _Standing())
        ends = list[Alert](self._end(object_id, list(standing.fired), time))
        self._standings.pop(object_id, None)
        return ends

    def remove(self, text: str, time: float) -> list[Alert]:
        ends = [end for one in self._standings for end in self._end(one, [text], time)]
        for standing in self._standings.values():
            standing.fired.pop(text, None)
            standing.asked.discard(text)
        return list(ends)

    def _end(self, object_id: int, texts: Iterable[str], time: float) -> Iterator[AlertEndEvent]:
        for text in texts:
            fired = self._standings[object_id].fired
            if (since := fired.get(text)) is not None:
                fired[text] = None
                self._note()
                yield AlertEndEvent(round(max(time, since), 3), text, object_id)

    def _note(self) -> None:
        fired = (item for one in self._standings.values() for item in one.fired.items())
        self.occurring = frozenset(text for text, since in fired if since is not None)


def _is_due(standing: _Standing, target: Target, doubts: list[str]) -> bool:
    """An object is checked again when it is seen better, and less and less often as it moves."""
    quality, time = target.crop.quality if target.crop else 0.0, target.seen_at
    is_better = quality > _CLEARER * standing.checked_quality and time > standing.checked_at + 0.4
    is_later = time >= standing.checked_at + standing.wait and target.detected_at == time
    if not (is_better or is_later or set(doubts) - standing.asked):
        return False
    standing.asked.update(doubts)
    standing.checked_at, standing.checked_quality = time, quality
    standing.wait = min(2 * standing.wait, _LONGEST_WAIT)
    return True
