"""One slice of the stream: first as an encoded segment, then as a unit in the KV cache."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

PathLike = str | os.PathLike[str]
Floats = NDArray[np.float32]
Ints = NDArray[np.int32]
Mask = NDArray[np.bool_]
Pixels = NDArray[np.uint8]
# For saving. Arrays go out as they are, or as functions; they come back as functions.
State = dict[str, Any]
Traced = Literal["queries", "writes"]  # what a forward pass can be made to record for a signal

EMBEDDING = -1  # stands in a list of tokens for the next row of embeddings


class Kind(IntEnum):
    BOUNDARY = 0  # the model's own framing: timestamps, markers, turns
    IMAGE = 1  # a picture, or the overview of a sliced one
    SLICE = 2
    AUDIO = 3
    TEXT = 4


class Retention(IntEnum):
    """The class by which cells are grouped into pages."""

    MUST_KEEP = 1
    HISTORY = 2
    RECENT = 3


@dataclass(frozen=True)
class Words:
    time: float
    text: str
    spoken: bool = True  # from speech or subtitles, so the model is told their time


@dataclass(frozen=True)
class Picture:
    """An encoded frame, or pair of frames. One that shows nothing new repeats the last `serial`."""

    serial: int
    times: tuple[float, float]  # of its first and its last frame
    embeddings: Floats
    columns: int | None
    is_repeat: bool = False

    def state(self) -> State:
        return dict(vars(self))

    @classmethod
    def restored(cls, state: State) -> "Picture":
        serial, times = int(state["serial"]), tuple(state["times"])
        is_repeat = bool(state["is_repeat"])
        return cls(serial, times, state["embeddings"](), state["columns"], is_repeat)


@dataclass(frozen=True)
class Segment:
    """What was seen, heard and said in one slice of time, encoded."""

    t0: float
    t1: float
    pictures: tuple[Picture, ...] = ()
    sound: Floats | None = None
    sound_time: float = 0.0
    words: tuple[Words, ...] = ()
    encode_ms: float = 0.0
    follows_gap: bool = False

    @property
    def has_sound_or_words(self) -> bool:
        return self.sound is not None or bool(self.words)

    def state(self) -> State:
        pictures = [picture.state() for picture in self.pictures]
        return vars(self) | {"pictures": pictures, "words": [vars(words) for words in self.words]}

    @classmethod
    def restored(cls, state: State) -> "Segment":
        return cls(
            float(state["t0"]),
            float(state["t1"]),
            tuple(map(Picture.restored, state["pictures"])),
            state["sound"] and state["sound"](),
            float(state["sound_time"]),
            tuple(Words(**words) for words in state["words"]),
            float(state["encode_ms"]),
            bool(state["follows_gap"]),
        )


@dataclass(frozen=True)
class Present:
    """The stream's time as a question finds it, and what has arrived but is in no segment yet.

    If the gate held the newest frame back, `held` encodes it. Many answers have no need of that.
    """

    time: float
    waiting: Segment
    held: Callable[[], Picture] | None = None


@dataclass(frozen=True)
class Span:
    """Tokens, or rows of embeddings. The other fields place it under M-RoPE; see `Ledger`."""

    kind: Kind
    tokens: Sequence[int] = ()
    embeddings: Floats | None = None
    columns: int | None = None  # of an image's grid
    stacked: bool = False  # its cells share one position
    tick: int = 0  # when it begins, within its unit
    period: int = 0  # the ticks of its unit, if it is placed by time

    def __len__(self) -> int:
        return len(self.tokens if self.embeddings is None else self.embeddings)


@dataclass(frozen=True)
class Unit:
    t0: float
    t1: float
    spans: Sequence[Span]

    def __len__(self) -> int:
        return sum(map(len, self.spans))

    def tokens(self) -> Ints:
        """Return a token for each cell, with `EMBEDDING` where it takes an embedding."""
        runs = (s.tokens if s.embeddings is None else [EMBEDDING] * len(s) for s in self.spans)
        return np.array([token for run in runs for token in run], np.int32)

    def embeddings(self) -> Floats | None:
        rows = [span.embeddings for span in self.spans if span.embeddings is not None]
        return np.concatenate(rows) if len(rows) > 1 else next(iter(rows), None)
