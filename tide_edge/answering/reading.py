"""Reads what an English question asks for, by its grammar and not by its subject matter.

Whatever is not recognised, as in another language, is `Asks.OTHER`.
"""

import re
from dataclasses import dataclass
from enum import Enum, auto

from tide_edge.archive.keywords import keywords


class Asks(Enum):
    TRANSCRIPT = auto()
    TIMELINE = auto()
    SCENE_COUNT = auto()
    GIST = auto()
    SAID = auto()  # what was said about something, or whether or when
    ORDER = auto()  # of two things
    NEIGHBOUR = auto()  # what came before or after something
    WHICH = auto()  # of several things was seen
    WHEN = auto()
    DURATION = auto()
    TIMES = auto()
    COUNT = auto()
    WHETHER = auto()
    DETAIL = auto()
    OTHER = auto()


@dataclass(frozen=True)
class Thing:
    """What to look for. `nth` counts its appearances from 1, or back from -1."""

    name: str
    nth: int | None = None

    @property
    def phrase(self) -> str:
        """The name as a picture would be captioned."""
        name = re.sub(rf"^(?:(?:the|an?|any) )?(?:{_ANYONE})\b", "a person", self.name)
        name = re.sub(r"^(?:the|any|this|that|my|his|her|their) ", "", name)
        is_bare = not re.match(r"(?:an?|some|two|three|\w+[^s]s)\b|\w+ \w+[^s]s$", name)
        return f"{'an' if name[:1] in 'aeiou' else 'a'} {name}" if is_bare else name


@dataclass(frozen=True)
class Reading:
    asks: Asks
    things: tuple[Thing, ...] = ()
    is_now: bool = False  # it says so
    is_present_tense: bool = False
    is_about_sight: bool = False  # it says that something appears, passes or the like
    is_about_sound: bool = False
    is_about_end: bool = False  # of an appearance; or, of a `NEIGHBOUR`, about what came after
    is_personal: bool = False  # it may refer to the conversation, which is not in the archive
    letters: str = ""  # of the options, if it is multiple choice


_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth".split()  # noqa: SIM905
_NTH = {word: count for count, word in enumerate(_ORDINALS, 1)}
_NTH |= {"1st": 1, "2nd": 2, "3rd": 3, "earliest": 1} | {f"{n}th": n for n in range(4, 21)}
_NTH |= {"second to last": -2, "second last": -2, "most recent": -1}
_NTH |= {"last": -1, "final": -1, "latest": -1}
_ORDINAL = "|".join(sorted(_NTH, key=len, reverse=True))

_ANYONE = "(?:any|some)(?:one|body)|people|persons|visitors?|he|she|they|i"
_STREAM = "video|clip|recording|stream|footage|film|lecture|talk|lesson|meeting|presentation|day"
_SCENE = "chapter|slide|scene|section|shot|topic|event|part"
_AUX = "did|does|do|was|were|is|are|has|have|had|can|could"
_SAYS = (
    "sa(?:y|ys|id|ying)|mention(?:s|ed|ing)?|talk(?:s|ed|ing)|talk(?= about)|sp(?:eak|oke)\\w*"
    "|discuss\\w*|c[oa]mes? up|br(?:ing|ought) up|explain(?:s|ed)|cover(?:ed)"
)
_LEAVES = (
    "le(?:ave|aves|ft)|depart\\w*|exit\\w*|disappear\\w*|(?:go|goes|went|walk\\w*) (?:away|out)"
)
_APPEARS = (
    "appear\\w*|arriv\\w*|enter\\w*|visit(?:ed)?|pass(?:es|ed)?|stay\\w*|remain\\w*|c[oa]mes?"
    "|(?:show|turn)\\w* up|(?:walk\\w*|dr[io]ven?|go|goes|gone|went|r[au]n) (?:by|past|in|through)"
    "|seen|shown?|visible|present|there|here|(?:on|in) (?:screen|view|camera|sight)"
)
_IN_STREAM = (
    rf"\b(?:in|on|during|of|from) (?:the|this|one of the|any|any of the) (?:{_STREAM}|frames?)\b"
)
_FILLER = (
    rf"{_IN_STREAM}|\b(?:ever|anywhere|at (?:all|any (?:point|time))|so far|in total|altogether"
    r"|exactly|again|please|be|been|for the \w+ time)\b"
)
_NOW = (
    r"\b(?:now|currently|current|at (?:the|this) moment|at present|presently|still"
    r"|(?:last|latest|newest|final) (?:frame|picture|image))\b"
)
_WHEN = (
    r"(?:(?:at|around) )?(?:what|which) (?:time|point|moment|timestamp|second|minute)|when"
    rf"|where in the (?:{_STREAM})|(?:show me|find|take me to|jump to|locate|search for)"
    r"(?: (?:the|a) (?:moment|time|part|frame|point))?(?: when| where| of| with)?"
)
_NOT_THINGS = frozenset(
    f"""{_STREAM}|{_SCENE}|image|picture|frame|screen|camera|view|background|foreground|left|right
    |middle|centre|center|top|bottom|time|weather|light|lighting|mood|setting|place|location|name
    |colour|color|title|text|subject|same|most|main|next|other|speaker|narrator|answer|question
    |way|end|start|thing|object|situation|difference|reason|room|area""".replace("|", " ").split()
)


