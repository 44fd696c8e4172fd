"""The index model: SigLIP, which gives a picture and a text that fits it similar vectors."""

import contextlib
import functools
import hashlib
import math
import string

import numpy as np
import sentencepiece

from tide_edge import config
from tide_edge.engine.library import ModelOptions
from tide_edge.engine.tower import Tower
from tide_edge.errors import StorageError
from tide_edge.hub.resolve import resolve_index
from tide_edge.hub.store import IndexFiles
from tide_edge.perception.shared_model import SharedModel
from tide_edge.sources.frames import resize
from tide_edge.support.atomic_files import replacing
from tide_edge.units import Floats, Pixels

LOG_ODDS = 117.0  # SigLIP's own factor from a cosine to log-odds

_NO_PUNCTUATION = str.maketrans("-/", "  ", string.punctuation.replace("-", "").replace("/", ""))
_REMEMBERED_TEXTS = 256


class Index:
    """Threads may share it."""

    def __init__(self, files: IndexFiles, options: ModelOptions) -> None:
        self._pictures, self._texts = Tower(files.picture, options), Tower(files.text, options)
        self._tokenizer = sentencepiece.SentencePieceProcessor(model_file=str(files.tokenizer))
        self._folder = files.text.parent
        self.of_text = functools.lru_cache(_REMEMBERED_TEXTS)(self._of_text)
        self.of_texts = functools.cache(self._of_texts)

    def of_picture(self, pixels: Pixels) -> Floats:
        tower = self._pictures
        across, side = math.isqrt(tower.length), math.isqrt(tower.patch_values // 3)
        levels = resize(pixels, across * side, across * side).astype(np.float32) / 127.5 - 1
        return tower.embed(levels.reshape(across, side, across, side, 3).transpose(0, 2, 4, 1, 3))

    def close(self) -> None:
        self._pictures.close()
        self._texts.close()

    def _of_texts(self, texts: tuple[str, ...]) -> Floats:
        """For the fixed lists of the code. Their vectors are kept beside the model's files.

        They are bare floats, because `np.load` parses its header with `ast`, and some versions of
        Python 3.11 raise a `SystemError` when two threads use that at once (CPython gh-106905).
        """
        digest = hashlib.sha256("\n".join(texts).encode()).hexdigest()[:16]
        path = self._folder / f"texts-{digest}.f32"
        with contextlib.suppress(OSError, ValueError):
            return np.fromfile(path, np.float32).reshape(len(texts), self._texts.width)
        vectors = np.stack([self._of_text(text) for text in texts])
        with contextlib.suppress(StorageError), replacing(path) as file:
            file.write(vectors.tobytes())
        return vectors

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


class SharedIndex(SharedModel[Index]):
    name, loss = config.INDEX_MODEL, "pictures cannot be searched"

    def _open(self) -> Index:
        return Index(resolve_index(self.name), self._options)
