"""Puts an answer together from what code writes and what the model writes."""

import contextlib
import dataclasses
import math
from collections.abc import Generator
from dataclasses import dataclass

from tide_edge.archive import coverage
from tide_edge.archive.reader import Reader
from tide_edge.errors import StorageError
from tide_edge.events import GapEvent, ProgressEvent, Result, WarningEvent
from tide_edge.query import executor
from tide_edge.query.executor import Parts
from tide_edge.query.findings import Why
from tide_edge.query.grammar import SOUND, has
from tide_edge.query.parser import read
from tide_edge.query.plan import Asks, Tense
from tide_edge.query.recall import Recall, remembered
from tide_edge.query.wording.phrases import gaps_named
from tide_edge.query.wording.sentences import hedge, reason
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
        if question.account.gaps:  # which no limit on the length may cut off
            yield self._gaps()

    def by_code(self) -> str | None:
        """Return the whole answer if it takes neither the language model nor any waiting."""
        text, decoding = "", self.question.decoding
        if self.reader is None:
            return None
        with contextlib.closing(self._parts()) as parts:
            for part in parts:
                if not isinstance(part, str):
                    return None
                text += "" if decoding.truncated else decoding.quote(part)
        return text + self._gaps()

    def _gaps(self) -> str:
        gaps = self.question.account.gaps
        return "\n" + gaps_named(gaps, self._label) if gaps else ""

    def _parts(self) -> Parts:
        pipeline, perceiver = self.pipeline, self.pipeline.perceiver
        has_nothing = pipeline.clock.first_time is None and not perceiver.time
        if self.is_live and has_nothing and perceiver.reached is None:
            yield self._unknown(Why.NOTHING_YET)
        elif self.reader is None:
            yield from self._from_memory()
        else:
            try:
                yield from self._from_record(self.reader)
            except StorageError as error:
                yield None  # so that the warning is a job's
                pipeline.events.announce(WarningEvent(str(error)))
                start, end = self.question.period or (0.0, math.inf)
                gap = GapEvent(max(0.0, start), min(end, pipeline.next_time), "damaged")
                self.question.account.gaps[:] = [gap]
                yield "\n" * bool(self.question.answer) + self._unknown(Why.UNREADABLE)

    def _from_record(self, whole: Reader) -> Parts:
        pipeline, question = self.pipeline, self.question
        # Frames go on being archived, but the answer is about what there was when it began.
        is_now = not pipeline.mark
        horizon = max([pipeline.horizon, *(gap.t1 for gap in whole.unwritten if is_now)])
        reader = dataclasses.replace(
            whole, end=horizon, unwritten=(*whole.unwritten, *self._unheard())
        )
        system, most = pipeline.settings.system, question.decoding.max_tokens
        with contextlib.closing(Verifier(pipeline.model, reader)) as verifier:
            recall = Recall(verifier, pipeline.memory, self.present, system, most)
            recall.account = question.account
            yield from executor.answer(
                question.text.strip(),
                question.earlier,
                recall,
                question.means,
                question.period,
                is_ongoing=self.is_ongoing,
            )

    def _unheard(self) -> list[GapEvent]:
        """Speech is in the record only once it has been transcribed, which waits for the model."""
        heard, now = self.pipeline.clock.time, self.present.time
        if not (self.pipeline.backlog.sounds and now > heard + STALL):
            return []
        plan = read(self.question.text)
        is_about_speech = plan.asks in (Asks.MENTION, Asks.TRANSCRIPT) or has(SOUND, plan.text)
        return [GapEvent(heard, now, "not yet heard")] if is_about_speech else []

    def _from_memory(self) -> Parts:
        pipeline, question, plan = self.pipeline, self.question, read(self.question.text)
        known = [gap for gap in pipeline.perceiver.gaps if gap.t0 < self.present.time]
        outage = [gap for gap in coverage.blind(known)[-1:] if gap.t1 >= self.present.time - SLACK]
        is_of_state = plan.asks in (
            Asks.WHETHER,
            Asks.COUNT,
            Asks.WHICH,
            Asks.SUMMARY,
            Asks.WELFARE,
        )
        is_now = plan.tense is Tense.NOW or (plan.tense is Tense.PRESENT and is_of_state)
        account = question.account
        account.understood = Asks.OPEN.value
        if outage and (is_now or pipeline.clock.first_time is None):
            account.gaps += outage
            yield self._unknown(Why.NO_PICTURE)
            return
        account.gaps += [] if is_now else coverage.joined(known)
        account.evidence[:] = remembered(pipeline.memory)
        unit = build_prompt(pipeline.model, pipeline.memory, self.present, question.text)
        yield hedge(plan, account.gaps) or None
        yield Prompt.after(pipeline.memory, unit)

    def _unknown(self, why: Why) -> str:
        self.question.account.result = Result("unknown")
        return reason(why)

    def _label(self, t0: float, t1: float) -> str:
        with contextlib.suppress(StorageError):
            if self.reader:
                return self.reader.label_span(t0, t1)
        return f"{written(t0)}-{written(t1)}"
