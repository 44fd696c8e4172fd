"""Counts things in one picture with the detector, which knows more classes than are followed."""

import re

import numpy as np

from tide_edge.perception.objects import boxes
from tide_edge.perception.objects.detector import STRIDE, Detector
from tide_edge.query.grammar import PREPOSITION
from tide_edge.sources.frames import resize
from tide_edge.vlm.verifier import GLANCE, Shown, Thinking, Verifier

_SIDE = 640  # pixels
_SURE, _POSSIBLE = 0.9, 0.75  # the detector's chances
_SAME = 0.8  # the share of a box that lies inside a likelier one, from which both are one thing
# COCO names these classes and has no example of them.
_UNTRAINED = {"hat", "shoe", "eye glasses", "plate", "mirror", "window", "desk", "door", "blender"}
_UNTRAINED |= {"hair brush", "street sign"}
_LABELS = {"television": "tv", "phone": "cell phone", "sofa": "couch", "mug": "cup"}
_LABELS |= {"bike": "bicycle", "motorbike": "motorcycle"}


def label_of(detector: Detector, phrase: str) -> str:
    """Return the detector's class for a phrase's head, as in "a blue bottle on the shelf"."""
    names = {label: label for label in detector.labels if label not in _UNTRAINED} | _LABELS
    head = re.split(rf" (?:{PREPOSITION}) ", f" {phrase}")[0]
    return next((names[name] for name in names if head.endswith(f" {name}")), "")


def label_of_belonging(detector: Detector, phrase: str) -> str:
    """Return the class of what a person rides or has, as in "a man on a bike", if there is one."""
    found = re.search(r" (?:on|with|riding|carrying|holding|pushing) (an? .+)", phrase)
    label = label_of(detector, found[1]) if found else ""
    return label * (label != "person")


def counted(
    verifier: Verifier, detector: Detector, label: str, shown: Shown, *, is_lax: bool = False
) -> Thinking[int]:
    """If it `is_lax`, whatever might be one counts."""
    yield None
    verifier.spent += GLANCE
    pixels = verifier.pixels(shown)
    scale = _SIDE / max(pixels.shape[:2]) / STRIDE
    height, width = (STRIDE * max(1, round(side * scale)) for side in pixels.shape[:2])
    found = detector.detect(resize(pixels, height, width))
    chances = found.chances[:, np.equal(detector.labels, label)].sum(axis=1)
    kept: list[int] = []
    for place in np.argsort(-chances)[
        : np.count_nonzero(chances >= (_POSSIBLE if is_lax else _SURE))
    ]:
        if not any(
            boxes.share_inside(found.boxes[place], found.boxes[one]) > _SAME for one in kept
        ):
            kept.append(place)
    return len(kept)
