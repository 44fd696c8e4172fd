"""Reads a clause such as "the last white van drive away" into a plan's subject and event."""

import re
from collections.abc import Sequence
from dataclasses import replace

from tide_edge.archive.keywords import keywords
from tide_edge.perception.objects.classes import KINDS, PARKING
from tide_edge.perception.objects.names import NOUNS
from tide_edge.query import grammar as g
from tide_edge.query.plan import Aggregate, Asks, Event, Plan, Subject

ANYONE = Subject("anyone", "a person", ("person",))
ANYTHING = Subject("anything", "a person", tuple(KINDS))
VEHICLES = Subject("vehicles", "a vehicle", (*PARKING, "motorcycle"))

_NOUN = "|".join([g.PERSON, g.ROLE, g.LOOKS, "traffic", *sorted(NOUNS, key=len, reverse=True)])
_HEAD = re.compile(rf"(?P<before>(?:[\w-]+ ){{0,6}}?)(?P<noun>{_NOUN})(?:e?s)?(?= |$)(?P<after>.*)")
_DETERMINER = r"(?:(?:an?|any|some|the|this|that|these|those|my|our|his|her|their|of) )*"
_PLURALS = {"children": "child", "men": "man", "women": "woman", "mice": "mouse", "ladies": "lady"}
_PLURALS |= {"people": "person", "buses": "bus"}
_PLURALS |= {pair: pair for pair in ("glasses", "jeans", "trousers", "pants", "shorts", "stairs")}
_EVENTS = {
    Event.RISES: g.RISES,
    Event.FALLS: g.FALLS,
    Event.RETURNS: g.RETURNS,
    Event.IN_VIEW: g.IN_VIEW,
    Event.LEAVES: g.LEAVES,
    Event.PASSES: g.PASSES,
    Event.ARRIVES: g.ARRIVES,
    Event.PARKED: "parked",
    Event.PARKS: r"park(?:s|ing)?",
    Event.STOPS: rf"(?:{g.STOPS})(?: (?:and|or) (?:{g.STOPS}))?",
    Event.MOVES: rf"(?:{g.GOES})(?: about| around)?",
    Event.ABSENT: g.ABSENT,
}
_OF_THINGS = (Event.IN_VIEW, Event.ARRIVES, Event.PASSES, Event.LEAVES, Event.RETURNS, Event.ABSENT)
_SEAT = "|".join([*g.SEATS, "couch", "armchair"])
_ATTRIBUTE = (
    rf"(?:(?:who|that) )?(?:(?:{g.WEARS}|without|not (?:{g.WEARS})|dressed in) .+"
    rf"|on an? (?!{_SEAT}).+|in (?!the |front |my |our |(?:an? |his |her )?(?:{_SEAT})).+"
    rf"|in (?:the|an?) (?:\w+ ){{0,2}}(?:{g.CLOTHES}))"
)
_LASTING = (
    rf" ?(?:for )?(?:more than|longer than|over|at least) ({g.CARDINAL}|an?) (s|m|h)"
    r"(?:ec(?:ond)?|in(?:ute)?|our)?s?\b"
)
_JOINING = "not|never|neither|nor|except|or|but|than|if|unless|because"
_SOME_OF = r"^(?:(?:all|any|some|one|every|each|both|either|no) (?:of (?:the )?)?)?"
# As in "Was it bad?" or "Is that all?": no thing is named, and nothing that a picture would show.
_JUDGED = (
    rf"(?:it|that|this|they(?! \w+ing\b)) "
    rf"(?!(?:an?|with|{g.PREPOSITION}|{g.WEATHER}|{'|'.join(g.COLOURS)})\b)"
)
_NO_WAY = "on|in|at|near|with|around|about|an?|his|her"  # as in "walking a dog"
_PARTICLE = "out|away|over|up|down|off|in"
_SECONDS = {"s": 1, "m": 60, "h": 3600}


