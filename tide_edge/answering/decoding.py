"""Greedy decoding, as text that arrives in pieces."""

import codecs
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from tide_edge.engine.vocabulary import Vocabulary
from tide_edge.events import AnswerEvent
from tide_edge.memory.bounded_cache import BoundedCache
from tide_edge.support.times import Stopwatch
from tide_edge.units import Floats, Unit


@dataclass
class Decoding:
    """The state of one answer while it is being written."""

    vocabulary: Vocabulary
    max_tokens: int
    stopwatch: Stopwatch
    text: str = ""
    tokens: int = 0
    first_token_ms: float = 0.0
    truncated: bool = False
    cancelled: bool = False  # any thread may set this

    def pieces(self, cache: BoundedCache, prompt: Unit) -> Iterator[str]:
        """Yield once for each token: the whole characters that it completes, which may be none.

        There is no space before the answer's first character or after its last.
        """
        if not self.cancelled:
            with cache.aside(prompt) as (logits, step):
                yield from self._pieces(logits, step)

    def _pieces(self, logits: Floats, step: Callable[[int], Floats]) -> Iterator[str]:
        self.first_token_ms = self.stopwatch.total_ms()
        decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        held = ""
        while (token := int(logits.argmax())) not in self.vocabulary.ends_turn:
            self.tokens += 1
            if token not in self.vocabulary.special:
                held += decoder.decode(self.vocabulary.piece(token))
            held = held if self.text else held.lstrip()
            piece = held.rstrip()
            held = held[len(piece) :]
            self.text += piece
            yield piece
            self.truncated = self.tokens == self.max_tokens
            if self.truncated or self.cancelled:
                return
            logits = step(token)

    def event(self, time: float, question: str) -> AnswerEvent:
        timing = (self.first_token_ms, self.tokens, self.stopwatch.total_ms())
        return AnswerEvent(time, question, self.text, *timing, self.truncated, self.cancelled)
