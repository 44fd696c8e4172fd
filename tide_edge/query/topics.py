"""Reads a question for what to look for in speech and on slides."""

import re

from tide_edge.archive.keywords import keywords
from tide_edge.query import grammar as g
from tide_edge.query.plan import Topic

# In "which country buys", the answer will name a country, and need not hold that word.
_SOUGHT = (
    r"^(?:(?:in|on|at|from|to|for|and) )?(?:what|which) "
    r"(?!is|are|was|were|d[oi]|\w+ed |\w+ the )(\w+)\b"
)
_MEASURE = r"\bhow (?:old|high|tall|far|fast|heavy|common|rare|likely)\b"
_MEASURE += r"|\b(?:first|last|full) name|surname"
_SIZE = r"\bhow (?:big|large)\b"
_NUMBERED = "(?:room|port|page|chapter|section|version|floor|level)s?"  # are named with the number
_KINDS = (
    "year|day|date|month|time|country|city|state|colou?r|share|percent\\w*|proportion|fraction"
    "|animal|place|person|part|one|number"
)


def topic_of(text: str) -> Topic:
    wants = next((held for asked, held in g.WANTS.items() if g.has(asked, text)), "")
    sought = re.match(_SOUGHT, text)
    rest = text[sought.end() :] if sought and re.fullmatch(_KINDS, sought[1]) else text
    rest = re.sub(_SIZE, "size", re.sub(_MEASURE, " ", rest))
    terms = list(terms_of(rest))
    for one, other in re.findall(r"(\w+) or (\w+)", rest):  # of which the answer names one
        if one in terms and other in terms and one != other:
            terms[terms.index(one)] += f"/{other}"
            terms.remove(other)
    # The answer names one of what is sought. And where it must be a date or a number, it is known
    # by that and its nouns, while the verb that ends "When did it open?" may well be another.
    verb = (
        re.search(r"\b(?:did|does|do|could|can)\b.+ (\w+)$|\b(\w{3,}ed)$", text) if wants else None
    )
    light = [sought[1]] if sought and not re.fullmatch(_NUMBERED, sought[1]) else []
    light += [verb[1] or verb[2]] if verb and len(terms) > 1 else []
    return Topic(text, tuple(terms), light=tuple(light), wants=wants)


def terms_of(text: str) -> tuple[str, ...]:
    words = keywords(g.without(g.IN_STREAM, text))
    return tuple(word for word in words if not re.fullmatch(g.GENERAL, word))


def mentioned(text: str) -> str | None:
    """Return what a question asks to have been talked about."""
    opening = rf"(?:{g.WHEN}|{g.AUX})\b"
    turning = "(?:get|move on|turn|come) to(?! the)|(?:start|begin) (?:on|with)"
    about = "(?:about|regarding|of|on)"
    passive = rf"(?:{g.WAS_SAID}) ?(?:{g.FILLER}|first|last)?$"
    for pattern in (
        rf"(?:what\b|{opening}).*?\b(?:{g.SAYS}|learn)(?: \w+thing)? {about} (.+)",
        rf"{opening}.*\b(?:mention(?:s|ing)?|discuss(?:es|ing)?|bring up|explain|cover) (.+)",
        rf"(?:{g.WHEN}) (?:{g.AUX}) (?:{g.SPEAKER}) (?:{turning}) (.+)",
        rf"(?:{g.WHEN}|where)? ?(?:{g.IN_STREAM})? ?(?:{g.AUX}) (.+?) {passive}",
        r"(?:explain|define|(?:tell me )?(?:more )?about|tell me more on) (?!what|how|why)(.+)",
        rf"(?:{g.AUX}) (?:{g.SPEAKER}|any(?:one|body)|some(?:one|body)) (?:ever )?say (.+)",
    ):
        if found := re.match(pattern, text):
            topic = g.without(rf"{g.FILLER}|\b(?:first|last)$", found[1])
            return topic if terms_of(topic) or g.has("it|that|this|them", topic) else None
    return None
