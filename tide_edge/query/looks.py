"""Describes one object in a few words, each of which was chosen against its rivals."""

import numpy as np

from tide_edge.archive.objects import DIRECTIONS, LABELS, Table
from tide_edge.perception.embedder import LOG_ODDS
from tide_edge.perception.objects.classes import PARKING
from tide_edge.query.findings import Visit
from tide_edge.query.grammar import COLOURS
from tide_edge.query.inquiry import Inquiry
from tide_edge.query.tally import STOP

_CAPTIONS = {"person": "a person in {} clothes"} | dict.fromkeys(PARKING, "a {} car")
_CLEAR = 0.8  # the index's probability from which a colour is named


def visits(inquiry: Inquiry, rows: Table) -> list[Visit]:
    return [
        Visit(
            int(row["id"]),
            LABELS[row["label"]],
            _colour(inquiry, int(row["id"]), LABELS[row["label"]]),
            DIRECTIONS[row["direction"]],
            rest=float(row["rest"]) if row["rest"] >= STOP else 0.0,
            spans=[(float(row["t0"]), float(row["t1"]))],
        )
        for row in rows
    ]


def _colour(inquiry: Inquiry, object_id: int, label: str) -> str:
    index, vector = inquiry.means.index, inquiry.objects.vector(object_id)
    if index is None or vector is None or label not in _CAPTIONS:
        return ""
    odds = LOG_ODDS * index.of_texts(tuple(map(_CAPTIONS[label].format, COLOURS))) @ vector
    is_clear = odds.max() - np.logaddexp.reduce(odds) >= np.log(_CLEAR)
    return COLOURS[int(odds.argmax())] if is_clear else ""
