"""A session's methods for finding out: questions, searches, objects, timelines and exports."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

from tide_edge import config
from tide_edge.archive.blobs import pixels_of
from tide_edge.archive.exports import export
from tide_edge.archive.objects import Objects, labels_named
from tide_edge.archive.search import search
from tide_edge.errors import whole_number
from tide_edge.events import AnswerEvent, MatchEvent, ObjectEvent, SceneEvent
from tide_edge.runtime.answer_stream import AnswerStream
from tide_edge.runtime.questions import Questions
from tide_edge.runtime.session_state import SessionState
from tide_edge.runtime.timed_questions import Time
from tide_edge.units import Floats, PathLike, Pixels
from tide_edge.vlm.decoder import Sampling
from tide_edge.vlm.prompt import chances


class SessionQuestions(SessionState):
    max_tokens: int
    temperature: float
    seed: int | None
    _questions: Questions

    def ask(
        self,
        question: str,
        *,
        max_tokens: int | None = None,
        remember: bool = False,
        start: Time | None = None,
        end: Time | None = None,
        after: str | Sequence[str] | None = None,
    ) -> AnswerEvent:
        """Answer from the archive and the working memory, or only about `start` to `end`.

        It may be a follow-up to the session's last questions, or else to those in `after`.
        With `remember`, question and answer stay in the working memory as text.
        """
        pieces = self._ask(question, max_tokens, remember, start, end, after, whole=True)
        with contextlib.closing(pieces):
            next(pieces, None)
            return pieces.answer

    def ask_stream(
        self,
        question: str,
        *,
        max_tokens: int | None = None,
        remember: bool = False,
        start: Time | None = None,
        end: Time | None = None,
        after: str | Sequence[str] | None = None,
    ) -> AnswerStream:
        """Like `ask`, but yield the text as it is written."""
        return self._ask(question, max_tokens, remember, start, end, after, whole=False)

    def search(
        self,
        text: str,
        *,
        start: Time | None = None,
        end: Time | None = None,
        limit: int = config.MATCHES,
    ) -> list[MatchEvent]:
        """Find moments by what was seen or said, best first. The stream is not held up."""
        self._check_open()
        reader = self.record.between(start, end)
        meanings = self.record.meanings() if reader.count_saying() else None
        return search(reader, self.record.index(), meanings, text, limit)

    def objects(
        self, label: str | None = None, *, start: Time | None = None, end: Time | None = None
    ) -> list[ObjectEvent]:
        """List the objects that were in view, or those of a class, in the order of their ids."""
        self._check_open()
        labels = () if label is None else labels_named(label)
        return list(Objects(self.record.between(start, end)).all(labels))

    def crop(self, object_id: int) -> Pixels | None:
        """Return an object's best picture, unless the archive no longer has it."""
        self._check_open()
        checked = whole_number("the object's id", object_id, 1, 2**62)
        jpeg = Objects(self.record.between(None, None)).crop(checked)
        return pixels_of(jpeg) if jpeg else None

    def timeline(self, *, start: Time | None = None, end: Time | None = None) -> list[SceneEvent]:
        """List the scenes, events, alerts and gaps. Subscribers get each once it has its line."""
        self._check_open()
        return self._questions.timeline(start, end)

    def export(self, path: PathLike, *, start: Time | None = None, end: Time | None = None) -> None:
        """Write the words as .srt, .vtt or .txt, the first picture as .jpg, or a clip as .mp4."""
        self._check_open()
        export(self.record.between(start, end), Path(path))

    def cancel(self) -> None:
        """End the answer that is being written, at its next token. Any thread may call."""
        self._questions.cancel()

    def logits(self, question: str, reply: str = "") -> Floats:
        """Return the logits of the answer's next token, if it began with `reply`."""
        self._check_open()
        return self._questions.logits(question, reply)

    def weigh(self, question: str, choices: Sequence[str], reply: str = "") -> list[float]:
        """Return how likely each choice is to come next after `reply`; together they make 1."""
        return chances(self.model, self.logits(question, reply), choices)

    def _ask(
        self,
        text: str,
        max_tokens: int | None,
        remember: bool,
        start: Time | None,
        end: Time | None,
        after: str | Sequence[str] | None,
        whole: bool,
    ) -> AnswerStream:
        self._check_open()
        limit = self.max_tokens if max_tokens is None else whole_number("max tokens", max_tokens, 1)
        sampling = Sampling(self.temperature, self.seed)
        return self._questions.ask(
            text, limit, sampling, start, end, after, remember=remember, whole=whole
        )
