"""The index model: SigLIP, which gives a picture and a text that fits it similar vectors."""

import functools
import math
import string
from collections.abc import Callable

import numpy as np
import sentencepiece

from tide_edge import config
from tide_edge.engine.library import ModelOptions
from tide_edge.engine.tower import Tower
from tide_edge.errors import DownloadError, EngineError
from tide_edge.hub.resolve import resolve_index
from tide_edge.hub.store import IndexFiles
from tide_edge.sources.frames import resize
from tide_edge.support.backoff import Failure
from tide_edge.units import Floats, Pixels

_NO_PUNCTUATION = str.maketrans("-/", "  ", string.punctuation.replace("-", "").replace("/", ""))
_REMEMBERED_TEXTS = 256


class Index:
    """Threads may share it."""

    def __init__(self, files: IndexFiles, options: ModelOptions) -> None:
        self._pictures, self._texts = Tower(files.picture, options), Tower(files.text, options)
        self._tokenizer = sentencepiece.SentencePieceProcessor(model_file=str(files.tokenizer))
        self.of_text = functools.lru_cache(_REMEMBERED_TEXTS)(self._of_text)

    def of_picture(self, pixels: Pixels) -> Floats:
        tower = self._pictures
        across, side = math.isqrt(tower.length), math.isqrt(tower.patch_values // 3)
        levels = resize(pixels, across * side, across * side).astype(np.float32) / 127.5 - 1
        return tower.embed(levels.reshape(across, side, across, side, 3).transpose(0, 2, 4, 1, 3))

    def close(self) -> None:
        self._pictures.close()
        self._texts.close()

    def _of_text(self, text: str) -> Floats:
        """SigLIP was trained on lower case without punctuation, padded with its end token."""
        plain = " ".join(text.lower().translate(_NO_PUNCTUATION).split())
        tokens = self._tokenizer.encode(plain.encode(errors="replace"))[: self._texts.length - 1]
        padding = [self._tokenizer.eos_id()] * (self._texts.length - len(tokens))
        self._pictures.rest()  # so that only one tower is in memory at a time
        try:
            return self._texts.embed(np.array(tokens + padding, np.int32))
        finally:
            self._texts.rest()


class SharedIndex:
    """The index model of a model's sessions. The first to need it downloads and loads it."""

    def __init__(self, options: ModelOptions) -> None:
        self._options = options
        self._loaded: Index | None = None
        self._failure: Failure | None = None

    def get(self, warn: Callable[[str], None]) -> Index | None:
        if self._loaded is None and (self._failure is None or self._failure.may_retry):
            if isinstance(found := self._load(), str):
                self._failure = Failure.after(self._failure, found)
            else:
                self._loaded = found
        if self._loaded is None and self._failure:
            warn(f"pictures cannot be searched: {self._failure.reason}")
        return self._loaded

    def close(self) -> None:
        if self._loaded:
            self._loaded.close()

    def _load(self) -> Index | str:
        """Return the model, or the reason why it cannot be had."""
        name = config.INDEX_MODEL
        try:
            return Index(resolve_index(name), self._options)
        except DownloadError as error:
            return str(error)
        except (EngineError, RuntimeError, OSError) as error:  # the last two are SentencePiece's
            return (
                f"cannot load {name} ({error}); `tide-edge models rm {name}` has it fetched again"
            )
