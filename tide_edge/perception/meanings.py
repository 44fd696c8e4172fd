"""The sentence model, which gives texts of like meaning similar vectors, in any language."""

import functools

import numpy as np
import sentencepiece

from tide_edge import config
from tide_edge.engine.library import ModelOptions
from tide_edge.engine.tower import Tower
from tide_edge.hub import store
from tide_edge.hub.resolve import resolve_sentences
from tide_edge.perception.shared_model import SharedModel
from tide_edge.units import Floats

_BEGIN, _END, _UNKNOWN = 0, 2, 3  # XLM-R's tokens; the others are SentencePiece's plus one
_MOST_TOKENS = 128  # as it was trained
_PLAIN = ("the", "of", "one", "per", "thing", "is", "get", "it", "so", "part", "some", "item")
_REMEMBERED = 4096  # texts


class Meanings:
    """Threads may share it."""

    def __init__(self, files: store.SentenceFiles, options: ModelOptions) -> None:
        self._tower = Tower(files.weights, options)
        self._tokenizer = sentencepiece.SentencePieceProcessor(model_file=str(files.tokenizer))
        self.of = functools.lru_cache(_REMEMBERED)(self._of)
        self.of_word = functools.lru_cache(_REMEMBERED)(self._of_word)

    def close(self) -> None:
        self._tower.close()

    def _of_word(self, word: str) -> Floats:
        """Any two short words are somewhat alike, so what the plainest ones share is taken out."""
        common, vector = np.sum([self.of(plain) for plain in _PLAIN], axis=0), self.of(word)
        own = vector - common * (vector @ common) / (common @ common)
        return np.asarray(own / np.linalg.norm(own), np.float32)

    def _of(self, text: str) -> Floats:
        pieces = self._tokenizer.encode(text.encode(errors="replace"))[: _MOST_TOKENS - 2]
        tokens = [piece + 1 if piece else _UNKNOWN for piece in pieces]
        return self._tower.embed(np.array([_BEGIN, *tokens, _END], np.int32))


class SharedMeanings(SharedModel[Meanings]):
    name, loss = config.SENTENCE_MODEL, "words are found by their spelling alone"

    def vector_of(self, text: str) -> Floats | None:
        return meanings.of(text) if (meanings := self.if_stored()) else None

    def _open(self) -> Meanings:
        return Meanings(resolve_sentences(self.name), self._options)
