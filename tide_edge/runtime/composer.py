"""Puts an answer together from what code writes and what the model writes."""

import contextlib
import math
from collections.abc import Generator

from tide_edge.archive.reader import Reader
from tide_edge.errors import StorageError
from tide_edge.events import (
    ProgressEvent,
    WarningEvent,
)
from tide_edge.query import executor
from tide_edge.query.inquiry import Answer
from tide_edge.query.recall import Recall, remembered
from tide_edge.runtime.answer_stream import Exchange
from tide_edge.runtime.pipeline import Pipeline
from tide_edge.units import Present
from tide_edge.vlm.prompt import Prompt, build_prompt
from tide_edge.vlm.verifier import Verifier


def pieces_of(
    pipeline: Pipeline, question: Exchange, present: Present, is_ongoing: bool
) -> Generator[str | None, None, None]:
    """Yield after each piece of work, with the text that it adds to the answer, or None."""
    with contextlib.closing(_parts(pipeline, question, present, is_ongoing)) as parts:
        for part in parts:
            if isinstance(part, Prompt):
                yield from question.decoding.pieces(part)
            elif isinstance(part, ProgressEvent):
                if not question.answer:
                    pipeline.events.announce(part)
                yield None
            else:
                yield part and question.decoding.quote(part)
            if question.decoding.truncated:
                return


def _parts(pipeline: Pipeline, question: Exchange, present: Present, is_ongoing: bool) -> Answer:
    """Without an archive, or if it cannot be read, the working memory answers alone."""
    memory = pipeline.memory
    if recorder := pipeline.recorder:
        # Frames go on being archived, but the answer is about what there was when it began.
        reader = Reader(recorder.store.database, end=pipeline.horizon)
        verifier = Verifier(pipeline.model, reader.within(*question.period or (0, math.inf)))
        system, most = pipeline.settings.system, question.decoding.max_tokens
        recall = Recall(verifier, memory, present, system, most, reader.end, "", question.evidence)
        try:
            yield from executor.answer(
                question.text.strip(),
                recall,
                recorder.index,
                is_ongoing=is_ongoing,
                is_narrowed=question.period is not None,
            )
            return
        except StorageError as error:
            pipeline.events.announce(WarningEvent(str(error)))
        finally:
            verifier.close()
    if not question.answer:
        question.evidence[:] = remembered(memory)
        yield Prompt.after(memory, build_prompt(pipeline.model, memory, present, question.text))
