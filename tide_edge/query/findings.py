"""What the executor finds, before `wording` puts it into words. Each is one line of an answer."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from tide_edge.archive.events import Occurrence
from tide_edge.events import Result
from tide_edge.query.plan import Subject

Span = tuple[float, float]

LISTED = 1000  # spans and times in one finding


class Why(Enum):
    """The reasons for not knowing."""

    UNREAD = auto()
    UNTRANSLATED = auto()
    UNSEEABLE = auto()
    NO_CLOCK = auto()
    NOT_WATCHED = auto()  # in part
    NO_RECORD = auto()  # of any of the period
    NO_PICTURE = auto()  # of the moment
    NOTHING_YET = auto()
    UNREADABLE = auto()
    NOT_FOLLOWED = auto()
    NOT_FOUND = auto()  # though the question takes it for granted
    NOT_SAID = auto()
    TOO_FEW = auto()
    DOUBTFUL = auto()
    LOST_SIGHT = auto()
    ALREADY_THERE = auto()
    TOO_SMALL = auto()


@dataclass(frozen=True)
class Passage:
    """A sentence that was said, or a line of a slide with that slide's `title`."""

    t0: float
    t1: float
    text: str
    title: str | None = None


@dataclass(frozen=True)
class Finding:
    result: Result = field(default=Result(), kw_only=True)
    spans: Sequence[Span] = field(default=(), kw_only=True)  # of the pictures that it rests on
    passages: Sequence[Passage] = field(default=(), kw_only=True)
    # It says something of all of the period, which a gap in that would leave open.
    is_sweeping: bool = field(default=False, kw_only=True)


@dataclass(frozen=True)
class Unknown(Finding):
    """Its spans and passages are the nearest thing that was found."""

    why: Why
    what: str = ""
    result: Result = field(default=Result("unknown"), kw_only=True)


@dataclass(frozen=True)
class Tally(Finding):
    """A whether, a when, a count or a duration."""

    unlisted: int = 0  # spans beyond those that it holds
    unchecked: int = 0  # of them, which only the index vouches for
    unsure: Sequence[Span] = ()  # further times, which may or may not count
    is_rough: bool = False
    is_led: bool = False  # the first span is of the one that fits a description best
    remaining: int = 0  # that were seen, and did not do what is asked about
    note: str = ""  # of a moment: the posture that was seen instead, or where the count holds
    besides: Sequence[tuple[str, int]] = ()  # of a near class, or "already there"


@dataclass(frozen=True)
class Ways(Finding):
    counts: Sequence[tuple[str, int]]  # for each direction, the commonest first


@dataclass(frozen=True)
class Comparison(Finding):
    """`values` are times, counts or figures as they were stated, with the winner's first."""

    subjects: Sequence[Subject]
    values: Sequence[str]
    is_tied: bool = False


@dataclass(frozen=True)
class Chosen(Finding):
    subject: Subject
    letter: str = ""


@dataclass(frozen=True)
class Quotation(Finding):
    is_cut: bool = False


@dataclass(frozen=True)
class Falls(Finding):
    """Its spans are the spells of lying that followed them."""

    is_down: bool  # at the end
    alerts: int = 0
    posture: str = ""  # at the end, if not down


@dataclass(frozen=True)
class Alarms(Finding):
    fired: Sequence[Occurrence]


@dataclass(frozen=True)
class Visit(Finding):
    """One object, in a list or a summary."""

    id: int
    label: str
    colour: str = ""
    direction: str = ""
    posture: str = ""
    rest: float = 0.0


@dataclass(frozen=True)
class Records(Finding):
    """The same, to be written as JSON."""

    visits: Sequence[Visit]


@dataclass(frozen=True)
class Census(Finding):
    """The objects of a stretch, by class."""

    counts: Sequence[tuple[str, int]]
    most: int = 0  # at once, if this is the whole period
    still: Sequence[tuple[str, int]] = ()


@dataclass(frozen=True)
class Chapter(Finding):
    """A stretch with its titles or a caption, and passages from it."""

    titles: Sequence[str]
    shown_at: float | None = None  # of the one picture that a long stretch's caption is about


@dataclass(frozen=True)
class Tasks(Finding):
    pass


@dataclass(frozen=True)
class More(Finding):
    count: int


@dataclass(frozen=True)
class Offer(Finding):
    condition: str
