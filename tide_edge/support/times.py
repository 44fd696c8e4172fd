"""Times as people write them, and measuring how long things take."""

import math
import re
import time
from datetime import datetime

from tide_edge.errors import InputError, real_number

LATEST = 1e10  # seconds; leaves room for Unix timestamps
UNIX = 1e9  # seconds; no stream lasts 31 years, so a later time is a Unix timestamp
STALL = 5.0  # seconds without a frame, from which a live source counts as stalled
INSTANT = 0.01  # seconds; the length of a gap in which the stream's time stood still
SLACK = 1e-3  # seconds; containers round timestamps to about this

_NUMBER = r"(?:\d+\.?\d*|\.\d+)"
_CLOCK = re.compile(r"(?:(\d+):(?=[0-5]?\d:))?(\d+):([0-5]?\d(?:\.\d+)?)")
_LETTERS = re.compile(rf"(?:({_NUMBER})h)? ?(?:({_NUMBER})m)? ?(?:({_NUMBER})s?)?")


def seconds(value: float | str, what: str = "a time") -> float:
    """Read `90`, `1:30`, `01:02:03.5` or `1m30s` as seconds."""
    if isinstance(value, str):
        text = value.strip().lower()
        match = _CLOCK.fullmatch(text) or _LETTERS.fullmatch(text)
        if not text or not match:
            raise InputError(f"{what} must look like 90, 1:30, 01:02:03.5 or 1m30s, not {value!r}")
        hours, minutes, rest = (float(part or 0) for part in match.groups())
        value = hours * 3600 + minutes * 60 + rest
    return real_number(what, value, 0, LATEST)


def period(value: float | str, what: str) -> float:
    """Read the time between two repeats of something."""
    return real_number(what, seconds(value, what), 0.01, LATEST)


def interval(start: float | str, end: float | str | None) -> tuple[float, float]:
    """Read a start and an end, which is infinite if there is none."""
    start = seconds(start, "the start")
    end = math.inf if end is None or end == math.inf else seconds(end, "the end")
    if end <= start + SLACK:
        raise InputError(f"the end, {end:g} s, must be after the start, {start:g} s")
    return start, end


def written(at: float) -> str:
    """Write seconds as `M:SS`, or `H:MM:SS` from an hour on, and a Unix time as a local date."""
    if at >= UNIX:
        return on_the_clock(at + SLACK, "%Y-%m-%d %H:%M:%S")
    minutes, rest = divmod(int(at + SLACK), 60)
    return (
        f"{minutes // 60}:{minutes % 60:02d}:{rest:02d}"
        if minutes >= 60
        else f"{minutes}:{rest:02d}"
    )


def on_the_clock(unix: float, form: str, *, with_zone: bool = False) -> str:
    """Write a local time. One that comes twice, as the clocks go back, always names its zone."""
    moment = datetime.fromtimestamp(unix)
    with_zone |= moment.replace(fold=1 - moment.fold).timestamp() != moment.timestamp()
    return moment.astimezone().strftime(form + " %Z" * with_zone)


def time_of_day(unix: float, *, with_zone: bool = False) -> str:
    """Write a local time, with its day unless that is today."""
    is_today = datetime.fromtimestamp(unix).date() == datetime.now().date()
    return on_the_clock(unix, "%H:%M:%S" if is_today else "%Y-%m-%d %H:%M:%S", with_zone=with_zone)


def clock(at: float) -> str:
    """Like `written`, but as `MM:SS` in the first hour, so that lines of output align."""
    return written(at).zfill(5)


def timestamp(at: float) -> str:
    """Write seconds as the models were trained to read them: `MM:SS`, with minutes past 59."""
    minutes, rest = divmod(int(at + SLACK), 60)
    return f"{minutes:02d}:{rest:02d}"


class Stopwatch:
    def __init__(self) -> None:
        self._started = self._lap = time.perf_counter()

    def lap_ms(self) -> float:
        """Return the time since the last lap, and start another."""
        previous, self._lap = self._lap, time.perf_counter()
        return round((self._lap - previous) * 1e3, 3)

    def total_ms(self) -> float:
        return round((time.perf_counter() - self._started) * 1e3, 3)
