"""Reads an English phrase that names an object, such as "a white van" or "someone with a dog".

A phrase about a state, an action, a place or a number names none, as one crop cannot show those.
"""

import re
from dataclasses import dataclass

from tide_edge.perception.objects.classes import ANIMALS, CYCLES, PARKING, VEHICLES

_Classes = tuple[str, ...]


def _nouns(
    words: str, sure: _Classes, maybe: _Classes = ()
) -> dict[str, tuple[_Classes, _Classes]]:
    return dict.fromkeys(words.split(), (sure, maybe))


# For each noun, the classes that are such a thing, and those that may be.
NOUNS: dict[str, tuple[_Classes, _Classes]]
NOUNS = {label: ((label,), ()) for label in (*VEHICLES, *CYCLES, *ANIMALS)}
NOUNS |= _nouns("person people human someone somebody anyone anybody visitor", ("person",))
NOUNS |= _nouns("pedestrian intruder stranger", ("person",))
NOUNS |= _nouns("man men woman women child children kid boy girl baby cyclist", (), ("person",))
NOUNS |= _nouns("vehicle", (*PARKING, "motorcycle")) | _nouns("animal", ANIMALS)
NOUNS |= _nouns("car automobile", ("car",), ("truck",)) | _nouns("lorry lorries", (), ("truck",))
NOUNS |= _nouns("van minivan taxi cab pickup suv ambulance", (), PARKING)
NOUNS |= _nouns("bike", CYCLES) | _nouns("motorbike", ("motorcycle",))
NOUNS |= _nouns("plane aeroplane", ("airplane",)) | _nouns("ship", (), ("boat",))

_ADJECTIVE = (
    "black|white|gr[ae]y|silver|red|orange|yellow|green|blue|purple|pink|brown|beige|dark|light"
    "|big|large|small|little|tall|short|young|old|elderly|blonde?|bald|bearded|masked|hooded"
    "|delivery|police|fire|garbage|school|pickup|sports"
)
_COMES = (
    r"appear(?:s|ed)?|arriv(?:es?|ed)|enter(?:s|ed)?|c[oa]mes?|pass(?:es|ed)?(?: by)?|there|here"
    r"|visible|present|seen|detected|in (?:view|sight|the (?:frame|picture|image))"
)
_TAIL = r"(?:with|without|wearing|carrying|holding|pushing|riding|in(?! the| front| my| our)) .+"
_PHRASE = re.compile(
    rf"(?:there(?:'s| is| are) |(?:is|are) there )?(?:(?:an?|the|any|some) )?"
    rf"(?P<adjectives>(?:(?:{_ADJECTIVE}) ){{0,3}})(?P<noun>{'|'.join(NOUNS)})(?:e?s)?"
    rf"(?:(?: (?:is|are|has|have))?(?: (?:{_COMES}))?|(?: is)? (?P<tail>{_TAIL}))"
)


@dataclass(frozen=True)
class Subject:
    """An object of a `sure` class is such a thing. Of one that it `may_be`, the crop must tell."""

    sure: _Classes
    may_be: _Classes


def subject_of(phrase: str) -> Subject | None:
    text = " ".join(phrase.casefold().replace("\u2019", "'").rstrip(".?! ").split())
    if (found := _PHRASE.fullmatch(text)) is None:
        return None
    sure, may_be = NOUNS[found["noun"]]
    is_described = found["adjectives"] or found["tail"]
    return Subject((), (*sure, *may_be)) if is_described else Subject(sure, may_be)