def read_clause(plan: Plan, clause: str, zones: Sequence[str] = ()) -> Plan:
    """Return the plan with what the clause says. The clause has no period and no question word."""
    plan, text = _with_zone(plan, clause, zones)
    having = r"(?<=\w) (?:have|has|had|get|got) (?=(?:an?|any|some|his|her) (?!falls?\b))"
    plan, text = _with_amounts(plan, re.sub(having, " with ", text))
    text = g.without(rf"{g.FILLER}|\b(?:you|we) +(?:see|saw)\b|\b(?:{g.AUX})\b(?! a fall)", text)
    text = g.without(r"^there\b|\b(?:ha(?:ve|d|s))\b(?= a fall)", text)
    text, nth = re.sub(r"^(?:either|any|one) of them\b", "they", text), None
    if ordinal := re.search(rf"\b({g.ORDINAL})\b(?! floor| aid)(?: time\b)?", text):
        nth, text = g.NTH[ordinal[1]], g.without(rf"(?:^the (?=\w+ time))?{ordinal[0]}", text)
    plan = _of_a_place(plan, text) or _of_a_class(plan, text) or _of_a_thing(plan, text)
    # No single picture shows a way of going, short of where that was.
    is_of_motion = re.match(rf"(?:{g.GOES}) (?!(?:{_NO_WAY})\b)", plan.state)
    if g.has(_JOINING, plan.state) or g.has("else|others?|another", text) or is_of_motion:
        plan = replace(plan, unread=plan.state or text)
    return replace(plan, subjects=tuple(replace(one, nth=nth) for one in plan.subjects))


def subject_in(words: str) -> Subject:
    """Read a clause for its subject alone. Any state stays in the subject's phrase."""
    plan = read_clause(Plan(Asks.WHEN), words)
    subject = plan.subjects[0] if plan.subjects else _thing(words)
    if not plan.state:
        return subject
    return Subject(f"{subject.words} {plan.state}", phrase_of(plan), nth=subject.nth)


def phrase_of(plan: Plan) -> str:
    """Return a caption for a picture of the subject in its state."""
    return f"{plan.subject.phrase} {plan.state}".strip()


def _with_zone(plan: Plan, text: str, zones: Sequence[str]) -> tuple[Plan, str]:
    for zone in sorted(zones, key=len, reverse=True):
        lead = r"(?:\b(?:in|into|inside|on|onto|at|to|through|from|of) )?(?:(?:the|my|our) )?"
        place = rf"{lead}(?:zone )?\b{re.escape(zone.lower())}\b(?: zone)?"
        if re.search(rf"{place}(?= *$| +(?:{g.EMPTY}|{g.AUX}|{g.THROUGHOUT}|for|ever)\b)", text):
            return replace(plan, zone=zone), g.without(place, text)
    return plan, text


def _with_amounts(plan: Plan, text: str) -> tuple[Plan, str]:
    if found := re.search(_LASTING, text):
        seconds = (g.number_in(found[1]) or 1) * _SECONDS[found[2]]
        plan, text = replace(plan, least_seconds=seconds), text.replace(found[0], "")
    for aggregate, pattern in (
        (Aggregate.THROUGHOUT, g.THROUGHOUT),
        (Aggregate.AT_ONCE, g.AT_ONCE),
        (Aggregate.LONGEST, r"(?:for )?(?:the )?(?:longest|most time)"),
        (Aggregate.SHORTEST, r"(?:for )?(?:the )?(?:shortest|(?<!at )least|briefest)(?: time)?"),
    ):
        if g.has(pattern, text):
            plan, text = replace(plan, aggregate=aggregate), g.without(rf"\b(?:{pattern})\b", text)
    limits = "more than |over |at least |(?:fewer|less) than |only "
    amount = rf"^(?:(?:there|ever|{g.AUX}|been) )*({limits})?({g.CARDINAL}) "
    if plan.asks in (Asks.WHETHER, Asks.WHEN) and (found := re.match(amount, text)):
        count, bound = g.number_in(found[2]) or 0, (found[1] or "").strip()
        bounds = {"": (count, count), "only": (count, count), "at least": (count, float("inf"))}
        bounds |= {"": bounds["at least"]} if plan.aggregate else {}
        above = (0, count - 1) if bound.startswith(("few", "less")) else (count + 1, float("inf"))
        plan, text = replace(plan, bounds=bounds.get(bound, above)), text[found.end() :]
    if g.has(r"alone|by (?:him|her)self|on (?:his|her) own", text):
        plan = replace(plan, aggregate=Aggregate.AT_ONCE, bounds=(1, 1))
        return plan, "anyone"
    company = (
        rf"(?:there )?(?:(?:any|some)(?:one|body) (?:else|(?:else )?(?:there )?with (?:him|her))"
        rf"|(?:any )?other people)(?: (?:{g.HERE}))?"
    )
    if re.fullmatch(rf"{company}|(?:my )?\w+ with \w+ (?:visitors?|guests?|company)", text):
        return replace(plan, aggregate=Aggregate.AT_ONCE, bounds=(2, float("inf"))), "anyone"
    return plan, text


