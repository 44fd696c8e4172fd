"""A question as it was understood. Every word that matters has a place in it, or is `unread`."""

from dataclasses import dataclass
from enum import Enum, auto

from tide_edge.query.grammar import KIN, has
from tide_edge.query.periods import Period


class Asks(Enum):
    """Each value is what the line of `understood` calls it."""

    WHETHER = "whether"
    WHEN = "when"
    COUNT = "how many"
    DURATION = "how long"
    DIRECTION = "which way"
    WHICH = "which ones"
    ORDER = "which came first"
    CHOICE = "which of these was seen"
    DETAIL = "a detail of the picture"
    NEIGHBOUR = "the scene next to"
    WELFARE = "whether all is well"
    FACT = "what was said or written"
    MENTION = "what was said about"
    TRANSCRIPT = "a transcript"
    TASKS = "tasks and dates"
    SUMMARY = "a summary"
    CHAPTERS = "the chapters"
    CHAPTER_COUNT = "how many chapters"
    WATCH = "an alert to set"
    OPEN = "an open request, for the model's own words"


class Event(Enum):
    IN_VIEW = "in view"
    ARRIVES = "arriving"
    PASSES = "passing"
    LEAVES = "leaving"
    MOVES = "moving"
    STOPS = "stopping"
    PARKS = "parking"
    PARKED = "parked"
    ABSENT = "absent"
    FALLS = "falling"
    RISES = "getting up"
    RETURNS = "being back"
    STATE = ""  # which the plan's `state` names
    ALERT = "alerts that went off"


class Aggregate(Enum):
    TIMES = "separate times"
    AT_ONCE = "most at once"
    BUSIEST = "busiest"
    LONGEST = "longest"
    SHORTEST = "shortest"
    EACH = "all of them"
    THROUGHOUT = "all the time"


class Tense(Enum):
    PAST = auto()
    PRESENT = auto()  # which means now only while the stream goes on, or of a state
    NOW = auto()
    SO_FAR = auto()  # "has been", which means the latest spell


@dataclass(frozen=True)
class Subject:
    """An object of a `sure` class is such a thing. Of one that it `may_be`, its crop must tell.

    With neither, it is looked for in whole pictures.
    """

    words: str  # the user's
    phrase: str  # as a picture of it would be captioned
    sure: tuple[str, ...] = ()
    may_be: tuple[str, ...] = ()
    nth: int | None = None  # from 1, or back from -1
    is_negated: bool = False  # it is one of whose crop the `phrase` does not hold
    is_role: bool = False  # as a courier is, who may look like anybody

    @property
    def labels(self) -> tuple[str, ...]:
        return (*self.sure, *self.may_be)

    @property
    def is_person(self) -> bool:
        return self.labels == ("person",)

    @property
    def is_presupposed(self) -> bool:
        """The question takes for granted that there is one."""
        return bool(self.nth) or has(rf"^(?:the|my|our|that|this|he|she|they|{KIN})", self.words)


@dataclass(frozen=True)
class Topic:
    """What to look for in speech and on slides."""

    text: str = ""  # as it was asked, in any language
    terms: tuple[str, ...] = ()  # a slash parts alternatives
    context: tuple[str, ...] = ()  # from an earlier question, for which a pronoun stands
    light: tuple[str, ...] = ()  # those of them that an answer is unlikely to repeat
    wants: str = ""  # a pattern that the passage must hold, such as that of a date
    foreign: tuple[str, ...] = ()  # the words of a question in another language
    hint: str = ""  # and a doubtful translation, which only helps to choose a slide
    is_in_doubt: bool = False  # there is no faithful translation

    @property
    def words(self) -> list[str]:
        return [*self.terms, *self.context, *self.foreign]


@dataclass(frozen=True)
class Form:
    lines: int | None = None  # bullet points or sentences
    is_detailed: bool = False
    keys: tuple[tuple[str, str], ...] = ()  # of JSON: the user's name, and the field it stands for


@dataclass(frozen=True)
class Plan:
    asks: Asks
    text: str = ""  # the sentence that asks, in English and lower case, without its period
    subjects: tuple[Subject, ...] = ()
    event: Event = Event.IN_VIEW
    state: str = ""  # for the model to judge, in the user's words
    direction: str | None = None
    axis: tuple[str, ...] = ()  # two directions, of which one is asked for or likely
    zone: str | None = None
    aggregate: Aggregate | None = None
    bounds: tuple[int, float] | None = None  # of "more than three", and of "alone"
    least_seconds: float = 0.0
    period: Period | None = None
    anchor: "Plan | None" = None  # the period is before or after this
    is_after: bool = False  # than the `anchor`, or than a neighbour; of an order, who was last
    tense: Tense = Tense.PAST
    topic: Topic = Topic()
    form: Form = Form()
    letters: str = ""  # of the options, if it is multiple choice
    unread: str = ""  # words that have no place
    unseeable: str = ""  # what is asked, if no picture could show it

    @property
    def subject(self) -> Subject:
        return self.subjects[0]
