"""Speech as text, for models that cannot hear: find each utterance, then transcribe it whole."""

import contextlib
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from tide_edge import config
from tide_edge.encoding.languages import by_language
from tide_edge.encoding.loops import without_loops
from tide_edge.engine.interrupt import is_interrupted
from tide_edge.engine.whisper import SPEECH_WINDOW, Heard, SpeechDetector, Whisper, check_language
from tide_edge.errors import EngineError
from tide_edge.hub.resolve import resolve_speech
from tide_edge.hub.speech_models import Downloading
from tide_edge.sources.sound import JITTER, RATE, Sound, is_silent
from tide_edge.units import Floats, Ints, State, Words

# All in windows of 32 ms.
_BLOCK = 16  # judged at once
_RUN_UP = 32  # that the detector hears first, and that is kept from before any speech
_MARGIN = 10  # transcribed on each side of the speech
_LEAST_SPEECH = 7
_LONGEST = 875  # 28 s, which with its margins fits Whisper's window
# Each call costs the same however short, so a short utterance waits longer for more to join it.
_SHORT, _PAUSE_AFTER_SHORT, _PAUSE = 250, 64, 22
_SURE_OF_LANGUAGE = 62  # of speech

_SPEECH = 0.5  # probability
_UNJUDGED = -1.0  # stands for the probability where the detector failed
_QUIET, _RAISED_TO, _MOST_GAIN = 0.1, 0.5, 1000.0  # two peaks, and a factor


class Voices:
    """Tells how likely each window is to be speech, however quiet. It loads on first use."""

    def __init__(self) -> None:
        self._detector: SpeechDetector | None = None

    def odds(self, samples: Floats) -> Floats:
        if self._detector is None:
            self._detector = SpeechDetector(resolve_speech(config.SPEECH_DETECTOR))
        return self._detector.probabilities(_raised(samples))

    def seconds_in(self, samples: Floats) -> float:
        """Return how long someone speaks. If the detector fails, `Speech` will report that."""
        try:
            return np.count_nonzero(self.odds(samples) > _SPEECH) * SPEECH_WINDOW / RATE
        except EngineError:
            return 0.0


