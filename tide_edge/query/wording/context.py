"""What all of an answer's sentences share: its subject, its moment, and how it writes times."""

from collections.abc import Sequence
from dataclasses import dataclass

from tide_edge.query.findings import Finding, Span
from tide_edge.query.inquiry import Inquiry
from tide_edge.query.plan import Event, Plan
from tide_edge.query.wording.phrases import MOST_LISTED, listed

_OBJECTIVE = {"he": "him", "she": "her", "they": "them"}
_MISSING = {Event.ALERT: "any alert", Event.FALLS: "a fall"}


@dataclass(frozen=True)
class Context:
    inquiry: Inquiry

    @property
    def plan(self) -> Plan:
        return self.inquiry.plan

    @property
    def when(self) -> str:
        """Empty unless the answer is about one moment."""
        if self.inquiry.moment is None:
            return ""
        return f"at {self.label(self.inquiry.moment)}" if self.plan.period else "now"

    @property
    def sought(self) -> str:
        words = self.plan.subject.words if self.plan.subjects else "that"
        return _MISSING.get(self.plan.event) or f"{objective(words)} {self.plan.state}".strip()

    def label(self, time: float) -> str:
        return self.inquiry.reader.label(time)

    def spans(self, spans: Sequence[Span], more: int = 0) -> str:
        labels = [self.inquiry.reader.label_span(*span) for span in spans[: MOST_LISTED + 2]]
        return listed(labels, more + len(spans) - len(labels))

    def times(self, times: Sequence[float], more: int = 0) -> str:
        labels = [self.label(time) for time in times[: MOST_LISTED + 2]]
        return listed(list(dict.fromkeys(labels)), more + len(times) - len(labels))

    def starts(self, one: Finding, more: int = 0) -> str:
        return self.times(one.result.times or [t0 for t0, _ in one.spans], more)


def objective(words: str) -> str:
    first, space, others = words.partition(" ")
    return _OBJECTIVE.get(first, first) + space + others
