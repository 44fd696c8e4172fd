"""Greedy decoding, as text that arrives in pieces."""

import codecs
from collections import deque
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass

from tide_edge.engine.vocabulary import Vocabulary
from tide_edge.errors import InputError
from tide_edge.events import AnswerEvent, Event
from tide_edge.times import Stopwatch
from tide_edge.turns import Turns
from tide_edge.units import Floats

Pieces = Generator[str, None, tuple[AnswerEvent, list[Event]]]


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
    cancelled: bool = False  # any thread may set this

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
            if self.truncated or self.cancelled:
                return
            logits = step(token)

    def event(self, time: float, question: str) -> AnswerEvent:
        timing = (self.first_token_ms, self.tokens, self.watch.total_ms())
        return AnswerEvent(time, question, self.text, *timing, self.truncated, self.cancelled)


class Writing:
    """An answer that holds the session's spare cells, and so must end before anything else."""

    def __init__(self, decoding: Decoding, pieces: Pieces, turns: Turns) -> None:
        self.decoding = decoding
        self.turns = turns
        self.unread: deque[str] = deque()
        self.result: tuple[AnswerEvent, list[Event]] | Exception | None = None
        self._pieces = pieces

    def step(self) -> None:
        """Write one piece, unless it is over. Precondition: the turn is held."""
        if self.result is not None:
            return
        try:
            self.unread.append(next(self._pieces))
        except StopIteration as end:
            self.result = end.value or InputError("the answer was interrupted")
        except Exception as error:  # for the reader to raise, whichever thread is writing
            self.result = error
        self.turns.wake()

    def finish(self) -> None:
        while self.result is None:
            self.step()

    def fail(self, error: Exception) -> None:
        self._pieces.close()
        self.result = self.result or error


class AnswerStream(Iterator[str]):
    """The pieces of an answer. Another call on the session first writes the rest, to be read here.

    When they run out, `answer` is the whole record, and `events` is what remembering it caused.
    """

    def __init__(self, writing: Writing) -> None:
        self._writing = writing

    def __next__(self) -> str:
        writing = self._writing
        while not writing.unread and writing.result is None:
            with writing.turns.take(urgent=True, unless=lambda: writing.unread) as is_ours:
                if is_ours:
                    writing.step()
        if writing.unread:
            return writing.unread.popleft()
        if isinstance(writing.result, Exception):
            raise writing.result
        raise StopIteration

    @property
    def answer(self) -> AnswerEvent:
        if not isinstance(self._writing.result, tuple):
            raise InputError("the answer is not finished")
        return self._writing.result[0]

    @property
    def events(self) -> list[Event]:
        return self._writing.result[1] if isinstance(self._writing.result, tuple) else []

    def cancel(self) -> None:
        """End the answer at its next token, and do not remember it. Any thread may call."""
        self._writing.decoding.cancelled |= self._writing.result is None

    close = __del__ = cancel
