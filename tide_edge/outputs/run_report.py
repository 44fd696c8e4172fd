"""Collects what a run's page shows, in bounded memory, and writes it."""

import collections
import contextlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tide_edge.errors import StorageError
from tide_edge.events import (
    AlertEvent,
    AnswerEvent,
    Event,
    EvictEvent,
    GapEvent,
    Kept,
    UnitEvent,
    WarningEvent,
)
from tide_edge.outputs.charts import Series, chart
from tide_edge.outputs.findings import Finding, archived_thumbnail, finding, thumbnail
from tide_edge.outputs.gallery import Gallery
from tide_edge.outputs.page import write_page
from tide_edge.outputs.samples import Thinned
from tide_edge.session import Session
from tide_edge.support.times import clock

_POINTS = 400
_GONE_TILES, _KEPT_TILES = 48, 160
_TILE = (72, 128)  # at most, in pixels
_ENTRIES = 200  # of the log
_PAGE, _MOST_PAGES = 64, 1024
_CLASSES = ("empty", "must-keep", "history", "recent")


@dataclass(frozen=True)
class _Tile:
    time: float
    picture: str  # a JPEG in base 64, or nothing
    state: str = "gone"
    cells: int = 0


class RunReport:
    """Subscribe its `add` to the session."""

    def __init__(self, session: Session, title: str) -> None:
        self._session, self._title = session, title
        self._scores: Thinned[tuple[float, float]] = Thinned(_POINTS, key=lambda point: point[1])
        self._usage: Thinned[UnitEvent] = Thinned(_POINTS)
        self._tiles: Thinned[_Tile] = Thinned(_GONE_TILES)
        self._pictures: dict[float, str] = {}  # of the units that may still be remembered
        self._stage_ms: collections.defaultdict[str, float] = collections.defaultdict(float)
        self._units = 0
        self._log: collections.deque[Event] = collections.deque(maxlen=_ENTRIES)
        for one in reader.occurrences(_ENTRIES) if (reader := session.archive) else ():
            self._log.append(AlertEvent(one.t, one.condition, one.confidence, one.object))
        self._logged = len(self._log)

    def add(self, event: Event) -> None:
        if isinstance(event, UnitEvent):
            self._add_unit(event)
        elif isinstance(event, EvictEvent):
            self._stage_ms["evict"] += event.ms
            kept = {unit.t0 for unit in self._session.summary().kept}
            self._pictures = {t0: jpeg for t0, jpeg in self._pictures.items() if t0 in kept}
        elif isinstance(event, AnswerEvent | AlertEvent | GapEvent | WarningEvent):
            self._log.append(event)
            self._logged += 1

    def write(self, path: Path) -> None:
        with self._session.paused():
            summary, pages = self._session.summary(), self._pages()
        scores, usage = list(self._scores.items), list(self._usage.items)
        whole = {unit.t0 for unit in summary.kept if unit.whole}
        drift = [
            Series("score", scores),
            Series("kept whole", [p for p in scores if p[0] in whole], True, False),
        ]
        cells = [
            Series("cells", [(unit.t0, unit.cells) for unit in usage]),
            Series("span", [(unit.t0, unit.span) for unit in usage]),
            Series("budget", [(unit.t0, summary.budget) for unit in usage[:1] + usage[-1:]]),
        ]
        write_page(
            path,
            "run.html",
            title=self._title,
            summary=summary,
            tiles=self._filmstrip(summary.kept),
            drift=chart(drift, "stream time", "score", as_time=clock),
            cells=chart(cells, "stream time", "cells", as_time=clock),
            pages=pages[:_MOST_PAGES],
            page_count=len(pages),
            stages={name: total / max(1, self._units) for name, total in self._stage_ms.items()},
            findings=self._findings(),
            gallery=self._gallery(),
            logged=self._logged,
        )

    def _findings(self) -> list[Finding]:
        reader = self._session.archive
        try:
            return [finding(event, reader) for event in self._log.copy()]
        except StorageError:  # the page is still of use without its evidence
            return [finding(event, None) for event in self._log.copy()]

    def _gallery(self) -> Gallery:
        with contextlib.suppress(StorageError):
            if reader := self._session.archive:
                return Gallery.of(reader)
        return Gallery()

    def _picture_at(self, time: float) -> str:
        with contextlib.suppress(StorageError):
            return self._pictures.get(time) or archived_thumbnail(
                self._session.archive, time, *_TILE
            )
        return ""

    def _add_unit(self, unit: UnitEvent) -> None:
        self._units += 1
        for stage in ("encode", "prefill", "score"):
            self._stage_ms[stage] += getattr(unit, f"{stage}_ms")
        self._scores.add((unit.t0, unit.score))
        self._usage.add(unit)
        frame = self._session.frame_at(unit.t0) if unit.t1 > unit.t0 else None
        if frame is not None:
            self._pictures[unit.t0] = thumbnail(frame, *_TILE)
            self._tiles.add(_Tile(unit.t0, self._pictures[unit.t0]))

    def _filmstrip(self, kept: list[Kept]) -> list[_Tile]:
        """Return a sample of the stream, and the units that are remembered; of many, a sample."""
        times = {unit.t0 for unit in kept if unit.t1 > unit.t0}  # the others hold only text
        tiles = [tile for tile in self._tiles.items if tile.time not in times]
        for unit in kept[:: max(1, -(-len(kept) // _KEPT_TILES))]:
            picture = self._picture_at(unit.t0) if unit.t1 > unit.t0 else ""
            tiles.append(_Tile(unit.t0, picture, "whole" if unit.whole else "part", unit.cells))
        return sorted(tiles, key=lambda tile: tile.time)

    def _pages(self) -> list[tuple[str, int]]:
        """Return the class and the live cells of each page, up to the last in use."""
        cells = self._session.context.kv.cells()
        counts = np.bincount(cells["slot"] // _PAGE)
        classes = np.zeros(len(counts), int)
        classes[cells["slot"] // _PAGE] = cells["page_class"]
        return [(_CLASSES[kind], int(count)) for kind, count in zip(classes, counts, strict=True)]
