"""The parts of a stream's picture that the user wants hidden, and painting over them."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from tide_edge.sources.frames import Frame, ShrunkFrame
from tide_edge.sources.shots import Shot
from tide_edge.support.areas import MAX_AREAS, Area, Size
from tide_edge.units import Pixels, State

_GREY = 128
_ROUNDING = 0.01  # pixels


@dataclass(frozen=True)
class Masks:
    """An area in pixels is tied to the size of the first frame that it meets, and then scales."""

    areas: tuple[Area, ...] = ()
    size: Size | None = None  # of the last frame, before it was shrunk

    @property
    def texts(self) -> tuple[str, ...]:
        return tuple(area.text for area in self.areas)

    def replaced(self, texts: Iterable[str]) -> "Masks":
        """An area that stays keeps the size that it is tied to. A new one waits for a frame."""
        known = {area.text: area for area in self.areas}
        return Masks(tuple(known.get(text) or Area.of(text) for text in texts), self.size)

    def joined(self, other: "Masks") -> "Masks":
        more = (area for area in other.areas if area.text not in self.texts)
        return Masks((*self.areas, *more)[:MAX_AREAS], self.size or other.size)

    def meeting(self, frame: Frame) -> "Masks":
        size = frame.size
        areas = (
            dataclasses.replace(area, drawn_on=size)
            if area.has_pixels and not (area.drawn_on or area.is_outside(size))
            else area
            for area in self.areas
        )
        return Masks(tuple(areas), size)

    def warnings(self) -> Iterator[str]:
        """Precondition: the masks have met a frame."""
        assert self.size
        now = _written(self.size)
        for area in self.areas:
            if area.is_outside(self.size):
                yield f"the mask {area.text} lies outside the picture, which is {now}"
            elif area.drawn_on not in (None, self.size):
                yield (
                    f"the picture is now {now}, so the mask {area.text} is scaled from "
                    f"{_written(area.drawn_on)}"
                )

    def shares(self, shape: Size) -> list[list[float]]:
        """Return each area as shares of a picture, which may have been shrunk to this shape."""
        return [area.shares(shape if area.drawn_on else self.size or shape) for area in self.areas]

    def paint(self, pixels: Pixels) -> Pixels:
        return self.paint_part(pixels, (0, 0, 1, 1), pixels.shape[:2])

    def paint_part(self, pixels: Pixels, part: Sequence[float], shape: Size) -> Pixels:
        """`part` is its left, top, right and bottom, as shares of a picture of that shape."""
        (height, width), painted = pixels.shape[:2], pixels.copy()
        left, top, across, down = part[0], part[1], part[2] - part[0], part[3] - part[1]
        for x, y, w, h in self.shares(shape) if min(across, down) > 0 else ():
            rows = _touched((y - top) / down, h / down, height)
            painted[rows, _touched((x - left) / across, w / across, width)] = _GREY
        return painted

    def cover(self, frame: Frame) -> Frame:
        if not self.areas:
            return frame
        paint = self.meeting(frame).paint
        if isinstance(frame, ShrunkFrame):
            whole = frame.at_full_size
            frame = dataclasses.replace(frame, at_full_size=lambda: paint(whole()))
        return dataclasses.replace(frame, pixels=paint(frame.pixels))

    def cover_shot(self, shot: Shot) -> Shot:
        if not self.areas:
            return shot
        return dataclasses.replace(shot, scaled=lambda scale: self.paint(shot.scaled(scale)))

    def state(self) -> State:
        return {"areas": [[area.text, area.drawn_on] for area in self.areas], "size": self.size}

    @classmethod
    def restored(cls, state: State) -> "Masks":
        areas = (
            dataclasses.replace(Area.of(text), drawn_on=size and tuple(size))
            for text, size in state["areas"]
        )
        return cls(tuple(areas), state["size"] and tuple(state["size"]))


def _touched(start: float, length: float, side: int) -> slice:
    first, end = start * side + _ROUNDING, (start + length) * side + 1 - _ROUNDING
    return slice(max(0, int(first)), max(0, int(end)))


def _written(size: Size) -> str:
    return f"{size[1]} x {size[0]}"
