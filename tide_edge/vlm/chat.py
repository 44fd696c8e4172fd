"""An ordinary chat about the pictures that come with it, which no stream's memory enters."""

import contextlib
from collections.abc import Generator, Sequence
from dataclasses import dataclass

import numpy as np

from tide_edge import config
from tide_edge.encoding.vision import encode_frames, prepared
from tide_edge.engine.kv_cache import KVCache
from tide_edge.errors import InputError
from tide_edge.families.loaded import LoadedModel
from tide_edge.retention import Ledger
from tide_edge.sources.frames import Frame
from tide_edge.units import EMBEDDING, Ints, Kind, Picture, Pixels, Retention, Span, Unit, Words
from tide_edge.vlm.decoder import Decoding
from tide_edge.vlm.prompt import Prompt

Part = str | Pixels | Picture

_MOST_CELLS = 8192  # of a prompt and its answer
_CHUNK = 96  # cells in one step, about a frame's worth, so that no stream waits for a long prompt


@dataclass(frozen=True)
class Turn:
    """What the user showed and said and, in all but the last turn, what the model replied."""

    parts: Sequence[Part]
    reply: str = ""


@dataclass(frozen=True)
class Conversation:
    turns: Sequence[Turn]
    system: str | None = None


def context_of(model: LoadedModel) -> int:
    return min(_MOST_CELLS, model.weights.context)


def reply(
    model: LoadedModel, conversation: Conversation, decoding: Decoding
) -> Generator[str, None, None]:
    """Yield after each piece of work, with the text that it adds to the reply, if any."""
    unit = yield from _laid_out(model, conversation)
    room = min(decoding.max_tokens, context_of(model) - len(unit))
    decoding.prompt_tokens = len(unit)
    kv = KVCache(model.weights, len(unit) + room, layout="native", cache_type=config.CACHE_TYPE)
    with contextlib.closing(kv):
        positions = Ledger().positions_after(unit)
        last = Unit(0, 0, [Span(Kind.BOUNDARY, unit.spans[-1].tokens[-_CHUNK:])])
        yield from _prefill(kv, unit, positions[: -len(last)])
        yield from decoding.pieces(Prompt(kv, last, positions[-len(last) :], room))


def _laid_out(model: LoadedModel, conversation: Conversation) -> Generator[str, None, Unit]:
    family = model.family
    spans = list(family.prefix(conversation.system, as_video=False).spans)
    for number, turn in enumerate(conversation.turns, 1):
        shown, question = _question_last(turn.parts)
        for part in shown:
            _check_fits(model, spans)
            if isinstance(part, str):
                spans += family.words([Words(0, part, spoken=False)])
            elif isinstance(part, Picture):
                spans += family.photograph(part)
            else:
                spans += family.photograph(encode_frames(model, [prepared(model, Frame(0, part))]))
                yield ""
        is_last = number == len(conversation.turns)
        spans += (
            family.question(question, None) if is_last else family.exchange(question, turn.reply)
        )
        _check_fits(model, spans)
    return Unit(0, 0, spans)


def _question_last(parts: Sequence[Part]) -> tuple[Sequence[Part], str]:
    """The models were trained on pictures and then a question, which some clients put first."""
    if parts and isinstance(parts[-1], str):
        return parts[:-1], parts[-1]
    pictures = [part for part in parts if not isinstance(part, str)]
    return pictures, "\n".join(part for part in parts if isinstance(part, str))


def _check_fits(model: LoadedModel, spans: Sequence[Span]) -> None:
    if (cells := sum(map(len, spans))) >= (most := context_of(model)):
        raise InputError(f"the messages take {cells} tokens or more, and the context has {most}")


def _prefill(kv: KVCache, unit: Unit, positions: Ints) -> Generator[str, None, None]:
    """Run as many of the unit's first cells as there are positions."""
    tokens, rows, used = unit.tokens()[: len(positions)], unit.embeddings(), 0
    for start in range(0, len(tokens), _CHUNK):
        chunk = slice(start, start + _CHUNK)
        count = int(np.count_nonzero(tokens[chunk] == EMBEDDING))
        embeddings = rows[used : used + count] if rows is not None and count else None
        kv.append(tokens[chunk], embeddings, positions[chunk], Retention.RECENT)
        kv.commit()
        used += count
        yield ""
