"""Shows the model a few archived pictures, apart from its working memory.

A small model judges one picture well and thirty badly. What takes time here is a generator, which
yields between two pieces of work so that the stream can go on.
"""

import contextlib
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
from tide_edge.units import Picture, Pixels, Retention, Span, Unit
from tide_edge.vlm.decoder import Decoding
from tide_edge.vlm.prompt import IS_THERE, Choice, Prompt, YesOrNo

T = TypeVar("T")
Thinking = Generator[ProgressEvent | None, None, T]

# What work costs, in glances at an encoded picture. It is counted and not timed, so that answers
# repeat, and so that a larger model looks at as much as a small one.
ENCODING, GLANCE, _AGAIN, _TOKEN = 2.0, 1.0, 0.4, 0.2
BUDGET = 20.0  # for the checks before an answer begins
_ROOM_STEP = 256  # cells
_REMEMBERED = 8  # pictures that were encoded again


@dataclass(frozen=True, eq=False)
class Cutout:
    """A part of the picture from `t0`."""

    t0: float
    pixels: Pixels


Shown = Still | Cutout


@dataclass
class Verifier:
    """For one question. Its KV cache is only as large as its prompts need.

    Each method yields before it uses the model.
    """

    model: LoadedModel
    reader: Reader
    spent: float = 0.0

    def __post_init__(self) -> None:
        self._kv: KVCache | None = None
        self._held: tuple[Shown, Unit] | None = None  # the picture that the cache holds, as cells
        self._encoded: dict[Shown, Picture] = {}

    def pixels(self, shown: Shown) -> Pixels:
        return shown.pixels if isinstance(shown, Cutout) else pixels_of(self.reader.jpeg(shown))

    def picture(self, shown: Shown) -> Thinking[Picture]:
        picture = self._encoded.get(shown)
        if picture := picture or (
            self.reader.encoding(shown) if isinstance(shown, Still) else None
        ):
            return picture
        picture = yield from self.encode(self.pixels(shown), shown.t0)
        self._encoded = dict(list(self._encoded.items())[-_REMEMBERED:]) | {shown: picture}
        return picture

    def encode(self, pixels: Pixels, time: float) -> Thinking[Picture]:
        yield ProgressEvent(f"looking at {self.reader.label(time)} again")
        self.spent += ENCODING
        return encode_frames(self.model, [prepared(self.model, Frame(time, pixels))])

    def chance_of(self, phrase: str, shown: Shown) -> Thinking[float]:
        """Return the model's probability that the picture shows `phrase`."""
        prompt = yield from self._about(shown, IS_THERE.format(phrase))
        return YesOrNo(self.model).chance(prompt.logits())

    def choose(self, question: str, words: Sequence[str], shown: Shown) -> Thinking[list[float]]:
        """Return the probability of each word as the answer.

        A state takes several questions, which share the picture's prefill. A recurrent model would
        remember that picture.
        """
        question = f"{question} Answer with one word."
        if self.model.weights.recurrent:
            prompt = yield from self._about(shown, question)
        else:
            prompt = yield from self._after(shown, question)
        return Choice(self.model, words).chances(prompt.logits())

    def ask(self, question: str, shown: Shown, most_tokens: int) -> Thinking[str]:
        prompt = yield from self._about(shown, question, most_tokens)
        return " ".join((yield from self.write(prompt)).split())

    def write(self, prompt: Prompt) -> Thinking[str]:
        """Return the model's first paragraph."""
        decoding = Decoding(self.model.vocabulary, prompt.room)
        with contextlib.closing(decoding.pieces(prompt)) as pieces:
            for _ in pieces:
                if "\n\n" in decoding.text:
                    break
                yield None
        self.spent += _TOKEN * decoding.tokens
        return decoding.text.partition("\n\n")[0]

    def prompt(
        self, spans: Sequence[Span], room: int, system: str | None = None, *, as_video: bool = False
    ) -> Prompt:
        """Return a prompt of these spans alone, with `room` for so many tokens of answer."""
        unit = Unit(0, 0, [*self.model.family.prefix(system, as_video=as_video).spans, *spans])
        if self._kv and self._held:
            self._kv.keep([], [], [])
        self._held = None
        if self._kv is None or self._kv.capacity < len(unit) + room:
            self.close()
            capacity = -(-(len(unit) + room) // _ROOM_STEP) * _ROOM_STEP
            weights = self.model.weights
            self._kv = KVCache(weights, capacity, layout="native", cache_type=config.CACHE_TYPE)
        return Prompt(self._kv, unit, Ledger().positions_after(unit), room)

    def close(self) -> None:
        if self._kv:
            self._kv.close()
        self._kv = self._held = None

    def _about(self, shown: Shown, question: str, room: int = 0) -> Thinking[Prompt]:
        picture, family = (yield from self.picture(shown)), self.model.family
        yield ProgressEvent(f"checking {self.reader.label(shown.t0)}")
        self.spent += GLANCE
        return self.prompt([*family.photograph(picture), *family.question(question, None)], room)

    def _after(self, shown: Shown, question: str) -> Thinking[Prompt]:
        family = self.model.family
        asking = Unit(0, 0, family.question(question, None))
        if not (self._kv and self._held and self._held[0] == shown and len(asking) <= _ROOM_STEP):
            picture = yield from self.picture(shown)
            yield ProgressEvent(f"checking {self.reader.label(shown.t0)}")
            self.spent += GLANCE - _AGAIN
            head = self.prompt(family.photograph(picture), max(len(asking), _ROOM_STEP))
            head.kv.append(
                head.unit.tokens(), head.unit.embeddings(), head.positions, Retention.RECENT
            )
            head.kv.commit()
            self._held = shown, head.unit
        yield None
        assert self._kv
        self.spent += _AGAIN
        whole = Unit(0, 0, [*self._held[1].spans, *asking.spans])
        return Prompt(self._kv, asking, Ledger().positions_after(whole)[-len(asking) :], 0)
