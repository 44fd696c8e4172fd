"""The cells that ask a question, and what to make of the logits that follow them."""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from contextlib import AbstractContextManager

import numpy as np

from tide_edge.engine.kv_cache import KVCache
from tide_edge.errors import InputError, check_text
from tide_edge.families.loaded import LoadedModel
from tide_edge.memory.bounded_cache import Continuation, aside
from tide_edge.memory.budget import MAX_QUESTION_TOKENS, MAX_WORD_TOKENS
from tide_edge.memory.working_memory import WorkingMemory
from tide_edge.units import Floats, Ints, Present, Segment, Span, Unit

IS_THERE = "Look at the image. Is this there: {}? Answer yes or no."


@dataclasses.dataclass(frozen=True)
class Prompt:
    """Cells to run in a KV cache, which then has `room` for so many tokens of answer."""

    kv: KVCache
    unit: Unit
    positions: Ints
    room: int

    @classmethod
    def after(cls, memory: WorkingMemory, unit: Unit) -> "Prompt":
        positions = memory.cache.ledger.positions_after(unit)
        return cls(memory.cache.kv, unit, positions, spare_cells(memory, unit))

    def run(self) -> AbstractContextManager[Continuation]:
        return aside(self.kv, self.unit, self.positions)

    def logits(self) -> Floats:
        with self.run() as (logits, _):
            return logits


class Choice:
    """Among some words, by the tokens that begin only one of them, in any usual spelling."""

    def __init__(self, model: LoadedModel, words: Sequence[str]) -> None:
        starts = [
            {
                model.vocabulary.tokenize(lead + form)[0]
                for lead in ("", " ")
                for form in (word, word.title())
            }
            for word in words
        ]
        uses = Counter(token for tokens in starts for token in tokens)
        self._tokens = [sorted(token for token in own if uses[token] == 1) for own in starts]

    def chances(self, logits: Floats) -> list[float]:
        """Return each word's probability, given that one of them comes next."""
        sums = np.array([np.logaddexp.reduce(logits[ids], dtype=float) for ids in self._tokens])
        return [float(one) for one in np.exp(sums - np.logaddexp.reduce(sums))]


class YesOrNo(Choice):
    def __init__(self, model: LoadedModel) -> None:
        super().__init__(model, ("yes", "no"))

    def chance(self, logits: Floats) -> float:
        return self.chances(logits)[0]


def check_question(
    model: LoadedModel, question: object, beside: str = "", what: str = "the question"
) -> str:
    """Return the question without the space around it. The text `beside` it counts too."""
    text = check_text(what, question).strip()
    if not text:
        raise InputError(f"{what} is empty")
    tokens = len(model.vocabulary.tokenize(text, beside))
    if tokens > MAX_QUESTION_TOKENS:
        raise InputError(f"{what} takes {tokens} tokens; the limit is {MAX_QUESTION_TOKENS}")
    return text


def with_newest(present: Present, most: int) -> Segment:
    """Return what waits, ending in any frame that the gate held back, with `most` pictures."""
    if present.held is None:
        return present.waiting
    newest = dataclasses.replace(present.held(), times=(present.time, present.time))
    pictures = (*present.waiting.pictures, newest)[-most:]
    return dataclasses.replace(present.waiting, pictures=pictures)


def build_prompt(
    model: LoadedModel,
    memory: WorkingMemory,
    present: Present,
    question: str,
    reply: str = "",
    recalled: Sequence[Segment] = (),
    *,
    tells_time: bool = True,
) -> Unit:
    """Return any `recalled` segments, then what still waits for its unit, then the question.

    The answer is made to begin with `reply`.
    """
    question = check_question(model, question, check_text("the reply", reply))
    family, now = model.family, present.time
    waiting = with_newest(present, family.pictures_in_unit(1 / memory.period))
    shown = now if waiting.pictures else memory.shown_time
    if memory.still and not waiting.pictures:
        waiting = dataclasses.replace(waiting, pictures=(memory.still,))
        shown = memory.still.times[-1]
    spans: list[Span] = []
    for segment in (*recalled, waiting):
        spans += family.lay_out(segment) + family.words(segment.words, MAX_WORD_TOKENS)
    told = now if shown is not None and now >= shown + memory.period - 1e-6 else None
    return Unit(now, now, [*spans, *family.question(question, told if tells_time else None, reply)])


def spare_cells(memory: WorkingMemory, prompt: Unit) -> int:
    """Counting from the budget makes the longest answer the same at every moment."""
    return memory.cache.kv.capacity - memory.budget - len(prompt)


def chances(model: LoadedModel, logits: Floats, choices: Sequence[str]) -> list[float]:
    """Return how likely each choice's first token is; together they make 1."""
    tokens = [model.vocabulary.tokenize(check_text("a choice", c))[:1] for c in choices]
    if not choices or not all(tokens) or len(set(map(tuple, tokens))) < len(tokens):
        raise InputError("each choice must begin with a token of its own")
    chosen = logits[np.ravel(tokens)].astype(float)
    weights = np.exp(chosen - chosen.max())
    return [float(weight) for weight in weights / weights.sum()]
