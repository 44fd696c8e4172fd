"""Puts a benchmark's question to one row's memory."""

import contextlib
import math
from collections.abc import Generator
from dataclasses import dataclass
from string import ascii_uppercase as LETTERS

import numpy as np

from tide_edge.archive.reader import Reader
from tide_edge.archive.recorder import Recorder
from tide_edge.config import Settings
from tide_edge.errors import InputError
from tide_edge.evaluation.journal import Outcome
from tide_edge.evaluation.questions import Question, Turn
from tide_edge.evaluation.tape import Pause
from tide_edge.memory.budget import MAX_QUESTION_TOKENS
from tide_edge.memory.working_memory import WorkingMemory
from tide_edge.model import Model
from tide_edge.perception.embedder import Index
from tide_edge.query.executor import answer
from tide_edge.query.inquiry import Means
from tide_edge.query.recall import Recall
from tide_edge.support.times import SLACK, Stopwatch, timestamp
from tide_edge.units import Present
from tide_edge.vlm.decoder import Decoding
from tide_edge.vlm.prompt import Prompt, build_prompt, chances, check_question
from tide_edge.vlm.verifier import Verifier

Parts = Generator[str | Prompt, None, None]  # text that code wrote, or a prompt for the model


@dataclass(frozen=True)
class Asker:
    """If `is_plain`, the model is not told the time, and nothing keeps it from repeating itself."""

    model: Model
    settings: Settings
    memory: WorkingMemory
    recorder: Recorder | None
    index: Index | None
    is_plain: bool

    def ask(self, question: Question, pause: Pause) -> Outcome:
        try:
            return (self._choose if question.options else self._write)(question, pause)
        except InputError as error:
            return Outcome(failure=str(error))

    def _choose(self, question: Question, pause: Pause) -> Outcome:
        """Begin the model's reply with "Answer:", and take the likeliest letter."""
        letters, stopwatch = LETTERS[: len(question.options)], Stopwatch()
        lines = [f"{letter}. {one}" for letter, one in zip(letters, question.options, strict=True)]
        text = "\n".join(
            [f"Question: {question.text}", "Choices:", *lines, "Answer with the letter."]
        )
        space_joins = all(len(self.model.vocabulary.tokenize(f" {one}")) == 1 for one in letters)
        reply = self.model.family.reply("Answer:" if space_joins else "Answer: ")
        with contextlib.closing(self._parts(question, text, reply, pause)) as parts:
            if isinstance(first := next(parts), str):
                chosen = letters.index(first[0])
            else:
                choices = [" " * space_joins + letter for letter in letters]
                chosen = int(np.argmax(chances(self.model, first.logits(), choices)))
        return Outcome(chosen, stopwatch.total_ms(), self._is_kept(question))

    def _write(self, question: Question, pause: Pause) -> Outcome:
        most, stopwatch = self.settings.max_tokens, Stopwatch()
        decoding = Decoding(self.model.vocabulary, most, avoids_loops=not self.is_plain)
        text, first_ms = "", 0.0
        with contextlib.closing(self._parts(question, question.text, "", pause)) as parts:
            for part in parts:
                for piece in [part] if isinstance(part, str) else decoding.pieces(part):
                    text, first_ms = text + piece, first_ms or stopwatch.total_ms()
        return Outcome(None, first_ms or stopwatch.total_ms(), self._is_kept(question), text=text)

    def _parts(self, question: Question, text: str, reply: str, pause: Pause) -> Parts:
        """A search cannot tell what an earlier answer's "he" means, so a history goes without."""
        model, memory, present = self.model, self.memory, Present(pause.now, pause.waiting)
        if self.recorder is None or question.history:
            text = self._after(question.history, text, reply)
            unit = build_prompt(model, memory, present, text, reply, tells_time=not self.is_plain)
            yield Prompt.after(memory, unit)
            return
        check_question(model, text, reply)
        reader = Reader(self.recorder.store.database, end=pause.now + 2 * SLACK)
        with contextlib.closing(Verifier(model, reader)) as verifier:
            system, most = self.settings.system, 1 if question.options else self.settings.max_tokens
            recall = Recall(verifier, memory, present, system, most, reply)
            means = Means(self.index, model.meanings.if_stored, model.extractor.if_stored)
            is_ongoing = math.isfinite(pause.mark)
            parts = answer(text, (), recall, means, is_ongoing=is_ongoing)
            yield from (part for part in parts if isinstance(part, str | Prompt))

    def _after(self, history: tuple[Turn, ...], text: str, reply: str) -> str:
        """Put as many of the last turns before the question as its limit allows."""
        asked, earlier = text, ""
        for turn in reversed(history):
            when = "Earlier" if turn.time is None else f"At {timestamp(turn.time)}"
            earlier = (
                f"{when} the question was: {turn.question}\nThe answer: {turn.answer}\n{earlier}"
            )
            longer = f"{earlier}\n{text}"
            if len(self.model.vocabulary.tokenize(longer, reply)) > MAX_QUESTION_TOKENS:
                break
            asked = longer
        return asked

    def _is_kept(self, question: Question) -> bool | None:
        if not question.evidence:
            return None
        start, end = question.evidence
        return any(u.whole and u.t0 < end and u.t1 > start for u in self.memory.cache.ledger.kept())
