"""Times our CPU kernels against upstream's, in turns within one process."""

import argparse
import statistics
from collections import defaultdict
from collections.abc import Callable

import numpy as np

from scripts.twins import papers
from tide_edge import Model, config
from tide_edge.engine import system
from tide_edge.engine.kv_cache import KVCache
from tide_edge.memory.bounded_cache import BoundedCache
from tide_edge.retention import Kind, Signal
from tide_edge.retention.baselines import Full
from tide_edge.sources import demo_video
from tide_edge.sources.frames import resize
from tide_edge.support.times import Stopwatch
from tide_edge.units import Picture, Segment, Span, Unit

_CACHED, _DECODED = 2048, 8


def stages(model: Model) -> dict[str, Callable[[], float]]:
    """Return, for each stage, a function that runs it and gives its milliseconds."""
    family = model.family
    frame = resize(demo_video.field(1), *family.picture_size(360, 640))
    pixels = np.stack([frame] * family.frames_per_picture)
    picture = Picture(0, (0, 0), model.encode(pixels), family.columns(*frame.shape[:2]))
    unit = Unit(0, 1, family.lay_out(Segment(0, 1, (picture,))))
    memory = KVCache(model.weights, _CACHED + 512, layout="eager", cache_type="f16")
    cached = Unit(0, 0, [Span(Kind.TEXT, range(300, 300 + _CACHED))])
    context = BoundedCache(memory, cached, Full(), Signal(), _CACHED)

    def encode() -> float:
        stopwatch = Stopwatch()
        model.encode(pixels)
        return stopwatch.total_ms()

    def prefill() -> float:
        stopwatch = Stopwatch()
        with context.aside(unit):
            return stopwatch.total_ms()

    def decode() -> float:
        with context.aside(Unit(0, 0, [Span(Kind.TEXT, [300])])) as (_, step):
            stopwatch = Stopwatch()
            for _token in range(_DECODED):
                step(300)
            return stopwatch.total_ms() / _DECODED

    return {
        "encode a picture": encode,
        f"prefill {len(unit)} cells after {_CACHED}": prefill,
        f"decode a token after {_CACHED}": decode,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=config.MODEL)
    parser.add_argument("--mmproj")
    parser.add_argument("--quant")
    parser.add_argument("--twin", choices=papers.DEPTHS, help="a test model, in Q4_K_M and F16")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    if options.twin:
        options.model, options.mmproj = papers.files_of(options.twin, "Q4_K_M")
    sides = {}
    for ours in (True, False):  # upstream's kernels rearrange the weights as they load
        system.use_own_kernels(ours)
        model = Model(options.model, mmproj=options.mmproj, quant=options.quant, device="none")
        sides[ours] = stages(model)
    print("| Stage | Ours, ms | Upstream's, ms | Ratio |\n|---|---|---|---|")
    for name in sides[True]:
        times = defaultdict(list)
        for ours in (True, False) * options.repeats:
            system.use_own_kernels(ours)
            times[ours].append(sides[ours][name]())
        fast, slow = statistics.median(times[True]), statistics.median(times[False])
        print(f"| {name} | {fast:.0f} | {slow:.0f} | {slow / fast:.2f}x |", flush=True)


if __name__ == "__main__":
    main()
