"""Finding speech and writing it down, by the whisper.cpp that is compiled into our library."""

import os
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tide_edge.engine.handle import Handle
from tide_edge.engine.library import Transcript, native, text
from tide_edge.errors import EngineError, InputError
from tide_edge.units import Floats

SPEECH_WINDOW = 512  # samples that get one probability

_NOISE_LABEL = re.compile(r"\[[^\]]*\]|^\s*\([^)]*\)\s*$|[\u266a\u266b]")  # [MUSIC], (applause)


class Heard(NamedTuple):
    text: str
    language: str
    sureness: float = 1.0  # the probability of that language
    is_cut: bool = False  # the text ran into its limit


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

    def transcribe(self, samples: Floats, language: str | None, usual: str | None = None) -> Heard:
        """Write down at most 30 s. Without a `language`, doubt is settled for the `usual` one."""
        sound, heard = np.ascontiguousarray(samples, np.float32), Transcript()
        codes = (code.encode() if code else None for code in (language, usual))
        native().tide_transcribe(self._handle.pointer, sound, len(sound), *codes, heard)
        words = " ".join(_NOISE_LABEL.sub("", heard.text.decode(errors="ignore")).split())
        return Heard(words, text(heard.language), heard.sureness, heard.is_cut)


def code_of_language(name: str) -> str | None:
    """Return the code of a language that Whisper knows, from that code or its English name."""
    return (name.isalpha() and text(native().tide_language_code(name.encode()))) or None


def check_language(name: str | None) -> str | None:
    code = None if name is None else code_of_language(name)
    if name is not None and not code:
        raise InputError(f"unknown language {name!r}; give a code such as en or de")
    return code
