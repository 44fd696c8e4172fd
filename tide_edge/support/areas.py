"""Rectangles of a picture, as people write them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from tide_edge.errors import InputError

MAX_AREAS = 64

AreaLike = str | Iterable[float]

_NUMBER = r"\s*(\d{1,5}(?:\.\d*)?(?:e-\d+)?|\.\d+)\s*(%?)\s*"
_AREA = re.compile("[,:;]".join([_NUMBER] * 4))


@dataclass(frozen=True)
class Area:
    """Left, top, width and height. Each is a number, and whether that is a share of the picture."""

    text: str
    values: tuple[tuple[float, bool], ...]

    @classmethod
    def of(cls, given: AreaLike) -> "Area":
        is_text = isinstance(given, str) or not isinstance(given, Iterable)
        text = str(given).strip() if is_text else ",".join(map(str, given))
        if not (match := _AREA.fullmatch(text)):
            raise InputError(
                f"a mask must be X,Y,W,H in pixels, percent or fractions, "
                f"such as 0,0,400,60 or 75%,0,25%,100%, not {text[:80]!r}"
            )
        numbers, signs = [float(number) for number in match.groups()[::2]], match.groups()[1::2]
        values = tuple(
            (number / 100, True) if sign else (number, max(numbers) <= 1 or 0 < number < 1)
            for number, sign in zip(numbers, signs, strict=True)
        )
        if not all(numbers[2:]) or any(is_share and value >= 1 for value, is_share in values[:2]):
            raise InputError(f"the mask {text} covers nothing; it is X,Y,W,H from the top left")
        return cls(text, values)

    def shares(self, height: float, width: float) -> list[float]:
        """Return the four values as shares of a picture of this size."""
        sides = zip(self.values, (width, height) * 2, strict=True)
        return [value if is_share else value / side for (value, is_share), side in sides]

    def within(self, height: int, width: int, scale: float = 1.0) -> tuple[slice, slice]:
        """Return the rows and columns in a picture that was shrunk by `scale`."""
        x, y, w, h = (
            value * (side if is_share else scale)
            for (value, is_share), side in zip(self.values, (width, height) * 2, strict=True)
        )
        return slice(int(y), round(y + h + 0.49)), slice(int(x), round(x + w + 0.49))


def checked(areas: Iterable[AreaLike] | str) -> tuple[str, ...]:
    """Return each as text, which a saved memory can hold."""
    is_one = isinstance(areas, str) or not isinstance(areas, Iterable)
    texts = tuple(Area.of(one).text for one in ([areas] if is_one else areas))  # type: ignore[arg-type]
    if len(texts) > MAX_AREAS:
        raise InputError(f"there can be at most {MAX_AREAS} masks")
    return texts
