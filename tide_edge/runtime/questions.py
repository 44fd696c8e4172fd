"""From a question to its answer, as a job that gives way after every token."""

import contextlib
import dataclasses
from collections import deque
from collections.abc import Iterator, Sequence
from typing import cast

from tide_edge.archive.reader import Reader
from tide_edge.archive.scenes import Scene
from tide_edge.errors import InputError, check_text
from tide_edge.events import (
    AnswerEvent,
    Event,
    PieceEvent,
    QuestionEvent,
    SceneEvent,
    WarningEvent,
)
from tide_edge.hub.speech_models import despite_downloads
from tide_edge.perception.embedder import Index
from tide_edge.query.recall import Account
from tide_edge.query.timeline import described, outline
from tide_edge.runtime.answer_stream import AnswerStream, Exchange
from tide_edge.runtime.composer import Composer
from tide_edge.runtime.jobs import Job, Step, Steps, Work, in_one_step
from tide_edge.runtime.lane import Lane
from tide_edge.runtime.pipeline import Flush, Pipeline
from tide_edge.runtime.record import Record
from tide_edge.runtime.streamer import Streamer
from tide_edge.runtime.timed_questions import Time
from tide_edge.units import Floats, Present, Segment
from tide_edge.vlm.decoder import Decoding, Sampling
from tide_edge.vlm.prompt import Prompt, build_prompt, check_question
from tide_edge.vlm.verifier import Verifier

_REMEMBERED = 8  # questions


