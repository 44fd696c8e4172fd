"""Shows the model a few archived pictures, apart from its working memory.

A small model judges one picture well and thirty badly. What takes time here is a generator, which
yields between two pieces of work so that the stream can go on.
"""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from tide_edge import config
from tide_edge.archive.blobs import pixels_of
from tide_edge.archive.reader import Reader, Still
from tide_edge.encoding.vision import encode_frames, prepared
from tide_edge.engine.kv_cache import KVCache
from tide_edge.events import ProgressEvent
from tide_edge.families.loaded import LoadedModel
from tide_edge.retention import Ledger
from tide_edge.sources.frames import Frame
from tide_edge.units import Picture, Pixels, Span, Unit
from tide_edge.vlm.decoder import Decoding
from tide_edge.vlm.prompt import IS_THERE, Prompt, YesOrNo

T = TypeVar("T")
Thinking = Generator[ProgressEvent | None, None, T]

# What work costs, in units of the stream. It is counted and not timed, so that answers repeat.
ENCODING, GLANCE = 0.75, 0.2
BUDGET = 3.5  # for checks, which leaves time to begin the answer in about six units
_ROOM_STEP = 256  # cells
_REMEMBERED = 8  # pictures that were encoded again


@dataclass
class Verifier:
    """For one question. Its KV cache is only as large as its prompts need."""

    model: LoadedModel
    reader: Reader
    spent: float = 0.0

    def __post_init__(self) -> None:
        self._kv: KVCache | None = None
        self._yes_or_no = YesOrNo(self.model)
        self._encoded: dict[int, Picture] = {}

    def pixels(self, still: Still) -> Pixels:
        return pixels_of(self.reader.jpeg(still))

    def picture(self, still: Still) -> Thinking[Picture]:
        if picture := self._encoded.get(still.id) or self.reader.encoding(still):
            return picture
        picture = yield from self.encode(self.pixels(still), still.t0)
        self._encoded = dict(list(self._encoded.items())[-_REMEMBERED:]) | {still.id: picture}
        return picture

    def encode(self, pixels: Pixels, time: float) -> Thinking[Picture]:
        yield ProgressEvent(f"looking at {self.reader.label(time)} again")
        self.spent += ENCODING
        return encode_frames(self.model, [prepared(self.model, Frame(time, pixels))])

    def chance_of(self, phrase: str, still: Still, question: str = IS_THERE) -> Thinking[float]:
        """Return the model's probability that the picture shows `phrase`."""
        prompt = yield from self._about(still, question.format(phrase), 0)
        return self._yes_or_no.chance(prompt.logits())

    def ask(self, question: str, still: Still, most_tokens: int) -> Thinking[str]:
        prompt = yield from self._about(still, question, most_tokens)
        decoding = Decoding(self.model.vocabulary, most_tokens)
        for _ in decoding.pieces(prompt):
            yield None
        self.spent += GLANCE * decoding.tokens / 20
        return " ".join(decoding.text.split())

    def prompt(
        self, spans: Sequence[Span], room: int, system: str | None = None, *, as_video: bool = False
    ) -> Prompt:
        """Return a prompt of these spans alone, with `room` for so many tokens of answer."""
        unit = Unit(0, 0, [*self.model.family.prefix(system, as_video=as_video).spans, *spans])
        if self._kv is None or self._kv.capacity < len(unit) + room:
            self.close()
            capacity = -(-(len(unit) + room) // _ROOM_STEP) * _ROOM_STEP
            weights = self.model.weights
            self._kv = KVCache(weights, capacity, layout="native", cache_type=config.CACHE_TYPE)
        return Prompt(self._kv, unit, Ledger().positions_after(unit), room)

    def close(self) -> None:
        if self._kv:
            self._kv.close()
        self._kv = None

    def _about(self, still: Still, question: str, room: int) -> Thinking[Prompt]:
        picture, family = (yield from self.picture(still)), self.model.family
        yield ProgressEvent(f"checking {self.reader.label(still.t0)}")
        self.spent += GLANCE
        return self.prompt([*family.photograph(picture), *family.question(question, None)], room)
