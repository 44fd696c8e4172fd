"""Decides from the index's vectors which changed frames are worth the model's time.

It goes by the stream's time, so a recording gives the same result on every run. Distances are
cosine distances between SigLIP's vectors. docs/gate.md gives the rules with their reasons.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum

import numpy as np

from tide_edge.perception.motion import Change
from tide_edge.sources.frames import Frame
from tide_edge.support.times import SLACK
from tide_edge.units import Floats, State

_NEW, _CUT = 0.05, 0.25  # the distance that passes: once the pause is over, and at its start
_PAUSE = 5.0  # seconds after a frame has passed
_OBJECTS_PAUSE = 15.0  # the same, while what moves is followed objects
_QUIET = 5.0  # seconds of stillness
SETTLED = 10.0  # seconds for which a frame that was held must stay before it passes
_REMEMBERED = 8  # frames that passed
_RETURN, _MOST_RETURN = 2.0, 0.18  # times the bar, and at most, for a view like an earlier one

_MOTION_SECONDS, _MOTION_FRAMES = 9.0, (6, 64)  # over which motion is measured; fewest and most
_MOTION, _MOST_MOTION = 1.5, 0.15  # times the usual step between two frames, and at most
ALERT_STEP, _ALERT_MOTION = 0.008, 4.0  # the same for the score of an alert's text


class Verdict(IntEnum):
    SAME = 0  # as the last frame that passed
    HELD = 1  # it differs, but too little
    PASSED = 2


@dataclass(frozen=True)
class JudgedFrame(Frame):
    verdict: Verdict


@dataclass(frozen=True)
class Wanted:
    """An alert's text as a vector, and whether the model saw it in the last frame that passed."""

    vector: Floats
    holds: bool


