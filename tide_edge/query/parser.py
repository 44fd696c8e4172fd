"""Reads what an English question asks for, by its grammar and not by its subject matter.

Whatever is not recognised, as in another language, is `Asks.OTHER`.
"""

import re
from dataclasses import dataclass
from enum import Enum, auto

from tide_edge.archive.keywords import keywords
from tide_edge.query import grammar as g

_LONGEST = 400  # characters; a longer question is a task of its own, which no rule would fit
_OPTION = re.compile(r"^\(?([A-Z])[.)] +(.+)$", re.MULTILINE)
_SINGULARS = {"children": "child", "men": "man", "women": "woman", "mice": "mouse"}
_SINGULARS |= {pair: pair for pair in ("glasses", "jeans", "trousers", "pants", "shorts", "stairs")}


class Asks(Enum):
    TRANSCRIPT = auto()
    TIMELINE = auto()
    SCENE_COUNT = auto()
    GIST = auto()
    SAID = auto()  # what was said about something, or whether, or when
    ORDER = auto()  # of two things
    NEIGHBOUR = auto()  # what came before or after something
    WHICH = auto()  # of several things was seen
    WHEN = auto()
    DURATION = auto()
    TIMES = auto()
    COUNT = auto()
    WHETHER = auto()
    WHO = auto()  # was seen
    DETAIL = auto()
    OTHER = auto()


@dataclass(frozen=True)
class Thing:
    """What to look for. `nth` counts its appearances from 1, or back from -1."""

    name: str
    nth: int | None = None
    is_one_enough: bool = False  # as for "how many cars" and "any cars"
    is_clause: bool = False  # it may hold a verb

    @property
    def phrase(self) -> str:
        """The name as a picture would be captioned."""
        name = re.sub(rf"^(?:(?:the|an?|any) )?(?:{g.ANYONE})\b", "a person", self.name)
        name = re.sub(r"^(?:the|any|this|that|my|his|her|their) ", "", name)
        if re.match(r"(?:an?|some|two|three|four|\d+) ", name):
            return name
        if self.is_one_enough:
            name = re.sub(
                rf"\b(?:{'|'.join(_SINGULARS)})\b|\w+[^sui]s\b|buses", _singular, name, count=1
            )
        if re.fullmatch(r"(?:\w+ )?\w+[^su]s", name):
            return name
        return f"{'an' if name[:1] in 'aeiou' else 'a'} {name}"


@dataclass(frozen=True)
class Reading:
    asks: Asks
    things: tuple[Thing, ...]
    text: str  # the sentence that asks, in lower case
    letters: str  # of the options, if it is multiple choice

    @property
    def is_now(self) -> bool:
        return self._has(g.NOW) and not self._has("has|have|until|(?:up to|by) now")

    @property
    def _is_past(self) -> bool:
        return self._has(f"was|were|did|has|have|had|ever|when|{g.ORDINAL}|{g.STREAM}")

    @property
    def could_be_now(self) -> bool:
        """It asks in the present tense about something that a frame can show."""
        is_visual = self.asks in (Asks.GIST, Asks.COUNT, Asks.WHETHER)
        return (
            self._has("is|are|am|(?:do|can) you see")
            and not self._is_past
            and (is_visual or self._has(r"\w+ing|see|there|where|colou?r|still|this|open|closed"))
        )

    @property
    def needs_the_present(self) -> bool:
        """Nothing that was seen earlier could answer it."""
        is_present = self._has("is|are|am|does|(?:do|can) you") and not self._is_past
        is_of_state = self.is_yes_or_no or self.asks in (Asks.GIST, Asks.COUNT, Asks.WHO)
        return self.is_now or (is_present and is_of_state)

    @property
    def is_about_stream(self) -> bool:
        """It asks when something is in the stream, and not for a fact that the stream tells."""
        return self._has(f"{g.APPEARS}|{g.LEAVES}|show me|find|see|{g.SCENE}|{g.IN_STREAM}")

    @property
    def is_about_coming(self) -> bool:
        return self._has(rf"c[oa]mes?|arriv\w*|pass\w*|enter\w*|by|past|{g.LEAVES}")

    @property
    def is_about_end(self) -> bool:
        """Of an appearance; or, of a `NEIGHBOUR`, about what came after."""
        if self.asks is Asks.NEIGHBOUR:
            return self._has(r"after|follow\w*")
        return self._has(rf"(?:{g.LEAVES}|end|finish){g.PLACE}$")

    @property
    def is_about_sound(self) -> bool:
        return self._has(g.SOUND) and not self._has(r"(?:sign|slide|screen|label|text) say")

    @property
    def is_about_writing(self) -> bool:
        return self._has(g.WRITING)

    @property
    def is_about_action(self) -> bool:
        return self._has(g.ACTION)

    @property
    def is_personal(self) -> bool:
        """It may refer to the conversation, which is not in the archive."""
        return self._has(
            "i (?:say|said|ask|tell|told)\\w*|my name|you (?:say|said|tell|told|answer)\\w*"
        )

    @property
    def is_yes_or_no(self) -> bool:
        return self._has(f"^(?:{g.AUX}|if|am|may|must|will|should)") and not self._has("or")

    @property
    def topics(self) -> list[str]:
        """Its keywords, less those that are about the stream itself."""
        general = f"(?:{g.GENERAL}|{g.ABSTRACT}|{g.WRITING}|{g.GIST})s?"
        return [word for word in keywords(self.text) if not re.fullmatch(general, word)]

    def is_all_of(self, question: str) -> bool:
        """Whether there is no other sentence, which might say how to answer."""
        return not self.letters and not re.search(r"[.?!]\s+\w", question)

    def without_ordinals(self, question: str) -> str:
        """For a model that is shown only the one that was meant."""
        if not any(thing.nth for thing in self.things):
            return question
        return re.sub(rf"(?<=\bthe) (?:{g.ORDINAL})(?= \w)", "", question, flags=re.IGNORECASE)

    def _has(self, pattern: str) -> bool:
        return bool(re.search(rf"\b(?:{pattern})\b", self.text))


