"""Puts a question into English, and says so only if the sentence model agrees that it is the same.

A small model gets the frame of a question right more often than its nouns and colours. So words of
the closed classes are exchanged for as long as that brings the meaning nearer.
"""

import re
from dataclasses import dataclass

from tide_edge.events import ProgressEvent
from tide_edge.perception.meanings import Meanings
from tide_edge.query import grammar as g
from tide_edge.vlm.verifier import Thinking, Verifier

_ASKING = "Translate to English: {}"
_EXAMPLES = {
    "Wo ist der Hund?": "Where is the dog?",
    "\u00bfCu\u00e1ntas personas entraron?": "How many people came in?",
    "Est-ce qu'un camion blanc est pass\u00e9 ?": "Did a white truck pass?",
}
_TOKENS = 48
_SAME, _NEARER = 0.85, 0.015  # cosines of the sentence model
_TRIED = 2  # words of a class, by their nearness to the question

_THINGS = "person man woman child car truck bus van taxi bicycle motorcycle dog cat bird"
_NOUNS = tuple(_THINGS.split())
_PLURALS = ("people", "men", "women", "children", "cars", "trucks", "buses", "vehicles", "dogs")
_PLACES = ("room", "street", "road", "house", "hotel", "garden", "floor", "bed", "door")
_CLASSES = (g.COLOURS, _NOUNS, _PLURALS, _PLACES)
_FRAMES = [
    *(
        f"{opening} {who} {verb}?"
        for opening in ("Did", "When did")
        for who, verbs in (("he", "fall"), ("a person", "come leave pass stop"), ("anyone", "come"))
        for verb in verbs.split()
    ),
    *(f"How many people {verb}?" for verb in ("came", "passed", "left", "are there")),
    *("How many times did he fall?", "How long did the person stay?", "Is he okay?"),
    *("Did a red car pass?", "When did the red car pass?", "Was there a red car?"),
    *("Is there a person?", "Was there a person?", "Is anyone there?", "What happened?"),
    *("Which way did the person go?", "Summarize the video.", "What is happening now?"),
]


@dataclass(frozen=True)
class Translation:
    text: str
    is_faithful: bool


def into_english(verifier: Verifier, meanings: Meanings, question: str) -> Thinking[Translation]:
    yield ProgressEvent("translating the question")
    family = verifier.model.family
    spans = [
        span
        for pair in _EXAMPLES.items()
        for span in family.exchange(_ASKING.format(pair[0]), pair[1])
    ]
    prompt = verifier.prompt([*spans, *family.question(_ASKING.format(question), None)], _TOKENS)
    draft = (yield from verifier.write(prompt)).partition("\n")[0]
    yield None
    wanted = meanings.of(question)

    def nearness(text: str) -> float:
        is_whole = g.is_english(text) and _digits(text) == _digits(question)
        return float(meanings.of(text) @ wanted) if is_whole else 0.0

    def mended(text: str) -> str:
        for words in _CLASSES:
            if found := re.search(rf"\b(?:{'|'.join(words)})\b", text):
                near = sorted(words, key=lambda word: -float(meanings.of(word) @ wanted))[:_TRIED]
                tries = (text[: found.start()] + word + text[found.end() :] for word in near)
                other = max(tries, key=nearness)
                text = other if nearness(other) > nearness(text) + _NEARER else text
        return text

    best = mended(draft)
    if nearness(best) < (1 + _SAME) / 2:
        yield None
        frames = sorted(_FRAMES, key=nearness)[-_TRIED:]
        framed = max(map(mended, frames), key=nearness)
        best = framed if nearness(framed) > max(_SAME, nearness(best) + _NEARER) else best
    return Translation(best, nearness(best) >= _SAME)


def _digits(text: str) -> list[str]:
    return sorted(re.findall(r"\d+", text))
