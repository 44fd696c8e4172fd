"""Measures a session: time for each stage, answering speed and memory."""

import itertools
import math
import resource
import statistics
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar

import psutil

from tide_edge.errors import whole_number
from tide_edge.events import Event, EvictEvent, UnitEvent
from tide_edge.session import Session
from tide_edge.sources import demo_video
from tide_edge.support.times import Stopwatch

_QUESTION = "Describe everything in this video in detail."
_ANSWER_TOKENS = 48


@dataclass(frozen=True)
class BenchEvent(Event):
    """Times are medians over the units after the budget was reached, or over all if it was not.

    The `early` and `late` figures are of the first and the last quarter of those units.
    """

    event: ClassVar[str] = "bench"
    model: str
    threads: int
    budget: int
    units: int
    evictions: int
    encode_ms: float
    prefill_ms: float
    score_ms: float
    evict_ms: float
    unit_ms: float
    real_time_factor: float
    first_token_ms: float
    decode_tokens_per_second: float
    early_unit_ms: float
    late_unit_ms: float
    early_memory_mib: float
    late_memory_mib: float
    peak_memory_mib: float


@dataclass(frozen=True)
class _Sample:
    unit: UnitEvent
    wall_ms: float
    memory_mib: float
    at_budget: bool


def drawn_stream(session: Session) -> Iterator[Event]:
    for index in itertools.count():
        yield from session.push(demo_video.field(index / session.fps))


def units_past_budget(session: Session) -> int:
    """Return enough units to reach the budget and stay there a while."""
    to_fill = session.budget / session.model.family.largest_unit(session.fps)
    return math.ceil(1.4 * to_fill) + 4 if session.policy.evicts else max(1, int(to_fill) - 1)


def measure(session: Session, events: Iterable[Event], units: int) -> BenchEvent:
    """Consume `events` for at most `units` units, then time one answer."""
    units = whole_number("the number of units", units, 1)
    samples: list[_Sample] = []
    evict_ms: list[float] = []
    process, stopwatch = psutil.Process(), Stopwatch()
    for event in events:
        if isinstance(event, EvictEvent):
            evict_ms.append(event.ms)
        elif isinstance(event, UnitEvent):
            memory_mib = process.memory_info().rss / 2**20
            samples.append(_Sample(event, stopwatch.lap_ms(), memory_mib, bool(evict_ms)))
            if len(samples) == units:
                break
    answer = session.ask(_QUESTION, max_tokens=_ANSWER_TOKENS)
    # The last token of a truncated answer is never run through the model.
    steps, decode_ms = answer.tokens - answer.truncated, answer.total_ms - answer.first_token_ms

    steady = [sample for sample in samples if sample.at_budget] or samples
    quarter = max(1, len(steady) // 4)
    early, late = steady[:quarter], steady[-quarter:]
    unit_ms = _median(s.wall_ms for s in steady)
    return BenchEvent(
        model=session.model.name,
        threads=session.model.threads,
        budget=session.budget,
        units=len(samples),
        evictions=len(evict_ms),
        encode_ms=_median(s.unit.encode_ms for s in steady),
        prefill_ms=_median(s.unit.prefill_ms for s in steady),
        score_ms=_median(s.unit.score_ms for s in steady),
        evict_ms=_median(evict_ms or [0.0]),
        unit_ms=unit_ms,
        real_time_factor=round(_median(1e3 * (s.unit.t1 - s.unit.t0) for s in steady) / unit_ms, 3),
        first_token_ms=answer.first_token_ms,
        decode_tokens_per_second=round(1e3 * steps / max(decode_ms, 1e-3), 2),
        early_unit_ms=_median(s.wall_ms for s in early),
        late_unit_ms=_median(s.wall_ms for s in late),
        early_memory_mib=_median(s.memory_mib for s in early),
        late_memory_mib=_median(s.memory_mib for s in late),
        peak_memory_mib=round(_peak_memory_bytes() / 2**20, 1),
    )


def _median(values: Iterable[float]) -> float:
    return round(statistics.median(values), 2)


def _peak_memory_bytes() -> int:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else peak * 1024
