"""An omni model's own hearing: a unit's worth of sound becomes embeddings."""

import numpy as np

from tide_edge.engine.ear import Ear
from tide_edge.media.mel import log_mel
from tide_edge.media.sound import JITTER, RATE, Sound
from tide_edge.model import Model
from tide_edge.units import Floats, State

_POSITIONS, _RATE = 1500, 50  # that the encoder has, and in one second


class Hearing:
    """Holds sound until its unit is complete."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self.ear = Ear(model.weights)
        self._held = Sound(0.0, np.empty(0, np.float32))
        self._past: list[Floats] = []  # spectrograms that the encoder still attends to

    @property
    def end(self) -> float:
        """How far sound has come."""
        return self._held.end

    @property
    def start(self) -> float | None:
        """When the sound that is held begins."""
        return self._held.time if len(self._held.samples) else None

    def add(self, sound: Sound) -> None:
        """Precondition: any gap is shorter than a unit, as it is filled with silence."""
        held = self._held
        gap = round((sound.time - held.end) * RATE)
        if not len(held.samples):
            self._held = Sound(sound.time if gap > JITTER else held.end, sound.samples)
            return
        silence = np.zeros(gap if gap > JITTER else 0, np.float32)
        self._held = Sound(held.time, np.concatenate([held.samples, silence, sound.samples]))

    def before(self, t0: float, t1: float) -> Sound:
        """Return the sound for the unit from `t0`. What came too late for its own moves here."""
        first = max(self._held.time, t0)
        return Sound(first, self._held.samples[: max(0, round((t1 - first) * RATE))])

    def encode(self, sound: Sound) -> Floats | None:
        """Until `release`, later sound is heard as if this had not been."""
        if not len(sound.samples):
            return None
        rows = self.ear.encode(self._mel(sound), _positions(self._past))
        return rows if len(rows) else None

    def release(self, sound: Sound, *, heard: bool) -> None:
        """Let go of what `before` returned. If `heard`, it was the last to be encoded."""
        held, count, family = self._held, len(sound.samples), self._model.family
        self._held = Sound(Sound(held.time, sound.samples).end, held.samples[count:])
        if heard and family.ear_remembers:
            self._past.append(self._mel(sound))
            if _positions(self._past) + _RATE * (family.unit_seconds or 0) > _POSITIONS:
                self._past = []

    def state(self) -> State:
        return {"time": self._held.time, "samples": self._held.samples, "past": self._past}

    def restore(self, state: State) -> None:
        """The encoder's keys and values are made again, as they are 150 times the spectrograms."""
        self._held, self._past = Sound(float(state["time"]), state["samples"]()), []
        for stored in state["past"]:
            self.ear.encode(mel := stored(), _positions(self._past))
            self._past.append(mel)

    def _mel(self, sound: Sound) -> Floats:
        samples = np.pad(sound.samples, (0, -len(sound.samples) % self._model.family.sound_step))
        return log_mel(samples, self._model.weights.mel_bands)


def _positions(spectrograms: list[Floats]) -> int:
    return sum((mel.shape[1] + 1) // 2 for mel in spectrograms)
