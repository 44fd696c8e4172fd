"""What every family has in common: the stream is one user turn that questions close."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from tide_edge.engine.vocabulary import Vocabulary
from tide_edge.engine.weights import Weights
from tide_edge.families.chat import Chat
from tide_edge.units import Floats, Kind, Span

# Timestamps grow longer; the least budget allows for those of a month.
_A_MONTH = 30 * 86400.0


class Family(ABC):
    name: ClassVar[str]
    architecture: ClassVar[str]  # as the GGUF files name them
    projector: ClassVar[str]
    frames_per_unit: ClassVar[int] = 1
    fps: ClassVar[float] = 1.0
    introduction: ClassVar[str] = ""  # opens the user's turn
    before_question: ClassVar[str] = ""

    image_tokens: int  # at most, in one unit

    def __init__(self, weights: Weights, vocabulary: Vocabulary, image_tokens: int | None) -> None:
        self._weights = weights
        self._vocabulary = vocabulary
        self._chat = Chat.parse(weights.chat_template)
        self.image_tokens = self._choose_image_tokens(image_tokens)

    @abstractmethod
    def picture_size(self, height: int, width: int) -> tuple[int, int]:
        """Return the height and width at which to encode a frame."""

    @abstractmethod
    def _choose_image_tokens(self, wanted: int | None) -> int: ...

    @abstractmethod
    def _around_picture(self, times: Sequence[float]) -> tuple[str, str]: ...

    @abstractmethod
    def _present(self, time: float) -> str:
        """Say what time it is, when the last frame is older."""

    def _columns(self, width: int) -> int | None:
        """Return the width of a picture's grid of tokens, if the model has M-RoPE."""
        return None

    def prefix(self, system: str | None) -> Span:
        chat = self._chat
        opening = (chat.before_system, system, chat.after_system) if system else (chat.opening,)
        return self._boundary(*opening, self.introduction)

    def picture(self, times: Sequence[float], embeddings: Floats, width: int) -> list[Span]:
        before, after = self._around_picture(times)
        image = Span(Kind.IMAGE, embeddings=embeddings, columns=self._columns(width))
        return [self._boundary(before), image, self._boundary(after)]

    def largest_picture(self) -> int:
        """Return the most cells that a unit without text takes."""
        framing = self._around_picture([_A_MONTH] * self.frames_per_unit)
        return self.image_tokens + sum(len(self._boundary(part)) for part in framing)

    def words(self, text: str) -> list[Span]:
        return [self._text("\n", text)]

    def question(self, text: str, present: float | None, reply: str = "") -> Span:
        """Close the user's turn with a question, and begin the model's with `reply`."""
        now = "" if present is None else self._present(present)
        return self._boundary(now, self.before_question, text, self._chat.before_reply, reply)

    def exchange(self, question: str, answer: str) -> list[Span]:
        """Lay out a question and its answer as turns, and open the user's turn again."""
        # A space that ends the template belongs to the answer's first word.
        turn = self._chat.before_past_reply
        bare = type(turn)(turn.rstrip(" "))
        return [
            self._text(self.before_question, question),
            self._boundary(bare),
            self._text(turn[len(bare) :], answer),
            self._boundary(self._chat.after_past_reply),
        ]

    def _boundary(self, *parts: str) -> Span:
        return Span(Kind.BOUNDARY, self._vocabulary.tokenize(*parts))

    def _text(self, *parts: str) -> Span:
        return Span(Kind.TEXT, self._vocabulary.tokenize(*parts))
