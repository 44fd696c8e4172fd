"""The timeline: the archive's scenes, events, alerts and gaps in order, with a line for each."""

import heapq
from collections.abc import Iterator

from tide_edge.archive.reader import Reader, Still
from tide_edge.archive.scenes import Scene, scenes
from tide_edge.events import SceneEvent
from tide_edge.perception.embedder import Index
from tide_edge.perception.pages import is_page
from tide_edge.query.slides import title_of
from tide_edge.support.times import SLACK
from tide_edge.vlm.verifier import Thinking, Verifier

CAPTION = "Describe this image in one short sentence."
LINE_TOKENS, _LINE_CHARACTERS = 40, 160
_LONG_SCENE = 300.0  # seconds; what is said in a longer one is listed as well
_PAUSE, _LONGEST_PASSAGE = 10.0, 120.0  # seconds that end a passage of speech
_MOST_ALERTS = 1000


def line_of(verifier: Verifier, index: Index, still: Still) -> Thinking[str]:
    """Return a slide's title, or a sentence about any other picture."""
    if is_page(index, verifier.reader.vectors([still.id])[0]):
        return (yield from title_of(verifier, still))
    return first_sentence((yield from verifier.ask(CAPTION, still, LINE_TOKENS)))


def first_sentence(text: str) -> str:
    sentence, stop, _ = text.partition(". ")
    if stop or text.endswith("."):
        return sentence + stop.strip()
    return f"{text.rpartition(',')[0] or text}..."  # it ran into the limit


def outline(reader: Reader) -> list[Scene | SceneEvent]:
    """Return the timeline's entries. A `Scene` still needs its line."""
    seen = list(scenes(reader))
    long = [reader.within(one.t0, one.t1) for one in seen if one.t1 - one.t0 > _LONG_SCENE]
    said = (passage for part in (long if seen else [reader]) for passage in passages(part))
    fired = (one for one in reader.occurrences(_MOST_ALERTS) if one.t >= reader.start - SLACK)
    alerts = (SceneEvent(one.t, one.t, "alert", one.condition) for one in fired)
    gaps = (SceneEvent(gap.t0, gap.t1, "gap", gap.cause) for gap in reader.gaps())
    entries: Iterator[Scene | SceneEvent]
    entries = heapq.merge(seen, said, alerts, gaps, key=lambda one: one.t0)
    return list(entries)


def described(
    verifier: Verifier, index: Index | None, entry: Scene | SceneEvent
) -> Thinking[SceneEvent]:
    if isinstance(entry, SceneEvent):
        return entry
    still = verifier.reader.at(entry.shown_at)
    text = (yield from line_of(verifier, index, still)) if index and still else ""
    return SceneEvent(entry.t0, entry.t1, "event" if entry.is_event else "scene", text)


def passages(reader: Reader) -> Iterator[SceneEvent]:
    """A passage's line is its first words."""
    t0, t1, text = 0.0, 0.0, ""
    for words in reader.words():
        if text and (words.time > t1 + _PAUSE or words.time > t0 + _LONGEST_PASSAGE):
            yield SceneEvent(t0, t1, "words", text)
            text = ""
        if not text:
            t0, text = words.time, " ".join(words.text.split())[:_LINE_CHARACTERS]
        t1 = reader.end_of(words)
    if text:
        yield SceneEvent(t0, t1, "words", text)
