"""Gathers what arrives into segments, one for each unit, and encodes them."""

import contextlib
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence

from tide_edge.config import Settings
from tide_edge.encoding.audio import AudioBuffer
from tide_edge.encoding.sentences import Sentences
from tide_edge.encoding.speech import Speech
from tide_edge.encoding.vision import VisionEncoder, frame_state, restored_frame
from tide_edge.families.loaded import LoadedModel
from tide_edge.sources.frames import Frame
from tide_edge.sources.sound import Sound, is_silent
from tide_edge.sources.tracks import Item
from tide_edge.support.times import SLACK, Stopwatch
from tide_edge.units import Present, Segment, State, Words

_PATIENCE = 1.0  # seconds that one track waits for another that lags


class Segmenter(ABC):
    """A call that fails or is interrupted changes nothing, so it can simply be made again.

    For that, a segmenter and its `_parts` only ever replace their fields, and never alter one.
    """

    def __init__(self, model: LoadedModel, settings: Settings) -> None:
        self._model, self._family = model, model.family
        self._period = 1 / settings.fps
        self._vision = VisionEncoder(model, settings)
        self._frames: tuple[Frame, ...] = ()
        self._words: tuple[Words, ...] = ()
        self._parts: tuple[object, ...] = (self._vision,)

    def take(self, item: Item) -> list[Segment]:
        """Return the segments that `item` completes."""
        with self._whole_or_not_at_all():
            return list(self._take(item))

    def flush(self, *, ending: bool = False) -> list[Segment]:
        """Return what waits. Only when the stream is `ending` is an utterance cut off."""
        with self._whole_or_not_at_all():
            return list(self._flush(ending=ending))

    def take_unheard(self) -> Sequence[tuple[float, float]]:
        """Return the periods, since the last call, whose speech could not be transcribed."""
        return ()

    def present(self, now: float) -> Present:
        return Present(now, self.waiting(now), self._vision.held(self._frames))

    @abstractmethod
    def waiting(self, now: float) -> Segment:
        """Return what has arrived and is in no segment yet, for a question. Changes nothing."""

    def close(self) -> None:  # noqa: B027
        """Free any native memory."""

    def state(self) -> State:
        return {
            "sight": self._vision.state(),
            "frames": [frame_state(frame) for frame in self._frames],
            "words": [vars(words) for words in self._words],
        }

    def restore(self, state: State) -> None:
        self._vision.restore(state["sight"])
        self._frames = tuple(map(restored_frame, state["frames"]))
        self._words = tuple(Words(**one) for one in state["words"])

    @abstractmethod
    def _take(self, item: Item) -> Iterator[Segment]: ...

    @abstractmethod
    def _flush(self, *, ending: bool) -> Iterator[Segment]: ...

    def _groups(self, frames: Sequence[Frame]) -> list[Sequence[Frame]]:
        size = self._family.frames_per_picture
        return [frames[first : first + size] for first in range(0, len(frames), size)]

    @contextlib.contextmanager
    def _whole_or_not_at_all(self) -> Iterator[None]:
        before = [(part, dict(vars(part))) for part in (self, *self._parts)]
        try:
            yield
        except BaseException:
            for part, fields in before:
                vars(part).update(fields)
            raise


class VisionSegmenter(Segmenter):
    """For a model with no audio encoder. A unit is one picture, with the words since the last."""

    def __init__(self, model: LoadedModel, settings: Settings, warn: Callable[[str], None]) -> None:
        super().__init__(model, settings)
        self._speech = Speech(
            lambda: model.speech_models.get(settings.speech_model, warn), settings.language, warn
        )
        self._sentences = Sentences()
        self._parts += (self._speech, self._sentences)
        self._picture_due = -math.inf  # by when the next frame should have come

    def waiting(self, now: float) -> Segment:
        pictures = self._vision.preview(self._frames) if self._frames else []
        words = (*self._words, *self._speech.pending(), *self._sentences.pending())
        return Segment(now, now, tuple(pictures), words=words)

    def take_unheard(self) -> Sequence[tuple[float, float]]:
        periods, self._speech.unheard = self._speech.unheard, ()
        return periods

    def state(self) -> State:
        due = self._picture_due if math.isfinite(self._picture_due) else None
        own = {"speech": self._speech.state(), "sentences": self._sentences.state()}
        return {**super().state(), **own, "picture_due": due}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._speech.restore(state["speech"])
        self._sentences.restore(state["sentences"])
        self._picture_due = -math.inf if state["picture_due"] is None else state["picture_due"]

    def _take(self, item: Item) -> Iterator[Segment]:
        self._words += tuple(self._sentences.expire(item.time))
        if isinstance(item, Frame):
            self._picture_due = item.time + self._period + _PATIENCE
            self._frames += (self._vision.admit(item),)
            if len(self._frames) == self._family.frames_per_picture:
                yield from self._flush(ending=False)
        elif isinstance(item, Sound):
            self._words += tuple(self._speech.add(item))
        elif isinstance(item, Words):
            self._words += tuple(self._sentences.add(item)) if item.spoken else (item,)
        if self._words and item.time > max(self._picture_due, self._words[0].time):
            yield from self._flush(ending=False)

    def _flush(self, *, ending: bool) -> Iterator[Segment]:
        if ending:
            self._words += (*self._speech.finish(), *self._sentences.finish())
        frames, words, stopwatch = self._frames, self._words, Stopwatch()
        self._frames, self._words = (), ()
        if frames:
            t0, t1 = frames[0].time, round(frames[-1].time + self._period, 6)
            pictures = (self._vision.encode(frames),)
            yield Segment(t0, t1, pictures, words=words, encode_ms=stopwatch.lap_ms())
        elif words:
            yield Segment(words[0].time, words[-1].time, words=words)


