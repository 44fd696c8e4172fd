"""Named polygons of a picture, as people write them."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from tide_edge.errors import InputError
from tide_edge.support.areas import NUMBER, Size, measures

MAX_ZONES, _MOST_CORNERS = 32, 64

ZonesLike = str | Iterable[str] | Mapping[str, str | Iterable[float] | Iterable[Iterable[float]]]

_NAME = re.compile(r"[^\W_][\w' -]{0,39}")


@dataclass(frozen=True)
class Zone:
    """`values` are the corners' x and y in turn, each with whether it is a share of the picture."""

    name: str
    text: str
    values: tuple[tuple[float, bool], ...]

    @classmethod
    def of(cls, given: object) -> "Zone":
        name, equals, rest = str(given).partition("=")
        name, shown = " ".join(name.split()), repr(str(given)[:80])
        if not equals or not _NAME.fullmatch(name):
            raise InputError(
                f"a zone must be NAME=X,Y,X,Y,X,Y..., with a name of up to 40 letters, digits, "
                f"spaces and hyphens, not {shown}"
            )
        words = re.sub(r"\s+%", "%", rest).translate(str.maketrans(",;:()[]", " " * 7)).split()
        if len(words) % 2 or not 3 <= len(words) // 2 <= _MOST_CORNERS:
            raise InputError(
                f"the zone {name} needs an X and a Y for each of 3 to {_MOST_CORNERS} corners, "
                f"and has {len(words)} numbers"
            )
        if not all(matches := [re.fullmatch(NUMBER, word) for word in words]):
            raise InputError(f"the corners of a zone are in pixels, percent or fractions: {shown}")
        values = measures([(match[1], match[2]) for match in matches if match])
        zone = cls(name, f"{name}={','.join(words)}", values)
        (x0, y0), *others = zone.corners((1000, 1000))
        steps = [(x - x0, y - y0) for x, y in others]
        if all(abs(ax * by - ay * bx) < 1e-9 for ax, ay in steps for bx, by in steps):
            raise InputError(f"the zone {name} covers nothing, as its corners lie on one line")
        return zone

    def corners(self, size: Size) -> list[tuple[float, float]]:
        """Return each as shares of the width and the height of a picture of this size."""
        sides = zip(self.values, size[::-1] * (len(self.values) // 2), strict=True)
        shares = [value if is_share else value / side for (value, is_share), side in sides]
        return list(zip(shares[::2], shares[1::2], strict=True))


def checked_zones(zones: ZonesLike) -> tuple[str, ...]:
    """Return each as text, which a saved memory can hold. Of two with one name, the later stays."""
    if isinstance(zones, Mapping):
        zones = [f"{name}={','.join(_flat(corners))}" for name, corners in zones.items()]
    is_one = isinstance(zones, str) or not isinstance(zones, Iterable)
    named = {zone.name.casefold(): zone.text for zone in map(Zone.of, [zones] if is_one else zones)}
    if len(named) > MAX_ZONES:
        raise InputError(f"there can be at most {MAX_ZONES} zones")
    return tuple(named.values())


def _flat(corners: object) -> list[str]:
    if isinstance(corners, str) or not isinstance(corners, Iterable):
        return [str(corners)]
    return [word for one in corners for word in _flat(one)]
