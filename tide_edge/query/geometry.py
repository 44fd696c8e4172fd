"""What an object's path tells, and where to cut it out of a picture."""

import dataclasses
import itertools
import math

import cv2
import numpy as np

from tide_edge.archive.blobs import pixels_of
from tide_edge.archive.objects import DIRECTIONS, Objects, Table
from tide_edge.archive.reader import Still
from tide_edge.events import ObjectEvent
from tide_edge.perception.objects import boxes
from tide_edge.perception.objects.boxes import Box
from tide_edge.perception.objects.classes import VEHICLES
from tide_edge.perception.objects.paths import row_at
from tide_edge.query.sightings import BLINK, Times
from tide_edge.support.areas import Size
from tide_edge.support.exit_guard import using_opencv
from tide_edge.support.zones import Zone
from tide_edge.vlm.verifier import Cutout

FEW = 100  # objects, up to which their paths are read
NEAR = 1 / 3  # of the picture's height, from which a person is large in it

_LONG_STAY = 3.0  # seconds
_MARGIN, _NARROWEST = 1.25, 0.6  # of a cutout: its size by the box's, and its width by its height
_CLEAR = 0.25  # of a box's extent, from which a step has a direction
_STEPS = 200  # along a path
_LOST, _CROWD = 6.0, 3  # seconds, and people at once
_GLANCES, _MOSTLY = 12, 2 / 3  # at two boxes, and the share of them at which those must coincide
_WITHIN, _TOUCHING = 0.8, 0.3  # of one box that lies in the other; the second, if either is brief
_EDGE = 0.03  # of the picture's width


@dataclasses.dataclass(frozen=True)
class Figure:
    """An object with the `size` of the picture that its path is in."""

    event: ObjectEvent
    size: Size

    def box_at(self, time: float) -> Box:
        return boxes.from_row(row_at(self.event.path, time))

    def height_at(self, time: float) -> float:
        return float(boxes.sides(self.box_at(time))[1] / self.size[0])

    @property
    def extent(self) -> float:
        """Its size in pixels, at its largest."""
        return math.sqrt(max(row[3] * row[4] for row in self.event.path))

    def is_in_mid_room(self, time: float) -> bool:
        """Whether it is a person who is near, and at neither side of the picture."""
        left, _, right, _ = self.box_at(time) / self.size[1]
        is_near = self.event.label == "person" and self.height_at(time) >= NEAR / 2
        return bool(is_near and left >= _EDGE and right <= 1 - _EDGE)

    def feet(self, times: Times) -> Times:
        when, left, top, width, height = np.transpose(self.event.path)
        return np.transpose(
            [np.interp(times, when, one) for one in (left + width / 2, top + height)]
        )


def figures(objects: Objects, rows: Table) -> list[Figure]:
    """Return them in the order of the rows, less any that has been thinned away meanwhile."""
    sizes = objects.sizes(ids := rows["id"].tolist())
    found = {one.id: Figure(one, sizes[one.id]) for one in objects.with_ids(ids) if one.id in sizes}
    return [found[key] for key in ids if key in found]


def undoubled(objects: Objects, rows: Table) -> Table:
    """Take a box that turned up on a person, and never came apart from them, to be that person."""
    kept: list[tuple[Figure, Table]] = []
    for figure in sorted(figures(objects, rows), key=lambda one: one.event.t0):
        row = rows[rows["id"] == figure.event.id]
        if (first := next((at for one, at in kept if _is_double(figure, one)), None)) is None:
            kept.append((figure, row))
        elif row["t1"] > first["t1"]:
            first["t1"], first["is_open"] = row["t1"], row["is_open"]
    return np.concatenate([rows[:0], *(row for _, row in kept)])


def _is_double(later: Figure, earlier: Figure) -> bool:
    one, other = later.event, earlier.event
    if one.label != other.label or one.t0 >= other.t1 or not later.is_in_mid_room(one.t0):
        return False
    times = np.linspace(one.t0, min(one.t1, other.t1), _GLANCES).tolist()
    own, others = (np.array([figure.box_at(t) for t in times]) for figure in (later, earlier))
    shares = np.maximum(boxes.share_inside(own, others), boxes.share_inside(others, own))
    is_brief = min(one.t1 - one.t0, other.t1 - other.t0) < BLINK
    least = _TOUCHING if is_brief else _WITHIN
    return bool(shares[0] >= least and np.mean(shares >= least) >= _MOSTLY)


