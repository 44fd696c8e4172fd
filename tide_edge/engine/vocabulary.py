"""Text to tokens and back. Only text marked as `Markup` can yield a special token."""

import ctypes
import re

import numpy as np

from tide_edge.engine.library import native
from tide_edge.engine.weights import Weights

_SPECIAL, _ENDS_TURN = 1, 2


class Markup(str):
    """Text from the model's own format, in which special tokens count as such."""

    __slots__ = ()


class Vocabulary:
    def __init__(self, weights: Weights) -> None:
        self._handle = weights.handle
        flags = np.empty(weights.vocabulary_size, np.uint8)
        native().tide_token_flags(self._handle.pointer, flags)
        self.special = frozenset(np.flatnonzero(flags & _SPECIAL).tolist())
        self.ends_turn = frozenset(np.flatnonzero(flags & _ENDS_TURN).tolist())
        self._by_name = {self.piece(t).decode(errors="replace"): t for t in self.special}
        names = sorted(filter(None, self._by_name), key=len, reverse=True)
        self._names = re.compile(f"({'|'.join(map(re.escape, names)) or '(?!)'})")

    def tokenize(self, *parts: str) -> list[int]:
        """Tokenise the parts as one text, so that words may merge across their edges."""
        tokens: list[int] = []
        plain = ""
        for part in parts:
            pieces = self._names.split(part) if isinstance(part, Markup) else [part]
            plain += pieces[0]
            for name, following in zip(pieces[1::2], pieces[2::2], strict=True):
                tokens += [*self._plain(plain), self._by_name[name]]
                plain = following
        return tokens + self._plain(plain)

    def piece(self, token: int) -> bytes:
        buffer = ctypes.create_string_buffer(64)
        while (size := self._read_piece(token, buffer)) > len(buffer):
            buffer = ctypes.create_string_buffer(size)
        return buffer.raw[:size]

    def _read_piece(self, token: int, buffer: "ctypes.Array[ctypes.c_char]") -> int:
        return int(native().tide_token_bytes(self._handle.pointer, token, buffer, len(buffer)))

    def _plain(self, text: str) -> list[int]:
        # llama.cpp matches some special tokens, such as <think>, even when told not to.
        # A cut after the first letter of each leaves nothing for it to match.
        tokens: list[int] = []
        start = 0
        while start < len(text):
            match = self._names.search(text, start)
            end = match.start() + 1 if match else len(text)
            raw = text[start:end].encode(errors="replace")
            found = np.empty(len(raw) + 1, np.int32)
            count = native().tide_tokenize(self._handle.pointer, raw, len(raw), found, len(found))
            tokens += found[:count].tolist()
            start = end
        return tokens
