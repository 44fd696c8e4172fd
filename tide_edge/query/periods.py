"""Finds the stretch of the stream that a question or a flag names."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta

from tide_edge.archive.reader import Reader
from tide_edge.errors import InputError
from tide_edge.query.grammar import CARDINALS
from tide_edge.support.times import SLACK, interval, seconds

_COUNTS: dict[str, float] = {word: count for word, count in CARDINALS.items() if count}
_COUNTS |= {"a": 1, "an": 1, "few": 3, "a few": 3, "half an": 0.5, "twenty": 20, "thirty": 30}
_DAY = 86_400.0
_JUST_NOW = 15.0  # seconds
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": _DAY}
_DAY_PARTS = {  # hours from today's midnight
    "today": (0, 24),
    "yesterday": (-24, 0),
    "this morning": (0, 12),
    "this afternoon": (12, 18),
    "this evening": (18, 24),
    "tonight": (18, 30),
    "last night": (-6, 7),
    "overnight": (-2, 7),
}
_DAY_PARTS |= {"during the night": (-2, 7), "in the night": (-2, 7)}
_DAY_PARTS |= {
    f"yesterday {part}": (_DAY_PARTS[f"this {part}"][0] - 24, _DAY_PARTS[f"this {part}"][1] - 24)
    for part in ("morning", "afternoon", "evening")
}
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DAYS = "|".join([*sorted(_DAY_PARTS, key=len, reverse=True), *_WEEKDAYS, "this week"])

_COUNT = rf"\d{{1,6}}(?:\.\d+)?|{'|'.join(sorted(_COUNTS, key=len, reverse=True))}"
_UNIT = r"(?:seconds?|secs?|minutes?|mins?|hours?|days?|(?<=\d)[smh]|(?<=\d )s)\b"
_LENGTH = rf"(?:{_COUNT})[ -]?{_UNIT}"
_OF_DAY = r"\d{1,2}(?::\d\d){0,2} ?[ap]\.?m\b\.?|noon|midnight"
_TIME = (
    rf"{_OF_DAY}|\d{{1,4}}(?::[0-5]\d){{1,2}}|{_LENGTH}(?: in(?=\W*$))?|(?:minute|second) \d{{1,6}}"
)
_UP_TO = r"(?: and | to | until | ?[-\u2013] ?)"
_AT_FIRST = r"(?:at|in) the (?:very )?(?:start|beginning|first frame)|at first|initially"
_OF_STREAM = r"(?: of th(?:e|is) (?:video|clip|recording|stream|footage|lecture|talk|film))?"


@dataclass(frozen=True)
class Period:
    start: float
    end: float
    is_moment: bool = False  # then `start` is the time that was named


def period_in(question: str, reader: Reader) -> tuple[Period | None, str]:
    """Return the period that a question names, if any, and the question without those words."""
    if (span := reader.span()) is None:
        return None, question
    for pattern, read in _phrases(reader, *span).items():
        if match := re.search(rf",? ?\b{pattern}{_OF_STREAM},?", question, re.IGNORECASE):
            try:
                period = read(*(group and group.lower() for group in match.groups()))
            except InputError:  # such as "at 3 pm" of a recording, where it is not about its time
                continue
            rest = f"{question[: match.start()]}{question[match.end() :]}".lstrip()
            is_of_day = re.search(rf"{_OF_DAY}|\d:\d\d", match[0], re.IGNORECASE)
            return _on_its_day(period, rest, reader) if is_of_day else (period, rest)
    return None, question


def _on_its_day(period: Period, question: str, reader: Reader) -> tuple[Period, str]:
    """Move a time of day to the day that the rest of the question names, if it names one."""
    match = re.search(rf",? ?\b(?:on )?({_DAYS})\b", question, re.IGNORECASE)
    if not match or reader.opening() is None:
        return period, question
    day = _part_of_day(reader, match[1].lower())
    is_before = period.start == -math.inf
    named = period.end if is_before else period.start
    shift = math.ceil((day.start - named) / _DAY) * _DAY
    start = day.start if is_before else period.start + shift
    end = max(day.end, start) if period.end == math.inf else period.end + shift
    return Period(start, end, period.is_moment), question.replace(match[0], "", 1)


def _part_of_day(reader: Reader, name: str) -> Period:
    """A weekday is the latest of that name."""
    midnight = datetime.now().replace(hour=0, minute=0, second=0, microsecond=0)
    days = (midnight.weekday() - (_WEEKDAYS.index(name) if name in _WEEKDAYS else 0)) % 7
    hours = _DAY_PARTS.get(name, (-24 * days, 24 - 24 * days * (name in _WEEKDAYS)))
    start, end = (_at(reader, (midnight + timedelta(hours=h)).timestamp()) for h in hours)
    return Period(start, end)


def between(reader: Reader, start: float | str | None, end: float | str | None) -> Reader:
    """Narrow a reader to the times that a user gave, which may be times of day."""
    first = _given(reader, start, None)
    last = _given(reader, end, first if isinstance(first, float) else -math.inf)
    if isinstance(first, float) and first < 0:  # a time of day before the record begins
        if not isinstance(last, float):
            last = interval(0, last)[1]
        if last <= first:
            raise InputError(f"the end, {end}, must be after the start, {start}")
        return reader.within(first, last)
    if first is None and isinstance(last, float) and last <= 0 and isinstance(end, str):
        return reader.within(last - _DAY, last)
    earliest, latest = interval(first or 0, last)
    return reader.within(-math.inf if first is None else earliest, latest)


def _given(reader: Reader, time: float | str | None, after: float | None) -> float | str | None:
    if isinstance(time, str) and re.match(r"\s*\d{4}-\d\d-\d\d", time):
        try:
            unix = datetime.fromisoformat(time.strip()).timestamp()
        except (ValueError, OverflowError):
            raise InputError(f"a date must look like 2026-03-09 14:30, not {time!r}") from None
        return _at(reader, unix)
    if isinstance(time, str) and re.fullmatch(
        rf"{_OF_DAY}|\d\d?(:\d\d){{1,2}}", time.strip().lower()
    ):
        return _time(reader, time.strip().lower(), after)
    return time if time is None or isinstance(time, str) else seconds(time)


def _phrases(reader: Reader, first: float, last: float) -> dict[str, Callable[..., Period]]:
    """`last` is the present. The record may end in a gap, long after its last picture."""
    earliest = -math.inf if reader.opening() else 0.0

    def at(text: str, after: float | None = None) -> float:
        return _time(reader, text, after)

    def ago(seconds: float) -> float:
        """The stream's time may have stood still while the clock went on."""
        unix = reader.unix_at(last)
        then = reader.time_at(unix - seconds) if unix is not None and earliest else None
        return max(earliest, last - seconds if then is None else then)

    def moment(time: float) -> Period:
        return Period(time, time + 2 * SLACK, is_moment=True)

    def span(one: str, other: str) -> Period:
        if re.fullmatch(r"\d+", one):  # as in "between 10 and 20 seconds"
            one = re.sub(r"^[\d:.]+", one, other)
        start, end = sorted((start := at(one), at(other, start)))
        return Period(start, end + 2 * SLACK)

    return {
        rf"(?:between |from |(?=\d+:))({_TIME}|\d{{1,6}}){_UP_TO}({_TIME})": span,
        rf"(?:(?:in|during|over|for) )?the (?:last|past|final) ({_LENGTH}|minute|hour)\b": (
            lambda length: Period(ago(_length(length)), math.inf)
        ),
        rf"(?:(?:in|during|over|for) )?the first ({_LENGTH}|minute|hour)\b": (
            lambda length: Period(first, first + _length(length))
        ),
        rf"(?:about )?({_LENGTH}) ago": lambda length: moment(ago(_length(length))),
        r"just now\b": lambda: Period(ago(_JUST_NOW), math.inf),
        rf"(?:after|since|from) ({_TIME})": lambda time: Period(at(time), math.inf),
        rf"(?:before|until|up to) ({_TIME})": lambda time: Period(earliest, at(time, -math.inf)),
        rf"(?:at|around|near)(?: about| around| the| time)? ({_TIME})(?: mark)?": (
            lambda time: moment(at(time))
        ),
        rf"(?:{_AT_FIRST})(?={_OF_STREAM}(?! of))": (lambda: moment(first)),
        rf"at the (?:very )?end(?={_OF_STREAM}(?! of))": lambda: moment(
            (reader.extent() or (first, last))[1] - 2 * SLACK
        ),
        rf"(?:on |last (?=\w+day))?({_DAYS})\b(?!'s)": lambda name: _part_of_day(reader, name),
    }