def read(question: str) -> Reading:
    stem, letters, options = _split_options(question)
    text = _normalised(stem) if len(stem) <= _LONGEST else ""
    asks, things = _about_whole(text) or _about_two(text, options) or _about_one(text)
    if letters and asks is not Asks.WHICH:
        asks, things = Asks.OTHER, ()
    return Reading(asks, things, text, letters)


def stem_and_rest(question: str) -> tuple[str, str]:
    """Split off any options, or all of a question that is too long to be read."""
    end = found.start() if (found := _OPTION.search(question)) else len(question)
    return (question[:end], question[end:]) if end <= _LONGEST else ("", question)


_Found = tuple[Asks, tuple[Thing, ...]]


def _split_options(question: str) -> tuple[str, str, list[str]]:
    """Return the question's stem, and the letters and texts of options on lines of their own."""
    found = list(_OPTION.finditer(question))
    if len(found) < 2:
        return question, "", []
    stem = re.sub(r"^Question:|(?:Choices|Options):\s*$", "", question[: found[0].start()])
    return stem, "".join(one[1] for one in found), [one[2].strip().lower() for one in found]


def _normalised(question: str) -> str:
    """Return the sentence that asks, in lower case and without courtesies."""
    text = " ".join(question.lower().replace("\u2019", "'").split())
    sentences = re.split(r"(?<=[.!?]) ", text)
    text = next((one for one in sentences if one.endswith("?")), text)
    text = re.sub(r"\b(what|who|where|when|how)'?s\b", r"\1 is", text).rstrip("?.! ")
    return re.sub(rf"^(?:(?:{g.COURTESY}),? )+", "", text)


def _about_whole(text: str) -> _Found | None:
    for asks, pattern in (
        (
            Asks.TRANSCRIPT,
            r"\btranscri(?:pt|be)|\b(?:everything|every word) (?:\w+ ){0,3}(?:said|spoken)",
        ),
        (Asks.SCENE_COUNT, rf"^how many (?:different )?(?:{g.SCENE})s(?: (?:{g.AUX}|in)\b|$)"),
        (Asks.TIMELINE, r"\btimeline\b|table of contents"),
        (Asks.TIMELINE, rf"^(?:list|give|show|name|what (?:are|were))\b.{{0,16}} (?:{g.SCENE})s\b"),
    ):
        if re.search(pattern, text):
            return asks, ()
    words = keywords(re.sub(g.NOW, "", text))
    is_general = words and all(re.fullmatch(g.GIST, word) for word in words)
    opens = re.match(r"what|summar|describe|give|tell|recap|brief|(?:did |has )?anything", text)
    return (Asks.GIST, ()) if is_general and opens else None


def _about_two(text: str, options: list[str]) -> _Found | None:
    """Or about more, or about one and what is next to it."""
    choice = rf"^which (?:one )?(?:of (?:these|the following) )?(?:\w+ )?(?:(?:{g.AUX}) )?"
    found = re.match(rf"{choice}(?:{g.APPEARS}|you see)\b[^:,]*[:,]?(.*)", text)
    is_plain = not re.search(rf"\b(?:{g.ORDINAL}|not|never|before|after)\b", text)
    if found and is_plain and len(names := options or re.split(r",? or |, ", found[1].strip())) > 1:
        return Asks.WHICH, tuple(map(Thing, names))
    for pattern in (
        rf"(?:{g.AUX}) (.+?) (?:before or after|after or before|earlier or later than) (.+)",
        r"(?:which|what|who) (?:\w+ ){1,3}(?:first|earlier)[:,]? ((?:the|an?) [^,]+),? or (.+)",
    ):
        if found := re.match(pattern, text):
            return Asks.ORDER, (_thing(found[1]), _thing(found[2]))
    beside = (
        r"(?:c[oa]mes?|was|is|happen\w*|was shown)(?: \w+)? (?:after|before)|follow\w*|preced\w*"
    )
    if found := re.match(rf"(?:what|which)(?: (?:{g.SCENE}))? (?:{beside}) (.+)", text):
        return (Asks.NEIGHBOUR, (thing,)) if _is_concrete(thing := _thing(found[1])) else None
    return None


