"""Cuts an archive into scenes, and a view that stays into the events that happen in it."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tide_edge.archive import blobs, coverage
from tide_edge.archive.reader import Reader
from tide_edge.units import Floats

# Cosine distances between two pictures' vectors.
CUT = 0.3  # they show different things
_MOVE = 0.085  # something came, went or turned
_DRIFT = 0.45  # a moving camera has reached another scene

_HELD = 2.0  # seconds; a move between two pictures that both last so long is a new slide
_LONGEST_SHOT = 30  # pictures, so that slow change is noticed too
_VIEWS = 32  # that are remembered, to be recognised when they return
_LONGEST_VISIT = 300.0  # seconds; a view that keeps returning for longer is a background


@dataclass(frozen=True)
class Scene:
    t0: float
    t1: float
    shown_at: float  # the time of a picture that stands for it
    is_event: bool


@dataclass(frozen=True)
class _Shot:
    """A run of pictures that look alike. Shots that look like each other share a `view`."""

    t0: float
    t1: float
    view: int
    opens_scene: bool


def scenes(reader: Reader) -> Iterator[Scene]:
    """No scene lasts through a gap."""
    gaps = coverage.blind(reader.gaps())
    for scene in _scenes(reader):
        for t0, t1 in coverage.around(scene.t0, scene.t1, gaps):
            shown_at = scene.shown_at if t0 <= scene.shown_at < t1 else (t0 + t1) / 2
            yield Scene(t0, t1, shown_at, scene.is_event)


def _scenes(reader: Reader) -> Iterator[Scene]:
    """Of a background that returns between events, only the first sight is a scene."""
    shots = list(_shots(reader))
    starts = [index for index, shot in enumerate(shots) if shot.opens_scene]
    for first, end in itertools.pairwise([*starts, len(shots)]):
        quiet = _backgrounds(shots[first:end])
        runs = itertools.groupby(shots[first:end], lambda shot: shot.view in quiet)  # noqa: B023
        has_shown_background = False
        for is_quiet, members in runs:
            run = list(members)
            if not (is_quiet and has_shown_background):
                longest = max(run, key=lambda shot: shot.t1 - shot.t0)
                middle = (longest.t0 + longest.t1) / 2
                yield Scene(run[0].t0, run[-1].t1, middle, bool(quiet) and not is_quiet)
            has_shown_background |= is_quiet


def _backgrounds(shots: list[_Shot]) -> set[int]:
    """A view that returns is a background, unless it does so during a visit to another one."""
    spans: dict[int, list[float]] = {}
    returning = set()
    for view, members in itertools.groupby(shots, lambda shot: shot.view):
        visit = list(members)
        returning |= {view} & spans.keys()
        spans.setdefault(view, [visit[0].t0, 0.0])[1] = visit[-1].t1
    found, reached = set(), -1.0
    for view in sorted(returning, key=spans.__getitem__):
        t0, t1 = spans[view]
        if t0 >= reached or t1 - t0 > _LONGEST_VISIT:
            found.add(view)
            reached = max(reached, t1)
    return found


def _shots(reader: Reader) -> Iterator[_Shot]:
    views: dict[int, Floats] = {}  # the one that was seen last comes last
    for number, (t0, t1, look, is_cut) in enumerate(_runs(reader)):
        views = {} if is_cut else views
        distances = 1 - np.reshape(list(views.values()), (-1, len(look))) @ look
        is_known = distances.min(initial=1) < _MOVE
        view = list(views)[int(distances.argmin())] if is_known else number
        is_far = not is_known and distances[:1].sum() > _DRIFT
        views = {} if is_far else views
        yield _Shot(t0, t1, view, is_cut or bool(is_far))
        views.pop(view, None)
        views[view] = look
        views = dict(list(views.items())[-_VIEWS:])


def _runs(reader: Reader) -> Iterator[tuple[float, float, Floats, bool]]:
    """Yield the times and mean vector of each run of like pictures, and whether a cut opens it."""
    before: tuple[Floats, float] | None = None  # the last picture's vector, and how long it lasted
    for entries in reader.entries():
        vectors = blobs.vectors_of(entries)
        t0 = np.maximum(entries["t0"], reader.start)
        t1 = np.append(t0[1:], reader.still(entries["id"][-1]).t1)
        previous = np.concatenate([[before[0] if before else -vectors[0]], vectors[:-1]])
        steps = 1 - np.einsum("ij,ij->i", vectors, previous)
        is_held = np.append(before[1] if before else 0.0, t1 - t0) >= _HELD
        cuts = (steps >= CUT) | ((steps >= _MOVE) & is_held[:-1] & is_held[1:])
        starts = np.flatnonzero((steps >= _MOVE) | (np.arange(len(steps)) % _LONGEST_SHOT == 0))
        for first, end in itertools.pairwise([*starts, len(steps)]):
            look = vectors[first:end].sum(axis=0)
            last = reader.still(entries["id"][end - 1])
            yield float(t0[first]), last.t1, look / np.linalg.norm(look), bool(cuts[first])
        before = vectors[-1], float(t1[-1] - t0[-1])
