"""The speed figures of DeltaS and OmniTide, on test models of the same shapes, on any device.

`shares` gives the score and an eviction as shares of a Qwen3.5-9B chunk's forward pass. `3b` and
`7b` time a session of Qwen2.5-Omni under OmniPick, against the same with full context. The models
are built on first use, and take 3 to 8 GB of disk each.
"""

import argparse
import itertools
from collections.abc import Iterator
from statistics import median

import numpy as np

from scripts.benchmarks.reuse import reuse_results
from scripts.twins import papers
from tide_edge import EvictEvent, Model, UnitEvent, config
from tide_edge.config import Settings
from tide_edge.encoding.segmenter import segmenter_for
from tide_edge.memory.working_memory import WorkingMemory
from tide_edge.retention.registry import make_policy
from tide_edge.retention.signals import Drift
from tide_edge.sources import demo_video
from tide_edge.sources.frames import Frame
from tide_edge.sources.sound import Sound
from tide_edge.support.times import Stopwatch
from tide_edge.units import Segment

_FPS, _RATE, _LOOP = 2, 16_000, 8  # frames and samples a second, and the frames that repeat
_SESSION = 70_000  # tokens
_EVICTIONS = 3
_CHUNK_MS, _SCORE_MS, _EVICT_MS = 107, 2.07, 6.4  # DeltaS, on an A100
_SPEED_UPS = {"3b": 2.29, "7b": 2.40}  # OmniTide, on an RTX 4090


def segments(model: Model) -> Iterator[Segment]:
    segmenter = segmenter_for(model, Settings(_FPS, every_frame=True), print)
    noise = 0.1 * np.random.default_rng(0).standard_normal(_RATE // _FPS, np.float32)
    for index in itertools.count():
        yield from segmenter.take(Frame(index / _FPS, demo_video.field(index % _LOOP)))
        if model.family.unit_seconds:
            yield from segmenter.take(Sound(index / _FPS, noise))


def memory_of(model: Model, policy: str, budget: int) -> WorkingMemory:
    return WorkingMemory(model, Settings(_FPS, budget), make_policy(policy), Drift())


def shares(model: Model, budget: int) -> None:
    """Medians, from the first eviction on."""
    reuse_results(model, of_index=False)
    memory, stream = memory_of(model, "deltas", budget), segments(model)
    units: list[UnitEvent] = []
    evictions: list[float] = []
    while len(evictions) < _EVICTIONS:
        for event in memory.store(next(stream)):
            evictions += [event.ms] if isinstance(event, EvictEvent) else []
            units += [event] if evictions and isinstance(event, UnitEvent) else []
    chunk, score = median(u.prefill_ms for u in units), median(u.score_ms for u in units)
    print(f"\n| DeltaS, {budget} cells | Chunk, ms | Score | Eviction |\n|---|---|---|---|")
    for name, whole, *parts in (
        ("here", chunk, score, median(evictions)),
        ("the paper, on an A100", _CHUNK_MS, _SCORE_MS, _EVICT_MS),
    ):
        cells = [f"{ms:.2f} ms, {ms / whole:.2%}" for ms in parts]
        print(f"| {name} | {whole:,.0f} | {' | '.join(cells)} |", flush=True)


def session(model: Model, size: str, tokens: int) -> None:
    """Both memories take each segment in turn, and each is charged with encoding it."""
    room = tokens + 2 * model.family.largest_unit(_FPS)
    bounded, full = memory_of(model, "omnipick", config.BUDGET), memory_of(model, "full", room)
    stream, rows = segments(model), []
    while (cached := len(full.cache)) < tokens:
        segment, laps = next(stream), []
        for memory in (bounded, full):
            stopwatch = Stopwatch()
            list(memory.store(segment))
            laps.append(stopwatch.total_ms())
        rows.append((cached, segment.encode_ms, *laps))
    cells, encoding, ours, theirs = np.array(rows).T
    totals = {f"{len(full.cache):,} tokens": (encoding.sum(), ours.sum(), theirs.sum())}
    if tokens < _SESSION:
        # A unit's time is level once the budget is reached, and otherwise linear in the cells.
        units = _SESSION / np.diff(cells).mean()
        totals[f"projected to {_SESSION:,}"] = (
            units * np.median(encoding),
            units * np.median(ours[cells >= min(config.BUDGET, cells[-1])]),
            units * np.polyval(np.polyfit(cells, theirs, 1), _SESSION / 2),
        )
    print(f"\n| Qwen2.5-Omni-{size.upper()} | Encoding, s | OmniPick, s | Full context, s", end="")
    print(" | Speed-up | Without encoding |\n|---|---|---|---|---|---|")
    for name, (both, fast, slow) in totals.items():
        seconds = " | ".join(f"{ms / 1e3:,.1f}" for ms in (both, fast, slow))
        print(f"| {name} | {seconds} | {(both + slow) / (both + fast):.2f}x | {slow / fast:.2f}x |")
    print(f"| the paper, on an RTX 4090 | | | | {_SPEED_UPS[size]:.2f}x | |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parts = ["shares", *_SPEED_UPS]
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--budget", type=int, default=8192, help="of DeltaS")
    parser.add_argument("--tokens", type=int, default=_SESSION, help="fewer are projected from")
    parser.add_argument("--quant", default="Q4_K_M")
    parser.add_argument("--device")
    options = parser.parse_args()
    if options.tokens < 2 * config.BUDGET:
        parser.error(f"--tokens must be at least {2 * config.BUDGET}, twice OmniPick's budget")
    for part in options.parts:
        name = "qwen3.5-9b" if part == "shares" else f"qwen2.5-omni-{part}"
        weights, projector = papers.files_of(name, options.quant)
        with Model(weights, mmproj=projector, device=options.device) as model:
            if part == "shares":
                shares(model, options.budget)
            else:
                session(model, part, options.tokens)


if __name__ == "__main__":
    main()
