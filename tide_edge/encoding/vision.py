"""Turns frames into pictures, and encodes only those that show something new."""

import dataclasses
import functools
from collections.abc import Callable, Sequence

import numpy as np

from tide_edge.config import Settings
from tide_edge.families.loaded import LoadedModel
from tide_edge.perception.gate import JudgedFrame, Verdict
from tide_edge.perception.motion import Change, ChangeDetector
from tide_edge.sources.frames import Frame, resize
from tide_edge.units import Picture, State

_VERDICTS = {Change.NONE: Verdict.SAME, Change.USUAL: Verdict.HELD}


def prepared(model: LoadedModel, frame: Frame) -> Frame:
    """Return a copy at the size that the model takes."""
    size = model.family.picture_size(*frame.pixels.shape[:2])
    return dataclasses.replace(frame, pixels=resize(frame.pixels, *size))


def encode_frames(model: LoadedModel, frames: Sequence[Frame], serial: int = 0) -> Picture:
    """Encode prepared frames as one picture."""
    family, size = model.family, frames[-1].pixels.shape[:2]
    padded = [*frames, *[frames[-1]] * (family.frames_per_picture - len(frames))]
    # The two frames of a pair differ in size where the stream's size changes.
    pixels = np.stack([resize(frame.pixels, *size) for frame in padded])
    rows = np.concatenate([model.encode(part) for part in family.parts(pixels)])
    return Picture(serial, (frames[0].time, frames[-1].time), rows, family.columns(*size))


def frame_state(frame: Frame) -> State:
    verdict = {"verdict": int(frame.verdict)} if isinstance(frame, JudgedFrame) else {}
    return {"time": frame.time, "pixels": frame.pixels, **verdict}


def restored_frame(state: State) -> Frame:
    time, pixels = float(state["time"]), state["pixels"]()
    if "verdict" in state:
        return JudgedFrame(time, pixels, Verdict(state["verdict"]))
    return Frame(time, pixels)


class VisionEncoder:
    """The gate's verdict says whether a frame is new. One without a verdict is compared here."""

    def __init__(self, model: LoadedModel, settings: Settings) -> None:
        self._model = model
        self._every_frame = settings.every_frame
        self._detector = self._fresh = ChangeDetector.fresh(1 / settings.fps)
        self._last: Picture | None = None
        self._held: Frame | None = None  # the last frame given, if the gate kept it from the model
        self._held_picture: Callable[[], Picture] | None = None

    def admit(self, frame: Frame) -> Frame:
        """Return the next frame, judged at its own size and then prepared."""
        if isinstance(frame, JudgedFrame) or self._every_frame:
            self._detector = self._fresh
        else:
            self._detector = self._detector.after(frame.pixels)
            verdict = _VERDICTS.get(self._detector.change, Verdict.PASSED)
            frame = JudgedFrame(frame.time, frame.pixels, verdict)
        return prepared(self._model, frame)

    def encode(self, frames: Sequence[Frame]) -> Picture:
        """Return the frames' picture. If they show nothing new it is the last, with their time."""
        if not self._is_new(frames) and self._last:
            self._hold(frames[-1])
            times = (frames[0].time, frames[-1].time)
            return dataclasses.replace(self._last, times=times, is_repeat=True)
        self._last = self._picture_of(frames)
        self._hold(None)
        return self._last

    def preview(self, frames: Sequence[Frame]) -> list[Picture]:
        """Return the picture of frames that are too few for a unit, if new. Changes nothing."""
        return [self._picture_of(frames)] if self._is_new(frames) else []

    def held(self, waiting: Sequence[Frame]) -> Callable[[], Picture] | None:
        """Return a way to encode the newest frame, which may be `waiting`, if it was held back."""
        return self._encoder_of(waiting[-1]) if waiting else self._held_picture

    def state(self) -> State:
        return {
            "detector": self._detector.state(),
            "last": self._last and self._last.state(),
            "held": self._held and frame_state(self._held),
        }

    def restore(self, state: State) -> None:
        self._detector = self._fresh.restored(state["detector"])
        self._last = Picture.restored(state["last"]) if state["last"] else None
        self._hold(restored_frame(state["held"]) if state["held"] else None)

    def _hold(self, frame: Frame | None) -> None:
        self._held_picture = self._encoder_of(frame)
        self._held = frame if self._held_picture else None

    def _encoder_of(self, frame: Frame | None) -> Callable[[], Picture] | None:
        if not isinstance(frame, JudgedFrame) or frame.verdict is not Verdict.HELD:
            return None
        return functools.cache(functools.partial(encode_frames, self._model, [frame]))

    def _is_new(self, frames: Sequence[Frame]) -> bool:
        return any(not isinstance(f, JudgedFrame) or f.verdict is Verdict.PASSED for f in frames)

    def _picture_of(self, frames: Sequence[Frame]) -> Picture:
        return encode_frames(self._model, frames, self._last.serial + 1 if self._last else 0)