def _about_one(text: str) -> _Found:
    if topic := _topic(text):
        return Asks.SAID, (Thing(topic, -1 if re.search(r"\blast\b", text) else None),)
    if re.search(rf"\b(?:not|never|{g.THROUGHOUT}|before|after)\b|n't\b", text):
        return Asks.OTHER, ()
    for asks, opening in (
        (Asks.WHEN, g.WHEN),
        (Asks.DURATION, g.DURATION),
        (Asks.TIMES, g.TIMES),
        (Asks.COUNT, g.COUNT),
        (Asks.WHETHER, g.WHETHER),
    ):
        if found := re.match(rf"(?:{opening})\b ?(.+)", text):
            thing = _thing(found[1], is_counted=asks is Asks.COUNT)
            return (asks, (thing,)) if _is_concrete(thing) else (Asks.OTHER, ())
    if re.match(rf"who (?:(?:{g.AUX}) )?(?:{g.APPEARS}|there|here|been|at the)\b", text):
        return Asks.WHO, (Thing("anyone", _thing(text).nth),)
    if re.match(r"(?:\w+ )?(?:what|which|who|whose|where|how|why|describe|read|is|are)\b", text):
        return Asks.DETAIL, _presupposed(text)
    return Asks.OTHER, ()


def _topic(text: str) -> str | None:
    """Return what a question asks to have been said."""
    opening = rf"(?:{g.WHEN}|{g.AUX})\b"
    passive = rf"(?:{g.WAS_SAID}) ?(?:{g.FILLER}|first|last)?$"
    for pattern in (
        rf"(?:what\b|{opening}).*?\b(?:{g.SAYS})(?: \w+thing)? (?:about|regarding|of) (.+)",
        rf"{opening}.*\b(?:mention(?:s|ing)?|discuss(?:es|ing)?|bring up|explain) (.+)",
        rf"(?:{g.WHEN}) (?:{g.AUX}) (?:{g.SPEAKER}) (?:get|move on|turn|come) to (?!the )(.+)",
        rf"(?:{g.WHEN})? ?(?:{g.IN_STREAM})? ?(?:{g.AUX}) (.+?) {passive}",
    ):
        if found := re.match(pattern, text):
            topic = " ".join(re.sub(rf"{g.FILLER}|\b(?:first|last)$", " ", found[1]).split())
            return topic if keywords(topic) else None
    return None


def _thing(clause: str, *, is_counted: bool = False) -> Thing:
    """Take from a clause what a picture could show: no tense, order, or words for being seen."""
    name = re.sub(g.NOW, " ", clause)
    ordinal = re.search(rf"\b({g.ORDINAL})\b(?! floor)", name)
    name = name.replace(ordinal[0], " ", 1) if ordinal else name
    name = re.sub(rf"{g.FILLER}|\b(?:{g.AUX}|there|time)\b|\b(?:you|we) +(?:see|saw)\b", " ", name)
    name = re.sub(rf"^the (?:{g.SCENE}) (?:on|about|with) ", "", " ".join(name.split()))
    ending = rf"{g.APPEARS}|{g.LEAVES}|here|in the room|{g.SCENE}|start|begin|end|finish"
    name, endings = re.subn(rf"(?: (?:{ending}){g.PLACE})+$", "", name)
    is_noun = endings or len(name.split()) <= 2 or re.search(r"\bthere\b|\bsee\b", clause)
    nth = g.NTH[ordinal[1]] if ordinal else None
    return Thing(name, nth, is_counted or name.startswith("any "), is_clause=not is_noun)


def _is_concrete(thing: Thing) -> bool:
    return any(not re.fullmatch(f"(?:{g.ABSTRACT})s?", word) for word in keywords(thing.phrase))


def _presupposed(text: str) -> tuple[Thing, ...]:
    """Return the things that a question takes for granted, such as "the suitcase"."""
    things = []
    before, *phrases = re.split(r"\bthe ", re.sub(g.FILLER, "", text))
    for phrase in phrases:
        found = re.match(rf"(?:({g.ORDINAL}) )?([\w -]*)('s)?", phrase)
        assert found
        words = found[2].split()
        name = words[: next((i for i, word in enumerate(words) if not keywords(word)), 4)]
        is_attribute = words[len(name) : len(name) + 1] == ["of"]
        ends_in_verb = re.search(r"\b(?:did|does|do) $|^(?:is|are) $", before) and not found[3]
        if len(name) > 1 and (ends_in_verb or re.search(r"(?:ing|ed|made|like|worn)$", name[-1])):
            name.pop()
        if name and not is_attribute and not re.fullmatch(f"(?:{g.ABSTRACT})s?", name[-1]):
            things.append(Thing(f"the {' '.join(name)}", g.NTH.get(found[1]), is_one_enough=True))
        before = phrase
    return tuple(things[:2])


def _singular(found: re.Match[str]) -> str:
    word = re.sub(r"(?<=[^aeiou])ies$", "y", found[0])
    return _SINGULARS.get(word) or re.sub(r"(?<=bus|box|.ch|.sh|.ss)es$|s$", "", word)
