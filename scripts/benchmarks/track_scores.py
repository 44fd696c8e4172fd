"""Scores the objects of `tide-edge run` against a file of MOT's ground truth, with motmetrics."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import motmetrics
import numpy as np

from tide_edge.perception.objects import boxes

_LEAST_OVERLAP = 0.5


@dataclass(frozen=True)
class Score:
    idf1: float
    mota: float
    within_one: float  # the share of the frames in which the number in view is


def _corners(rows: Any) -> Any:
    table = np.reshape(rows, (-1, 4))
    return np.hstack([table[:, :2], table[:, :2] + table[:, 2:]])


def score(
    objects: Iterable[Mapping[str, Any]], truth: Path, fps: float, start: float = 0.0
) -> Score:
    """Rows that the truth marks with 0 are left out, and so is whatever is found on them."""
    rows = np.loadtxt(truth, delimiter=",")
    people = {one["id"]: np.array(one["path"]) for one in objects if one["label"] == "person"}
    tally, near = motmetrics.MOTAccumulator(auto_id=True), []
    for frame in range(1 + math.ceil(start * fps), int(rows[:, 0].max()) + 1):
        time, now = (frame - 1) / fps, rows[rows[:, 0] == frame]
        seen = {
            key: [np.interp(time, path[:, 0], column) for column in path.T[1:]]
            for key, path in people.items()
            if path[0, 0] - 1e-3 <= time <= path[-1, 0] + 1e-3
        }
        overlaps = boxes.overlap(_corners(now[:, 2:6])[:, None], _corners(list(seen.values())))
        counts, fits = now[:, 6] > 0, overlaps >= _LEAST_OVERLAP
        kept = fits[counts].any(axis=0) | ~fits[~counts].any(axis=0)
        distances = np.where(fits, 1 - overlaps, np.nan)[counts][:, kept]
        tally.update(now[counts, 1], np.array(list(seen))[kept], distances)
        near.append(abs(kept.sum() - counts.sum()) <= 1)
    found = motmetrics.metrics.create().compute(tally, metrics=["idf1", "mota"]).iloc[0]
    return Score(float(found.idf1), float(found.mota), float(np.mean(near)))
