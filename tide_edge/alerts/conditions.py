"""Reads an alert's text: what to watch for, and any zone, least stay and hours that it names."""

import functools
import re
from dataclasses import dataclass
from datetime import datetime

from tide_edge.perception.objects.names import Subject, subject_of

_TIME = (
    r"(?:[01]?\d|2[0-4])[:.][0-5]\d(?: ?[ap]\.?m\.?)?|(?:1[0-2]|0?\d) ?[ap]\.?m\.?|midnight|noon"
)
_HOURS = re.compile(
    rf",? (?:between |from )?({_TIME})(?: (?:and|to|until) | ?[-\u2013] ?)({_TIME})$", re.I
)
_STAY = re.compile(
    r",? (?:(?:(?:who|that) )?(?:stay|remain)(?:s|ing)? )?"
    r"for (?:at least |more than |over |longer than )?"
    r"(\d{1,6}(?:\.\d+)?|an?(?= )|one) ?(s|secs?|seconds?|m|mins?|minutes?|h|hours?)(?: or more)?$",
    re.I,
)
_ENTERS = r",? (?:(?:is|are) )?(?:in|inside|on|at|(?:enter(?:s|ing)?|comes into))(?: the| my| our)?"
_UNITS = {"s": 1, "m": 60, "h": 3600}


@dataclass(frozen=True)
class Condition:
    """The model is asked about `words` on a crop, or about `scene` on a whole picture.

    `hours` are minutes of the day: from the first, and until before the second.
    """

    words: str
    scene: str
    subject: Subject | None
    zone: str | None
    stay: float
    hours: tuple[int, int] | None

    def is_in_hours(self, unix: float | None) -> bool:
        """Where the time of day is unknown, an alert too many is better than one too few."""
        if self.hours is None or unix is None:
            return True
        now, (start, end) = datetime.fromtimestamp(unix), self.hours
        return (60 * now.hour + now.minute - start) % 1440 < ((end - start) % 1440 or 1440)


@functools.lru_cache(256)
def condition_of(text: str, zones: tuple[str, ...] = ()) -> Condition:
    """The three may come in any order, at the end. A zone must be one of those named."""
    words, place = " ".join(text.split()).rstrip(".?!"), ""
    zone, stay, hours = None, 0.0, None
    names = "|".join(f"({re.escape(name)})" for name in zones) or "$^"
    in_zone = re.compile(rf"{_ENTERS}(?: zone)? (?:{names})(?: zone)?$", re.I)
    for _ in range(3):
        if not hours and (found := _HOURS.search(words)):
            hours = _minutes(found[1]), _minutes(found[2])
        elif not stay and (found := _STAY.search(words)):
            stay = (1 if found[1].isalpha() else float(found[1])) * _UNITS[found[2][0].lower()]
        elif not zone and (found := in_zone.search(words)):
            zone, place = zones[(found.lastindex or 1) - 1], found[0]
        else:
            break
        words = words[: found.start()]
    return Condition(words, words + place, subject_of(words), zone, stay, hours)


def _minutes(text: str) -> int:
    text = text.lower().replace("midnight", "0:00").replace("noon", "12:00")
    hour, minute, *_ = (*map(int, re.findall(r"\d+", text)), 0)
    hour = hour % 12 + 12 * ("p" in text) if "m" in text else hour
    return 60 * hour + minute
