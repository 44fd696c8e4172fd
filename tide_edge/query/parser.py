"""Reads an English question into a plan, by its grammar and not by its subject matter."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from tide_edge.archive.keywords import keywords
from tide_edge.perception.objects.names import NOUNS
from tide_edge.query import grammar as g
from tide_edge.query import topics
from tide_edge.query.clauses import ANYONE, ANYTHING, read_clause, subject_in
from tide_edge.query.plan import Aggregate, Asks, Event, Form, Plan, Subject, Tense

_LONGEST = 400  # characters; a longer question is a task of its own, which no plan would fit
_OPTION = re.compile(r"^\(?([A-Z])[.)] +(.+)$", re.MULTILINE)
_JSON = re.compile(r"[,:]? ?(?:(?:as|in) )?(?:an? )?\bjson\b(?: (?:array|list|format))?(.*)", re.S)
_FIELDS = {
    "start": r"t0|from|in|start\w*|begin\w*|arriv\w+|enter\w*|time\w*",
    "end": r"t1|to|out|end\w*|until|le(?:ft|ave)\w*|depart\w*|exit\w*",
    "seconds": r"duration\w*|length|seconds|stay",
    "label": r"label|type|class|kind|what|object",
    "direction": "direction",
    "id": "id|number",
}
_ALERT = r"(?:alert|alarm|notification|warning)s?"
_WELL = r"ok|okay|al+ ?right|fine|safe|well|good|normal"
_WORRY = r"worr\w+|concern\w*|wrong|problems?|emergenc\w+|in (?:trouble|danger)|needs? help"
_WORRY += r"|check (?:up )?on|(?:should|need to) know about$"
_BESIDE = "after|before|since"
_ANYBODY = rf"{g.PERSON}|{'|'.join(NOUNS)}|they|\w+(?:one|body)"


def read(question: str, zones: Sequence[str] = ()) -> Plan:
    """Precondition: any period has been taken out of it."""
    stem, letters, options = _split_options(question)
    if len(stem) > _LONGEST:
        return Plan(Asks.OPEN, letters=letters)
    form, stem = _form_in(stem.lower())
    text = _normalised(stem)
    plan = Plan(Asks.OPEN, text, tense=_tense(text), topic=topics.topic_of(text), form=form)
    if letters:
        return replace(_choice(plan, options) or plan, letters=letters)
    if g.has(g.PERSONAL, text):
        return plan
    text = g.without(g.NOW, text)
    readers: tuple[Callable[[Plan, str], Plan | None], ...]
    readers = (_request, _alerts, _welfare, _whole, _several, _mention)
    for reader in readers:
        if found := reader(plan, text):
            return found
    plan = _anchored(plan, re.sub(r"^tell me (?=wh|how|if)", "", text), zones)
    if found_word := re.search(rf"\b(?:{g.UNSEEABLE}|^(?:{g.MODAL}|can|could)(?! you))\b", text):
        plan = replace(plan, unseeable=found_word[0])
    elif name := re.search(
        rf"(?<=[a-z] )(?:{g.AUX}) ([A-Z][a-z]+)\b|^\w+ ([A-Z][a-z]+) ", question
    ):
        is_known = plan.subjects and plan.subject.labels
        plan = plan if is_known else replace(plan, unseeable=f"who {name[1] or name[2]} is")
    if any(not field for _, field in form.keys):
        plan = replace(plan, unread=", ".join(key for key, field in form.keys if not field))
    return plan


def stem_and_rest(question: str) -> tuple[str, str]:
    """Split off any options or JSON, or all of a question that is too long to be read."""
    end = found.start() if (found := _OPTION.search(question)) else len(question)
    return (question[:end], question[end:]) if end <= _LONGEST else ("", question)


def sentences_of(question: str) -> list[str]:
    """Return each of a few questions that were typed together, or else the whole."""
    parts = re.split(r"(?<=\?)\s+|,? and (?=(?:when|how long|how many|which way)\b)", question)
    is_several = 1 < len(parts) <= 3 and parts[-1].endswith("?") and "\n" not in question
    return parts if is_several and len(question) <= _LONGEST else [question]


def _split_options(question: str) -> tuple[str, str, list[str]]:
    """Return the question's stem, and the letters and texts of options on lines of their own."""
    found = list(_OPTION.finditer(question))
    if len(found) < 2:
        return question, "", []
    stem = re.sub(r"^Question:|(?:Choices|Options):\s*$", "", question[: found[0].start()])
    return stem, "".join(one[1] for one in found), [one[2].strip().lower() for one in found]


