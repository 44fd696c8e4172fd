"""Turns logits into text that arrives in pieces, and that does not go round in circles."""

import codecs
import itertools
import re
from collections.abc import Callable, Generator
from dataclasses import dataclass, field

import numpy as np

from tide_edge import config
from tide_edge.engine.grammar import Grammar
from tide_edge.engine.vocabulary import Vocabulary
from tide_edge.errors import InputError, real_number, whole_number
from tide_edge.units import Floats
from tide_edge.vlm.prompt import Prompt

_TOP_P = 0.95
# The DRY penalty of p-e-w's sampler: it grows with the length of the run that would be repeated.
_FREE_RUN, _PENALTY, _GROWTH, _LONGEST_RUN = 4, 0.8, 1.75, 32
# A small model then varies its loop, so an answer also ends where its last pairs of tokens are
# mostly old ones: at the end of a sentence or, if they are staler still, of a clause.
_WINDOW, _STALE_SENTENCE, _STALE_CLAUSE = 32, 0.5, 0.6
_WINDING_DOWN = 0.7  # the share of its tokens after which JSON takes the shortest way out


@dataclass(frozen=True)
class Sampling:
    """At a `temperature` of 0, the likeliest token is taken. Without a `seed`, samples vary."""

    temperature: float = 0.0
    seed: int | None = None

    def __post_init__(self) -> None:
        real_number("the temperature", self.temperature, 0, 5)
        if self.seed is not None:
            whole_number("the seed", self.seed, 0, 2**53)

    def chooser(self) -> Callable[[Floats], int]:
        random = np.random.default_rng(self.seed)

        def sample(logits: Floats) -> int:
            order = np.argsort(-logits)
            weights = np.exp((logits[order] - logits.max()).astype(float) / self.temperature)
            sums = np.cumsum(weights)
            top = sums[np.searchsorted(sums, _TOP_P * sums[-1])]
            return int(order[np.searchsorted(sums, random.uniform(0, top))])

        return sample if self.temperature > 1e-3 else lambda logits: int(logits.argmax())


@dataclass
class Decoding:
    """The state of one answer while it is written."""

    vocabulary: Vocabulary
    max_tokens: int
    sampling: Sampling = field(default_factory=Sampling)
    text: str = ""
    tokens: int = 0
    truncated: bool = False
    grammar: Grammar | None = None
    prompt_tokens: int = 0
    avoids_loops: bool = True

    def pieces(self, prompt: Prompt) -> Generator[str, None, None]:
        """Yield once for each token: the whole characters that it completes, which may be none.

        There is no space before the answer's first character or after its last.
        """
        decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        choose, held = self.sampling.chooser(), ""
        written: list[int] = []
        most = min(self.max_tokens, prompt.room)
        with prompt.run() as (logits, step):
            while (token := self._next_token(logits, written, choose, most)) is not None:
                written.append(token)
                self.tokens += 1
                if token not in self.vocabulary.special:
                    held += decoder.decode(self.vocabulary.piece(token))
                held = held if self.text else held.lstrip()
                piece = held.rstrip()
                held = held[len(piece) :]
                self.text += piece
                yield piece
                self.truncated = self.tokens >= most
                if self.truncated:
                    return
                logits = step(token)

    def quote(self, text: str) -> str:
        """Count text that code wrote. It is cut only for someone who asked for short answers."""
        tokens, room = self.vocabulary.tokenize(text), self.max_tokens - self.tokens
        if len(tokens) > room and self.max_tokens < config.MAX_TOKENS:
            tokens, self.truncated = tokens[:room], True
            text = b"".join(map(self.vocabulary.piece, tokens)).decode(errors="ignore").rstrip()
        self.tokens += len(tokens)
        return text

    def _next_token(
        self, logits: Floats, written: list[int], choose: Callable[[Floats], int], most: int
    ) -> int | None:
        """Return None at the answer's end."""
        written = written if self.avoids_loops else []
        token = choose(logits := _discouraged(logits, written))
        is_dry = self._has_run_dry(written, self.vocabulary.piece(token))
        if self.grammar is None:
            return None if is_dry or token in self.vocabulary.ends_turn else token
        # JSON that is cut short is of no use, so it is wound up instead.
        is_closing = is_dry or self.tokens >= _WINDING_DOWN * most
        wishes = [*(self.grammar.shortcuts(self.text) if is_closing else ()), token]
        # Trying a few tokens is far quicker than trying the whole vocabulary.
        if allowed := list(itertools.compress(wishes, self.grammar.allows(wishes))):
            token = allowed[0]
        elif (possible := self.grammar.allows(np.arange(len(logits)))).any():
            token = choose(np.where(possible, logits, -np.inf))
        else:
            raise InputError("no text fits the JSON schema")
        if token in self.vocabulary.ends_turn:
            return None
        self.grammar.accept(token)
        return token

    def _has_run_dry(self, written: list[int], following: bytes) -> bool:
        if re.search(r"\D[.!?]$", self.text[-2:]) and following[:1].isspace():
            return _staleness(written) >= _STALE_SENTENCE
        return following[:1] in (b",", b";", b"\n") and _staleness(written) >= _STALE_CLAUSE


def _staleness(written: list[int]) -> float:
    """Return the share of the last pairs of tokens that had been written before."""
    pairs = list(itertools.pairwise(written))
    new = len(set(pairs)) - len(set(pairs[:-_WINDOW]))
    return 1 - new / _WINDOW if len(pairs) >= _WINDOW else 0.0


def _discouraged(logits: Floats, written: list[int]) -> Floats:
    """Lower each token that would go on repeating what has been written."""
    tokens = np.array(written, int)
    places = np.arange(1, len(tokens))  # of tokens that followed the run that was just written
    penalties = np.zeros_like(logits)
    for run in range(1, min(len(tokens), _LONGEST_RUN)):
        places = places[places >= run]
        places = places[tokens[places - run] == tokens[-run]]
        if run >= _FREE_RUN:
            penalties[tokens[places]] = _PENALTY * _GROWTH ** (run - _FREE_RUN)
    return logits - penalties
