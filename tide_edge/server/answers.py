"""Asks a stream's memory for a client, and leaves the memory as it was."""

import contextlib
from collections.abc import Callable
from typing import Any

from tide_edge.archive.reader import Reader
from tide_edge.errors import StorageError
from tide_edge.events import AnswerEvent, Event, PieceEvent, ProgressEvent
from tide_edge.server.limits import RefusedError
from tide_edge.server.queues import Ticket
from tide_edge.session import Session
from tide_edge.support.times import written


def ask(
    session: Session,
    ticket: Ticket,
    question: str,
    hear: Callable[[PieceEvent | ProgressEvent], None],
    **options: Any,
) -> AnswerEvent:
    """Precondition: no other question is put to the session meanwhile, as its events would mix."""

    def on_event(event: Event) -> None:
        if isinstance(event, PieceEvent | ProgressEvent):
            hear(event)

    unsubscribe = session.subscribe(on_event)
    try:
        with contextlib.closing(session.ask_stream(question, **options)) as pieces:
            ticket.on_cancel(pieces.cancel)
            for _ in pieces:
                pass
            if pieces.answer.cancelled:
                raise RefusedError(409, "the answer was cancelled, as its stream was closed")
            return pieces.answer
    finally:
        unsubscribe()


def labelled(record: dict[str, Any], reader: Reader) -> dict[str, Any]:
    """Add to a record with `t0` and `t1` how a person would write that time."""
    try:
        label = reader.label_span(record["t0"], record["t1"])
    except StorageError:
        label = written(record["t0"])
    return record | {"label": label}