def _length(text: str) -> float:
    match = re.fullmatch(rf"({_COUNT})?[ -]?({_UNIT})(?: in)?", text)
    assert match
    count = match[1] or "1"
    return float(_COUNTS.get(count) or count) * _UNITS[match[2][0]]


def _time(reader: Reader, text: str, after: float | None = None) -> float:
    """Of a live stream, "14:30" is the latest such time of day that has passed.

    The end of a period is rather the first such time `after` its start, or after the record's.
    """
    if match := re.fullmatch(r"(minute|second) (\d+)", text):
        return float(match[2]) * _UNITS[match[1][0]]
    is_of_day = bool(re.fullmatch(_OF_DAY, text))
    if ":" not in text and not is_of_day:
        return _length(text)
    numbers = [*map(int, re.findall(r"\d+", text)), 0, 0] if text[0].isdigit() else [12, 0, 0]
    hour = numbers[0] % 12 + 12 * ("p" in text or text == "noon") if is_of_day else numbers[0]
    first, last = reader.span() or (0.0, 0.0)
    if (ended := reader.unix_at(last)) is None or hour > 23 or max(numbers[1:3]) > 59:
        return seconds(text)
    # A record that was closed days ago is asked about its own last day.
    outage = reader.outage()
    if outage and outage.cause == "server down" and outage.t1 - outage.t0 > _DAY:
        ended = reader.unix_at(outage.t0) or ended
    began = reader.unix_at(first)
    moments = _moments_near(ended, hour, *numbers[1:3])
    latest = max(unix for unix in moments if unix <= ended)
    is_recorded = began is None or latest >= began - 60
    if not (is_recorded or is_of_day or seconds(text) > last):
        return seconds(text)
    if after is not None and not (math.isinf(after) and is_recorded):
        start = reader.unix_at(max(after, first) if math.isinf(after) else after) or ended
        latest = min(unix for unix in _moments_near(start, hour, *numbers[1:3]) if unix > start)
    return _at(reader, latest)


def _moments_near(unix: float, hour: int, minute: int, second: int) -> list[float]:
    """Return when local clocks show this, within two days. A change skips or repeats an hour."""
    today = datetime.fromtimestamp(unix).replace(
        hour=hour, minute=minute, second=second, microsecond=0
    )
    shown = [
        (today + timedelta(days)).replace(fold=fold) for days in range(-2, 3) for fold in (0, 1)
    ]
    return [one.timestamp() for one in shown if datetime.fromtimestamp(one.timestamp()) == one]


def _at(reader: Reader, unix: float) -> float:
    if (time := reader.time_at(unix)) is None:
        raise InputError("only a live stream has times of day")
    return time
