"""Lays segments out as units, and stores them in the KV cache."""

import dataclasses
import functools
from collections.abc import Iterator, Sequence

from tide_edge.config import Settings
from tide_edge.events import Event, SkipEvent, WordsEvent
from tide_edge.families.loaded import LoadedModel
from tide_edge.memory.bounded_cache import BoundedCache
from tide_edge.memory.budget import MAX_WORD_TOKENS, open_cache, settle_budget
from tide_edge.retention import Policy, Signal
from tide_edge.units import Kind, Picture, Segment, Span, State, Unit, Words


class WorkingMemory:
    def __init__(
        self, model: LoadedModel, settings: Settings, policy: Policy, signal: Signal
    ) -> None:
        self._model = model
        self.period = 1 / settings.fps
        prefix = model.family.prefix(settings.system)
        self.budget = settle_budget(model, settings, policy, len(prefix))
        kv = open_cache(model, settings, self.budget, signal)
        framing = functools.partial(model.family.question, present=None)
        self.cache = BoundedCache(kv, prefix, policy, signal, self.budget, framing)
        self._picture = -1  # the serial number of the last picture taken in
        self._picture_unit = -1  # and of its unit
        self.shown_time: float | None = None  # of its last frame
        self.still: Picture | None = None  # that picture at its latest, if it has come again

    def store(self, segment: Segment) -> Iterator[Event]:
        """Add a segment, less any picture that the memory has already."""
        family, ledger = self._model.family, self.cache.ledger
        if segment.follows_gap:  # through which the last picture did not last
            self._picture_unit = -1
        fresh = dataclasses.replace(segment, pictures=self._unseen(segment.pictures))
        if family.repeats_still and segment.pictures and not fresh.pictures:
            self.still = segment.pictures[-1]
        media = family.lay_out(fresh)
        words = [token for span in family.words(segment.words) for token in span.tokens]
        if not media and not words:
            ledger.set_end(self._picture_unit, segment.t1)
            yield SkipEvent(segment.t0, segment.t1)
            return

        # Words that do not fit beside the picture go first, so that the picture is the present.
        most = min(MAX_WORD_TOKENS, self.cache.largest_unit)
        beside = words if len(words) <= min(most, self.cache.largest_unit - _size(media)) else []
        for first in range(0, len(words) - len(beside), most):
            yield from self.add(segment.t0, [Span(Kind.TEXT, words[first : first + most])])
        if spans := [*media, Span(Kind.TEXT, beside)] if beside else media:
            unit = Unit(segment.t0, segment.t1, spans)
            yield from self.cache.make_room(unit)
            event = self.cache.add(unit, segment.encode_ms)
            if fresh.pictures:
                ledger.set_end(self._picture_unit, segment.t0)
                self._picture, self._picture_unit = fresh.pictures[-1].serial, ledger.arrived - 1
                self.shown_time, self.still = segment.t1 - self.period, None
            elif segment.pictures:
                ledger.set_end(self._picture_unit, segment.t1)
            yield event
        yield from (WordsEvent(said.time, said.text) for said in segment.words if said.spoken)

    def add(self, time: float, spans: Sequence[Span]) -> Iterator[Event]:
        """Add a unit of text."""
        unit = Unit(time, time, spans)
        yield from self.cache.make_room(unit)
        yield self.cache.add(unit)

    def check_fits(self, words: Words) -> None:
        self.cache.check_fits(Unit(words.time, words.time, self._model.family.words([words])))

    def close(self) -> None:
        self.cache.close()

    def state(self) -> State:
        return {
            "context": self.cache.state(),
            "picture": self._picture,
            "picture_unit": self._picture_unit,
            "shown_time": self.shown_time,
            "still": self.still and self.still.state(),
        }

    def restore(self, state: State) -> None:
        self.cache.restore(state["context"])
        self._picture, self._picture_unit = int(state["picture"]), int(state["picture_unit"])
        self.shown_time = state["shown_time"]
        self.still = Picture.restored(state["still"]) if state["still"] else None

    def _unseen(self, pictures: Sequence[Picture]) -> tuple[Picture, ...]:
        last = self._picture if self.cache.ledger.is_whole(self._picture_unit) else -1
        serials = [last, *(picture.serial for picture in pictures)]
        return tuple(p for p, before in zip(pictures, serials, strict=False) if p.serial != before)


def _size(spans: Sequence[Span]) -> int:
    return sum(map(len, spans))
