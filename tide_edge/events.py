"""What a session reports. Times `t`, `t0` and `t1` are seconds of stream."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any, ClassVar, Generic, Literal, TypeVar

from tide_edge.errors import DamageError

T = TypeVar("T")

# Why a period is not in the record. docs/archive.md says what each means.
Cause = Literal[
    "camera lost",
    "stalled",
    "server down",
    "disk full",
    "thinned",
    "damaged",
    "dropped",
    "not heard",
    "not yet heard",  # only in an answer
]


@dataclass(frozen=True)
class Event:
    event: ClassVar[str]

    def to_dict(self) -> dict[str, Any]:
        """Return the record as `--json` prints it."""
        return {"event": self.event, **asdict(self)}


@dataclass(frozen=True)
class UnitEvent(Event):
    """A unit entered the memory. `cells` are live; `span` is the highest occupied cell plus one."""

    event: ClassVar[str] = "unit"
    t0: float
    t1: float
    cells: int
    span: int
    score: float
    encode_ms: float
    prefill_ms: float
    score_ms: float


@dataclass(frozen=True)
class SkipEvent(Event):
    """Frames showed nothing new, so the last unit now lasts until `t1`."""

    event: ClassVar[str] = "skip"
    t0: float
    t1: float


@dataclass(frozen=True)
class EvictEvent(Event):
    """Room was made for the unit at `t`."""

    event: ClassVar[str] = "evict"
    t: float
    removed: int
    moved: int
    cells: int
    span: int
    ms: float


@dataclass(frozen=True)
class MarkEvent(Event):
    """The stream has shown all frames up to `t`, one of the `marks` asked for, and none after."""

    event: ClassVar[str] = "mark"
    t: float


@dataclass(frozen=True)
class QuestionEvent(Event):
    """The model begins to answer, as of the time `t`. Only subscribers get this."""

    event: ClassVar[str] = "question"
    t: float
    question: str


@dataclass(frozen=True)
class PieceEvent(Event):
    """The next piece of the answer that is being written. Only subscribers get this."""

    event: ClassVar[str] = "piece"
    text: str


@dataclass(frozen=True)
class ProgressEvent(Event):
    """What is being done for an answer that has not begun yet. Only subscribers get this."""

    event: ClassVar[str] = "progress"
    message: str


@dataclass(frozen=True)
class Evidence:
    """A stretch of the stream that an answer rests on. `kind` is "picture" or "words"."""

    t0: float
    t1: float
    kind: str


@dataclass(frozen=True)
class GapEvent(Event):
    """The record does not tell what happened from `t0` until `t1`."""

    event: ClassVar[str] = "gap"
    t0: float
    t1: float
    cause: Cause


Verdict = Literal["yes", "no", "unknown"]


@dataclass(frozen=True)
class Result:
    """An answer for a program to read. Each field is None where it does not apply.

    `times` are those that were asked for, such as the departures for "When did it leave?".
    """

    verdict: Verdict | None = None
    count: int | None = None
    seconds: float | None = None
    times: list[float] | None = field(default=None, hash=False)
    direction: str | None = None


@dataclass(frozen=True)
class AnswerEvent(Event):
    """`truncated` means that it ran into its token limit. `gaps` touch the period asked about.

    `understood` says in a line which question was answered.
    """

    event: ClassVar[str] = "answer"
    t: float
    question: str
    text: str
    first_token_ms: float
    tokens: int
    total_ms: float
    truncated: bool
    cancelled: bool = False
    evidence: list[Evidence] = field(default_factory=list, hash=False)
    gaps: list[GapEvent] = field(default_factory=list, hash=False)
    understood: str = ""
    result: Result = Result()


@dataclass(frozen=True)
class MatchEvent(Event):
    """A moment that a search found. `kind` is "picture", or "words", which are then the `text`.

    A picture that is an object's crop names that `object`.
    """

    event: ClassVar[str] = "match"
    t0: float
    t1: float
    kind: str
    score: float
    text: str
    object: int | None = None


@dataclass(frozen=True)
class SceneEvent(Event):
    """A line of the timeline. `kind` is "scene", "event", "words", "alert" or "gap"."""

    event: ClassVar[str] = "scene"
    t0: float
    t1: float
    kind: str
    text: str


@dataclass(frozen=True)
class AlertEvent(Event):
    """An occurrence of `condition` began at `t`. If it is about one `object`, that is its id."""

    event: ClassVar[str] = "alert"
    t: float
    condition: str
    confidence: float
    object: int | None = None


@dataclass(frozen=True)
class AlertEndEvent(Event):
    """The occurrence of `condition` was over at `t`."""

    event: ClassVar[str] = "alert_end"
    t: float
    condition: str
    object: int | None = None


def parsed(text: str) -> Any:
    """Read JSON that the archive has stored."""
    try:
        return json.loads(text)
    except (ValueError, TypeError):
        raise DamageError("a row of the archive is damaged") from None


class LazyJson(Generic[T]):
    """A field that takes its value, or that value's JSON, which it parses when it is read."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __set__(self, record: object, value: T | str) -> None:
        record.__dict__[self._name] = value

    def __get__(self, record: object, owner: type | None = None) -> T:
        if record is None:
            raise AttributeError(self._name)  # which tells `dataclass` that there is no default
        if isinstance(record.__dict__[self._name], str | bytes):
            record.__dict__[self._name] = parsed(record.__dict__[self._name])
        value: T = record.__dict__[self._name]
        return value


@dataclass(frozen=True)
class ObjectEvent(Event):
    """A person, a vehicle or an animal was in view from `t0` until `t1`.

    `direction` is "left", "right", "towards", "away" or None. `path` has rows of a time, and a
    box's left, top, width and height in the source's pixels, between which one may interpolate.
    """

    event: ClassVar[str] = "object"
    id: int
    label: str
    t0: float
    t1: float
    moved: bool
    direction: str | None
    # A week has millions of rows, so those from the archive are parsed only when they are read.
    zones: LazyJson[list[str]] = LazyJson()
    path: LazyJson[list[list[float]]] = LazyJson()

    def __hash__(self) -> int:
        return hash((self.id, self.t0, self.t1))

    def to_dict(self) -> dict[str, Any]:
        values = {name: getattr(self, name) for name in vars(self)}  # `asdict` would copy each row
        return {"event": self.event, **values}


@dataclass(frozen=True)
class DropEvent(Event):
    """The model is `lag` seconds behind a live source, and has passed over so many frames."""

    event: ClassVar[str] = "drop"
    t: float
    frames: int
    lag: float


@dataclass(frozen=True)
class WordsEvent(Event):
    """Speech or a subtitle from the time `t` entered the memory."""

    event: ClassVar[str] = "words"
    t: float
    text: str


@dataclass(frozen=True)
class WarningEvent(Event):
    event: ClassVar[str] = "warning"
    message: str


@dataclass(frozen=True)
class Kept:
    """A unit that is still in the memory, whole or in part."""

    t0: float
    t1: float
    cells: int
    whole: bool


@dataclass(frozen=True)
class SummaryEvent(Event):
    """`wall_seconds` leaves out loading and answering."""

    event: ClassVar[str] = "summary"
    model: str
    policy: str
    budget: int
    media_seconds: float
    wall_seconds: float
    units: int
    peak_cells: int
    evictions: int
    kept: list[Kept]
    dropped: int = 0  # frames of a live source