@dataclass(frozen=True)
class Gate:
    """Immutable: `after` returns the gate as it stands after a frame, with the `verdict` on it."""

    period: float
    verdict: Verdict = Verdict.SAME
    passed: tuple[Floats, ...] = ()
    recent: tuple[Floats, ...] = ()  # a vector for each frame, whether or not it changed
    pause_began: float = -math.inf
    changed_at: float = -math.inf
    seen_at: float = -math.inf
    conditions: frozenset[str] = field(default_factory=frozenset)  # of the alerts at the last frame
    holds_news: bool = False  # one that was held changed outside the restless parts

    def after(
        self,
        time: float,
        vector: Floats | None,
        alerts: Mapping[str, Wanted],
        *,
        change: Change = Change.NEW,
        follows_drop: bool = False,
    ) -> "Gate":
        """`vector` is None for a frame that did not change, which the first must not be.

        A frame whose `change` is usual may come with a vector or without.
        """
        if change is Change.USUAL:
            return self._after_usual(time, vector, alerts)
        # A recording has no frames while nothing moves, but frames that were dropped are unknown.
        still_until = self.seen_at if follows_drop else max(self.seen_at, time - self.period)
        # The index overlooks small things, so alerts get both ends of every movement.
        quiet = self.period if alerts else _QUIET
        ends_quiet = bool(self.passed) and still_until - self.changed_at + SLACK >= quiet
        ends_quiet &= change not in (Change.MOTION, Change.OBJECTS)
        differs = vector is not None or self.verdict is Verdict.HELD
        if not differs or not self.passed or alerts.keys() - self.conditions:
            passes = differs
        elif vector is None:
            passes = self._has_settled(time, alerts)
        elif change is Change.OBJECTS:
            is_due = time + SLACK >= self.pause_began + _OBJECTS_PAUSE
            passes = is_due and not self._has_just_ended_quiet and self._is_novel(time, vector)
        else:
            passes = (
                ends_quiet
                or change is Change.EVENT
                or (bool(alerts) and self._has_just_ended_quiet)
                or self._is_novel(time, vector)
                or any(self._concerns(wanted, vector) for wanted in alerts.values())
            )

        now = self.recent[-1] if vector is None else vector
        # What ends a quiet spell is often just coming into view, so no pause follows it.
        pauses = passes and (vector is None or not ends_quiet)
        pauses |= change is Change.OBJECTS and self._has_just_ended_quiet
        is_news = vector is not None and change not in (Change.MOTION, Change.OBJECTS)
        return replace(
            self,
            verdict=Verdict.PASSED if passes else Verdict.HELD if differs else Verdict.SAME,
            passed=(*self.passed, now)[-_REMEMBERED:] if passes else self.passed,
            recent=(*(self.recent or [now] * self._window), now)[-self._window - 1 :],
            pause_began=time if pauses else self.pause_began,
            changed_at=self.changed_at if vector is None else time,
            seen_at=time,
            conditions=frozenset(alerts),
            holds_news=not passes and (self.holds_news or is_news),
        )

    def _after_usual(
        self, time: float, vector: Floats | None, alerts: Mapping[str, Wanted]
    ) -> "Gate":
        """Such a frame counts as quiet, unless its vector shows what the detector overlooked."""
        passes = bool(alerts.keys() - self.conditions)
        passes |= self.holds_news and self._has_settled(time, alerts)
        recent = self.recent
        if vector is not None:
            recent = (*recent, vector)[-self._window - 1 :]
            passes |= bool((1 - np.stack(self.passed) @ vector).min() > _MOST_MOTION)
            passes |= any(self._concerns(wanted, vector) for wanted in alerts.values())
        is_held = self.verdict is Verdict.HELD
        return replace(
            self,
            verdict=Verdict.PASSED if passes else Verdict.HELD if is_held else Verdict.SAME,
            passed=(*self.passed, recent[-1])[-_REMEMBERED:] if passes else self.passed,
            recent=recent,
            pause_began=time if passes else self.pause_began,
            seen_at=time,
            conditions=frozenset(alerts),
            holds_news=self.holds_news and not passes,
        )

    def state(self) -> State | None:
        if not self.passed:
            return None
        return {
            "verdict": int(self.verdict),
            "passed": np.stack(self.passed),
            "recent": np.stack(self.recent),
            "times": [self.pause_began, self.changed_at, self.seen_at],
            "conditions": sorted(self.conditions),
            "holds_news": self.holds_news,
        }

    def restored(self, state: State | None) -> "Gate":
        if not state:
            return self
        vectors = (tuple(state["passed"]()), tuple(state["recent"]()))
        pause_began, changed_at, seen_at = map(float, state["times"])
        verdict, conditions = Verdict(state["verdict"]), frozenset(state["conditions"])
        times, holds_news = (pause_began, changed_at, seen_at), bool(state["holds_news"])
        return Gate(self.period, verdict, *vectors, *times, conditions, holds_news)

    @property
    def _window(self) -> int:
        return int(np.clip(round(_MOTION_SECONDS / self.period), *_MOTION_FRAMES))

    @property
    def _has_just_ended_quiet(self) -> bool:
        return self.verdict is Verdict.PASSED and self.pause_began < self.seen_at

    def _has_settled(self, time: float, alerts: Mapping[str, Wanted]) -> bool:
        return time - self.changed_at + SLACK >= (self.period if alerts else SETTLED)

    def _is_novel(self, time: float, vector: Floats) -> bool:
        recent = np.stack(self.recent)
        step = _usual(1 - np.einsum("ij,ij->i", recent[1:], recent[:-1]))
        bar = min(max(_NEW, _MOTION * step), _MOST_MOTION)
        pause = float(np.interp(time - self.pause_began, (1, _PAUSE), (_CUT, _NEW)))
        distances = 1 - np.stack(self.passed) @ vector
        is_new = distances.min() > max(bar, pause)
        return bool(is_new or distances[-1] > max(min(_RETURN * bar, _MOST_RETURN), pause))

    def _concerns(self, wanted: Wanted, vector: Floats) -> bool:
        """Whether the frame could begin or end an occurrence."""
        score, scores = vector @ wanted.vector, np.stack(self.recent) @ wanted.vector
        margin = max(ALERT_STEP, _ALERT_MOTION * _usual(np.abs(np.diff(scores))))
        rise = score - self.passed[-1] @ wanted.vector
        if wanted.holds:
            return bool(rise < -margin)
        return bool(max(rise, score - np.median(scores)) > margin)


def _usual(steps: Floats) -> float:
    """Return the step that two thirds of the steps reach, which is 0 unless motion is constant."""
    return float(np.quantile(steps, 1 / 3))
