"""Tables of recall results, with intervals from resampling whole photographs."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

_RESAMPLES = 10_000


def clustered_interval(values: ArrayLike, clusters: ArrayLike) -> tuple[float, float, float]:
    """Return the mean and its 95% bootstrap interval. Questions on one photograph go together."""
    _, cluster_of, counts = np.unique(np.asarray(clusters), return_inverse=True, return_counts=True)
    sums = np.bincount(cluster_of, np.asarray(values, float))
    drawn = np.random.default_rng(0).integers(len(counts), size=(_RESAMPLES, len(counts)))
    low, high = np.percentile(sums[drawn].sum(1) / counts[drawn].sum(1), [2.5, 97.5])
    return float(sums.sum() / counts.sum()), float(low), float(high)


def print_tables(results: dict[str, list[dict[str, Any]]]) -> None:
    """Print a table for each task. Every row is paired with the first, question by question."""
    first = next(iter(results))
    for task in dict.fromkeys(one["task"] for one in results[first]):
        rows = {
            row: [one for one in found if one["task"] == task] for row, found in results.items()
        }
        photographs = [one["photograph"] for one in rows[first]]
        ours = np.array([one["correct"] for one in rows[first]], float)
        print(f"\n{task}: {len(ours)} questions on {len(set(photographs))} subjects\n")
        print(f"| Row | Correct, % | Kept whole, % | `{first}` minus the row, points |")
        print("|---|---|---|---|")
        for row, found in rows.items():
            if found:
                theirs = np.array([one["correct"] for one in found], float)
                score = _shown(clustered_interval(theirs, photographs), ".0f")
                gap = _shown(clustered_interval(ours - theirs, photographs), "+.0f")
                kept = 100 * np.mean([one["kept"] for one in found])
                print(f"| `{row}` | {score} | {kept:.0f} | {'' if row == first else gap} |")


def _shown(interval: tuple[float, float, float], style: str) -> str:
    mean, low, high = (format(100 * value, style) for value in interval)
    return f"{mean} ({low} to {high})"
