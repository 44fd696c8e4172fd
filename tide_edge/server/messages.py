"""A request for a chat completion, as OpenAI's clients send it."""

import base64
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from tide_edge.errors import InputError, check_text
from tide_edge.server import limits
from tide_edge.sources.untrusted import picture_in
from tide_edge.vlm.chat import Conversation, Part, Turn

_MOST_MESSAGES = 512
_WEBUI_TASK = "### Task:"  # how Open WebUI begins its requests for titles, tags and follow-ups


class ImageUrl(BaseModel):
    url: str


class Content(BaseModel):
    type: Literal["text", "image_url"]
    text: str = ""
    image_url: ImageUrl | str = ""

    @property
    def url(self) -> str:
        return self.image_url if isinstance(self.image_url, str) else self.image_url.url


class Message(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: list[Content] | str | None = None

    @property
    def parts(self) -> list[Content]:
        content = self.content or []
        return [Content(type="text", text=content)] if isinstance(content, str) else content

    @property
    def text(self) -> str:
        return "\n".join(part.text.strip() for part in self.parts if part.type == "text")


class JsonSchema(BaseModel):
    rules: dict[str, Any] | None = Field(None, alias="schema")


class ResponseFormat(JsonSchema):
    """llama-server also takes a `schema` here, beside the type."""

    type: Literal["text", "json_object", "json_schema"]
    json_schema: JsonSchema | None = None


class StreamOptions(BaseModel):
    include_usage: bool = False


class ChatRequest(BaseModel):
    """Other fields, such as `tools` and `top_p`, are accepted and have no effect."""

    model: str = Field(description="A stream's name, or the model's own.")
    messages: list[Message] = Field(min_length=1, max_length=_MOST_MESSAGES)
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    max_tokens: int | None = Field(None, ge=1)
    max_completion_tokens: int | None = Field(None, ge=1)
    temperature: float | None = Field(None, ge=0, le=2)
    seed: int | None = None
    stop: Annotated[list[str], Field(max_length=16)] | str | None = None
    response_format: ResponseFormat | None = None
    n: Literal[1] | None = None

    @property
    def limit(self) -> int | None:
        given = self.max_completion_tokens or self.max_tokens
        return given and min(given, 2**16)

    @property
    def stops(self) -> list[str]:
        return list(filter(None, [self.stop] if isinstance(self.stop, str) else self.stop or ()))

    @property
    def rules(self) -> dict[str, Any] | None:
        """The JSON schema that the reply must fit, if any."""
        if (wanted := self.response_format) is None or wanted.type == "text":
            return None
        return (wanted.json_schema or wanted).rules or {"type": "object"}

    @property
    def question(self) -> str | None:
        """The last message, unless it is about something else than a stream's memory."""
        last = self.messages[-1]
        has_pictures = any(part.type == "image_url" for part in last.parts)
        is_own = last.role == "user" and not has_pictures
        return last.text if is_own and not last.text.startswith(_WEBUI_TASK) else None

    @property
    def earlier(self) -> list[str]:
        return [one.text for one in self.messages[:-1] if one.role == "user"]

    def check(self) -> None:
        """Refuse what can be refused before the request takes a place in a queue."""
        urls = [p.url for one in self.messages for p in one.parts if p.type == "image_url"]
        if len(urls) > limits.PICTURES:
            raise limits.RefusedError(413, f"a chat can hold at most {limits.PICTURES} pictures")
        if any(url[:5].lower() != "data:" for url in urls):
            raise InputError("an image's URL must begin with data:, as nothing is ever fetched")
        for message in self.messages:
            check_text("a message", message.text)

    def conversation(self, side: int) -> Conversation:
        """Pictures are shrunk to at most `side` pixels each way."""
        system, turns = [], []
        parts: list[Part] = []
        for message in self.messages:
            if message.role in ("system", "developer"):
                system.append(message.text)
            elif message.role != "assistant":
                parts += [_part(part, side) for part in message.parts if part.text or part.url]
            elif parts:
                turns.append(Turn(parts, message.text))
                parts = []
        if not parts:
            raise InputError("the messages must end with something from the user")
        return Conversation([*turns, Turn(parts)], "\n".join(system) or None)


def _part(content: Content, side: int) -> Part:
    if content.type == "text":
        return content.text.strip()
    try:
        data = base64.b64decode(content.url.partition(",")[2])
    except ValueError:
        raise InputError("an image's data: URL is not valid base64") from None
    return picture_in(data, side)
