"""What an answer must say about the time that was not watched."""

import contextlib
from collections.abc import Callable, Sequence

from tide_edge.archive import coverage
from tide_edge.events import GapEvent
from tide_edge.query.inquiry import Answer, Inquiry
from tide_edge.query.parser import Reading
from tide_edge.query.wording import UNKNOWN, counted, listed
from tide_edge.vlm.prompt import Prompt

Label = Callable[[float, float], str]

BLIND_NOW = f"{UNKNOWN}I have no picture of the present."

_NAMED = 12  # gaps in the text of one answer


def note(gaps: Sequence[GapEvent], label: Label) -> str:
    """Name the gaps. Of more than fit, the longest are named and the others counted."""
    longest = sorted(gaps, key=lambda gap: gap.t0 - gap.t1)
    named = sorted(longest[:_NAMED], key=lambda gap: gap.t0)
    parts = [f"{label(gap.t0, gap.t1)} ({gap.cause})" for gap in named]
    if rest := longest[_NAMED:]:
        causes = ", ".join(dict.fromkeys(gap.cause for gap in rest))
        parts.append(f"{counted(len(rest), 'shorter gap')} ({causes})")
    return f"Not in the record: {listed(parts)}."


def over_period(inquiry: Inquiry, route: Callable[[Inquiry], Answer]) -> Answer:
    """Take a route whose answer is about all that the inquiry's reader sees."""
    gaps = inquiry.recall.gaps
    gaps[:] = coverage.joined([*gaps, *inquiry.reader.gaps()])
    return qualified(route(inquiry), inquiry.reading, gaps)


def qualified(parts: Answer, reading: Reading, gaps: Sequence[GapEvent]) -> Answer:
    """The model knows nothing of gaps, so what it writes must not stand for the whole period."""
    is_due = bool(gaps) and not reading.letters
    with contextlib.closing(parts):
        for part in parts:
            if is_due and isinstance(part, Prompt):
                yield f"{'I do not know for sure. ' * reading.is_yes_or_no}From what I saw: "
            is_due &= not isinstance(part, Prompt | str)
            yield part
