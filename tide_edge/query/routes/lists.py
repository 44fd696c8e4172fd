"""An answer that is a list of times, each with a line from the model."""

from collections.abc import Sequence

from tide_edge.archive.scenes import Scene
from tide_edge.events import Evidence, SceneEvent
from tide_edge.query.inquiry import Answer, Inquiry
from tide_edge.query.timeline import described

MOST_EVENTS = 12


def lines(inquiry: Inquiry, entries: Sequence[Scene | SceneEvent], most: int) -> Answer:
    for number, entry in enumerate(entries[:most]):
        line = yield from described(inquiry.verifier, inquiry.index, entry)
        kind = "words" if line.kind == "words" else "picture"
        inquiry.recall.evidence.append(Evidence(line.t0, line.t1, kind))
        span = inquiry.reader.label_span(line.t0, line.t1)
        yield "\n" * bool(number) + f"{span} {'Alert: ' * (line.kind == 'alert')}{line.text}"
    if len(entries) > most:
        yield f"\n{len(entries) - most} more follow, which `tide-edge timeline` lists."
