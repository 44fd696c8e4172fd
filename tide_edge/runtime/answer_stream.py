"""An answer on its way from the job that writes it to the thread that reads it."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from tide_edge.errors import InputError
from tide_edge.events import (
    AnswerEvent,
    Event,
    Evidence,
    GapEvent,
)
from tide_edge.runtime.jobs import Job
from tide_edge.runtime.lane import Lane
from tide_edge.support.times import Stopwatch
from tide_edge.vlm.decoder import Decoding


@dataclass
class Exchange:
    """What the job that writes an answer shares with the thread that reads it."""

    text: str
    decoding: Decoding
    remember: bool
    is_read_whole: bool  # in which case its reader gets neither pieces nor events
    period: tuple[float, float] | None
    stopwatch: Stopwatch = field(default_factory=Stopwatch)
    first_token_ms: float = 0.0
    answer: str = ""
    evidence: list[Evidence] = field(default_factory=list)
    gaps: list[GapEvent] = field(default_factory=list)
    is_cancelled: bool = False  # any thread may set this
    has_begun: bool = False
    is_awaited: bool = False
    pieces: deque[str] = field(default_factory=deque)
    events: list[Event] = field(default_factory=list)


class AnswerStream(Iterator[str]):
    """The pieces of an answer. If other work is waiting, the rest is written ahead of the reader.

    When they run out, `answer` is the whole record, and `events` is what remembering it caused.
    """

    def __init__(self, lane: Lane, job: Job[AnswerEvent], question: Exchange) -> None:
        self._lane, self._job, self._question = lane, job, question

    def __next__(self) -> str:
        question, job = self._question, self._job
        if not question.pieces:
            question.is_awaited = True
            self._lane.wake()
            self._lane.wait_until(lambda: question.pieces or job.is_done)
        if question.pieces:
            return question.pieces.popleft()
        job.result()
        raise StopIteration

    @property
    def answer(self) -> AnswerEvent:
        if not self._job.is_done:
            raise InputError("the answer is not finished")
        return self._job.result()

    @property
    def events(self) -> list[Event]:
        return self._question.events

    def cancel(self) -> None:
        """End the answer at its next token, and do not remember it. Any thread may call."""
        if not self._job.is_done:
            self._question.is_cancelled = True
            self._lane.wake()

    close = __del__ = cancel