def _form_in(text: str) -> tuple[Form, str]:
    if found := _JSON.search(text):
        names = re.findall(r"[\"'\u201c](\w+)[\"'\u201d] ?:", found[1]) or list(_FIELDS)[:4]
        fields = ([f for f, said in _FIELDS.items() if re.fullmatch(said, name)] for name in names)
        keys = tuple((name, "".join(field[:1])) for name, field in zip(names, fields, strict=True))
        return Form(keys=keys), text[: found.start()]
    lines = re.search(rf"\b({g.CARDINAL}|a single) (?:\w+ )?(?:bullet|point|sentence|line)", text)
    count = lines and max(1, g.number_in(lines[1]) or 1)
    return Form(count, g.has(r"detail\w*|thorough\w*|in depth|full", text)), text


def _normalised(text: str) -> str:
    """Return the sentence that asks, without courtesies."""
    text = " ".join(text.replace("\u2019", "'").split())
    sentences = re.split(r"(?<=[.!?]) ", text)
    text = next((one for one in sentences if one.endswith("?")), text)
    text = re.sub(r"\b(what|who|where|when|how|there)'?s\b", r"\1 is", text).rstrip("?.! ")
    text = re.sub(r"\b(did|was|is|has|were|does|do|have|are)n'?t\b", r"\1 not", text)
    return re.sub(
        rf"^(?:(?:{g.COURTESY}|and(?= wh| how| (?:{g.AUX}) )),? )+|,? (?:please|thanks|thank you)$",
        "",
        text,
    )


def _tense(text: str) -> Tense:
    if g.has(r"(?:has|have) .*been", text) and re.match(g.DURATION, text):
        return Tense.SO_FAR
    if g.has(g.NOW, text) and not g.has("has|have|until|(?:up to|by) now", text):
        return Tense.NOW
    is_past = g.has(f"was|were|did|has|have|had|ever|when|anywhere|{g.ORDINAL}|{g.STREAM}", text)
    is_present = g.has("is|are|am|does|(?:do|can) you", text)
    return Tense.PRESENT if is_present and not is_past else Tense.PAST


def _request(plan: Plan, text: str) -> Plan | None:
    """A wish to be told of something that has yet to happen."""
    asking = r"(?:(tell)|warn|alert|notify|ping|text|call|message|let) me (?:know )?"
    found = re.match(rf"{asking}(?:when(?:ever)?|if|as soon as|once|about|of) (.+)", text)
    found = found or re.match(r"()(?:watch|look out|keep an eye out|set an alert) for (.+)", text)
    if not found or g.has(r"was|were|did|had|came|went|left|fell|\w{3,}ed", found[2]):
        return None
    verbs = rf"(?=\w+s\b)(?:{g.ARRIVES}|{g.LEAVES}|{g.PASSES}|{g.FALLS}|{g.STOPS}|\w+pears|moves)"
    if found[1] and not g.has(rf"{verbs}|you see|opens|parks|gets", found[2]):
        return None
    condition = re.sub(r"^you see ", "", found[2])
    condition = re.sub(r"^(?:he|she)\b", "someone", condition)
    condition = re.sub(rf" (?:{g.ARRIVES}|appears)$", "", condition)
    return replace(plan, asks=Asks.WATCH, state=condition)


def _alerts(plan: Plan, text: str) -> Plan | None:
    rest = (
        rf"{_ALERT}|go|goes|gone|went|off|fir\w+|trigger\w*|rais\w+|sound\w*|g[eo]t|list|show|today"
        rf"|sent|set|time|times|often|far|happen\w*|total|{g.ORDINAL}|recent|{g.STREAM}"
    )
    if not g.has(_ALERT, text):
        return None
    about = [word for word in keywords(text) if not re.fullmatch(rest, word)]
    kinds = {Asks.COUNT: f"{g.COUNT}|{g.TIMES}", Asks.WHEN: g.WHEN, Asks.WHETHER: g.WHETHER}
    asks = next(
        (one for one, said in kinds.items() if re.match(rf"(?:{said})\b", text)), Asks.WHICH
    )
    nth = next((nth for word, nth in g.NTH.items() if g.has(word, text)), None)
    subject = Subject(" ".join(about), "", nth=nth)
    return replace(plan, asks=asks, event=Event.ALERT, subjects=(subject,))