def _of_a_place(plan: Plan, text: str) -> Plan | None:
    """As in "the road empty", and in "anything move"."""
    place = rf"(?:{_DETERMINER}(?:{g.WHOLE_VIEW}|(?P<cars>{g.FOR_CARS})|it) )?"
    if found := re.fullmatch(rf"{place}(?:{g.EMPTY})", text):
        return replace(
            plan, subjects=(VEHICLES if found["cars"] else ANYTHING,), event=Event.ABSENT
        )
    if re.fullmatch(rf"{place}(?:the )?(?:busiest|most (?:crowded|busy))(?: time| hour)?", text):
        return replace(plan, subjects=(ANYTHING,), aggregate=Aggregate.BUSIEST)
    if found := re.fullmatch(r"(?:it|this) (indoors|outdoors)", text):
        return replace(plan, subjects=(_thing("it"),), event=Event.STATE, state=found[1])
    if re.fullmatch(rf"nothing(?: (?:{g.HERE}|in view))?", text):
        return replace(plan, subjects=(ANYTHING,), event=Event.ABSENT)
    if found := re.fullmatch(r"(?:any|some)thing (.+)", text):
        acting, rest = _with_event(plan, found[1])
        if not rest and acting.event is not Event.IN_VIEW:
            return replace(acting, subjects=(ANYTHING,))
    moving = rf"{_DETERMINER}(?:movement|motion|activity)"
    if re.fullmatch(rf"(?:{moving})(?: (?:{g.HERE}))?", text):
        return replace(plan, subjects=(ANYTHING,), event=Event.MOVES)
    if re.fullmatch(rf"{_DETERMINER}falls?(?: (?:there|happen|occur|detected))?", text):
        return replace(plan, subjects=(ANYONE,), event=Event.FALLS)
    return None


def _of_a_class(plan: Plan, text: str) -> Plan | None:
    """People, vehicles and animals are followed, so more can be asked about them."""
    found = _HEAD.fullmatch(text)
    if not found or g.has(rf"{g.PREPOSITION}|with|\w+ the", re.sub(_SOME_OF, "", found[1])):
        return None
    before, noun, after = found["before"], found["noun"], found["after"].strip()
    words = text.removesuffix(found["after"])
    is_each = g.has(r"all|every\w*|each|both", words)
    is_none = g.has(r"no|no ?one|nobody", words) or bool(re.match(r"not\b(?! \w+ing)", after))
    after = g.without(rf"^not\b(?! \w+ing)|^(?:who|that) (?:{g.ARRIVES})\b(?= \w)", after)
    adjectives = re.sub(rf"{_SOME_OF}{_DETERMINER}", "", before)
    if adjectives.strip() in ("parked", "moving") and not after:
        adjectives, after = "", adjectives.strip()
    subject = _named(words, adjectives, noun)
    if other := re.match(rf"(?:or|and) {_DETERMINER}({_NOUN})(?:e?s)?\b ?", after):
        second = _named(other[1], "", other[1])
        if not (subject.sure and second.sure) or (plan.asks is Asks.WHETHER and after[0] == "a"):
            return replace(plan, subjects=(subject,), unread=after)
        both = f"{words} {other[0].strip()}", f"{subject.phrase} or {second.phrase}"
        subject, after = Subject(*both, (*subject.sure, *second.sure)), after[other.end() :]
    plan, rest = _with_event(plan, after)
    if noun == "traffic" and plan.event is Event.IN_VIEW and not rest:
        plan = replace(plan, event=Event.MOVES)
    if subject.words in ("he", "she") and re.fullmatch(r"walk\w*(?: around| about)?", after):
        rest = after  # which somebody who only turns over in bed has not done
    is_doing = re.match(rf"(?:{g.PREPOSITION}|who|that|with\w*|not|\w+ing|\w+ed)\b", rest)
    if rest and g.has("there", plan.text) and not is_doing:
        return None  # the noun only begins another, as in "Is there a dog bowl?"
    if rest and re.fullmatch(_ATTRIBUTE, rest):
        subject = _having(subject, re.sub(r"^(?:who|that) ", "", rest))
    elif rest:
        state = g.without(r"^(?:who|that)\b", after)
        verb, _, others = state.partition(" ")
        state = f"{_gerund(verb)} {others}".strip() if _has_bare_verb(plan) else state
        plan = replace(plan, event=Event.STATE, state=state, direction=None)
    if is_none and plan.event is Event.IN_VIEW:
        plan = replace(plan, event=Event.ABSENT)
    elif is_none:
        plan = replace(plan, unread=text)
    if is_each and plan.asks is Asks.WHETHER and not plan.aggregate:
        plan = replace(plan, aggregate=Aggregate.EACH)
    return replace(plan, subjects=(subject,))


