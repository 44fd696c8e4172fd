"""Between a stream's time and the time of day. The archive holds UTC, and zones apply only here."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from time import localtime

from tide_edge.archive.database import Database
from tide_edge.support.times import SLACK, UNIX, time_of_day, written

_DAY = 86_400
_NEAR = 1.0  # seconds after the record begins, by which a live source has tied it to the clock
_MOST_DAYS = 3660  # through which changes of the clocks are looked for


@dataclass(frozen=True)
class LocalClock:
    """From the stream's time `t` on, its time of day counts on from `seconds` since 1970."""

    t: float
    seconds: float
    zone: str


@dataclass(frozen=True)
class Calendar:
    database: Database

    def opening(self) -> tuple[float, float] | None:
        """Return the time at which the record begins and its Unix time, if that is known."""
        if (first := self.database.value("SELECT min(t0) FROM coverage")) is None:
            return None
        if first >= UNIX:
            return first, first
        query = "SELECT unix - t FROM clocks WHERE t < ? ORDER BY t LIMIT 1"
        offset = self.database.value(query, first + _NEAR)
        return None if offset is None else (first, first + offset)

    def unix_at(self, time: float) -> float | None:
        """A time before the record begins is negative, or else small."""
        if time >= UNIX:
            return time
        query = "SELECT unix - t FROM clocks WHERE t <= ? ORDER BY t DESC LIMIT 1"
        if (offset := self.database.value(query, time + SLACK)) is not None:
            return float(time + offset)
        opening = self.opening()
        return opening and time + opening[1] - opening[0]

    def time_at(self, unix: float) -> float | None:
        """The inverse of `unix_at`. A moment when the stream's time stood still gives that time."""
        value, opening = self.database.value, self.opening()
        if opening and (unix < opening[1] or opening[0] >= UNIX):
            return opening[0] + unix - opening[1]
        before = value("SELECT t + ?1 - unix FROM clocks WHERE unix <= ?1 ORDER BY t DESC", unix)
        after = value("SELECT min(t) FROM clocks WHERE unix > ?", unix)
        return min((time for time in (before, after) if time is not None), default=None)

    def time_of_day(self, time: float) -> datetime | None:
        unix = self.unix_at(time)
        return None if unix is None else datetime.fromtimestamp(unix).astimezone()

    def label(self, time: float, *, with_zone: bool = False) -> str:
        """Write a time for a person: as the time of day if it is known, with a day that is past."""
        if (unix := self.unix_at(time)) is None:
            return written(time)
        return time_of_day(unix + SLACK, with_zone=with_zone)  # as times are rounded

    def label_span(self, t0: float, t1: float) -> str:
        """If the clocks changed meanwhile, both ends name their zone."""
        start, end = self.time_of_day(t0), self.time_of_day(t1)
        has_changed = bool(start and end and start.utcoffset() != end.utcoffset())
        first, last = (self.label(time, with_zone=has_changed) for time in (t0, t1))
        if start and end and start.date() != end.date():
            day = end.strftime("%Y-%m-%d ")
            return f"{first} to {day}{last.removeprefix(day)}"
        day = start.strftime("%Y-%m-%d ") if start else ""
        return first if first == last else f"{first}-{last.removeprefix(day)}"

    def local_clocks(self, until: float, limit: int) -> list[LocalClock]:
        """Return the last so many ties to the time of day, and one for each change of zone."""
        query = "SELECT t, unix FROM clocks WHERE t <= ? ORDER BY t DESC LIMIT ?"
        ties = self.database.rows(query, until, limit)[::-1]
        found = []
        for (t, unix), (end, _) in itertools.pairwise([*ties, (until, 0.0)]):
            for moment in (unix, *_changes_of_zone(unix, unix + end - t)):
                local = localtime(moment)
                found.append(LocalClock(t + moment - unix, moment + local.tm_gmtoff, local.tm_zone))
        return found


def _changes_of_zone(start: float, end: float) -> Iterator[int]:
    first, last = math.floor(max(start, end - _MOST_DAYS * _DAY)), math.ceil(end)
    for low, high in itertools.pairwise([*range(first, last, _DAY), last]):
        if (offset := localtime(low).tm_gmtoff) != localtime(high).tm_gmtoff:
            while high - low > 1:
                middle = (low + high) // 2
                is_before = localtime(middle).tm_gmtoff == offset
                low, high = (middle, high) if is_before else (low, middle)
            yield high
