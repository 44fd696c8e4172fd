"""Tells a frame that shows something new from one that differs by noise, light or usual motion.

docs/gate.md gives the rules with their reasons.
"""

from dataclasses import dataclass, replace
from enum import IntEnum

import cv2
import numpy as np

from tide_edge.perception.restless import CELLS, STRIP, Restless, boxes
from tide_edge.perception.text_change import Mark, fine_plane, marks, stirred_cells
from tide_edge.support.cached_property import cached_property
from tide_edge.support.exit_guard import using_opencv
from tide_edge.units import Floats, Mask, Pixels, State

_SIDE = 2 * CELLS  # frames are compared at this size, which averages noise away
_NOISE_SIGMAS = 6.0
_RINGING = 0.25  # of the contrast at an edge
_LIGHT_DRIFT = 32.0  # levels that the light may creep from the last frame taken
_LIGHT_JUMP = 10.0  # levels that it may move between two frames
_MAX_NOISE = 5.0  # levels; differences wider than this are the scene, not the sensor
# The pixels that an edge may move, and the least difference, of 255, that counts.
_STRICT, _LENIENT = (1, 16.0), (3, 24.0)  # the second is for the parts that are restless
_STREAK = 5  # the size of a median filter that removes rain
_FLICKER = 10.0  # levels between two frames
_SCREEN = 0.4  # the least share of a screen that has no texture at all
_LOG_SCALE, _LOG_FLOOR = 100.0, 40.0  # which leave a step at level 60 as large as it was
_FEW_MARKS = 4


class Change(IntEnum):
    NONE = 0
    USUAL = 1  # only what always moves has moved
    MOTION = 2  # more than that, but in the same places
    NEW = 3
    EVENT = 4  # a word has changed in a still picture, or something has come through the weather
    OBJECTS = 5  # objects move that are being followed, and of which the gate has had the news