def _named(words: str, adjectives: str, noun: str) -> Subject:
    is_role = bool(re.fullmatch(g.ROLE, noun))
    sure: tuple[str, ...]
    may_be: tuple[str, ...]
    if noun == "traffic":
        sure, may_be = VEHICLES.sure, ()
    elif noun in NOUNS:
        sure, may_be = NOUNS[noun]
    else:
        is_plain = re.fullmatch(g.PERSON, noun)
        sure, may_be = (("person",), ()) if is_plain else ((), ("person",))
    plain = "person" if sure == ("person",) else "vehicle" if noun == "traffic" else noun
    phrase = _indefinite(f"{adjectives}{_PLURALS.get(plain, plain)}")
    if re.fullmatch(r"(?:no ?|every)(?:one|body)", words):
        words = "people"
    if adjectives:
        sure, may_be = (), (*sure, *may_be)
    return Subject(re.sub(r"^(?:no|all) ", "", words), phrase, sure, may_be, is_role=is_role)


def _having(subject: Subject, attribute: str) -> Subject:
    had = re.sub(r"^without\b", "with", attribute).removeprefix("not ")
    had = re.sub(r"^in the\b", "in a", had)
    words, phrase = f"{subject.words} {attribute}", f"{subject.phrase} {had}"
    is_negated = attribute.startswith(("without", "not "))
    return Subject(words, phrase, (), subject.labels, is_negated=is_negated)


def _with_event(plan: Plan, text: str) -> tuple[Plan, str]:
    """Take an event from the end of the text, as early as one begins. Return what is before it."""
    words = text.split()
    for start in range(len(words)):
        rest, end = " ".join(words[:start]), " ".join(words[start:])
        rest = re.sub(r"(?:^| )(?:who|that)$", "", rest)
        if g.has("an?$", rest):  # as in "Is this a kitchen?"
            continue
        if re.fullmatch(rf"(?:{g.HERE})(?: (?:{g.HERE}))?|in|at home", end):
            return plan, rest
        for event, pattern in _EVENTS.items():
            if re.fullmatch(rf"(?:{pattern})(?: (?:{g.HERE}))*", end):
                across = ("left", "right") if end.startswith("cross") else ()
                return replace(plan, event=event, axis=plan.axis or across), rest
        for direction, pattern in g.DIRECTIONS.items():
            if re.fullmatch(rf"(?:{g.GOES}|{g.PASSES}|{g.LEAVES}) (?:{pattern})", end):
                return replace(plan, event=Event.MOVES, direction=direction), rest
    return plan, text