def _welfare(plan: Plan, text: str) -> Plan | None:
    """`state` is "well" if a yes would be good news."""
    who = rf"(?:(?:the|my|our) )?(?:old )?(?:{_ANYBODY}|everything|all)"
    if re.fullmatch(rf"(?:(?:is|are|was|were) )?{who} (?:doing )?(?:{_WELL})(?: today)?", text):
        return replace(plan, asks=Asks.WELFARE, state="well", subjects=(ANYONE,))
    if re.fullmatch(rf"how (?:is|was) {who}(?: doing)?(?: today)?", text):
        return replace(plan, asks=Asks.WELFARE, subjects=(ANYONE,))
    rest = [word for word in keywords(g.without(_WORRY, text)) if not g.has(_ANYBODY, word)]
    is_plain = all(g.has(rf"{g.GIST}|need|know|cause|reason|go", word) for word in rest)
    if g.has(_WORRY, text) and is_plain and not re.match(r"what|which|who|why", text):
        return replace(plan, asks=Asks.WELFARE, state="wrong", subjects=(ANYONE,))
    return None


def _whole(plan: Plan, text: str) -> Plan | None:
    covered = rf"^(?:what|which) (?:{g.SCENE})s (?:{g.AUX})\b(?!.* (?:i|we)\b)"
    listing = r"^(?:list|give|show|name|(?:what|which) (?:are|were))\b"
    for asks, pattern in (
        (
            Asks.TRANSCRIPT,
            r"\btranscri(?:pt|be)|\bevery(?:thing| word) (?:\w+ ){0,3}(?:said|spoken)",
        ),
        (
            Asks.TRANSCRIPT,
            rf"^what (?:{g.AUX}) (?:(?:{g.SPEAKER}) (?:say|saying|talking about)|(?:being )?said)$",
        ),
        (Asks.CHAPTER_COUNT, rf"^how many (?:different )?(?:{g.SCENE})s(?: (?:{g.AUX}|in)\b|$)"),
        (Asks.CHAPTERS, r"\btimeline\b|table of contents|^(?:\w+ ){0,3}outline\b"),
        (Asks.CHAPTERS, rf"{listing}.{{0,16}} (?:{g.SCENE})s\b|{covered}"),
        (Asks.TASKS, rf"{listing}.*\b(?:{g.TASK})\b|^(?:(?:{g.AUX}) there )?any (?:{g.TASK})$"),
        (Asks.TASKS, r"^(?:any |what (?:is |was )?(?:the |our |my )?)(?:homework|assignment)s?\b"),
        (Asks.TASKS, r"^what (?:do|should) (?:i|we) (?:(?:have|need) to )?(?:do|prepare)\b"),
    ):
        if re.search(pattern, text):
            return replace(plan, asks=asks)
    did = rf"what (?:{g.AUX}) (?:(?:the|my) )?(?:{_ANYBODY}) (?:do|(?:been|get) (?:doing|up to))"
    is_named = g.has(
        r"summar\w+|(?:sum|write) up|report|recap|overview|digest|note|update|tl;?dr", text
    )
    rest = g.without(r"\b(?:for|to) (?:the|his|her|my|our|their|a) [\w ]+$", text)
    words = [
        word
        for word in keywords(rest if is_named else text)
        if not (is_named and re.fullmatch(rf"(?:{_ANYBODY}|{g.WHOLE_VIEW})s?", word))
    ]
    is_general = words and all(re.fullmatch(g.GIST, word) for word in words)
    is_general = is_general and not re.match(rf"what (?:{g.STREAM}|line|place)\b", text)
    is_general = is_general and not g.has(rf"(?:{_BESIDE}) (?:that|this|then)$", text)
    opens = r"what|summar|describe|give|tell|write|recap|brief|how was|(?:did |has )?anything"
    if re.fullmatch(rf"{did}(?: today| all day)?", text) or (
        is_general and (is_named or re.match(opens, text))
    ):
        return replace(plan, asks=Asks.SUMMARY)
    if found := re.match(r"(?:summari[sz]e|recap) (.+)", text):
        return replace(plan, asks=Asks.MENTION, topic=topics.topic_of(found[1]))
    return None


