"""An answer on its way from the job that writes it to the thread that reads it."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from tide_edge.errors import InputError
from tide_edge.events import AnswerEvent, Event
from tide_edge.query.inquiry import Means
from tide_edge.query.recall import Account, tidied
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
    earlier: Sequence[str]  # the questions before it
    means: Means
    stopwatch: Stopwatch = field(default_factory=Stopwatch)
    first_token_ms: float = 0.0
    answer: str = ""
    account: Account = field(default_factory=Account)
    is_cancelled: bool = False  # any thread may set this
    has_begun: bool = False
    is_awaited: bool = False
    pieces: deque[str] = field(default_factory=deque)
    events: list[Event] = field(default_factory=list)

    def record(self, time: float) -> AnswerEvent:
        total_ms, account = self.stopwatch.total_ms(), self.account
        return AnswerEvent(
            *(time, self.text, self.answer),
            *(self.first_token_ms or total_ms, self.decoding.tokens, total_ms),
            *(self.decoding.truncated, self.is_cancelled, tidied(account.evidence)),
            gaps=account.gaps,
            understood=account.understood,
            result=account.result,
        )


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
