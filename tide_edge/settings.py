"""A session's choices, checked. A saved memory keeps them."""

from dataclasses import dataclass

from tide_edge import defaults
from tide_edge.engine.memory import CACHE_TYPES, LAYOUTS
from tide_edge.engine.whisper import is_language
from tide_edge.errors import InputError, check_text, pick, real_number, whole_number

MAX_FPS = 120
SPEECH_MODELS = ("whisper-tiny", "whisper-base", "whisper-small")


@dataclass(frozen=True)
class Settings:
    fps: float
    budget: int | None = None
    layout: str = defaults.LAYOUT
    cache_type: str = defaults.CACHE_TYPE
    system: str | None = None
    every_frame: bool = False
    max_tokens: int = defaults.MAX_TOKENS
    speech_model: str = defaults.SPEECH_MODEL
    language: str | None = None

    def __post_init__(self) -> None:
        checked = {
            "fps": real_number("fps", self.fps, 0.001, MAX_FPS),
            "budget": None if self.budget is None else whole_number("the budget", self.budget, 0),
            "cache_type": str(self.cache_type).lower(),
            "system": None if self.system is None else check_text("the system prompt", self.system),
            "every_frame": bool(self.every_frame),
            "max_tokens": whole_number("max tokens", self.max_tokens, 1, 2**16),
        }
        vars(self).update(checked)  # as plain Python values, which JSON can hold
        pick("layout", self.layout, LAYOUTS)
        pick("cache type", self.cache_type, CACHE_TYPES)
        pick("speech model", self.speech_model, dict.fromkeys(SPEECH_MODELS))
        if self.language is not None and not is_language(check_text("the language", self.language)):
            raise InputError(f"unknown language {self.language!r}; give a code such as en or de")