class Speech:
    """`whisper` is first called when there is speech. It may return None, to do without.

    Sound for which either model fails or is missing is added to `unheard`, and `warn` is told why.
    """

    def __init__(
        self,
        whisper: Callable[[], Whisper | None],
        language: str | None,
        warn: Callable[[str], None],
    ) -> None:
        self.unheard: tuple[tuple[float, float], ...] = ()  # periods, in seconds of stream
        self._whisper = whisper
        self._warn = warn
        self._given_language = check_language(language)
        self._voices = Voices()
        self._held = Sound(0.0, np.empty(0, np.float32))
        self._odds = np.empty(0, np.float32)  # of each window of `_held` that has been judged
        self._language: str | None = None  # of the last utterance that was long enough to tell
        self._pending: list[Words] | None = None

    @property
    def end(self) -> float:
        return self._held.end

    def add(self, sound: Sound) -> list[Words]:
        """Return the utterances that a short piece completes."""
        words = self.finish() if (sound.time - self.end) * RATE > 4 * JITTER else []
        held, self._pending = self._held, None
        time = held.time if len(held.samples) else sound.time
        self._held = Sound(time, np.concatenate([held.samples, sound.samples]))
        if len(self._held.samples) >= (len(self._odds) + _BLOCK) * SPEECH_WINDOW:
            words += self._cut(self._judged(len(self._odds) + _BLOCK))
        return words

    def pending(self) -> list[Words]:
        """Return the words so far of an utterance that is not over. Changes nothing."""
        try:
            if self._pending is None:
                self._pending = self._transcribe(self._judged_to_the_end(), commit=False)
        except Downloading as download:  # a question does not wait for another's download
            if download.is_new:
                raise
        return self._pending or []

    def finish(self) -> list[Words]:
        odds = self._judged_to_the_end()
        words = self._transcribe(odds, commit=True)
        self._drop(odds, len(odds))
        return words

    def state(self) -> State:
        return {
            "time": self._held.time,
            "samples": self._held.samples,
            "odds": self._odds,
            "language": self._language,
        }

    def restore(self, state: State) -> None:
        self._held, self._odds = Sound(float(state["time"]), state["samples"]()), state["odds"]()
        self._language = state["language"]

    def _judged(self, windows: int) -> Floats:
        """Return the odds, extended to so many windows."""
        known = len(self._odds)
        first = max(0, known - _RUN_UP)
        samples = self._held.samples[first * SPEECH_WINDOW : windows * SPEECH_WINDOW]
        odds = np.pad(self._odds, (0, windows - known))
        if not is_silent(samples[(known - first) * SPEECH_WINDOW :]):
            odds[known:] = _UNJUDGED
            with self._if_possible():
                odds[known:] = self._voices.odds(samples)[known - first :]
        return odds

    def _judged_to_the_end(self) -> Floats:
        return self._judged(-(-len(self._held.samples) // SPEECH_WINDOW))

    def _cut(self, odds: Floats) -> list[Words]:
        """Transcribe an utterance if one is over, and only then take on the new odds."""
        spoken = np.flatnonzero(odds > _SPEECH)
        if not len(spoken):
            self._drop(odds, max(0, len(odds) - _RUN_UP))
            return []
        length, pause = spoken[-1] + 1 - spoken[0], len(odds) - 1 - spoken[-1]
        if pause >= (_PAUSE_AFTER_SHORT if length < _SHORT else _PAUSE):
            end = int(spoken[-1]) + 1 + _MARGIN
        elif len(odds) >= _LONGEST:  # with no pause, cut where the last third is quietest
            windows = self._held.samples[: len(odds) * SPEECH_WINDOW].reshape(len(odds), -1)
            loudness = np.convolve(np.square(windows).mean(axis=1), np.ones(5), "valid")
            end = 2 * _LONGEST // 3 + 2 + int(loudness[2 * _LONGEST // 3 :].argmin())
        else:
            end = 0
        words = self._transcribe(odds[:end], commit=True)
        self._drop(odds, end)
        return words

    def _transcribe(self, odds: Floats, *, commit: bool) -> list[Words]:
        spoken = np.flatnonzero(odds > _SPEECH)
        if len(spoken) < _LEAST_SPEECH:
            return []
        parts, words = None, []
        if whisper := self._whisper():
            with self._if_possible():
                parts = self._hear(whisper, spoken.astype(np.int32), len(odds))
        if parts is None and commit:
            self._miss(spoken)
        for windows, heard in parts or ():
            if commit and len(windows) >= _SURE_OF_LANGUAGE:
                self._language = heard.language
            time = round(self._held.time + int(windows[0]) * SPEECH_WINDOW / RATE, 3)
            seconds = (windows[-1] + 1 - windows[0] + _MARGIN) * SPEECH_WINDOW / RATE
            if text := without_loops(heard.text, seconds, is_cut=heard.is_cut):
                words.append(Words(time, text))
        return words

    def _hear(self, whisper: Whisper, spoken: Ints, windows: int) -> list[tuple[Ints, Heard]]:
        def hear(first: int, last: int) -> Heard:
            """The margins stop short of any speech that is left out."""
            before = spoken[first - 1] + 1 if first else 0
            after = spoken[last] if last < len(spoken) else windows
            start, end = (
                max(before, spoken[first] - _MARGIN),
                min(after, spoken[last - 1] + 1 + _MARGIN),
            )
            samples = _raised(self._held.samples[start * SPEECH_WINDOW : end * SPEECH_WINDOW])
            return whisper.transcribe(samples, self._given_language, self._language)

        return (
            [(spoken, hear(0, len(spoken)))] if self._given_language else by_language(spoken, hear)
        )

    @contextlib.contextmanager
    def _if_possible(self) -> Iterator[None]:
        try:
            yield
        except EngineError as error:
            if is_interrupted():
                raise
            self._warn(f"speech is ignored: {error}")

    def _miss(self, windows: NDArray[np.intp]) -> None:
        if len(windows):
            start, length = self._held.time, SPEECH_WINDOW / RATE
            t0, t1 = start + int(windows[0]) * length, start + int(windows[-1] + 1) * length
            self.unheard += ((t0, min(t1, self.end)),)

    def _drop(self, odds: Floats, windows: int) -> None:
        self._miss(np.flatnonzero(odds[:windows] == _UNJUDGED))
        held, count = self._held, windows * SPEECH_WINDOW
        self._held = Sound(Sound(held.time, held.samples[:count]).end, held.samples[count:])
        self._odds, self._pending = odds[windows:], None


def _raised(samples: Floats) -> Floats:
    """Bring quiet sound up to the level that both models were trained on."""
    peak = float(np.abs(samples).max(initial=0))
    gain = _RAISED_TO / max(peak, _RAISED_TO / _MOST_GAIN)
    return samples if peak >= _QUIET else samples * np.float32(gain)
