"""Conditions to watch for, judged on the present alone, in a small KV cache of their own."""

from collections.abc import Collection, Iterator

from tide_edge import config
from tide_edge.engine.kv_cache import KVCache
from tide_edge.errors import InputError
from tide_edge.events import AlertEndEvent, AlertEvent
from tide_edge.families.loaded import LoadedModel
from tide_edge.memory.bounded_cache import BoundedCache
from tide_edge.memory.budget import MAX_QUESTION_TOKENS, MAX_WORD_TOKENS
from tide_edge.retention import Signal
from tide_edge.retention.baselines import Fifo
from tide_edge.support.times import SLACK
from tide_edge.units import Segment, State, Unit
from tide_edge.vlm.prompt import IS_THERE, YesOrNo, check_question

MAX_ALERTS = 32

FIRES, _ENDS = 0.6, 0.45  # confidences; the gap keeps one occurrence from firing twice
# A view that comes to rest in the gap is never judged again, and would hide the next occurrence.
_LONGEST_DOUBT = 5.0  # seconds


class Alerts:
    def __init__(self, model: LoadedModel, fps: float) -> None:
        self._model = model
        self._fps = fps
        self._holds: dict[str, bool] = {}  # for each condition, whether it is occurring
        self._doubted: dict[str, float] = {}  # since when an occurrence has been in the gap
        self._judged = -1  # the last picture's serial number
        self._scratch: BoundedCache | None = None
        self._yes_or_no = YesOrNo(model)

    @property
    def conditions(self) -> tuple[str, ...]:
        return tuple(self._holds)

    @property
    def holds(self) -> dict[str, bool]:
        return dict(self._holds)

    def add(self, condition: str) -> None:
        text = check_question(self._model, condition, IS_THERE, what="the alert")
        if text not in self._holds and len(self._holds) >= MAX_ALERTS:
            raise InputError(f"there can be at most {MAX_ALERTS} alerts")
        self._holds.setdefault(text, False)
        self._judged = -1

    def remove(self, condition: str, time: float) -> list[AlertEndEvent]:
        """Return the end of its occurrence, if there is one."""
        if (text := str(condition).strip()) not in self._holds:
            raise InputError(f"there is no alert {condition!r}")
        self._doubted.pop(text, None)
        return [AlertEndEvent(time, text)] * self._holds.pop(text)

    def end_all(self, time: float) -> list[AlertEndEvent]:
        """End every occurrence, so that whatever is seen next fires anew."""
        ended = [AlertEndEvent(time, text) for text, holds in self._holds.items() if holds]
        self.agree_with(())
        return ended

    def agree_with(self, occurring: Collection[str]) -> None:
        """Take the record's word for which conditions are occurring."""
        self._holds = {text: text in occurring for text in self._holds}
        self._doubted, self._judged = {}, -1

    def judge(self, segment: Segment) -> list[AlertEvent | AlertEndEvent]:
        """Return the occurrences that begin or end here. A picture is judged only once."""
        serial = segment.pictures[-1].serial if segment.pictures else self._judged
        is_new = serial != self._judged or segment.has_sound_or_words
        found = self.confidences(segment) if self._holds and is_new else {}
        self._judged = serial if found else self._judged
        return [*self._end_doubts(segment.t0), *self._follow(found, segment.t0)]

    def confidences(self, segment: Segment) -> dict[str, float]:
        family, cache = self._model.family, self._cache()
        cache.forget_all()
        spans = family.lay_out(segment) + family.words(segment.words, MAX_WORD_TOKENS)
        # Several conditions share one prefill, unless a recurrent state would remember it.
        if len(self._holds) > 1 and not self._model.weights.recurrent:
            cache.add(Unit(segment.t0, segment.t1, spans))
            spans = []
        found = {}
        for condition in self._holds:
            asking = family.question(IS_THERE.format(condition.rstrip(".?!")), None)
            with cache.aside(Unit(segment.t0, segment.t1, spans + asking)) as (logits, _):
                found[condition] = self._yes_or_no.chance(logits)
        return found

    def close(self) -> None:
        if self._scratch is not None:
            self._scratch.close()

    def state(self) -> State:
        holds, doubted = list(self._holds.items()), list(self._doubted.items())
        return {"holds": holds, "doubted": doubted, "judged": self._judged}

    def restore(self, state: State) -> None:
        self._holds = {str(condition): bool(holds) for condition, holds in state["holds"]}
        self._doubted = {str(text): float(since) for text, since in state["doubted"]}
        self._judged = int(state["judged"])

    def _end_doubts(self, time: float) -> Iterator[AlertEndEvent]:
        for condition, since in list(self._doubted.items()):
            if time + SLACK >= since + _LONGEST_DOUBT:
                self._holds[condition] = False
                del self._doubted[condition]
                yield AlertEndEvent(time, condition)

    def _follow(self, found: dict[str, float], time: float) -> Iterator[AlertEvent | AlertEndEvent]:
        for condition, confidence in found.items():
            held, since = self._holds[condition], self._doubted.pop(condition, time)
            holds = self._holds[condition] = confidence >= (_ENDS if held else FIRES)
            if holds and not held:
                yield AlertEvent(time, condition, round(confidence, 4))
            elif held and not holds:
                yield AlertEndEvent(time, condition)
            elif holds and confidence < FIRES:
                self._doubted[condition] = since

    def _cache(self) -> BoundedCache:
        if self._scratch is None:
            family = self._model.family
            prefix = family.prefix(None)
            budget = len(prefix) + family.largest_unit(self._fps) + MAX_WORD_TOKENS
            capacity = budget + family.question_framing() + MAX_QUESTION_TOKENS
            kv = KVCache(
                self._model.weights, capacity, layout="native", cache_type=config.CACHE_TYPE
            )
            self._scratch = BoundedCache(kv, prefix, Fifo(), Signal(), budget)
        return self._scratch
