"""Holds an answer to a JSON schema, with llama.cpp's grammars."""

import json
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tide_edge.engine.handle import Handle
from tide_edge.engine.library import native
from tide_edge.engine.vocabulary import Vocabulary
from tide_edge.engine.weights import Weights
from tide_edge.errors import EngineError, InputError

# llama.cpp converts a schema by recursion, so these keep it within the stack.
MAX_SCHEMA_BYTES, MAX_DEPTH, MAX_PATTERN = 2**15, 32, 256


class Grammar:
    """Follows one answer, token by token. `closers` end an object, an array and a string."""

    def __init__(
        self, weights: Weights, vocabulary: Vocabulary, schema: Mapping[str, object]
    ) -> None:
        _check(schema, MAX_DEPTH)
        if len(text := json.dumps(schema).encode()) > MAX_SCHEMA_BYTES:
            raise InputError(f"the JSON schema is over the limit of {MAX_SCHEMA_BYTES} bytes")
        library, model = native(), weights.handle.pointer
        try:
            pointer = library.tide_grammar_new(model, text)
        except EngineError as error:
            raise InputError(f"the JSON schema cannot be used: {error}") from None
        self._handle = Handle("grammar", pointer, library.tide_grammar_free, model)
        self._unprinted = sorted(vocabulary.special - vocabulary.ends_turn)
        self.closers = [vocabulary.tokenize(character)[-1] for character in '}]"']

    def allows(self, tokens: ArrayLike) -> NDArray[np.bool_]:
        """Return for each token whether it may come next."""
        wanted = np.ascontiguousarray(tokens, np.int32)
        allowed = np.empty(len(wanted), np.uint8)
        native().tide_grammar_allows(self._handle.pointer, wanted, len(wanted), allowed)
        return np.asarray(allowed.view(bool) & ~np.isin(wanted, self._unprinted))

    def accept(self, token: int) -> None:
        try:
            native().tide_grammar_accept(self._handle.pointer, token)
        except EngineError as error:
            raise InputError(f"the JSON schema cannot be followed: {error}") from None


def _check(part: object, depth: int) -> None:
    if depth < 0:
        raise InputError(f"the JSON schema is nested more than {MAX_DEPTH} deep")
    if isinstance(part, Mapping):
        if isinstance(pattern := part.get("pattern"), str) and len(pattern) > MAX_PATTERN:
            raise InputError(f"a pattern in the JSON schema is over {MAX_PATTERN} characters")
        part = list(part.values())
    for inner in part if isinstance(part, list) else ():
        _check(inner, depth - 1)
