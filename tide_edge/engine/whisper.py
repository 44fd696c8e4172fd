"""Finding speech and writing it down, by the whisper.cpp that is compiled into our library."""

import os
import re
from pathlib import Path

import numpy as np

from tide_edge.engine.handle import Handle
from tide_edge.engine.library import Transcript, native, text
from tide_edge.errors import EngineError, InputError
from tide_edge.units import Floats

SPEECH_WINDOW = 512  # samples that get one probability

_NOISE_LABEL = re.compile(r"\[[^\]]*\]|^\s*\([^)]*\)\s*$|[\u266a\u266b]")  # [MUSIC], (applause)


class SpeechDetector:
    """Silero's voice activity model. It keeps nothing from one call to the next."""

    def __init__(self, path: Path) -> None:
        try:
            pointer = native().tide_detector_load(os.fsencode(path))
        except EngineError as error:
            raise EngineError(f"cannot load {path}: {error}; install tide-edge again") from None
        self._handle = Handle("speech detector", pointer, native().tide_detector_free)

    def probabilities(self, samples: Floats) -> Floats:
        """Return how likely each window is to be speech."""
        sound = np.ascontiguousarray(samples, np.float32)
        odds = np.empty(-(-len(sound) // SPEECH_WINDOW), np.float32)
        count = native().tide_detect_speech(
            self._handle.pointer, sound, len(sound), odds, len(odds)
        )
        return odds[:count]


class Whisper:
    """A loaded Whisper model, which sessions may share."""

    def __init__(self, path: Path, threads: int) -> None:
        pointer = native().tide_whisper_load(os.fsencode(path), threads)
        self._handle = Handle("speech model", pointer, native().tide_whisper_free)

    def transcribe(self, samples: Floats, language: str | None) -> tuple[str, str]:
        """Return the words of at most 30 s, and their language. Finding that doubles the cost."""
        sound, heard = np.ascontiguousarray(samples, np.float32), Transcript()
        given = language.encode() if language else None
        native().tide_transcribe(self._handle.pointer, sound, len(sound), given, heard)
        words = _NOISE_LABEL.sub("", heard.text.decode(errors="ignore"))
        return " ".join(words.split()), text(heard.language)


def check_language(code: str | None) -> None:
    if code is not None and not (code.isalpha() and native().tide_is_language(code.encode())):
        raise InputError(f"unknown language {code!r}; give a code such as en or de")