def read(question: str) -> Reading:
    stem, letters, options = _split_options(question)
    text = _normalised(stem)
    asks, things = _classify(text, options)
    if letters and asks is not Asks.WHICH:
        asks, things = Asks.OTHER, ()

    def has(pattern: str) -> bool:
        return bool(re.search(rf"\b(?:{pattern})\b", text))

    return Reading(
        asks,
        things,
        is_now=bool(re.search(_NOW, text)),
        is_present_tense=has("is|are|am|do you see|can you see")
        and not has(f"was|were|did|has|have|had|ever|when|{_ORDINAL}|{_STREAM}"),
        is_about_sight=has(f"{_APPEARS}|{_LEAVES}|show me|find|see".replace("|there|here", "")),
        is_about_sound=has(f"{_SAYS}|hear\\w*|sounds?|noises?|music|voices?|according to"),
        is_about_end=has(
            "after|follow\\w*" if asks is Asks.NEIGHBOUR else f"(?:{_LEAVES}|ends?$|stop\\w*)"
        ),
        is_personal=has("i|my|we|our|your|you(?! (?:see|saw|notice|spot|find|seen))"),
        letters=letters,
    )


def _split_options(question: str) -> tuple[str, str, list[str]]:
    """Return the question's stem, and the letters and texts of options on lines of their own."""
    found = list(re.finditer(r"^\(?([A-Z])[.)] +(.+)$", question, re.MULTILINE))
    if len(found) < 2:
        return question, "", []
    stem = re.sub(r"^Question:|(?:Choices|Options):\s*$", "", question[: found[0].start()])
    return stem, "".join(one[1] for one in found), [one[2].strip().lower() for one in found]


def _normalised(question: str) -> str:
    """Return the sentence that asks, in lower case and without courtesies."""
    text = " ".join(question.lower().replace("\u2019", "'").split())
    text = next(iter(re.findall(r"(?:^|(?<=[.!] ))(?:(?![.!] )[^?])+(?=\?)", text)), text)
    text = re.sub(r"\b(what|who|where|when|how)'s\b", r"\1 is", text).rstrip("?.! ")
    courtesy = r"^(?:(?:please|hey|ok|so|and|(?:can|could|would) you(?! see)|tell me(?= wh| how| if)|do you know),? )+"
    return re.sub(courtesy, "", text)


def _classify(text: str, options: list[str]) -> tuple[Asks, tuple[Thing, ...]]:
    """The first rule that fits decides."""

    def match(pattern: str) -> re.Match[str] | None:
        return re.search(pattern, text)

    if match(r"\btranscri(?:pt|be)|\b(?:everything|all|every word) (?:\w+ ){0,3}(?:said|spoken)"):
        return Asks.TRANSCRIPT, ()
    if match(rf"^how many (?:different )?(?:{_SCENE})s\b"):
        return Asks.SCENE_COUNT, ()
    if match(
        rf"\btimeline\b|table of contents|^(?:list|give|show|name|what (?:are|were))\b.{{0,16}} (?:{_SCENE})s\b"
    ):
        return Asks.TIMELINE, ()
    if _is_gist(text):
        return Asks.GIST, ()
    if found := match(
        rf"^which (?:one )?(?:of (?:these|the following) )?(?:\w+ )?(?:(?:{_AUX}) )?(?:{_APPEARS}|you see)\b(?!.*\b(?:{_ORDINAL}|not|before|after)\b)[^:,]*[:,]?(.*)"
    ):
        if len(names := options or re.split(r",? or |, ", found[1].strip())) > 1:
            return Asks.WHICH, tuple(map(Thing, names))
    if found := (
        match(rf"^(?:{_AUX}) (.+?) (?:before or after|after or before|earlier or later than) (.+)")
        or match(
            r"^(?:which|what|who) (?:\w+ ){1,3}(?:first|earlier)[:,]? ((?:the|an?) [^,]+),? or (.+)"
        )
    ):
        return Asks.ORDER, (_thing(found[1]), _thing(found[2]))
    if found := match(
        rf"^(?:what|which)(?: (?:{_SCENE}))? (?:(?:c[oa]mes?|was|is|happen\w*|was shown)(?: \w+)? (?:after|before)|follow\w*|preced\w*) (.+)"
    ):
        return Asks.NEIGHBOUR, (
            _thing(re.sub(rf"^the (?:{_SCENE}) (?:on|about) | (?:{_SCENE})$", "", found[1])),
        )
    if topic := _topic(text):
        return Asks.WHEN if match(rf"^(?:{_WHEN})\b") else Asks.SAID, (
            Thing(topic, -1 if match(r"\blast\b") else None),
        )
    if match(r"\b(?:not|never|always|whole time|n't)\b|n't\b"):
        return Asks.OTHER, ()
    for asks, opening in (
        (Asks.WHEN, _WHEN),
        (Asks.DURATION, r"(?:for )?how (?:long|much time|many (?:seconds|minutes|hours))"),
        (Asks.TIMES, r"how (?:often|many times)"),
        (Asks.COUNT, r"how many|count(?: the| all the)?|what (?:is|was) the (?:total )?number of"),
        (
            Asks.WHETHER,
            rf"if|(?:did|have|can|could|do) you (?:ever )?(?:see|seen|notice|spot)|(?:is|are) (?=there|any|some)|(?:did|does|was|were|has|have)(?!.* or )",
        ),
    ):
        if found := match(rf"^(?:{opening})\b ?(.+)"):
            thing = _thing(found[1])
            return (asks, (thing,)) if _is_thing(thing.phrase) else (Asks.OTHER, ())
    if match(r"^(?:\w+ )?(?:what|which|who|whose|where|how|why|describe|read|is|are)\b"):
        return Asks.DETAIL, _presupposed(text)
    return Asks.OTHER, ()


