"""What the model makes of percepts: units in its memory, and the prompts of questions."""

import dataclasses
from collections.abc import Iterator, Sequence

import numpy as np

from tide_edge.context import Context
from tide_edge.errors import InputError, check_text
from tide_edge.events import Event, SkipEvent, WordsEvent
from tide_edge.model import Model
from tide_edge.retention import Policy, Signal
from tide_edge.settings import Settings
from tide_edge.sizing import MAX_WORD_TOKENS, check_question, open_memory, settle_budget
from tide_edge.units import Floats, Kind, Percept, Picture, Span, State, Unit, Words


class Mind:
    def __init__(self, model: Model, settings: Settings, policy: Policy, signal: Signal) -> None:
        self._model = model
        self._period = 1 / settings.fps
        prefix = model.family.prefix(settings.system)
        self.budget = settle_budget(model, settings, policy, len(prefix))
        memory = open_memory(model, settings, self.budget)
        self.context = Context(memory, prefix, policy, signal, self.budget)
        self._picture = -1  # the serial number of the last picture taken in
        self._picture_unit = -1  # and of its unit
        self._shown_time: float | None = None
        self._still: Picture | None = None  # that picture at its latest, if it has come again

    def absorb(self, percept: Percept) -> Iterator[Event]:
        """Add a percept, less any picture that the memory has already."""
        family, ledger = self._model.family, self.context.ledger
        fresh = dataclasses.replace(percept, pictures=self._unseen(percept.pictures))
        if family.repeats_still and percept.pictures and not fresh.pictures:
            self._still = percept.pictures[-1]
        media = family.lay_out(fresh)
        words = [token for span in family.words(percept.words) for token in span.tokens]
        if not media and not words:
            ledger.set_end(self._picture_unit, percept.t1)
            yield SkipEvent(percept.t0, percept.t1)
            return

        # Words that do not fit beside the picture go first, so that the picture is the present.
        most = min(MAX_WORD_TOKENS, self.context.largest_unit)
        beside = words if len(words) <= min(most, self.context.largest_unit - _size(media)) else []
        for first in range(0, len(words) - len(beside), most):
            yield from self.add(percept.t0, [Span(Kind.TEXT, words[first : first + most])])
        if spans := [*media, Span(Kind.TEXT, beside)] if beside else media:
            unit = Unit(percept.t0, percept.t1, spans)
            yield from self.context.make_room(unit)
            event = self.context.add(unit, percept.encode_ms)
            if fresh.pictures:
                ledger.set_end(self._picture_unit, percept.t0)
                self._picture, self._picture_unit = fresh.pictures[-1].serial, ledger.arrived - 1
                self._shown_time, self._still = percept.t1 - self._period, None
            elif percept.pictures:
                ledger.set_end(self._picture_unit, percept.t1)
            yield event
        yield from (WordsEvent(said.time, said.text) for said in percept.words if said.spoken)

    def add(self, time: float, spans: Sequence[Span]) -> Iterator[Event]:
        """Add a unit of text."""
        unit = Unit(time, time, spans)
        yield from self.context.make_room(unit)
        yield self.context.add(unit)

    def check_fits(self, words: Words) -> None:
        self.context.check_fits(Unit(words.time, words.time, self._model.family.words([words])))

    def prompt(self, question: str, waiting: Percept, now: float, reply: str = "") -> Unit:
        """Return the cells that ask a question, after what is still `waiting` for its unit."""
        family = self._model.family
        question = check_question(self._model, question, check_text("the reply", reply))
        shown = now if waiting.pictures else self._shown_time
        if self._still and not waiting.pictures:
            waiting = dataclasses.replace(waiting, pictures=(self._still,))
            shown = self._still.times[-1]
        spans = family.lay_out(waiting) + family.words(waiting.words, MAX_WORD_TOKENS)
        present = now if shown is not None and now >= shown + self._period - 1e-6 else None
        return Unit(now, now, [*spans, *family.question(question, present, reply)])

    def room_to_answer(self, prompt: Unit) -> int:
        """Counting from the budget makes the longest answer the same at every moment."""
        return self.context.memory.capacity - self.budget - len(prompt)

    def logits(self, prompt: Unit) -> Floats:
        with self.context.aside(prompt) as (logits, _):
            return logits

    def state(self) -> State:
        return {
            "context": self.context.state(),
            "picture": self._picture,
            "picture_unit": self._picture_unit,
            "shown_time": self._shown_time,
            "still": self._still and self._still.state(),
        }

    def restore(self, state: State) -> None:
        self.context.restore(state["context"])
        self._picture, self._picture_unit = int(state["picture"]), int(state["picture_unit"])
        self._shown_time = state["shown_time"]
        self._still = Picture.restored(state["still"]) if state["still"] else None

    def _unseen(self, pictures: Sequence[Picture]) -> tuple[Picture, ...]:
        last = self._picture if self.context.ledger.is_whole(self._picture_unit) else -1
        serials = [last, *(picture.serial for picture in pictures)]
        return tuple(p for p, before in zip(pictures, serials, strict=False) if p.serial != before)


def chances(model: Model, logits: Floats, choices: Sequence[str]) -> list[float]:
    """Return how likely each choice's first token is; together they make 1."""
    tokens = [model.vocabulary.tokenize(check_text("a choice", c))[:1] for c in choices]
    if not choices or not all(tokens) or len(set(map(tuple, tokens))) < len(tokens):
        raise InputError("each choice must begin with a token of its own")
    chosen = logits[np.ravel(tokens)].astype(float)
    weights = np.exp(chosen - chosen.max())
    return [float(weight) for weight in weights / weights.sum()]


def _size(spans: Sequence[Span]) -> int:
    return sum(map(len, spans))
