"""The answers and alerts of a report, with the pictures and words that they rest on."""

import base64
import itertools
import math
from dataclasses import dataclass, field

from tide_edge.archive.blobs import jpeg_of, pixels_of
from tide_edge.archive.objects import Objects
from tide_edge.archive.reader import Reader
from tide_edge.events import AlertEvent, AnswerEvent, Event, Evidence, GapEvent, WarningEvent
from tide_edge.sources.frames import fit
from tide_edge.support.times import written
from tide_edge.units import Pixels

_LENGTH = 4000  # characters of a question or an answer
_PICTURES, _QUOTES = 6, 4  # for each
_PICTURE = (144, 256)  # at most, in pixels


@dataclass
class Finding:
    kind: str
    time: str
    heading: str
    text: str = ""
    pictures: list[tuple[str, str]] = field(default_factory=list)  # times, and JPEGs in base 64
    quotes: list[tuple[str, str]] = field(default_factory=list)
    understood: str = ""
    more: int = 0  # stretches of evidence that are not shown


def thumbnail(pixels: Pixels, height: int, width: int) -> str:
    return base64.b64encode(jpeg_of(fit(pixels, height, width))).decode()


def archived_thumbnail(reader: Reader | None, time: float, height: int, width: int) -> str:
    still = reader and reader.within(time, time + 1).first()
    return thumbnail(pixels_of(reader.jpeg(still)), height, width) if reader and still else ""


def finding(event: Event, reader: Reader | None) -> Finding:
    label = reader.label if reader else written
    if isinstance(event, AnswerEvent):
        found = Finding("answer", label(event.t), event.question[:_LENGTH], event.text[:_LENGTH])
        found.understood, evidence = event.understood[:_LENGTH], event.evidence
    elif isinstance(event, AlertEvent):
        heading = f"Alert: {event.condition[:_LENGTH]} ({event.confidence:.0%})"
        found, evidence = (
            Finding("alert", label(event.t), heading),
            [Evidence(event.t, event.t, "picture")],
        )
        if reader and event.object and (crop := Objects(reader).crop(event.object)):
            found.pictures.append((f"object {event.object}", thumbnail(pixels_of(crop), *_PICTURE)))
    elif isinstance(event, GapEvent):
        return Finding(
            "warning", label(event.t0), f"Not watched until {label(event.t1)}: {event.cause}"
        )
    else:
        assert isinstance(event, WarningEvent)
        return Finding("warning", "", f"Warning: {event.message[:_LENGTH]}")
    if reader:
        _add_evidence(found, evidence, reader)
    return found


def _add_evidence(found: Finding, evidence: list[Evidence], reader: Reader) -> None:
    seen = [one for one in evidence if one.kind == "picture"]
    said = [one for one in evidence if one.kind == "words"]
    for one in seen[:_PICTURES]:
        # An object's stay begins between two pictures, and the earlier does not show it.
        middle = max(one.t0, min(math.ceil(one.t0), one.t1 - 0.01), (one.t0 + one.t1 - 1) / 2)
        if picture := archived_thumbnail(reader, middle, *_PICTURE):
            found.pictures.append((reader.label_span(one.t0, one.t1), picture))
    spoken = (words for one in said for words in reader.within(one.t0, one.t1).words())
    found.quotes = [
        (reader.label(w.time), w.text[:_LENGTH]) for w in itertools.islice(spoken, _QUOTES)
    ]
    found.more = len(seen[_PICTURES:]) + len(said[_QUOTES:])