def _choice(plan: Plan, options: Sequence[str] = ()) -> Plan | None:
    text, seen = plan.text, f"{g.IN_VIEW}|{g.PASSES}|{g.ARRIVES}|you see"
    which = rf"^which (?:one )?(?:of (?:these|the following) )?(?:\w+ )?(?:(?:{g.AUX}) )?"
    found = re.match(rf"{which}(?:{seen})\b[^:,]*[:,]?(.*)", text)
    is_plain = not g.has(rf"{g.ORDINAL}|not|never|before|after|longer", text)
    if found and is_plain and len(names := options or re.split(r",? or |, ", found[1].strip())) > 1:
        return replace(plan, asks=Asks.CHOICE, subjects=tuple(map(subject_in, names)))
    return None


def _several(plan: Plan, text: str) -> Plan | None:
    """A question about two things or more, or about one and what is next to it."""
    if found_plan := _choice(plan):
        return found_plan
    degree = f"{g.GREATER}|{g.LESSER}"
    either = "before or after|after or before|earlier or later than"
    which = rf"(?:which|what|who) (?:\w+ ){{1,3}}(?P<by>{degree})"
    for pattern in (
        rf"(?:{g.AUX}) (?P<a>.+?) (?:{either}) (?P<b>.+)",
        rf"{which}(?: \w+)?[:,] (?P<a>[^,]+),? or (?P<b>.+)",
        rf"{which} (?P<a>[^,]+),? or (?P<b>.+)",
        rf"(?:{g.AUX}) (?:there )?(?P<by>more|fewer|less) (?P<a>.+?) (?:or|than) (?P<b>.+)",
        rf"(?:{g.AUX}) (?P<a>.+?) (?P<by>{degree}) than (?P<b>.+)",
    ):
        if (found := re.match(pattern, text)) and not g.has(rf"than (?:{g.CARDINAL}|an?)", text):
            by = found.groupdict().get("by") or "first"
            two = (subject_in(found["a"]), subject_in(found["b"].removeprefix("of ")))
            is_after = not re.fullmatch(g.LESSER, by)
            return replace(plan, asks=Asks.ORDER, subjects=two, state=by, is_after=is_after)
    beside = r"(?:c[oa]mes?|was|is|was shown)(?: \w+)? (?:after|before)|follow\w*|preced\w*"
    beside += rf"|(?:was|is) the (?:{g.SCENE}) (?:after|before)"
    if found := re.match(rf"(?:what|which)(?: (?:{g.SCENE}))? (?:{beside}) (.+)", text):
        subject, is_after = subject_in(found[1]), g.has(r"after|follow\w*", text)
        topic = topics.topic_of(subject.words)
        return replace(
            plan, asks=Asks.NEIGHBOUR, subjects=(subject,), is_after=is_after, topic=topic
        )
    return None


def _mention(plan: Plan, text: str) -> Plan | None:
    if topic := topics.mentioned(text):
        subject = Subject(topic, topic, nth=-1 if g.has("last", text) else None)
        return replace(plan, asks=Asks.MENTION, subjects=(subject,), topic=topics.topic_of(topic))
    return None


def _anchored(plan: Plan, text: str, zones: Sequence[str]) -> Plan:
    """As in "Did anyone come after he fell?"."""
    text = re.sub(r"(?<=happened) (?:next|then)$| afterwards?$", " after that", text)
    if (found := re.fullmatch(rf"(.+?),? (?:right |just )?({_BESIDE}) (.+)", text)) is None:
        return _about_one(plan, text, zones)
    anchor = read_clause(Plan(Asks.WHEN, found[3]), found[3], zones)
    plan = replace(plan, anchor=anchor, is_after=found[2] != "before")
    plan = _whole(plan, found[1]) or _about_one(plan, found[1], zones)
    return replace(plan, unread=plan.unread or anchor.unread)