class Questions:
    """A session's questions are answered in the order in which they were asked."""

    def __init__(self, lane: Lane, pipeline: Pipeline, streamer: Streamer, record: Record) -> None:
        self._lane, self._pipeline, self._streamer = lane, pipeline, streamer
        self._record = record
        self._current: Exchange | None = None
        self.asked: deque[str] = deque(maxlen=_REMEMBERED)  # for follow-ups

    def ask(
        self,
        text: str,
        max_tokens: int,
        sampling: Sampling,
        start: Time | None,
        end: Time | None,
        after: str | Sequence[str] | None,
        *,
        remember: bool,
        whole: bool,
    ) -> AnswerStream:
        """Return once the moment that the answer is about has been fixed."""
        model, lane = self._pipeline.model, self._lane
        decoding = Decoding(model.vocabulary, max_tokens, sampling)
        check_question(model, text)
        period = None
        if start is not None or end is not None:
            reader = self._record.between(start, end)
            period = reader.start, reader.end
        earlier = self.asked.copy() if after is None else _checked(after)
        means = self._record.prepare_to_answer(text)
        question = Exchange(text, decoding, remember, whole, period, list(earlier), means)
        self.asked.append(text)
        if at_once := self._at_once(question):
            return at_once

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

    def timeline(self, start: Time | None, end: Time | None) -> list[SceneEvent]:
        reader, index = self._record.between(start, end), self._record.index()
        return [self._describe(reader, index, entry) for entry in outline(reader)]

    def _describe(
        self, reader: Reader, index: Index | None, entry: Scene | SceneEvent
    ) -> SceneEvent:
        """Give an entry of the timeline its line."""

        def steps() -> Steps[SceneEvent]:
            with contextlib.closing(Verifier(self._pipeline.model, reader)) as verifier:
                work = described(verifier, index, entry)
                try:
                    while True:
                        yield Step(Work.ANSWER)
                        next(work)
                except StopIteration as end:
                    self._lane.events.announce(line := end.value)
                    return cast(SceneEvent, line)
                finally:
                    work.close()

        return self._lane.run(steps())

    @property
    def is_answering(self) -> bool:
        return self._current is not None

    def cancel(self) -> None:
        if question := self._current:
            question.is_cancelled = True
            self._lane.wake()

    def _at_once(self, asked: Exchange) -> AnswerStream | None:
        """Answer on this thread if code alone can, so as not to wait for a busy model."""
        pipeline, live = self._pipeline, self._streamer.live
        if asked.remember or pipeline.mark or not self._lane.is_idle:
            return None
        if live and live.ingest.runs_ahead:
            live.await_record()
        elif live or pipeline.has_work:
            return None
        question = dataclasses.replace(
            asked, decoding=dataclasses.replace(asked.decoding), account=Account(), pieces=deque()
        )
        now = max(pipeline.clock.time, pipeline.perceiver.time)
        if (text := self._composer(question, Present(now, Segment(now, now))).by_code()) is None:
            return None
        question.answer, question.first_token_ms = text, question.stopwatch.total_ms()
        question.pieces += [text] * (not question.is_read_whole)
        answer = question.record(now)
        if not self._lane.announce_if_idle(
            [QuestionEvent(now, asked.text), PieceEvent(text), answer]
        ):
            return None
        job = Job(in_one_step(lambda: answer))
        job.is_done = job.advance()
        return AnswerStream(self._lane, job, question)

    def _composer(self, question: Exchange, present: Present) -> Composer:
        is_ongoing = self._streamer.is_streaming or self._pipeline.clock.place is None
        is_live, reader = self._streamer.live is not None, self._record.reader()
        return Composer(self._pipeline, question, present, reader, is_live, is_ongoing)

    def _answer(self, question: Exchange) -> Steps[AnswerEvent]:
        """A question's whole path."""
        pipeline, announce = self._pipeline, self._lane.events.announce
        next_step = Step(Work.ANSWER, when=lambda: self._is_wanted(question))
        yield from self._catch_up()
        with pipeline.lending() as present:
            announce(QuestionEvent(present.time, question.text))
            question.has_begun = True
            with contextlib.closing(self._composer(question, present).pieces()) as pieces:
                yield next_step
                for piece in () if question.is_cancelled else pieces:
                    if piece is not None:
                        self._hand_over(question, piece)
                    yield next_step
                    if question.is_cancelled:
                        break
        announce(answer := question.record(present.time))
        if question.remember and not answer.cancelled:
            yield from self._remember(question, answer)
        return answer

    def _logits(self, text: str, reply: str) -> Steps[Floats]:
        pipeline = self._pipeline
        yield from self._catch_up()
        with pipeline.lending() as present:
            prompt = build_prompt(pipeline.model, pipeline.memory, present, text, reply)
            return Prompt.after(pipeline.memory, prompt).logits()

    def _tracked(self, question: Exchange) -> Steps[AnswerEvent]:
        self._current = question
        try:
            return (yield from self._answer(question))
        finally:
            self._current = None

    def _make_way(self) -> None:
        if live := self._streamer.live:
            live.give_way()

    def _catch_up(self) -> Steps[None]:
        live = self._streamer.live
        yield from live.catch_up() if live else self._pipeline.settle()
        yield Step(Work.ANSWER)

    def _is_wanted(self, question: Exchange) -> bool:
        """An answer that is in nobody's way is written only as fast as it is read."""
        is_read = question.is_read_whole or question.is_awaited or question.is_cancelled
        return is_read or self._lane.is_contended()

    def _hand_over(self, question: Exchange, piece: str) -> None:
        question.first_token_ms = question.first_token_ms or question.stopwatch.total_ms()
        question.answer += piece
        if piece:
            self._lane.events.announce(PieceEvent(piece))
        if piece and not question.is_read_whole:
            question.is_awaited = False
            question.pieces.append(piece)

    def _remember(self, question: Exchange, answer: AnswerEvent) -> Steps[None]:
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


def _checked(after: object) -> list[str]:
    if not isinstance(after, str | Sequence):
        raise InputError(f"`after` must be a question or a list of them, not {after!r}")
    questions = [after] if isinstance(after, str) else after[-_REMEMBERED:]
    return [check_text("an earlier question", one).strip() for one in questions]
