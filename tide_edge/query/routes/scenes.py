"""Questions that the timeline answers, or helps to: chapters, gist, and what came next."""

import dataclasses

from tide_edge.archive.scenes import Scene, scenes
from tide_edge.events import ProgressEvent
from tide_edge.query import wording
from tide_edge.query.inquiry import Answer, Inquiry
from tide_edge.query.routes import lookup
from tide_edge.query.routes.lists import MOST_EVENTS, lines
from tide_edge.query.routes.things import locate
from tide_edge.query.timeline import outline, passages
from tide_edge.units import Words

_LINES, _OPENINGS = 100, 12
_CONTEXT = 600.0  # seconds around a period, which show what its background is
_LONGEST_GIST = 86_400.0  # seconds; of a longer stream, the events of the last day are listed
_FINDING = ProgressEvent("finding the scenes")


def timeline(inquiry: Inquiry) -> Answer:
    yield _FINDING
    # The answer ends by naming the gaps.
    entries = [
        one for one in outline(inquiry.reader) if isinstance(one, Scene) or one.kind != "gap"
    ]
    yield from lines(inquiry, entries, _LINES) if entries else lookup.look_up(inquiry)


def count(inquiry: Inquiry) -> Answer:
    yield _FINDING
    seen = list(scenes(inquiry.reader))
    inquiry.cite(seen := [scene for scene in seen if scene.is_event] or seen)
    yield f"I counted {len(seen)}, at {wording.times(inquiry.reader, [one.t0 for one in seen])}."


def gist(inquiry: Inquiry) -> Answer:
    """The working memory loses count of the events in a view that stays, so those are listed."""
    yield _FINDING
    first, last = inquiry.reader.extent() or (0.0, 0.0)
    start = max(first, last - _LONGEST_GIST)
    if events := _events(inquiry, start):
        since = f" since {inquiry.reader.label(start)}" * (start > first)
        yield f"{wording.counted(len(events), 'event')}{since}, in a view that stays the same:\n"
        yield from lines(inquiry, events, MOST_EVENTS)
    elif inquiry.is_narrowed:
        yield from lookup.from_period(inquiry)
    else:
        yield (yield from inquiry.recall.with_memory(inquiry.question, said=_forgotten(inquiry)))


def neighbour(inquiry: Inquiry) -> Answer:
    anchor = yield from locate(inquiry, inquiry.reading.things[0])
    if anchor is None:
        yield from lookup.look_up(inquiry)
        return
    seen = list(scenes(inquiry.reader.within(anchor.t0 - 6 * _CONTEXT, anchor.t1 + 6 * _CONTEXT)))
    later = [one for one in seen if one.t0 > anchor.best.t0 and one.t1 > anchor.t1]
    earlier = [one for one in seen if one.t1 <= anchor.best.t0 and one.t0 < anchor.t0]
    if chosen := later[:1] if inquiry.reading.is_about_end else earlier[-1:]:
        inquiry.cite([anchor])
        yield from lines(inquiry, chosen, 1)
    else:
        yield from lookup.look_up(inquiry, [anchor.best])


def _events(inquiry: Inquiry, start: float) -> list[Scene]:
    """Return none for a stream with speech or with many cuts, whose gist is not a list."""
    reader = inquiry.reader
    if inquiry.model_hears or next(reader.words(), None):
        return []
    around = dataclasses.replace(reader, start=start - _CONTEXT, end=inquiry.recall.horizon)
    around = around.within(0, reader.end + _CONTEXT)
    seen = list(scenes(around))
    if (count := sum(one.is_event for one in seen)) < 2 or 2 * count < len(seen):
        return []
    return [
        Scene(max(one.t0, start), min(one.t1, reader.end), max(one.shown_at, start), True)
        for one in seen
        if one.is_event and one.t1 > start and one.t0 < reader.end - 0.01
    ]


def _forgotten(inquiry: Inquiry) -> list[Words]:
    """Return the openings of passages from all over the speech that has left the cache."""
    held = inquiry.recall.words_held_since()
    openings = list(passages(inquiry.reader.within(held - _LONGEST_GIST, held)))
    chosen = openings[:: -(-len(openings) // _OPENINGS) or 1]
    return [Words(one.t0, one.text) for one in reversed(chosen)]
