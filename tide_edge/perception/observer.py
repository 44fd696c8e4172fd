"""Looks at each frame: whether it changed, whether to keep it, and its vector."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import TypeVar

from tide_edge.engine.interrupt import is_interrupted
from tide_edge.errors import EngineError
from tide_edge.perception.embedder import Index
from tide_edge.perception.gate import ALERT_STEP, SETTLED, Gate, JudgedFrame, Verdict, Wanted
from tide_edge.perception.motion import Change, ChangeDetector
from tide_edge.perception.pages import is_page
from tide_edge.sources.frames import Frame
from tide_edge.support.times import SLACK
from tide_edge.units import Floats, Pixels

T = TypeVar("T")

_USUAL_EVERY, _PERSON_EVERY = 10.0, 2.0  # seconds


@dataclass(frozen=True)
class Observation:
    frame: Frame
    change: Change
    vector: Floats | None = None
    is_kept: bool = False  # as a picture of its own in the archive
    detector: ChangeDetector | None = None  # as it stood after the frame
    is_followed: bool = False  # whether objects are being followed


class Observer:
    """One thread calls `look`, and another may call `judge`."""

    def __init__(self, period: float, warn: Callable[[str], None]) -> None:
        self.index: Index | None = None  # without it, pictures are kept, to be indexed later
        self.detector = ChangeDetector.fresh(period)
        self.changed_at = -math.inf  # when a frame last showed more than usual motion
        self._period, self._warn = period, warn
        self._kept: Floats | None = None  # the vector of the last frame that was kept

    def look(
        self,
        frame: Frame,
        alerts: Collection[str] = (),
        *,
        afresh: bool = False,
        told: Change | None = None,
    ) -> Observation:
        """A frame that is taken `afresh` counts as new. An interrupted call changes nothing.

        The tracker may have `told` of an event, or that what moves is known objects.
        """
        detector = (self.detector.forgetting() if afresh else self.detector).after(frame.pixels)
        change, has_news = detector.change, told is Change.EVENT
        # What an object does may be just what an alert is waiting for.
        is_explained = change in (Change.MOTION, Change.NEW) and not (afresh or alerts)
        change = told if told and (has_news or is_explained) else change
        now, conditions = frame.time + SLACK, dict.fromkeys(alerts, False)
        # Usual motion is kept now and then, in case the detector has overlooked something in it.
        every = _PERSON_EVERY if detector.restless.may_be_a_person else _USUAL_EVERY
        is_due = now // every > (now - self._period) // every
        # The gate may pass the frame at which a view has come to rest, so that one takes its turn.
        since_rest = now - self.changed_at - SETTLED
        has_settled = change is Change.USUAL and 0 <= since_rest < self._period
        is_due &= every == _PERSON_EVERY or abs(since_rest) >= every / 2
        is_kept = change > Change.USUAL or has_settled or (change is Change.USUAL and is_due)
        is_indexed = is_kept or (change is Change.USUAL and bool(conditions))
        vector = self.vector_of(frame.pixels) if is_indexed else None
        if vector is not None and (is_kept or self._concerns_an_alert(vector, conditions)):
            is_kept, self._kept = True, vector
        self.detector = detector = detector.taking() if has_settled or has_news else detector
        self.changed_at = frame.time if change > Change.USUAL else self.changed_at
        return Observation(frame, change, vector, is_kept, detector)

    def judge(
        self, gate: Gate, seen: Observation, alerts: Mapping[str, bool]
    ) -> tuple[Gate, Frame]:
        """Return the gate as it stands after the frame, and the frame with any verdict on it.

        `alerts` says for each condition whether it is occurring.
        """
        frame, change = seen.frame, seen.change
        can_judge = seen.vector is not None if change > Change.USUAL else bool(gate.passed)
        if not can_judge or (wanted := self._wanted(alerts)) is None:
            return Gate(self._period), frame
        follows_drop = frame.follows == "dropped"
        gate = gate.after(frame.time, seen.vector, wanted, change=change, follows_drop=follows_drop)
        # A question must see even usual motion, such as a clock, as it is now.
        is_held = change is Change.USUAL and gate.verdict is not Verdict.PASSED
        return gate, JudgedFrame(
            frame.time, frame.pixels, Verdict.HELD if is_held else gate.verdict
        )

    def shows_a_screen(self, seen: Observation) -> bool:
        """Precondition: the frame has a vector."""
        vector, is_flat = seen.vector, seen.detector is not None and seen.detector.is_flat
        assert vector is not None
        return is_flat and bool(self._from_index(lambda index: is_page(index, vector)))

    def vector_of(self, pixels: Pixels) -> Floats | None:
        return self._from_index(lambda index: index.of_picture(pixels))

    def _concerns_an_alert(self, vector: Floats, alerts: Mapping[str, bool]) -> bool:
        """The gate may pass such a frame long after it has gone, so the archive must have it."""
        if self._kept is None:
            return True
        step, wanted = vector - self._kept, self._wanted(alerts) or {}
        return any(abs(step @ one.vector) > ALERT_STEP for one in wanted.values())

    def _wanted(self, alerts: Mapping[str, bool]) -> dict[str, Wanted] | None:
        return self._from_index(
            lambda index: {text: Wanted(index.of_text(text), alerts[text]) for text in alerts}
        )

    def _from_index(self, compute: Callable[[Index], T]) -> T | None:
        try:
            return compute(self.index) if self.index else None
        except EngineError as error:
            if is_interrupted():
                raise
            self._warn(f"pictures cannot be searched: the index model failed ({error})")
            return None
