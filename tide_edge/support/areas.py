"""Rectangles of a picture, as people write them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tide_edge.errors import InputError

MAX_AREAS = 64

AreaLike = str | Iterable[float]
Size = tuple[int, int]  # a picture's height and width

_SAME_SHAPE = 0.02  # the difference of two aspect ratios that rounding explains

NUMBER = r"\s*(\d{1,5}(?:\.\d*)?(?:e-\d+)?|\.\d+)\s*(%?)\s*"
_AREA = re.compile("[,:;]".join([NUMBER] * 4))


@dataclass(frozen=True)
class Area:
    """Left, top, width and height. Each is a number, and whether that is a share of the picture.

    Its pixels are those of a picture of the size `drawn_on`, once that is known.
    """

    text: str
    values: tuple[tuple[float, bool], ...]
    drawn_on: Size | None = None

    @classmethod
    def of(cls, given: AreaLike) -> "Area":
        is_text = isinstance(given, str) or not isinstance(given, Iterable)
        text = str(given).strip() if is_text else ",".join(map(str, given))
        if not (match := _AREA.fullmatch(text)):
            raise InputError(
                f"a mask must be X,Y,W,H in pixels, percent or fractions, "
                f"such as 0,0,400,60 or 75%,0,25%,100%, not {text[:80]!r}"
            )
        values = measures(list(zip(match.groups()[::2], match.groups()[1::2], strict=True)))
        if not all(value for value, _ in values[2:]) or any(
            is_share and value >= 1 for value, is_share in values[:2]
        ):
            raise InputError(f"the mask {text} covers nothing; it is X,Y,W,H from the top left")
        return cls(text, values)

    @property
    def has_pixels(self) -> bool:
        return not all(is_share for _, is_share in self.values)

    def is_outside(self, size: Size) -> bool:
        return max(self.shares(size)[:2]) >= 1

    def shares(self, size: Size) -> list[float]:
        """Return the four values as shares of a picture of this size.

        A camera that changes its shape may stretch or crop its view, and this covers both.
        """
        height, width = self.drawn_on or size
        sides = zip(self.values, (width, height) * 2, strict=True)
        x, y, w, h = (value if is_share else value / side for (value, is_share), side in sides)
        if abs((narrowing := width / height * size[0] / size[1]) - 1) > _SAME_SHAPE:
            (x, w), (y, h) = _with_zoom(x, w, narrowing), _with_zoom(y, h, 1 / narrowing)
        return [x, y, w, h]


def measures(written: Sequence[tuple[str, str]]) -> tuple[tuple[float, bool], ...]:
    """Read numbers, each with any percent sign, as values and whether they are shares."""
    numbers = [float(number) for number, _ in written]
    return tuple(
        (number / 100, True) if sign else (number, max(numbers) <= 1 or 0 < number < 1)
        for number, (_, sign) in zip(numbers, written, strict=True)
    )


def _with_zoom(start: float, length: float, zoom: float) -> tuple[float, float]:
    """Widen a stretch of one side to hold where it lies after a zoom on the middle."""
    ends = [0.5 + (end - 0.5) * by for end in (start, start + length) for by in (1, zoom)]
    first = max(0.0, min(ends))
    return first, min(1.0, max(ends)) - first


def checked(areas: Iterable[AreaLike] | str) -> tuple[str, ...]:
    """Return each as text, which a saved memory can hold."""
    is_one = isinstance(areas, str) or not isinstance(areas, Iterable)
    texts = tuple(Area.of(one).text for one in ([areas] if is_one else areas))  # type: ignore[arg-type]
    if len(texts) > MAX_AREAS:
        raise InputError(f"there can be at most {MAX_AREAS} masks")
    return texts
