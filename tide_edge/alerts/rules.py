"""Conditions to watch for, judged on the present alone, in a small KV cache of their own."""

from collections.abc import Collection, Iterator, Mapping

from tide_edge import config
from tide_edge.alerts.conditions import Condition, condition_of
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
        self.zones: tuple[str, ...] = ()  # their names
        self.objects_are_followed = False  # then a condition about one is not judged here
        self._holds: dict[str, bool] = {}  # for each condition, whether it is occurring
        self._doubted: dict[str, float] = {}  # since when an occurrence has been in the gap
        self._judged = -1  # the last picture's serial number
        self._waiting: dict[str, tuple[float, float]] = {}  # yet to fire: since when, how sure
        self._scratch: BoundedCache | None = None
        self._yes_or_no = YesOrNo(model)

    @property
    def conditions(self) -> tuple[str, ...]:
        return tuple(self._holds)

    @property
    def holds(self) -> dict[str, bool]:
        """For each condition that is judged on the whole picture, whether it is true of that."""
        holds = self._holds.copy().items()
        return {text: is_so for text, is_so in holds if not self._is_about_an_object(text)}

    @property
    def occurring(self) -> set[str]:
        return {text for text, is_so in self._holds.copy().items() if is_so} - set(self._waiting)

    def condition(self, text: str) -> Condition:
        return condition_of(text, self.zones)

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
        ends = self._end(text, time)
        del self._holds[text]
        return ends

    def end_all(self, time: float) -> list[AlertEndEvent]:
        """End every occurrence, so that whatever is seen next fires anew."""
        ended = [end for text in self._holds for end in self._end(text, time)]
        self.agree_with(())
        return ended

    def agree_with(self, occurring: Collection[str]) -> None:
        """Take the record's word for which conditions are occurring."""
        self._holds = {text: text in occurring for text in self._holds}
        self._doubted, self._waiting, self._judged = {}, {}, -1

    def judge(
        self, segment: Segment, unix: float | None = None
    ) -> list[AlertEvent | AlertEndEvent]:
        """Return the occurrences that begin or end here. A picture is judged only once.

        `unix` is the segment's time of day, if that is known.
        """
        serial = segment.pictures[-1].serial if segment.pictures else self._judged
        is_new = serial != self._judged or segment.has_sound_or_words
        found = self.confidences(segment) if self.holds and is_new else {}
        self._judged = serial if found else self._judged
        doubted = [
            text
            for text, since in self._doubted.items()
            if segment.t0 + SLACK >= since + _LONGEST_DOUBT
        ]
        over = [*doubted, *filter(self._is_about_an_object, self._holds)]
        ends = [end for text in over for end in self._end(text, segment.t0)]
        return [*ends, *self._follow(found, segment.t0), *self._fire(segment.t0, unix)]

    def confidences(self, segment: Segment) -> dict[str, float]:
        return self.chances(segment, {text: self.condition(text).scene for text in self.holds})

    def chances(self, segment: Segment, phrases: Mapping[str, str]) -> dict[str, float]:
        """For each condition, return the model's probability that the segment shows its phrase."""
        family, cache = self._model.family, self._cache()
        cache.forget_all()
        spans = family.lay_out(segment) + family.words(segment.words, MAX_WORD_TOKENS)
        # Several conditions share one prefill, unless a recurrent state would remember it.
        if len(phrases) > 1 and not self._model.weights.recurrent:
            cache.add(Unit(segment.t0, segment.t1, spans))
            spans = []
        found = {}
        for text, phrase in phrases.items():
            asking = family.question(IS_THERE.format(phrase), None)
            with cache.aside(Unit(segment.t0, segment.t1, spans + asking)) as (logits, _):
                found[text] = self._yes_or_no.chance(logits)
        return found

    def close(self) -> None:
        if self._scratch is not None:
            self._scratch.close()

    def state(self) -> State:
        holds, doubted = list(self._holds.items()), list(self._doubted.items())
        waiting = [[text, *wait] for text, wait in self._waiting.items()]
        return {"holds": holds, "doubted": doubted, "waiting": waiting, "judged": self._judged}

    def restore(self, state: State) -> None:
        self._holds = {str(condition): bool(holds) for condition, holds in state["holds"]}
        self._doubted = {str(text): float(since) for text, since in state["doubted"]}
        self._waiting = {str(text): (float(t), float(sure)) for text, t, sure in state["waiting"]}
        self._judged = int(state["judged"])

    def _is_about_an_object(self, text: str) -> bool:
        return self.objects_are_followed and self.condition(text).subject is not None

    def _end(self, text: str, time: float) -> list[AlertEndEvent]:
        has_fired = self._holds[text] and text not in self._waiting
        self._holds[text] = False
        self._doubted.pop(text, None)
        self._waiting.pop(text, None)
        return [AlertEndEvent(time, text)] * has_fired

    def _follow(self, found: dict[str, float], time: float) -> Iterator[AlertEndEvent]:
        for text, confidence in found.items():
            held, since = self._holds[text], self._doubted.pop(text, time)
            if confidence < (_ENDS if held else FIRES):
                yield from self._end(text, time)
            elif not held:
                self._waiting[text], self._holds[text] = (time, round(confidence, 4)), True
            elif confidence < FIRES:
                self._doubted[text] = since

    def _fire(self, time: float, unix: float | None) -> Iterator[AlertEvent]:
        for text, (since, confidence) in list(self._waiting.items()):
            condition = self.condition(text)
            if time + SLACK >= since + condition.stay and condition.is_in_hours(unix):
                del self._waiting[text]
                yield AlertEvent(time, text, confidence)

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
