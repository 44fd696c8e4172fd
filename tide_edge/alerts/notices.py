"""What is sent about an alert or a trouble, and how a person is told of it."""

import dataclasses
import json
from dataclasses import dataclass
from datetime import datetime
from typing import Any, ClassVar

from tide_edge.events import AlertEndEvent, AlertEvent, Event
from tide_edge.support.times import time_of_day, written

LATE = 15.0  # seconds


@dataclass(frozen=True)
class TroubleEvent(Event):
    """The stream is not being watched, or not recorded."""

    event: ClassVar[str] = "trouble"
    t: float
    cause: str


@dataclass(frozen=True)
class TroubleEndEvent(Event):
    event: ClassVar[str] = "trouble_end"
    t: float
    cause: str


News = AlertEvent | AlertEndEvent | TroubleEvent | TroubleEndEvent

_KINDS = {kind.event: kind for kind in (AlertEvent, AlertEndEvent, TroubleEvent, TroubleEndEvent)}


@dataclass(frozen=True)
class Message:
    """What a person gets, about one notice or many."""

    title: str
    body: str
    jpeg: bytes | None


@dataclass(frozen=True)
class Notice:
    """`unix` is the time of day. A recording has none, so there it is when the alert was found.

    The last three are set as it is sent.
    """

    event: News
    unix: float
    id: str = ""
    is_of_a_recording: bool = False
    is_repeat: bool = False
    description: str = ""
    jpeg: bytes | None = None
    stream: str = ""
    delay: float = 0.0
    is_late: bool = False

    @property
    def is_for_people(self) -> bool:
        return not isinstance(self.event, AlertEndEvent)

    @property
    def object(self) -> int | None:
        """The id of the object that it is about, whose crop is then its picture."""
        return self.event.object if isinstance(self.event, AlertEvent | AlertEndEvent) else None

    @property
    def subject(self) -> str:
        event = self.event
        subject = event.condition if isinstance(event, AlertEvent | AlertEndEvent) else event.cause
        return (
            f"{subject} (over)" if isinstance(event, AlertEndEvent | TroubleEndEvent) else subject
        )

    @property
    def label(self) -> str:
        return written(self.event.t) if self.is_of_a_recording else time_of_day(self.unix)

    def record(self) -> dict[str, Any]:
        """Return what a program gets, but for the picture."""
        time = datetime.fromtimestamp(self.unix).astimezone().isoformat(timespec="seconds")
        own = {"id": self.id, "stream": self.stream, "time": time, "description": self.description}
        return self.event.to_dict() | own | {"delay": round(self.delay), "late": self.is_late}

    def message(self) -> Message:
        seen = f"Seen at {self.label}." * isinstance(self.event, AlertEvent)
        body = " ".join(filter(None, (self.description, seen, self.lateness())))
        return Message(f"{self.stream}: {self.subject}", body, self.jpeg)

    def lateness(self) -> str:
        return f"This comes {length(self.delay)} late." * self.is_late

    def to_json(self) -> str:
        kept = ("unix", "id", "is_of_a_recording", "is_repeat", "description")
        return json.dumps({"event": self.event.to_dict()} | {key: vars(self)[key] for key in kept})

    @classmethod
    def from_json(cls, text: str) -> "Notice":
        values = json.loads(text)
        event = values.pop("event")
        return cls(_KINDS[event.pop("event")](**event), **values)

    def but(self, **changes: Any) -> "Notice":
        return dataclasses.replace(self, **changes)


def length(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} s"
