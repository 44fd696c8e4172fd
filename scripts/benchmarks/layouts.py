"""The layout benchmark: the same evictions under every layout, on a test model.

Units have SmolVLM2's size, 77 cells, and seeded scores. The layouts take each unit in turn, so that
they share the machine's noise. Figures are means over the second half of the stream.
"""

import argparse
from collections import defaultdict

import numpy as np
from numpy.typing import ArrayLike

from scripts.twins import folder_of
from tide_edge import Model
from tide_edge.config import LAYOUTS
from tide_edge.engine import system
from tide_edge.engine.kv_cache import KVCache
from tide_edge.memory.bounded_cache import BoundedCache
from tide_edge.retention import Arrival, Kind, Signal
from tide_edge.retention.registry import make_policy
from tide_edge.units import Span, Unit

_DECODED = 3  # tokens after each unit
_PAGE = 64
_CONTROL = "eager, again"  # what two equal runs differ by
_ROWS = {**{name: name for name in LAYOUTS}, _CONTROL: "eager"}

Series = dict[str, list[float]]


class Seeded(Signal):
    def score(self, arrival: Arrival) -> ArrayLike:
        return np.random.default_rng(arrival.serial).random()


def take_unit(context: BoundedCache, unit: Unit, series: Series) -> None:
    memory = context.kv
    for eviction in context.make_room(unit):
        series["cells"].append(eviction.cells)
        series["span"].append(eviction.span)
        series["pages"].append(memory.usage().pages)
        series["moved"].append(eviction.moved)
        series["evict"].append(eviction.ms)
    before = memory.usage().attention_ms
    context.add(unit)
    prefilled = memory.usage().attention_ms
    with context.aside(Unit(0, 0, [Span(Kind.TEXT, [1])])) as (_, step):
        for _token in range(_DECODED - 1):
            step(1)
    series["prefill"].append(prefilled - before)
    series["decode"].append((memory.usage().attention_ms - prefilled) / _DECODED)


def measure(model: Model, policy: str, budget: int, units: int) -> dict[str, Series]:
    contexts = {}
    for row, layout in _ROWS.items():
        memory = KVCache(
            model.weights, budget + 1024, layout=layout, cache_type="f16", time_attention=True
        )
        contexts[row] = BoundedCache(
            memory,
            Unit(0, 0, [Span(Kind.BOUNDARY, [1] * 16)]),
            make_policy(policy),
            Seeded(),
            budget,
        )
    image = np.random.default_rng(0).standard_normal((64, model.weights.width), np.float32)
    spans = [
        Span(Kind.BOUNDARY, [1] * 12),
        Span(Kind.IMAGE, embeddings=image),
        Span(Kind.BOUNDARY, [1]),
    ]

    results: dict[str, Series] = {layout: defaultdict(list) for layout in _ROWS}
    order = np.random.default_rng(0)
    for index in range(units):
        for layout in order.permutation(list(_ROWS)):
            series = results[layout] if index >= units // 2 else defaultdict(list)
            take_unit(contexts[layout], Unit(index, index + 1, spans), series)
    return results


def share_of_eagers_saving(results: dict[str, Series], layout: str, stage: str) -> str:
    """Savings are means of per-unit differences from `native`, less the wildest 5% at each end."""

    def saving(name: str) -> tuple[float, float]:
        gaps = np.subtract(results["native"][stage], results[name][stage])
        gaps = np.clip(gaps, *np.percentile(gaps, [5, 95]))
        return float(gaps.mean()), float(gaps.std() / np.sqrt(len(gaps)))

    eager, error = saving("eager")
    if eager < 3 * max(error, abs(eager - saving(_CONTROL)[0])):
        return "noise"
    return f"{saving(layout)[0] / eager:.0%} \u00b1 {2 * saving(layout)[1] / eager:.0%}"


def print_rows(title: str, results: dict[str, Series]) -> None:
    for layout, series in results.items():
        mean = {name: float(np.mean(values)) for name, values in series.items()}
        cut = 1 - mean["span"] / np.mean(results["native"]["span"])
        columns = [
            title if layout == "native" else "",
            f"`{layout}`",
            f"{(mean['span'] - mean['cells']) / _PAGE:.1f}",
            f"{cut:.1%}",
            f"{mean['pages']:.1f}",
            f"{mean['moved']:.0f}",
            f"{mean['evict']:.2f}",
        ]
        for stage in ("prefill", "decode"):
            share = (
                "" if layout == "native" else f" ({share_of_eagers_saving(results, layout, stage)})"
            )
            columns.append(f"{np.median(series[stage]):.2f}{share}")
        print(f"| {' | '.join(columns)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--budgets", type=int, nargs="+", default=[2500, 8192])
    parser.add_argument("--policies", nargs="+", default=["omnipick", "tide"])
    parser.add_argument(
        "--kernels", nargs="+", default=["tide", "upstream"], choices=["tide", "upstream"]
    )
    parser.add_argument("--units", type=int, default=400)
    parser.add_argument("--device")
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    folder = folder_of("smolvlm2-small")
    model = Model(
        folder / "model.gguf",
        mmproj=folder / "mmproj.gguf",
        device=options.device,
        threads=options.threads,
    )
    for kernels in options.kernels:
        system.use_own_kernels(kernels == "tide")
        print(f"\nKernels: {kernels}. In brackets, the share of `eager`'s saving, with 2 s.e.\n")
        print(
            "| Policy, budget | Layout | Span past the cells, pages | Span cut | Active pages "
            "| Cells moved | Eviction, ms | Prefill attention, ms | Decode attention, ms |"
        )
        print("|---" * 9 + "|")
        for policy in options.policies:
            for budget in options.budgets:
                print_rows(f"`{policy}`, {budget}", measure(model, policy, budget, options.units))


if __name__ == "__main__":
    main()
