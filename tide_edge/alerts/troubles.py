"""Decides when the outputs hear that a stream is in trouble, and that this is over."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from tide_edge.alerts.notices import Notice, TroubleEndEvent, TroubleEvent, length
from tide_edge.support.times import time_of_day

PATIENCE = 10.0  # seconds of trouble in all, before it is reported
CALM, _LONGEST_CALM = 15.0, 900.0  # seconds without it, before it is over
_RELAPSE = 1800.0  # seconds after its end, within which it is the same trouble again

_MEANINGS = {
    "camera lost": "The camera cannot be reached, so nothing is being watched.",
    "stalled": "The camera sends no new picture, so nothing is being watched.",
    "failed": "The stream has failed, so nothing is being watched.",
    "disk full": "The archive cannot be written, as on a full disk. Alerts go on.",
    "damaged": "The archive is damaged, so nothing is being recorded. Alerts go on.",
    "dropped": "The machine cannot keep up, so some frames are not checked for alerts.",
}
_RECOVERIES = {
    "camera": "The camera is back.",
    "archive": "The archive is being written again.",
    "load": "The machine keeps up again.",
}


@dataclass
class _Spell:
    """Times are Unix times. `began` is None for one that an earlier run reported."""

    began: float | None
    last_seen: float
    seconds: float = 0.0
    quiet: float = 0.0  # seconds since it was last seen
    calm: float = CALM


class Troubles:
    """A camera that flaps makes one long trouble, since each relapse needs a longer calm to end.

    `reported` has the cause for each part that the outputs know to be in trouble, and is kept so.
    """

    def __init__(self, reported: dict[str, str], now: float) -> None:
        self._reported = reported
        self._spells = {part: _Spell(None, now) for part in reported}
        self._ended: dict[str, _Spell] = {}

    def follow(
        self, present: Mapping[str, str], t: float, now: float, step: float
    ) -> Iterator[Notice]:
        """Take the cause for each part that is in trouble, `step` seconds after the last call."""
        for part in present.keys() - self._spells.keys():
            before, calm = self._ended.get(part), CALM
            if before and now < before.last_seen + _RELAPSE:
                calm = min(4 * before.calm, _LONGEST_CALM)
            self._spells[part] = _Spell(now, now, calm=calm)
        for part, spell in list(self._spells.items()):
            if cause := present.get(part):
                spell.last_seen, spell.seconds, spell.quiet = now, spell.seconds + step, 0.0
                if spell.seconds >= PATIENCE and part not in self._reported:
                    self._reported[part] = cause
                    text = f"{_MEANINGS[cause]} It began at {time_of_day(spell.began or now)}."
                    yield Notice(TroubleEvent(t, cause), now, description=text)
                continue
            spell.quiet += step
            if spell.quiet >= spell.calm:
                del self._spells[part]
                if cause := self._reported.pop(part, None):
                    self._ended[part], text = spell, _RECOVERIES[part]
                    if spell.began is not None:
                        text += f" The trouble lasted {length(spell.last_seen - spell.began)}"
                        text += f", until {time_of_day(spell.last_seen)}."
                    yield Notice(TroubleEndEvent(t, cause), now, description=text)