def _of_a_thing(plan: Plan, text: str) -> Plan:
    """Anything else can only be looked for in pictures, as a phrase."""
    text = re.sub(rf"^the (?:{g.SCENE}) (?:on|about|with) ", "", text)
    whole, (with_event, rest) = text, _with_event(plan, text)
    has_verb = _has_bare_verb(plan) or bool(re.search(r"(?:en|ed|put|ought)$", rest))
    is_passive = with_event.event is Event.ABSENT and has_verb  # as in "taken away"
    if rest and with_event.event in _OF_THINGS and not is_passive and rest != text:
        plan, text = with_event, rest
    elif re.match(r"(?:it|they|that|this one|one)\b", text) and with_event.event is not plan.event:
        plan, text = with_event, rest  # which a follow-up makes a subject of
    elif rest and with_event.event in (Event.STOPS, Event.PARKS):
        plan, text = with_event, rest  # which only an object can be seen to do
    if re.match(r"no ", text) and plan.event is Event.IN_VIEW:
        plan, text = replace(plan, event=Event.ABSENT), text.removeprefix("no ")
    sides = [word for pair in g.OPPOSITES for word in pair]
    if g.has(f"{_JOINING}|no|without|i|we|you", text):  # who talk, and are in no picture
        plan = replace(plan, unread=text)
    elif found := re.fullmatch(
        rf"(.+?) (?:left |turned )?({'|'.join(sides)})(?: outside)?", said(text)
    ):
        plan, text = replace(plan, event=Event.STATE, state=found[2]), found[1]
    elif text == whole and re.match(_JUDGED, text):
        plan = replace(plan, unread=text)
    elif text == whole:
        plan, text = _with_verb(plan, text)
    return replace(plan, subjects=(_thing(text),) if text else ())


def _with_verb(plan: Plan, text: str) -> tuple[Plan, str]:
    """Take the verb off the end of "a fire break out" or "a bottle taken", if there is one."""
    found = re.fullmatch(rf"(.*?\w) (\w+)((?: (?:{_PARTICLE}))?)", text)
    if not found or not keywords(found[1].split()[-1]):
        return plan, text
    is_done = re.search(r"\w{3}(?:en|ed)$", found[2]) and g.has("was|were|been", plan.text)
    if not (is_done or _has_bare_verb(plan)):
        return plan, text
    state = (found[2] if is_done else _gerund(found[2])) + found[3]
    return replace(plan, event=Event.STATE, state=state), found[1]


def _has_bare_verb(plan: Plan) -> bool:
    return g.has(r"(?:did|does|do)(?! you (?:ever )?(?:see|notice|spot))", plan.text)


def _gerund(verb: str) -> str:
    """A model takes "a fire breaking out" for what it is, and "a fire break out" for anything."""
    if verb.endswith("ing") and len(verb) > 5:
        return verb
    if re.fullmatch(r"[^aeiou]*[aeiou][^aeiouwxy]", verb):
        return f"{verb}{verb[-1]}ing"
    return re.sub(r"(?<=[^e])e$", "", re.sub(r"ie$", "y", verb)) + "ing"


def said(text: str) -> str:
    """Return the text with the one word for each state that the grammar uses."""
    for pattern, word in g.SYNONYMS.items():
        text = re.sub(rf"\b(?:{pattern})\b", word, text)
    return text


def _thing(words: str) -> Subject:
    name = re.sub(rf"^(?:all |it (?=an? ))?{_DETERMINER}", "", words)
    if re.fullmatch(rf"it (?:\w+ing|{g.WEATHER})", name) or not keywords(name):
        return Subject(words, name.removeprefix("it "))
    plural = rf"\b(?:{'|'.join(_PLURALS)})\b|\b\w+[^sui]s\b"
    return Subject(words, _indefinite(re.sub(plural, _singular, name, count=1)))


def _singular(found: re.Match[str]) -> str:
    word = re.sub(r"(?<=[^aeiou])ies$", "y", found[0])
    return _PLURALS.get(word) or re.sub(r"(?<=box|.ch|.sh|.ss)es$|s$", "", word)


def _indefinite(name: str) -> str:
    if re.match(rf"(?:{g.CARDINAL}) ", name) or re.fullmatch(r"(?:\w+ )?\w+[^su]s", name):
        return name
    return f"{'an' if name[:1] in 'aeiou' else 'a'} {name}"