def _about_one(plan: Plan, text: str, zones: Sequence[str]) -> Plan:
    ways = "|".join(g.DIRECTIONS.values())
    if found := re.fullmatch(rf"(?:{g.AUX}) (.+?) ({ways}),? or ({ways})", text):
        sides = [name for said in found.group(2, 3) for name in _directions(said)]
        asked = replace(plan, asks=Asks.DIRECTION, axis=tuple(sides))
        return replace(read_clause(asked, found[1], zones), event=Event.MOVES)
    who = rf"who (?=(?:(?:{g.AUX}) )?(?:{g.IN_VIEW}|{g.ARRIVES}|{g.PASSES}|{g.LEAVES}|{g.FALLS}"
    who += rf"|{g.STOPS}|{g.HERE}|been|at the|in the)\b)"
    text = re.sub(rf"^{who}", "which person ", text)
    text = re.sub(rf"^((?:{g.DIRECTION}) .+) in$", r"\1", text)
    text = re.sub(r"^what did (the .+) do$", r"which \1", text)
    extreme = r"(?:what|how long) (?:was|is) the (longest|shortest)(?: time)?(?: that)? (.+)"
    if found := re.fullmatch(extreme, text):
        whose = {"stay": "anyone", "gap": "nobody"}.get(found[2], found[2])
        text = f"how long {whose} {found[1]}"
    for asks, opening, aggregate in (
        (Asks.DIRECTION, rf"{g.DIRECTION}|where (?=.* (?:go|going|head\w*)$)", None),
        (Asks.WHEN, rf"{g.WHEN}|what (?:was|is)(?= the busiest)", None),
        (Asks.DURATION, g.DURATION, None),
        (Asks.COUNT, g.TIMES, Aggregate.TIMES),
        (Asks.COUNT, g.COUNT, Aggregate.AT_ONCE if g.has(f"{g.MOST}|the most", text) else None),
        (
            Asks.WHICH,
            r"which|list(?: each| every| all(?: of)?)?|what(?= (?!was|is|does|has)\w+s )",
            None,
        ),
        (Asks.WHETHER, g.WHETHER, None),
    ):
        if found := re.match(rf"(?:{opening})\b ?(.+)", text):
            clause = read_clause(replace(plan, asks=asks, aggregate=aggregate), found[1], zones)
            if _is_whole(clause):
                return clause
            break
    if re.match("who ", text):  # which no picture can tell, unless it is asked who came or went
        return replace(plan, asks=Asks.DETAIL, subjects=_presupposed(text), unseeable="who it is")
    if re.match(rf"(?:\w+ )?(?:what|which|who|whose|where|how|why|describe|read|{g.AUX})\b ", text):
        return replace(plan, asks=Asks.DETAIL, subjects=_presupposed(text))
    if (bare := read_clause(replace(plan, asks=Asks.WHETHER), text, zones)).subjects:
        is_noun = bare.subject.labels and not bare.state and len(text.split()) <= 4
        return bare if is_noun else plan
    return plan


def _directions(words: str) -> list[str]:
    return [name for name, pattern in g.DIRECTIONS.items() if re.fullmatch(pattern, words)][:1]


def _is_whole(plan: Plan) -> bool:
    """Whether it names something to look for. A choice, as of "red or blue", is a detail."""
    if not plan.subjects or (plan.asks is Asks.WHETHER and g.has("or", plan.unread)):
        return False
    if plan.asks is Asks.WHICH:
        return bool(plan.subject.labels) and not plan.unread
    return True


def _presupposed(text: str) -> tuple[Subject, ...]:
    """Return the things that a question takes for granted, such as "the suitcase"."""
    things = []
    before, *phrases = re.split(r"\b(?:the|that|my) ", g.without(g.FILLER, text))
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
            described = re.match(rf"{' '.join(name)} (?:in|with) (?!the\b)(?:an? )?\w+", found[2])
            subject = subject_in(f"the {described[0] if described else ' '.join(name)}")
            things.append(replace(subject, nth=g.NTH.get(found[1])))
        before = phrase
    if found := re.search(rf"\b(?:he|she|his|her|{g.KIN})\b", text):
        things.insert(0, replace(ANYONE, words={"his": "he", "her": "she"}.get(found[0], found[0])))
    elif g.has("it|its|they|their", text) and not things:
        things.append(replace(ANYTHING, words="they" if g.has("they|their", text) else "it"))
    return tuple(things[:2])
