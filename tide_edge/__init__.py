"""Let a local vision model watch endless video in fixed memory, and ask it at any moment."""

import importlib
from typing import TYPE_CHECKING, Any

from tide_edge.errors import (
    ContextFullError,
    DownloadError,
    EngineError,
    InputError,
    TideError,
)
from tide_edge.events import (
    AnswerEvent,
    Event,
    EvictEvent,
    Kept,
    MarkEvent,
    SkipEvent,
    SummaryEvent,
    UnitEvent,
    WarningEvent,
)

if TYPE_CHECKING:
    from tide_edge.answers import AnswerStream
    from tide_edge.model import Model
    from tide_edge.session import Session

__all__ = [
    "AnswerEvent",
    "AnswerStream",
    "ContextFullError",
    "DownloadError",
    "EngineError",
    "Event",
    "EvictEvent",
    "InputError",
    "Kept",
    "MarkEvent",
    "Model",
    "Session",
    "SkipEvent",
    "SummaryEvent",
    "TideError",
    "UnitEvent",
    "WarningEvent",
]

# These bring in NumPy, OpenCV and FFmpeg, which `tide-edge --help` should not wait for.
_LAZY = {"AnswerStream": "answers", "Model": "model", "Session": "session"}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_LAZY[name]}"), name)
