"""From a question to its answer, as a job that gives way after every token."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from tide_edge.answering.decoding import Decoding
from tide_edge.answering.prompt import build_prompt, check_question, logits_after, room_to_answer
from tide_edge.errors import InputError, check_text
from tide_edge.events import AnswerEvent, Event, PieceEvent, QuestionEvent, WarningEvent
from tide_edge.hub.speech_models import despite_downloads
from tide_edge.runtime.jobs import Job, Step, Steps, Work
from tide_edge.runtime.lane import Lane
from tide_edge.runtime.pipeline import Flush, Pipeline
from tide_edge.runtime.streaming import Streaming
from tide_edge.support.times import Stopwatch
from tide_edge.units import Floats


@dataclass
class _Question:
    """What the job that writes an answer shares with the thread that reads it."""

    text: str
    decoding: Decoding
    remember: bool
    is_read_whole: bool  # in which case its reader gets neither pieces nor events
    has_begun: bool = False
    is_awaited: bool = False
    pieces: deque[str] = field(default_factory=deque)
    events: list[Event] = field(default_factory=list)


class AnswerStream(Iterator[str]):
    """The pieces of an answer. If other work is waiting, the rest is written ahead of the reader.

    When they run out, `answer` is the whole record, and `events` is what remembering it caused.
    """

    def __init__(self, lane: Lane, job: Job[AnswerEvent], question: _Question) -> None:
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
            self._question.decoding.cancelled = True
            self._lane.wake()

    close = __del__ = cancel


class Questions:
    """A session's questions are answered in the order in which they were asked."""

    def __init__(self, lane: Lane, pipeline: Pipeline, streaming: Streaming) -> None:
        self._lane, self._pipeline, self._streaming = lane, pipeline, streaming
        self._current: _Question | None = None

    def ask(self, text: str, max_tokens: int, *, remember: bool, whole: bool) -> AnswerStream:
        """Return once the moment that the answer is about has been fixed."""
        model, lane = self._pipeline.model, self._lane
        decoding = Decoding(model.vocabulary, max_tokens, Stopwatch())
        check_question(model, text)
        question = _Question(text, decoding, remember, whole)

        def begin() -> AnswerStream:
            self._make_way()
            job = lane.submit(self._tracked(question))
            stream = AnswerStream(lane, job, question)
            try:
                lane.wait_until(lambda: question.has_begun or job.is_done)
            except BaseException:
                stream.cancel()
                raise
            if not question.has_begun:
                job.result()
            return stream

        return despite_downloads(begin)

    def logits(self, text: str, reply: str) -> Floats:
        check_question(self._pipeline.model, text, check_text("the reply", reply))
        self._make_way()
        return despite_downloads(lambda: self._lane.run(self._logits(text, reply)))

    @property
    def is_answering(self) -> bool:
        return self._current is not None

    def cancel(self) -> None:
        if question := self._current:
            question.decoding.cancelled = True
            self._lane.wake()

    def _answer(self, question: _Question) -> Steps[AnswerEvent]:
        """A question's whole path."""
        pipeline, decoding, announce = self._pipeline, question.decoding, self._lane.events.announce
        next_token = Step(Work.ANSWER, when=lambda: self._is_wanted(question))
        yield from self._catch_up()
        with pipeline.lending() as present:
            prompt = build_prompt(pipeline.model, pipeline.memory, present, question.text)
            decoding.max_tokens = min(decoding.max_tokens, room_to_answer(pipeline.memory, prompt))
            announce(QuestionEvent(present.time, question.text))
            question.has_begun = True
            yield next_token
            for piece in decoding.pieces(pipeline.memory.cache, prompt):
                self._hand_over(question, piece)
                yield next_token
        announce(answer := decoding.event(present.time, question.text))
        if question.remember and not answer.cancelled:
            yield from self._remember(question, answer)
        return answer

    def _logits(self, text: str, reply: str) -> Steps[Floats]:
        pipeline = self._pipeline
        yield from self._catch_up()
        with pipeline.lending() as present:
            prompt = build_prompt(pipeline.model, pipeline.memory, present, text, reply)
            return logits_after(pipeline.memory, prompt)

    def _tracked(self, question: _Question) -> Steps[AnswerEvent]:
        self._current = question
        try:
            return (yield from self._answer(question))
        finally:
            self._current = None

    def _make_way(self) -> None:
        if live := self._streaming.live:
            live.give_way()

    def _catch_up(self) -> Steps[None]:
        live = self._streaming.live
        yield from live.catch_up() if live else self._pipeline.settle()
        yield Step(Work.ANSWER)

    def _is_wanted(self, question: _Question) -> bool:
        """An answer that is in nobody's way is written only as fast as it is read."""
        is_read = question.is_read_whole or question.is_awaited or question.decoding.cancelled
        return is_read or self._lane.is_contended()

    def _hand_over(self, question: _Question, piece: str) -> None:
        if piece:
            self._lane.events.announce(PieceEvent(piece))
        if piece and not question.is_read_whole:
            question.is_awaited = False
            question.pieces.append(piece)

    def _remember(self, question: _Question, answer: AnswerEvent) -> Steps[None]:
        """Store the exchange as text, after all that came before it."""
        pipeline, events = self._pipeline, self._lane.events
        exchange = pipeline.model.family.exchange(question.text.strip(), answer.text)
        caused: Iterator[Event]
        if sum(map(len, exchange)) > pipeline.memory.cache.largest_unit:
            caused = iter([WarningEvent("the answer is too long to remember within the budget")])
        else:
            if not pipeline.mark:
                yield from pipeline.take(deque([Flush()]))
            yield Step(Work.ANSWER)
            caused = pipeline.memory.add(pipeline.time, exchange)
        for event in caused:
            (events.publish if question.is_read_whole else events.announce)(event)
            question.events.append(event)
        pipeline.note_kept()
