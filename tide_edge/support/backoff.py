"""Spaces out the attempts at something that keeps failing."""

from dataclasses import dataclass
from time import monotonic

_FIRST_WAIT, _LONGEST_WAIT = 10.0, 600.0  # seconds


@dataclass(frozen=True)
class Failure:
    """After one failure the next attempt may come at once. After more, the wait doubles."""

    reason: str
    at: float
    wait: float

    @classmethod
    def after(cls, earlier: "Failure | None", reason: str) -> "Failure":
        wait = min(max(2 * earlier.wait, _FIRST_WAIT), _LONGEST_WAIT) if earlier else 0.0
        return cls(reason, monotonic(), wait)

    @property
    def may_retry(self) -> bool:
        return monotonic() >= self.at + self.wait
