"""What is sent about an alert, and what any place that it is sent to must do."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from tide_edge.errors import TideError
from tide_edge.events import AlertEndEvent, AlertEvent

TIMEOUT = 10.0  # seconds, for one attempt


@dataclass(frozen=True)
class Notice:
    """`time` is the time of day, and `label` is how a person would write the event's time."""

    event: AlertEvent | AlertEndEvent
    stream: str
    time: datetime
    label: str
    jpeg: bytes | None
    description: str = ""

    def record(self) -> dict[str, Any]:
        """Return all but the picture."""
        time = self.time.astimezone().isoformat(timespec="seconds")
        own = {"stream": self.stream, "time": time, "description": self.description}
        return self.event.to_dict() | own


class DeliveryError(TideError):
    """The message names the cause, and holds none of the address's secrets."""

    def __init__(self, cause: str, *, is_final: bool = False) -> None:
        super().__init__(cause)
        self.is_final = is_final  # another attempt would fail too


class Destination(ABC):
    """Making one only checks its address. Just `name` may be shown, as an address holds secrets."""

    name: str

    @abstractmethod
    def send(self, notice: Notice) -> None:
        """Make one attempt, and raise `DeliveryError` if it fails."""

    def show(self, stream: str, alerts: Mapping[str, bool]) -> None:  # noqa: B027
        """Learn which alerts there are, and whether each is occurring. This never waits."""

    def close(self, *, for_good: bool = False) -> None:  # noqa: B027
        """`for_good` means that the stream will not come back here under its name."""
