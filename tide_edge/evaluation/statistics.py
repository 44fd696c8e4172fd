"""Intervals and a paired test for answers that come in groups, such as those on one video."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

_DRAWS = 10_000
_Z = 1.959964


def accuracy_interval(correct: ArrayLike, groups: ArrayLike) -> tuple[float, float]:
    """Return a 95% interval from resampling whole groups, and no narrower than Wilson's.

    Resampling alone would claim certainty when there is one group, or no wrong answer.
    """
    count, share = np.size(correct), float(np.mean(np.asarray(correct, float)))
    half = _Z * math.sqrt(share * (1 - share) / count + (_Z / 2 / count) ** 2)
    wilson = [(share + _Z**2 / 2 / count + side) / (1 + _Z**2 / count) for side in (-half, half)]
    low, high = mean_interval(correct, groups)
    return max(0.0, min(low, wilson[0])), min(1.0, max(high, wilson[1]))


def mean_interval(values: ArrayLike, groups: ArrayLike) -> tuple[float, float]:
    sums, counts = _by_group(values, groups)
    rng = np.random.RandomState(0)
    draws = (rng.randint(len(sums), size=(100, len(sums))) for _ in range(_DRAWS // 100))
    means = np.concatenate([sums[drawn].sum(1) / counts[drawn].sum(1) for drawn in draws])
    low, high = np.percentile(means, [2.5, 97.5])
    return float(low), float(high)


def paired_p(differences: ArrayLike, groups: ArrayLike) -> float:
    """Return how often a difference this large comes from giving each group's a random sign."""
    sums, rng = _by_group(differences, groups)[0], np.random.RandomState(0)
    signs = (rng.choice([-1, 1], size=(100, len(sums))) for _ in range(_DRAWS // 100))
    as_large = sum(int((np.abs(drawn @ sums) >= abs(sums.sum()) - 1e-9).sum()) for drawn in signs)
    return (as_large + 1) / (_DRAWS + 1)


def _by_group(values: ArrayLike, groups: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    _, group_of, counts = np.unique(np.asarray(groups), return_inverse=True, return_counts=True)
    return np.asarray(np.bincount(group_of, np.asarray(values, float)), np.float64), counts