def pieced(objects: Objects, rows: Table) -> Table:
    """Take one who turns up in mid-room, soon after another vanished there, to be the same.

    In a crowd that would as often be somebody else.
    """
    starts = rows["t0"][:, None]
    if ((rows["t0"] <= starts) & (starts < rows["t1"])).sum(axis=1).max(initial=0) > _CROWD:
        return rows.copy()
    kept: list[Table] = []
    lost: list[Table] = []
    for figure in figures(objects, rows):
        row, one = rows[rows["id"] == figure.event.id], figure.event
        before = [other for other in lost if -1 < one.t0 - other["t1"][0] < _LOST]
        if before and figure.is_in_mid_room(one.t0):
            lost = [other for other in lost if other is not before[-1]]
            before[-1]["t1"], before[-1]["is_open"] = row["t1"], row["is_open"]
            row = before[-1]
        else:
            kept.append(row)
        lost += [row] * figure.is_in_mid_room(one.t1)
    return np.concatenate([rows[:0], *kept])


def along(objects: Objects, rows: Table, axis: tuple[str, ...]) -> Table:
    """Give each the one of two directions that it went in, even if it went farther across."""
    rows, side = rows.copy(), int("away" in axis or "towards" in axis)
    for figure in figures(objects, rows):
        first, last = figure.feet(np.array([-math.inf, math.inf]))[:, side]
        if abs(last - first) > _CLEAR * boxes.extent(figure.box_at(figure.event.t0)):
            name = (("left", "right"), ("away", "towards"))[side][int(last > first)]
            rows["direction"][rows["id"] == figure.event.id] = DIRECTIONS.index(name)
    return rows


@using_opencv()
def inside(objects: Objects, rows: Table, zone: Zone) -> Table:
    """Return a row for each stay in the zone."""
    stays = []
    for figure in figures(objects, rows):
        (row,), size = rows[rows["id"] == figure.event.id], np.array(figure.size[::-1])
        outline = (np.array(zone.corners(figure.size)) * size).astype(np.float32)
        times = np.linspace(row["t0"], row["t1"], _STEPS)
        feet = np.clip(figure.feet(times), 1, size - 1).tolist()
        is_in = [cv2.pointPolygonTest(outline, foot, measureDist=False) >= 0 for foot in feet]
        for holds, steps in itertools.groupby(range(_STEPS), is_in.__getitem__):
            stay, during = row.copy(), times[list(steps)]
            stay["t0"], stay["t1"] = during[0], during[-1]
            stay["is_open"] &= during[-1] == times[-1]
            stay["rest"] *= during[0] - 1 <= row["rest_t0"] <= during[-1]
            stays += [stay] * holds
    found, reader = np.array(stays, rows.dtype), objects.reader
    return found[(found["t1"] > reader.start) & (found["t0"] < reader.end)]


def still_of(objects: Objects, figure: Figure) -> Still | None:
    """Half way through its stay, it is most likely to be in full view."""
    one, reader = figure.event, objects.reader
    still = reader.at((max(one.t0, reader.start) + min(one.t1, reader.end)) / 2)
    return still if still and still.t0 >= one.t0 else reader.within(one.t0, one.t1).last()


def cutout_of(objects: Objects, figure: Figure) -> Cutout | None:
    """Its stored crop is its largest view, which of one who comes near is often only a part."""
    one = figure.event
    jpeg, still = objects.crop(one.id), still_of(objects, figure)
    if jpeg and not (one.label not in VEHICLES and one.t1 - one.t0 > _LONG_STAY and still):
        return Cutout(one.t0, pixels_of(jpeg))
    return cutout(objects, figure, still) if still and still.t0 >= one.t0 else None


def cutout(objects: Objects, figure: Figure, still: Still) -> Cutout:
    pixels = pixels_of(objects.reader.jpeg(still))
    box = figure.box_at(still.t0) * (len(pixels) / figure.size[0])
    sides = np.maximum(boxes.sides(box), _NARROWEST * boxes.sides(box).max()) * _MARGIN
    part = pixels[boxes.window(boxes.around(boxes.centre(box), sides), pixels.shape[:2])]
    return Cutout(still.t0, np.ascontiguousarray(part if part.size else pixels))
