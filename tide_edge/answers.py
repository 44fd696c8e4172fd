"""Greedy decoding, as text that arrives in pieces."""

import codecs
import threading
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass

from tide_edge.engine.vocabulary import Vocabulary
from tide_edge.errors import InputError
from tide_edge.events import AnswerEvent, Event
from tide_edge.times import Stopwatch
from tide_edge.units import Floats


@dataclass
class Decoding:
    """The state of one answer while it is being written."""

    vocabulary: Vocabulary
    max_tokens: int
    watch: Stopwatch
    text: str = ""
    tokens: int = 0
    first_token_ms: float = 0.0
    truncated: bool = False

    def pieces(self, logits: Floats, step: Callable[[int], Floats]) -> Iterator[str]:
        """Yield whole characters, with no space before the first or after the last."""
        self.first_token_ms = self.watch.total_ms()
        decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        held = ""
        while (token := int(logits.argmax())) not in self.vocabulary.ends_turn:
            self.tokens += 1
            if token not in self.vocabulary.special:
                held += decoder.decode(self.vocabulary.piece(token))
            held = held if self.text else held.lstrip()
            if piece := held.rstrip():
                held = held[len(piece) :]
                self.text += piece
                yield piece
            self.truncated = self.tokens == self.max_tokens
            if self.truncated:
                return
            logits = step(token)

    def event(self, time: float, question: str) -> AnswerEvent:
        timing = (self.first_token_ms, self.tokens, self.watch.total_ms())
        return AnswerEvent(time, question, self.text, *timing, self.truncated)


class AnswerStream(Iterator[str]):
    """The pieces of an answer. Using the session for anything else abandons the rest.

    When they run out, `answer` is the whole record, and `events` is what remembering it caused.
    """

    def __init__(
        self, pieces: Generator[str, None, tuple[AnswerEvent, list[Event]]], lock: threading.RLock
    ) -> None:
        self._pieces = pieces
        self._lock = lock
        self._answer: AnswerEvent | None = None
        self.events: list[Event] = []

    def __next__(self) -> str:
        with self._lock:
            try:
                return next(self._pieces)
            except StopIteration as end:
                if end.value:
                    self._answer, self.events = end.value
                raise StopIteration from None

    @property
    def answer(self) -> AnswerEvent:
        if self._answer is None:
            raise InputError("the answer is not finished")
        return self._answer

    def close(self) -> None:
        """Stop answering. The memory is as it was before the question."""
        with self._lock:
            self._pieces.close()
