"""Gathers sampled frames into units, and passes over those that show nothing new."""

import numpy as np

from tide_edge.context import Context
from tide_edge.events import Event, SkipEvent
from tide_edge.media.change import ChangeDetector
from tide_edge.media.frames import Frame, resize
from tide_edge.model import Model
from tide_edge.times import Stopwatch
from tide_edge.units import Span, Unit


class Intake:
    def __init__(self, model: Model, context: Context, fps: float, every_frame: bool) -> None:
        self._model = model
        self._context = context
        self._period = 1 / fps
        self._detector = None if every_frame else ChangeDetector()
        self._waiting: list[Frame] = []  # resized, and too few for a unit
        self._waiting_is_new = False
        self._last_picture = -1  # its unit's serial number
        self._shown_time: float | None = None  # of the last frame that the model was given

    def add_frame(self, frame: Frame) -> list[Event]:
        if self._waiting:
            height, width = self._waiting[0].pixels.shape[:2]
        else:
            height, width = self._model.family.picture_size(*frame.pixels.shape[:2])
        pixels = resize(frame.pixels, height, width)
        self._waiting_is_new |= self._detector is None or self._detector.is_new(pixels)
        self._waiting.append(Frame(frame.time, pixels))
        return self.flush() if len(self._waiting) == self._model.family.frames_per_unit else []

    def add_spans(self, time: float, spans: list[Span]) -> list[Event]:
        """Add a unit that has no picture."""
        unit = Unit(time, time, spans)
        events: list[Event] = [*self._context.make_room(unit), self._context.add(unit)]
        if self._detector and not self._context.ledger.is_whole(self._last_picture):
            self._detector.forget()
        return events

    def flush(self) -> list[Event]:
        """Make a unit of the waiting frames, however few."""
        frames, is_new = self._waiting, self._waiting_is_new
        self._waiting, self._waiting_is_new = [], False
        if not frames:
            return []
        ledger = self._context.ledger
        t0, t1 = frames[0].time, round(frames[-1].time + self._period, 6)
        if not is_new:
            ledger.set_end(self._last_picture, t1)
            return [SkipEvent(t0, t1)]

        watch = Stopwatch()
        unit = Unit(t0, t1, self._picture(frames))
        encode_ms = watch.lap_ms()
        events: list[Event] = [*self._context.make_room(unit), self._context.add(unit, encode_ms)]
        ledger.set_end(self._last_picture, t0)
        self._last_picture, self._shown_time = ledger.arrived - 1, frames[-1].time
        if self._detector:
            self._detector.take()
        return events

    def present(self, now: float) -> tuple[list[Span], float | None]:
        """Return what a question needs: frames still waiting, and the time if none shows it."""
        spans = self._picture(self._waiting) if self._waiting_is_new else []
        shown = self._waiting[-1].time if spans else self._shown_time
        return spans, now if shown is not None and now >= shown + self._period else None

    def _picture(self, frames: list[Frame]) -> list[Span]:
        family = self._model.family
        padded = frames + frames[-1:] * (family.frames_per_unit - len(frames))
        pixels = np.stack([frame.pixels for frame in padded])
        times = [frame.time for frame in padded]
        return family.picture(times, self._model.encode(pixels), pixels.shape[2])