class OmniSegmenter(Segmenter):
    """A unit is a fixed stretch of time, with its pictures, its sound and its words."""

    def __init__(self, model: LoadedModel, settings: Settings, seconds: float) -> None:
        super().__init__(model, settings)
        self._seconds = seconds
        self._most_frames = self._family.frames_in_unit(settings.fps)
        self._audio = AudioBuffer(model)
        self._parts += (self._audio,)
        self._t0: float | None = None  # of the unit being gathered
        self._last_picture = -1

    def waiting(self, now: float) -> Segment:
        if self._t0 is None:
            return Segment(now, now)
        groups = self._groups(self._frames[-self._most_frames :])
        pictures = tuple(picture for group in groups for picture in self._vision.preview(group))
        sound = self._audio.before(self._t0, self._t1)
        rows = self._audio.encode(sound)
        return Segment(self._t0, self._t1, pictures, rows, sound.time, self._words)

    def close(self) -> None:
        self._audio.close()

    def state(self) -> State:
        own = {"hearing": self._audio.state(), "t0": self._t0, "picture": self._last_picture}
        return super().state() | own

    def restore(self, state: State) -> None:
        super().restore(state)
        self._audio.restore(state["hearing"])
        self._t0, self._last_picture = state["t0"], int(state["picture"])

    @property
    def _t1(self) -> float:
        return round((self._t0 or 0.0) + self._seconds, 6)

    def _take(self, item: Item) -> Iterator[Segment]:
        if self._t0 is None:
            self._t0 = item.time
        # Sound from a microphone comes a little after the frames of the same time.
        awaits_sound = isinstance(item, Frame) and self._t0 < self._audio.end < self._t1 - SLACK
        while item.time >= self._t1 - SLACK + _PATIENCE * awaits_sound:
            yield from self._close(not_past=item.time)
            awaits_sound = False
        if isinstance(item, Frame):
            self._frames += (self._vision.admit(item),)
        elif isinstance(item, Sound):
            self._audio.add(item)
        elif isinstance(item, Words):
            self._words += (item,)
        while self._audio.start is not None and self._audio.end > self._t1 + SLACK:
            yield from self._close(not_past=item.time)

    def _flush(self, *, ending: bool) -> Iterator[Segment]:
        while self._frames or self._words or self._audio.start is not None:
            yield from self._close(not_past=math.inf)
        self._t0 = None

    def _close(self, not_past: float) -> Iterator[Segment]:
        """End the unit, and begin the one that holds whatever comes next."""
        t0, t1, stopwatch = self._t0 or 0.0, self._t1, Stopwatch()
        frames = [frame for frame in self._frames if frame.time < t1 - SLACK]
        pictures = tuple(map(self._vision.encode, self._groups(frames[-self._most_frames :])))
        sound = self._audio.before(t0, t1)
        is_still = bool(pictures) and pictures[-1].serial == self._last_picture
        rows = None if is_still and is_silent(sound.samples) else self._audio.encode(sound)
        if pictures or rows is not None or self._words:
            ends = [frame.time + self._period for frame in frames[-1:]]
            ends += [sound.end] * bool(len(sound.samples))
            end = round(min(t1, max(ends, default=t0)), 6)
            yield Segment(t0, end, pictures, rows, sound.time, self._words, stopwatch.lap_ms())

        self._frames, self._words = self._frames[len(frames) :], ()
        self._audio.release(sound, heard=rows is not None)
        self._last_picture = pictures[-1].serial if pictures else self._last_picture
        held = [frame.time for frame in self._frames[:1]] + [self._audio.start]
        following = min([not_past, *(time for time in held if time is not None)])
        skipped = (following - t1 + SLACK) // self._seconds if math.isfinite(following) else 0
        self._t0 = round(t1 + max(0, skipped) * self._seconds, 6)


def segmenter_for(model: LoadedModel, settings: Settings, warn: Callable[[str], None]) -> Segmenter:
    if model.family.unit_seconds:
        return OmniSegmenter(model, settings, model.family.unit_seconds)
    return VisionSegmenter(model, settings, warn)
