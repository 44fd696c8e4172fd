"""Holds an answer to a JSON schema, with llama.cpp's grammars."""

import json
import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tide_edge.engine.handle import Handle
from tide_edge.engine.library import native
from tide_edge.engine.vocabulary import Vocabulary
from tide_edge.engine.weights import Weights
from tide_edge.errors import EngineError, InputError

# llama.cpp converts a schema by recursion, and each `allOf` can double the work.
MAX_SCHEMA_BYTES, MAX_DEPTH, MAX_PATTERN, MAX_ALL_OF = 2**15, 32, 256, 16

_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')


class Grammar:
    """Follows one answer, token by token."""

    def __init__(
        self, weights: Weights, vocabulary: Vocabulary, schema: Mapping[str, object]
    ) -> None:
        if len(given := json.dumps(schema)) > MAX_SCHEMA_BYTES:
            raise InputError(f"the JSON schema is over the limit of {MAX_SCHEMA_BYTES} bytes")
        if given.count('"allOf":') > MAX_ALL_OF:
            raise InputError(f"the JSON schema can hold `allOf` at most {MAX_ALL_OF} times")
        prepared = _prepared(schema, MAX_DEPTH)
        library, model = native(), weights.handle.pointer
        try:
            pointer = library.tide_grammar_new(model, json.dumps(prepared).encode())
        except EngineError as error:
            raise InputError(f"the JSON schema cannot be used: {error}") from None
        self._handle = Handle("grammar", pointer, library.tide_grammar_free, model)
        self._unprinted = sorted(vocabulary.special - vocabulary.ends_turn)
        self._marks = [vocabulary.tokenize(mark)[-1] for mark in '}],:"']

    def shortcuts(self, text: str) -> list[int]:
        """Return the tokens that would bring the JSON so far to its end soonest, best first."""
        is_in_string = '"' in _STRING.sub("", text)
        return self._marks[-1:] if is_in_string else self._marks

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


def _prepared(part: Any, depth: int) -> Any:
    if depth < 0:
        raise InputError(f"the JSON schema is nested more than {MAX_DEPTH} deep")
    if isinstance(part, list):
        return [_prepared(inner, depth - 1) for inner in part]
    if not isinstance(part, Mapping):
        return part
    pattern = part.get("pattern")
    if isinstance(pattern, str) and (len(pattern) > MAX_PATTERN or not pattern.isprintable()):
        raise InputError(f"a JSON schema's pattern can have {MAX_PATTERN} printable characters")
    if numbers := _numbers_of(part):
        return {"enum": numbers}
    return {key: _prepared(inner, depth - 1) for key, inner in part.items()}


def _numbers_of(part: Mapping[str, Any]) -> list[float]:
    """llama.cpp bounds only integers, so a short range, such as a confidence, is spelt out."""
    low, high = (
        part.get(key, part.get(f"exclusive{key.title()}")) for key in ("minimum", "maximum")
    )
    if part.get("type") != "number" or part.keys() & {"enum", "const"}:
        return []
    if not all(isinstance(end, int | float) and abs(end) < 1e9 for end in (low, high)):
        return []
    scale = 100 if high - low <= 1 else 10
    steps = range(math.floor(low * scale), math.ceil(high * scale) + 1) if high - low <= 10 else ()
    outside = (part.get("exclusiveMinimum"), part.get("exclusiveMaximum"))
    return [x for step in steps if low <= (x := step / scale) <= high and x not in outside]
