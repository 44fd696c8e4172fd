"""The chat with a stream, and searching it."""

import contextlib
from collections.abc import AsyncGenerator
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from tide_edge import config
from tide_edge.archive.search import MAX_MATCHES
from tide_edge.errors import StorageError
from tide_edge.events import PieceEvent, ProgressEvent
from tide_edge.server import answers
from tide_edge.server.queues import Task, Ticket
from tide_edge.server.replies import EventStream, Json, sse
from tide_edge.server.service import TheService, TheStream
from tide_edge.site.config import Strict
from tide_edge.vlm.prompt import check_question

router = APIRouter(prefix="/api/streams/{stream}", tags=["Questions"])

Record = dict[str, Any]

_FOLLOWED = 4  # questions


class ChatBody(Strict):
    question: str
    start: float | str | None = Field(None, description="Ask only about the time from here on.")
    end: float | str | None = None
    max_tokens: int | None = Field(None, ge=1, le=2**16)
    after: list[str] | None = Field(
        None, max_length=64, description="The questions that it may follow; by default, the chat's."
    )
    stream: bool = Field(False, description="Send `progress`, `piece` and `answer` events.")


@router.post("/chat")
async def ask(service: TheService, stream: TheStream, request: Request, body: ChatBody) -> Response:
    """Answer with an `answer` record, and add that to the chat. The memory is left unchanged."""
    check_question(stream.running.session.model, body.question)

    def work(ticket: Ticket) -> Record:
        def hear(event: PieceEvent | ProgressEvent) -> None:
            ticket.emit(event.to_dict())

        options = body.model_dump(include={"start", "end", "max_tokens"})
        options["after"] = body.after or []
        if body.after is None:
            with contextlib.suppress(StorageError):
                options["after"] = stream.running.journal.last_questions(_FOLLOWED)
        answer = answers.ask(stream.running.session, ticket, body.question, hear, **options)
        record = answer.to_dict()
        record["evidence"] = [answers.labelled(one, stream.archive) for one in record["evidence"]]
        with contextlib.suppress(StorageError):  # a full disk must not keep the answer back
            stream.running.journal.add_answer(record)
        return record

    task = service.waiting.submit(request, stream.folder.id, work)
    return await EventStream.of(_events(task)) if body.stream else Json(await task.result())


@router.get("/chat")
def chat(stream: TheStream) -> list[Record]:
    """List the answers so far, oldest first."""
    return stream.running.journal.answers()


@router.delete("/chat", status_code=204)
def clear_chat(stream: TheStream) -> None:
    """Forget the questions and answers."""
    stream.running.journal.clear_answers()


@router.get("/search")
async def search(
    service: TheService,
    stream: TheStream,
    request: Request,
    text: str,
    start: str | None = None,
    end: str | None = None,
    limit: Annotated[int, Query(ge=1, le=MAX_MATCHES)] = config.MATCHES,
) -> list[Record]:
    """Find moments by what was seen or said, as `match` records, best first."""
    session = stream.running.session

    def work(_: Ticket) -> list[Record]:
        matches = session.search(text, start=start, end=end, limit=limit)
        return [answers.labelled(match.to_dict(), stream.archive) for match in matches]

    return await service.chores.submit(request, "searches", work).result()


async def _events(task: Task[Record]) -> AsyncGenerator[str, None]:
    async with contextlib.aclosing(task.parts()) as records:
        async for record in records:
            yield sse(record)
