"""Sound for an omni model, whose audio encoder makes embeddings of a unit's worth at a time."""

import numpy as np

from tide_edge.engine.audio_encoder import AudioEncoder, positions_of
from tide_edge.families.loaded import LoadedModel
from tide_edge.sources.mel import log_mel
from tide_edge.sources.sound import JITTER, RATE, Sound
from tide_edge.units import Floats, State

_POSITIONS, _RATE = 1500, 50  # that the encoder has, and in one second


class AudioBuffer:
    """Holds sound until its unit is complete."""

    def __init__(self, model: LoadedModel) -> None:
        self._model = model
        self._encoder = AudioEncoder(model.weights)
        self._held = Sound(0.0, np.empty(0, np.float32))
        self._past: tuple[Floats, ...] = ()  # spectrograms that the encoder still attends to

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
        """Until `release`, later sound is encoded as if this had not been."""
        if not len(sound.samples):
            return None
        rows = self._encoder.encode(self._mel(sound), self._past)
        return rows if len(rows) else None

    def release(self, sound: Sound, *, heard: bool) -> None:
        """Let go of what `before` returned. If `heard`, it was the last to be encoded."""
        held, count, family = self._held, len(sound.samples), self._model.family
        self._held = Sound(Sound(held.time, sound.samples).end, held.samples[count:])
        if heard and family.audio_streams:
            self._past += (self._mel(sound),)
            if positions_of(self._past) + _RATE * (family.unit_seconds or 0) > _POSITIONS:
                self._past = ()

    def close(self) -> None:
        self._encoder.close()

    def state(self) -> State:
        return {"time": self._held.time, "samples": self._held.samples, "past": self._past}

    def restore(self, state: State) -> None:
        """The encoder makes its keys and values again, as they are 150 times the spectrograms."""
        self._held = Sound(float(state["time"]), state["samples"]())
        self._past = tuple(stored() for stored in state["past"])

    def _mel(self, sound: Sound) -> Floats:
        samples = np.pad(sound.samples, (0, -len(sound.samples) % self._model.family.sound_step))
        return log_mel(samples, self._model.weights.mel_bands)