@dataclass(frozen=True)
class _Look:
    coarse: Floats  # planes of brightness and colour, the terms in which codecs make their errors
    fine: Pixels

    @classmethod
    def of(cls, pixels: Pixels) -> "_Look":
        with using_opencv():
            small = cv2.resize(pixels, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
            planes = cv2.cvtColor(small, cv2.COLOR_RGB2YCrCb).transpose(2, 0, 1)
        return cls(np.ascontiguousarray(planes, np.float32), fine_plane(pixels))

    @cached_property
    def flat(self) -> Mask:
        """The cells that have no texture."""
        corners = [self.coarse[0, row::2, column::2] for row in (0, 1) for column in (0, 1)]
        return np.asarray(np.ptp(corners, axis=0) <= 1)

    @cached_property
    def dried(self) -> Floats:
        """The planes without streaks, and with brightness on the scale on which shade acts."""
        with using_opencv():
            planes = np.asarray([cv2.medianBlur(one, _STREAK) for one in self.coarse], np.float32)
        planes[0] = _LOG_SCALE * np.log(planes[0] + _LOG_FLOOR)
        return planes

    def fine_pair(self, later: "_Look") -> tuple[Pixels, Pixels] | None:
        return (self.fine, later.fine) if self.fine.shape == later.fine.shape else None


@dataclass(frozen=True)
class ChangeDetector:
    """Compares each frame with the last one taken, so that slow change adds up until it counts.

    Immutable: `after` returns the detector as it stands after a frame, with that frame's `change`.
    """

    restless: Restless
    change: Change = Change.NONE
    taken: _Look | None = None
    seen: _Look | None = None

    @classmethod
    def fresh(cls, period: float) -> "ChangeDetector":
        return cls(Restless(period))

    def after(self, pixels: Pixels) -> "ChangeDetector":
        """The frame is taken if it shows more than is usual."""
        seen, restless = _Look.of(pixels), self.restless
        if self.taken is None or self.seen is None:
            return ChangeDetector(restless, Change.NEW, seen, seen)
        if pair := self.seen.fine_pair(seen):
            restless = restless.after(
                stirred_cells(*pair) | _flickered(self.seen.coarse, seen.coarse)
            )
        is_switched = _light_between(self.seen.coarse, seen.coarse) > _LIGHT_JUMP
        if is_switched or _light_between(self.taken.coarse, seen.coarse) > _LIGHT_DRIFT:
            change = Change.NEW
        else:
            change, restless = _judged(self.taken, seen, restless)
        return ChangeDetector(restless, change, seen if change > Change.USUAL else self.taken, seen)

    @property
    def is_flat(self) -> bool:
        """Whether the last frame has as little texture as a screen."""
        return self.seen is not None and bool(self.seen.flat.mean() >= _SCREEN)

    def taking(self) -> "ChangeDetector":
        """Make the last frame seen the one to compare with."""
        return replace(self, taken=self.seen)

    def forgetting(self) -> "ChangeDetector":
        """Make the next frame new, whatever it shows. What is restless stays known."""
        return replace(self, taken=None)

    def state(self) -> State | None:
        if self.seen is None:
            return None
        state = self.restless.state()
        for key, look in (("taken", self.taken), ("seen", self.seen)):
            state |= {key: look and look.coarse, f"{key}_fine": look and look.fine}
        return state

    def restored(self, state: State | None) -> "ChangeDetector":
        if state is None:
            return self

        def look(key: str) -> _Look | None:
            return _Look(state[key](), state[f"{key}_fine"]()) if state[key] else None

        return ChangeDetector(
            self.restless.restored(state), Change.NONE, look("taken"), look("seen")
        )


def _judged(old: _Look, new: _Look, restless: Restless) -> tuple[Change, Restless]:
    changed = _changed_cells(old.coarse, new.coarse, *_STRICT)
    is_screen, overlays = new.flat.mean() >= _SCREEN, restless.clocks
    overlays = overlays | restless.insets(old.flat | new.flat) if is_screen else overlays
    written, marked = _marks(old, new, restless, overlays, is_screen=is_screen), changed.copy()
    for mark in written:
        marked[mark.cell] = True
    restless = restless.noting(marked)

    found = [_weight(mark, restless, len(written)) for mark in written]
    news, largest = changed & ~overlays, 0
    if (doubtful := news & (restless.area | restless.is_raining)).any():
        standing_out, largest = _standing_out(old, new, restless.least_patch)
        news &= ~doubtful | standing_out
    if news.any():
        found.append(Change.NEW if (news & ~restless.area).any() else Change.MOTION)
        found += [Change.EVENT] * restless.is_arrival(largest)
    is_usual = changed.any() or (restless.stirs[-1:] & overlays).any()
    change = max([*found, Change.USUAL if is_usual else Change.NONE])
    is_early = change is Change.NEW and old.fine_pair(new) is not None and restless.is_learning
    return Change.MOTION if is_early else change, restless.after_patch(largest)


def _marks(
    old: _Look, new: _Look, restless: Restless, ignored: Mask, *, is_screen: bool
) -> list[Mark]:
    """In a camera's picture, a mark is more likely a twig or a drop, unless all else is still."""
    if (pair := old.fine_pair(new)) is None:
        return []
    if is_screen:
        return marks(*pair, ignored)
    if len(restless.stirs) < 2 or restless.is_raining or not restless.was_still_before():
        return []
    return found if len(found := marks(*pair, ignored | restless.area)) <= _FEW_MARKS else []


def _weight(mark: Mark, restless: Restless, count: int) -> Change:
    if restless.is_raining and not mark.is_word:
        return Change.USUAL
    if restless.area[mark.cell]:
        return Change.MOTION if mark.is_word or mark.is_rewritten else Change.USUAL
    # One character in a strip is most often the first tick of a clock.
    is_letter = mark.is_rewritten and count <= _FEW_MARKS and STRIP <= mark.cell[0] < CELLS - STRIP
    return (
        Change.EVENT if (mark.is_word or is_letter) and restless.was_still_before() else Change.NEW
    )


def _standing_out(old: _Look, new: _Look, least: float) -> tuple[Mask, int]:
    """Return the patches that changed by more than streaks and swaying, and the largest area."""
    changed = _changed_cells(old.dried, new.dried, *_LENIENT)
    found, patches = np.zeros_like(changed), boxes(changed)
    for x, y, width, height, area in patches:
        found[y : y + height, x : x + width] |= area >= least
    return found & changed, max((area for *_, area in patches), default=0)


def _flickered(old: Floats, new: Floats) -> Mask:
    step = sum((new[0] - old[0])[row::2, column::2] for row in (0, 1) for column in (0, 1)) / 4
    return np.asarray(np.abs(step - np.median(step)) > _FLICKER)


def _light_between(a: Floats, b: Floats) -> float:
    return float(np.abs(a.mean(axis=(1, 2)) - b.mean(axis=(1, 2))).max())


def _changed_cells(old: Floats, new: Floats, reach: int, levels: float) -> Mask:
    changed = np.any([_changed(*pair, reach, levels) for pair in zip(old, new, strict=True)], 0)
    return np.asarray(
        changed[::2, ::2] | changed[1::2, ::2] | changed[::2, 1::2] | changed[1::2, 1::2]
    )


def _changed(old: Floats, new: Floats, reach: int, levels: float) -> Mask:
    # Light is a gain and an offset over the whole picture; what they cannot explain is change.
    old_centred, new_centred = old - old.mean(), new - new.mean()
    gain = ((old_centred * new_centred).mean() + 1) / (np.square(old_centred).mean() + 1)
    relit = np.clip(gain, 0.75, 1.33) * old_centred
    noise = min(1.48 * float(np.median(np.abs(new_centred - relit)[::2, ::2])), _MAX_NOISE)
    excess = np.maximum(_outside(new_centred, relit, reach), _outside(relit, new_centred, reach))
    return np.asarray(excess > max(levels, _NOISE_SIGMAS * noise))


@using_opencv()
def _outside(picture: Floats, other: Floats, reach: int) -> Floats:
    """Return how far each pixel lies outside the range of `other` around the same place.

    An edge that moves by less than `reach` stays inside that range. The range is widened by a
    share of itself, because compression rings around edges.
    """
    around = np.ones((2 * reach + 1,) * 2, np.uint8)
    most, least = cv2.dilate(other, around), cv2.erode(other, around)
    beyond = np.maximum(picture - most, least - picture)
    return np.asarray(beyond - _RINGING * (most - least), np.float32)
