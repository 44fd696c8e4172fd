"""Let a local vision model watch endless video in fixed memory, and ask it at any moment."""

import importlib
from typing import TYPE_CHECKING, Any

from tide_edge.errors import (
    ContextFullError,
    DownloadError,
    EngineError,
    InputError,
    StorageError,
    TideError,
)
from tide_edge.events import (
    AlertEndEvent,
    AlertEvent,
    AnswerEvent,
    DropEvent,
    Event,
    EvictEvent,
    Evidence,
    GapEvent,
    Kept,
    MarkEvent,
    MatchEvent,
    ObjectEvent,
    PieceEvent,
    ProgressEvent,
    QuestionEvent,
    Result,
    SceneEvent,
    SkipEvent,
    SummaryEvent,
    UnitEvent,
    WarningEvent,
    WordsEvent,
)

if TYPE_CHECKING:
    from tide_edge.model import Model
    from tide_edge.runtime.answer_stream import AnswerStream
    from tide_edge.session import Session
    from tide_edge.sources.live.camera import Camera
    from tide_edge.sources.live.feed import Feed
    from tide_edge.sources.source import Source

__all__ = [
    "AlertEndEvent",
    "AlertEvent",
    "AnswerEvent",
    "AnswerStream",
    "Camera",
    "ContextFullError",
    "DownloadError",
    "DropEvent",
    "EngineError",
    "Event",
    "EvictEvent",
    "Evidence",
    "Feed",
    "GapEvent",
    "InputError",
    "Kept",
    "MarkEvent",
    "MatchEvent",
    "Model",
    "ObjectEvent",
    "PieceEvent",
    "ProgressEvent",
    "QuestionEvent",
    "Result",
    "SceneEvent",
    "Session",
    "SkipEvent",
    "Source",
    "StorageError",
    "SummaryEvent",
    "TideError",
    "UnitEvent",
    "WarningEvent",
    "WordsEvent",
]

# These bring in NumPy, OpenCV and FFmpeg, which `tide-edge --help` should not wait for.
_LAZY = {
    "AnswerStream": "runtime.answer_stream",
    "Camera": "sources.live.camera",
    "Feed": "sources.live.feed",
    "Source": "sources.source",
    "Model": "model",
    "Session": "session",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_LAZY[name]}"), name)
