"""Works out where a chart's marks go. The templates draw them, as SVG."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

WIDTH, HEIGHT = 560, 230
_LEFT, _RIGHT, _TOP, _BOTTOM = 52, 22, 10, 40
_CLOCK_STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200)

Point = tuple[float, ...]  # x and y, then any interval of y


@dataclass(frozen=True)
class Series:
    name: str
    points: Sequence[Point]
    dots: bool = False
    joined: bool = True


@dataclass(frozen=True)
class Chart:
    """Everything is in the drawing's own coordinates."""

    series: list[Series]
    x_label: str
    y_label: str
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    size: tuple[int, int] = (WIDTH, HEIGHT)
    frame: tuple[int, int, int, int] = (_LEFT, _TOP, WIDTH - _RIGHT, HEIGHT - _BOTTOM)


def chart(
    series: Sequence[Series],
    x_label: str,
    y_label: str,
    *,
    top: float | None = None,
    as_time: Callable[[float], str] | None = None,
) -> Chart:
    """With `as_time`, x is in seconds and starts at the first point; otherwise it starts at 0."""
    points = [point for one in series for point in one.points if all(map(math.isfinite, point))]
    xs, ys = [p[0] for p in points] or [0.0], [p[1] for p in points] or [0.0]
    x_range = (min(xs), max(*xs, min(xs) + 1)) if as_time else (0.0, 1.05 * max(*xs, 1))
    y_range = (min(0.0, *ys), top or 1.05 * max(*ys, 0.0) or 1.0)

    def x_of(value: float) -> float:
        return round(_LEFT + (WIDTH - _LEFT - _RIGHT) * _share(value, x_range), 1)

    def y_of(value: float) -> float:
        return round(HEIGHT - _BOTTOM - (HEIGHT - _TOP - _BOTTOM) * _share(value, y_range), 1)

    def placed(one: Series) -> Series:
        finite = (point for point in one.points if all(map(math.isfinite, point)))
        return Series(
            one.name, [(x_of(x), *map(y_of, y)) for x, *y in finite], one.dots, one.joined
        )

    x_ticks = _ticks(x_range, _CLOCK_STEPS if as_time else ())
    return Chart(
        list(map(placed, series)),
        x_label,
        y_label,
        [(x_of(x), as_time(x) if as_time else f"{x:g}") for x in x_ticks],
        [(y_of(y), f"{y:g}") for y in _ticks(y_range, ())],
    )


def _share(value: float, bounds: tuple[float, float]) -> float:
    return (value - bounds[0]) / (bounds[1] - bounds[0])


def _ticks(bounds: tuple[float, float], preferred: Sequence[float]) -> list[float]:
    """Return at most seven round values."""
    least = (bounds[1] - bounds[0]) / 6
    power = 10.0 ** math.floor(math.log10(least))
    step = next(s for s in (*preferred, power, 2 * power, 5 * power, 10 * power) if s >= least)
    return [n * step for n in range(math.ceil(bounds[0] / step), math.floor(bounds[1] / step) + 1)]