def _is_gist(text: str) -> bool:
    general = rf"summar\w*|describe|description|overview|recap|happen\w*|going|went|occur\w*|shown?|seen?|give|tell|brief\w*|short|far|place|took|{_STREAM}"
    words = keywords(text)
    return (
        bool(words)
        and all(re.fullmatch(general, word) for word in words)
        and bool(
            re.match(r"what|summar|describe|give|tell|recap|brief|(?:did |has )?anything", text)
        )
    )


def _topic(text: str) -> str | None:
    """Return what a question asks to have been said."""
    found = (
        re.search(
            rf"^(?:what|{_WHEN}|{_AUX})\b.*?\b(?:{_SAYS})\b(?: anything| something)? (?:about|regarding|of) (.+)",
            text,
        )
        or re.search(
            rf"^(?:{_WHEN}|{_AUX})\b.*\b(?:mention(?:s|ing)?|discuss(?:es|ing)?|bring up|say|explain) (.+)",
            text,
        )
        or re.search(
            rf"^(?:{_WHEN})?(?: ?{_IN_STREAM})? ?(?:{_AUX}) (.+?) (?:\w+ )??(?:mentioned|discussed|said|covered|explained|talked about|brought up|come up)\b",
            text,
        )
    )
    topic = found and " ".join(re.sub(rf"{_FILLER}|\b(?:first|last)$", " ", found[1]).split())
    return topic if topic and keywords(topic) else None


def _thing(clause: str) -> Thing:
    """Take from a clause what a picture could show: no tense, order, or words for being seen."""
    ordinal = re.search(rf"\b({_ORDINAL})\b(?! floor)(?: time)?", clause)
    name = clause.replace(ordinal[0], " ", 1) if ordinal else clause
    name = re.sub(rf"{_FILLER}|{_NOW}|\b(?:{_AUX})\b|\b(?:you|we) (?:see|saw)\b", " ", name)
    place = r"(?: (?:in|into|by|past|through|on))?(?: (?:the )?(?:view|room|scene|frame|picture|house))?"
    name = " ".join(name.split())
    name = re.sub(
        rf"(?: (?:{_APPEARS}|{_LEAVES}|in the room){place})+$|^(?:(?:the )?there|the) (?=an? |any|some)|^there ",
        "",
        name,
    )
    return Thing(name, _NTH[ordinal[1]] if ordinal else None)


def _is_thing(phrase: str) -> bool:
    return bool(set(keywords(phrase)) - _NOT_THINGS)


def _presupposed(text: str) -> tuple[Thing, ...]:
    """Return the things that a question takes for granted, such as "the suitcase"."""
    things = []
    for found in re.finditer(
        rf"\bthe (?:({_ORDINAL}) )?((?:[\w-]+ ?){{1,4}})('s)?", text.replace(" the ", " , the ")
    ):
        words = found[2].split()
        name = words[: next((i for i, word in enumerate(words) if not keywords(word)), len(words))]
        is_attribute = words[len(name) : len(name) + 1] == ["of"]
        has_verb = (
            re.search(r"\b(?:did|does|do) , $", found.string[: found.start()]) and not found[3]
        )
        if len(name) > 1 and (
            has_verb or re.search(r"(?:ing|ed|en|made|like|worn|held)$", name[-1])
        ):
            name.pop()
        if name and not is_attribute and name[-1].removesuffix("s") not in _NOT_THINGS:
            things.append(Thing(f"the {' '.join(name)}", _NTH.get(found[1])))
    return tuple(things[:2])
