"""What a period of a stream holds, to be drawn in lanes. Nothing here asks the language model."""

import dataclasses
import itertools
from collections import deque
from collections.abc import Iterable
from typing import Any

from tide_edge.archive.reader import Reader
from tide_edge.archive.scenes import scenes
from tide_edge.session import Session
from tide_edge.site import limits

Record = dict[str, Any]


def timeline_of(session: Session, reader: Reader) -> Record:
    def last_within(spans: Iterable[Record]) -> list[Record]:
        inside = (one for one in spans if one["t0"] < reader.end and one["t1"] >= reader.start)
        return list(deque(inside, limits.KEPT))

    span = reader.span()
    first, now = span or (0.0, 0.0)
    seen_until = outage.t0 if (outage := reader.outage()) else now
    said = reversed(list(itertools.islice(reader.words(backwards=True), limits.KEPT)))
    clocks = reader.local_clocks(now, limits.KEPT)
    return {
        "start": span and first,
        "end": span and now,
        "clocks": [(clock.t, clock.seconds) for clock in clocks],
        "zones": [clock.zone for clock in clocks],
        "scenes": last_within(
            {"t0": one.t0, "t1": one.t1, "t": one.shown_at, "is_event": one.is_event}
            for one in scenes(reader)
        ),
        "alerts": [
            {"t0": one.t, "t1": seen_until if one.end is None else one.end, "text": one.condition}
            for one in reader.occurrences(limits.KEPT)
        ],
        "words": [{"t0": one.time, "t1": reader.end_of(one), "text": one.text} for one in said],
        "kept": last_within(map(dataclasses.asdict, session.summary().kept)),
        "gaps": [dataclasses.asdict(gap) for gap in reader.gaps() if gap.t1 > first],
    }
