"""The objects of a report: each one's crop, and its box and path on a picture of that time."""

import base64
from collections import Counter
from dataclasses import dataclass, field

from tide_edge.archive.blobs import jpeg_of, pixels_of
from tide_edge.archive.objects import LABELS, Objects
from tide_edge.archive.reader import Reader
from tide_edge.events import ObjectEvent
from tide_edge.outputs.findings import thumbnail
from tide_edge.outputs.overlay import with_objects
from tide_edge.query.wording.phrases import course
from tide_edge.sources.frames import fit

_SHOWN = 60  # the newest
_CROP, _SCENE = (120, 120), (240, 320)  # at most, in pixels


@dataclass(frozen=True)
class Card:
    """The pictures are JPEGs in base 64, or nothing."""

    title: str
    time: str
    course: str
    crop: str
    scene: str


@dataclass(frozen=True)
class Gallery:
    counts: Counter[str] = field(default_factory=Counter)  # of each class
    cards: list[Card] = field(default_factory=list)

    @classmethod
    def of(cls, reader: Reader) -> "Gallery":
        objects = Objects(reader)
        cards = [_card(one, objects) for one in objects.with_ids(objects.ids()[-_SHOWN:])]
        return cls(Counter(LABELS[code] for code in objects.table(LABELS)["label"]), cards)


def _card(one: ObjectEvent, objects: Objects) -> Card:
    reader, jpeg = objects.reader, objects.crop(one.id)
    crop, scene = thumbnail(pixels_of(jpeg), *_CROP) if jpeg else "", ""
    best = objects.time_of_crop(one.id) or one.t0
    later = reader.within(one.t0, one.t1).at(best + 1)
    if still := later or reader.at(best):
        pixels, time = fit(pixels_of(reader.jpeg(still)), *_SCENE), still.t0
        drawn = with_objects(pixels, [one], objects.sizes([one.id]), time, one.id)
        scene = base64.b64encode(jpeg_of(drawn)).decode()
    where = ", ".join([course(one), *one.zones])
    return Card(f"{one.label} {one.id}", reader.label_span(one.t0, one.t1), where, crop, scene)
