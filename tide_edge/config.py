"""The defaults, and a session's settings. This imports nothing heavy, so `--help` can use it."""

from dataclasses import dataclass

from tide_edge.errors import check_text, pick, real_number, whole_number
from tide_edge.support import areas
from tide_edge.support.sizes import byte_count
from tide_edge.support.zones import checked_zones

MODEL = "smolvlm2-500m"
BUDGET = 2500
POLICY = "tide"
SIGNAL = "drift"
LAYOUT = "paged"
DETAIL = "normal"
SPEECH_MODEL = "whisper-tiny"
SPEECH_DETECTOR = "silero-vad"
INDEX_MODEL = "siglip-base"
SENTENCE_MODEL = "minilm-multilingual"
QA_MODEL = "tinyroberta-squad2"
OBJECT_DETECTOR = "detr-r50"
ARCHIVE_SIZE = "4GB"
CACHE_TYPE = "f16"
MAX_TOKENS = 256
MATCHES = 10
SAVE_EVERY = 60  # seconds
COOLDOWN = 30  # seconds of stream for which an alert's repeats are gathered
HOST, PORT = "127.0.0.1", 8770
SERVER_SAVE_EVERY = "5m"  # a save writes the whole KV cache, which wears out a memory card
MAX_UPLOAD = "4GB"
QUESTION = "Describe this video."
QUESTION_ON_SOUND = "What is said or heard?"

# With the library's numbers. `gather` moves nothing, and has llama.cpp gather the live rows.
LAYOUTS = {"native": 0, "paged": 1, "suffix": 2, "eager": 3, "gather": 0}
CACHE_TYPES = {"f16": 1, "q8_0": 8, "f32": 0}
MAX_FPS = 120
FRAME_SIDE = 1920  # pixels; the most that the archive keeps, and that models usually take
SPEECH_MODELS = ("whisper-tiny", "whisper-base", "whisper-small")


def archive_bytes(size: float | str) -> int:
    return byte_count(size, "the archive's size", 10**6)


@dataclass(frozen=True)
class Settings:
    """A session's choices, checked. A saved memory keeps them under these names."""

    fps: float
    budget: int | None = None
    layout: str = LAYOUT
    cache_type: str = CACHE_TYPE
    system: str | None = None
    every_frame: bool = False
    max_tokens: int = MAX_TOKENS
    speech_model: str = SPEECH_MODEL
    language: str | None = None
    masks: tuple[str, ...] = ()
    objects: bool = True
    zones: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        checked = {
            "fps": real_number("fps", self.fps, 0.001, MAX_FPS),
            "budget": None if self.budget is None else whole_number("the budget", self.budget, 0),
            "cache_type": str(self.cache_type).lower(),
            "system": None if self.system is None else check_text("the system prompt", self.system),
            "every_frame": bool(self.every_frame),
            "max_tokens": whole_number("max tokens", self.max_tokens, 1, 2**16),
            "masks": areas.checked(self.masks),
            "objects": bool(self.objects),
            "zones": checked_zones(self.zones),
        }
        vars(self).update(checked)  # as plain Python values, which JSON can hold
        pick("layout", self.layout, LAYOUTS)
        pick("cache type", self.cache_type, CACHE_TYPES)
        pick("speech model", self.speech_model, dict.fromkeys(SPEECH_MODELS))
        if self.language is not None:
            check_text("the language", self.language)

    @property
    def takes_glimpses(self) -> bool:
        """Whether frames between the ticks are looked at. From 2 fps on, little fits between."""
        return self.fps < 2 and not self.every_frame
