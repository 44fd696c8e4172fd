"""Puts an answer together from what code writes and what the model writes."""

import contextlib
import dataclasses
import math
from collections.abc import Generator
from dataclasses import dataclass

from tide_edge.archive import coverage
from tide_edge.archive.reader import Reader
from tide_edge.errors import StorageError
from tide_edge.events import GapEvent, ProgressEvent, WarningEvent
from tide_edge.query import executor, gaps
from tide_edge.query.inquiry import Answer
from tide_edge.query.parser import Asks, read
from tide_edge.query.recall import Recall, remembered
from tide_edge.query.wording import UNKNOWN
from tide_edge.runtime.answer_stream import Exchange
from tide_edge.runtime.pipeline import Pipeline
from tide_edge.support.times import SLACK, STALL, written
from tide_edge.units import Present
from tide_edge.vlm.prompt import Prompt, build_prompt
from tide_edge.vlm.verifier import Verifier


@dataclass(frozen=True)
class Composer:
    """For one question. `reader` is None without an archive, and then the memory answers alone."""

    pipeline: Pipeline
    question: Exchange
    present: Present
    reader: Reader | None
    is_live: bool  # a live source is being watched
    is_ongoing: bool  # more may come, so the present tense means the newest frame

    def pieces(self) -> Generator[str | None, None, None]:
        """Yield after each piece of work, with the text that it adds to the answer, or None."""
        question, decoding = self.question, self.question.decoding
        with contextlib.closing(self._parts()) as parts:
            for part in parts:
                if isinstance(part, Prompt):
                    yield from decoding.pieces(part)
                elif isinstance(part, ProgressEvent):
                    if not question.answer:
                        self.pipeline.events.announce(part)
                    yield None
                else:
                    yield part and decoding.quote(part)
                if decoding.truncated:
                    break
        if question.gaps:  # which no limit on the length may cut off
            yield "\n" + gaps.note(question.gaps, self._label)

    def _parts(self) -> Answer:
        pipeline, perceiver = self.pipeline, self.pipeline.perceiver
        has_nothing = pipeline.clock.first_time is None and not perceiver.time
        if self.is_live and has_nothing and perceiver.reached is None:
            yield f"{UNKNOWN}Nothing has come from the source yet."
        elif self.reader is None:
            yield from self._from_memory()
        else:
            try:
                yield from self._from_record(self.reader)
            except StorageError as error:
                pipeline.events.announce(WarningEvent(str(error)))
                start, end = self.question.period or (0.0, math.inf)
                gap = GapEvent(max(0.0, start), min(end, pipeline.next_time), "damaged")
                self.question.gaps[:] = [gap]
                yield "\n" * bool(self.question.answer) + f"{UNKNOWN}The archive cannot be read."

    def _from_record(self, whole: Reader) -> Answer:
        pipeline, question = self.pipeline, self.question
        # Frames go on being archived, but the answer is about what there was when it began.
        is_now = not pipeline.mark
        horizon = max([pipeline.horizon, *(gap.t1 for gap in whole.unwritten if is_now)])
        reader = dataclasses.replace(
            whole, end=horizon, unwritten=(*whole.unwritten, *self._unheard())
        )
        verifier = Verifier(
            pipeline.model, reader.within(*question.period or (-math.inf, math.inf))
        )
        system, most = pipeline.settings.system, question.decoding.max_tokens
        recall = Recall(verifier, pipeline.memory, self.present, system, most, horizon)
        recall.evidence, recall.gaps = question.evidence, question.gaps
        with contextlib.closing(verifier):
            yield from executor.answer(
                question.text.strip(),
                recall,
                pipeline.perceiver.observer.index,
                is_ongoing=self.is_ongoing,
                is_narrowed=question.period is not None,
            )

    def _unheard(self) -> list[GapEvent]:
        """Speech is in the record only once it has been transcribed, which waits for the model."""
        heard, now = self.pipeline.clock.time, self.present.time
        if not (self.pipeline.backlog.sounds and now > heard + STALL):
            return []
        reading = read(self.question.text)
        is_about_speech = reading.is_about_sound or reading.asks in (Asks.SAID, Asks.TRANSCRIPT)
        return [GapEvent(heard, now, "not yet heard")] if is_about_speech else []

    def _from_memory(self) -> Answer:
        pipeline, question, reading = self.pipeline, self.question, read(self.question.text)
        known = [gap for gap in pipeline.perceiver.gaps if gap.t0 < self.present.time]
        outage = [gap for gap in coverage.blind(known)[-1:] if gap.t1 >= self.present.time - SLACK]
        if outage and (reading.needs_the_present or pipeline.clock.first_time is None):
            question.gaps += outage
            yield gaps.BLIND_NOW
            return
        question.gaps += [] if reading.needs_the_present else coverage.joined(known)
        question.evidence[:] = remembered(pipeline.memory)
        unit = build_prompt(pipeline.model, pipeline.memory, self.present, question.text)
        parts: Answer = (part for part in [Prompt.after(pipeline.memory, unit)])
        yield from gaps.qualified(parts, reading, question.gaps)

    def _label(self, t0: float, t1: float) -> str:
        with contextlib.suppress(StorageError):
            if self.reader:
                return self.reader.label_span(t0, t1)
        return f"{written(t0)}-{written(t1)}"
