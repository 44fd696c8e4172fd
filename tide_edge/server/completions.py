"""Writes a chat completion, from a stream's memory or from the messages alone."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field

from tide_edge import config
from tide_edge.engine.grammar import Grammar
from tide_edge.events import Evidence, GapEvent, PieceEvent, ProgressEvent, Result
from tide_edge.server import answers
from tide_edge.server.messages import ChatRequest
from tide_edge.server.queues import Ticket
from tide_edge.server.service import Service
from tide_edge.session import Session
from tide_edge.vlm.chat import Conversation, Turn
from tide_edge.vlm.decoder import Decoding, Sampling

_JSON_TOKENS = 2 * config.MAX_TOKENS  # unless the request says; the keys take their share
_AS_JSON = "Write that answer as JSON."


@dataclass(frozen=True)
class Completion:
    text: str
    is_truncated: bool
    prompt_tokens: int
    tokens: int
    evidence: list[Evidence] = field(default_factory=list)
    gaps: list[GapEvent] = field(default_factory=list)
    understood: str = ""
    result: Result | None = None


class _Writer:
    """Passes text on up to the first stop, and holds back what may be the beginning of one."""

    def __init__(self, ticket: Ticket, stops: Sequence[str]) -> None:
        self.text, self.is_stopped = "", False
        self._ticket, self._stops, self._held = ticket, stops, ""

    def goes_on(self) -> bool:
        return not (self.is_stopped or self._ticket.is_cancelled)

    def write(self, piece: str) -> None:
        if self.is_stopped:
            return
        held = self._held + piece
        if places := [held.index(stop) for stop in self._stops if stop in held]:
            held, self.is_stopped = held[: min(places)], True
        begins = (
            place
            for place in range(len(held))
            if not self.is_stopped and any(stop.startswith(held[place:]) for stop in self._stops)
        )
        self._held = held
        self.flush(next(begins, len(held)))

    def flush(self, count: int | None = None) -> None:
        if piece := self._held[:count]:
            self.text, self._held = self.text + piece, self._held[len(piece) :]
            self._ticket.emit(piece)


def complete(
    service: Service, request: ChatRequest, session: Session | None, ticket: Ticket
) -> Completion:
    """Emit the text as it is written. With a session, the request's `question` is put to it."""
    model, rules, writer = service.site.loader.model, request.rules, _Writer(ticket, request.stops)
    decoding = Decoding(
        model.vocabulary,
        request.limit or (_JSON_TOKENS if rules else config.MAX_TOKENS),
        Sampling(request.temperature or 0.0, request.seed and request.seed % 2**53),
        grammar=Grammar(model.weights, model.vocabulary, rules) if rules else None,
    )
    plain = Completion("", False, 0, 0)
    if session is None:
        chat = request.conversation(model.family.frame_side)
    elif rules is None:
        return _recalled(session, request, ticket, writer)
    else:  # code writes many answers, and it follows no grammar, so the model rewrites them
        plain = _recalled(session, request, ticket, None)
        chat = Conversation([Turn([request.question or ""], plain.text), Turn([_AS_JSON])])
    service.errands().reply(chat, decoding, writer.goes_on, writer.write)
    writer.flush()
    is_truncated = decoding.truncated and not writer.is_stopped
    written = dataclasses.replace(plain, text=writer.text, is_truncated=is_truncated)
    return dataclasses.replace(
        written, prompt_tokens=decoding.prompt_tokens, tokens=decoding.tokens
    )


def _recalled(
    session: Session, request: ChatRequest, ticket: Ticket, writer: _Writer | None
) -> Completion:
    def hear(event: PieceEvent | ProgressEvent) -> None:
        if writer and isinstance(event, PieceEvent):
            writer.write(event.text)

    question = request.question or ""
    limit = request.limit if writer else None
    answer = answers.ask(session, ticket, question, hear, max_tokens=limit, after=request.earlier)
    asked = len(session.model.vocabulary.tokenize(question))
    found = Completion(
        *(answer.text, answer.truncated, asked, answer.tokens),
        *(answer.evidence, answer.gaps, answer.understood, answer.result),
    )
    if writer is None:
        return found
    writer.flush()
    is_truncated = answer.truncated and not writer.is_stopped
    return dataclasses.replace(found, text=writer.text, is_truncated=is_truncated)
