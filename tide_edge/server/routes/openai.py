"""The routes that OpenAI's clients speak."""

import contextlib
import dataclasses
import secrets
import time
from collections.abc import AsyncGenerator
from typing import Any

from fastapi import APIRouter, Request, Response

from tide_edge.server.completions import Completion, complete
from tide_edge.server.limits import RefusedError
from tide_edge.server.messages import ChatRequest
from tide_edge.server.queues import Task, Ticket
from tide_edge.server.replies import EventStream, Json, sse
from tide_edge.server.service import TheService
from tide_edge.vlm.chat import context_of

router = APIRouter(prefix="/v1", tags=["OpenAI"])

Record = dict[str, Any]

_STARTED = time.time()


@router.get("/models")
async def models(service: TheService) -> Record:
    """List the model itself, for chats with no memory, and then each stream."""
    model = service.site.loader.model
    named = [(one.settings.name, one.manifest.created) for one in service.site]
    common = {"object": "model", "owned_by": "tide-edge", "max_model_len": context_of(model)}
    data = [
        {"id": name, "created": int(at), **common} for name, at in [(model.name, _STARTED), *named]
    ]
    return {"object": "list", "data": data}


@router.get("/models/{name:path}")
async def one_model(service: TheService, name: str) -> Record:
    """Tell of one entry of that list."""
    listed: list[Record] = (await models(service))["data"]
    if found := [entry for entry in listed if entry["id"] == name]:
        return found[0]
    raise RefusedError(404, f"there is no model or stream named {name[:64]!r}")


@router.post("/chat/completions")
async def chat_completions(service: TheService, request: Request, body: ChatRequest) -> Response:
    """Answer from a stream's memory, which stays unchanged, or chat about the pictures sent."""
    await one_model(service, body.model)
    body.check()
    stream = None
    if body.model != service.site.loader.name and body.question is not None:
        stream = service.site.find(body.model)

    def work(ticket: Ticket) -> Completion:
        return complete(service, body, stream.running.session if stream else None, ticket)

    task = service.waiting.submit(request, stream.folder.id if stream else "chats", work)
    head = {
        "id": f"chatcmpl-{secrets.token_hex(12)}",
        "created": int(time.time()),
        "model": body.model,
    }
    if body.stream:
        has_usage = bool(body.stream_options and body.stream_options.include_usage)
        return await EventStream.of(_chunks(task, head, has_usage))
    done = await task.result()
    choice = _choice(done, message={"role": "assistant", "content": done.text})
    whole = {"object": "chat.completion", "choices": [choice], "usage": _usage(done)}
    return Json(head | whole | _evidence(done))


async def _chunks(
    task: Task[Completion], head: Record, has_usage: bool
) -> AsyncGenerator[str, None]:
    head, is_first = head | {"object": "chat.completion.chunk"}, True
    async with contextlib.aclosing(task.parts()) as parts:
        async for part in parts:
            if is_first:
                yield sse(
                    head | {"choices": [_choice(None, delta={"role": "assistant", "content": ""})]}
                )
            is_first = False
            if isinstance(part, str):
                yield sse(head | {"choices": [_choice(None, delta={"content": part})]})
                continue
            yield sse(head | {"choices": [_choice(part, delta={})]} | _evidence(part))
            if has_usage:
                yield sse(head | {"choices": [], "usage": _usage(part)})
    yield "data: [DONE]\n\n"


def _choice(done: Completion | None, **content: Record) -> Record:
    reason = done and ("length" if done.is_truncated else "stop")
    return {"index": 0, **content, "logprobs": None, "finish_reason": reason}


def _usage(done: Completion) -> Record:
    counts = {"prompt_tokens": done.prompt_tokens, "completion_tokens": done.tokens}
    return counts | {"total_tokens": sum(counts.values())}


def _evidence(done: Completion) -> Record:
    record = dataclasses.asdict(done)
    return {key: record[key] for key in ("evidence", "gaps", "understood", "result") if record[key]}
