"""Joins subtitles into sentences. A small model cannot follow one that pictures cut in pieces."""

import re

from tide_edge.units import State, Words

_ENDS = re.compile(r"[.!?\u2026\u3002\uff01\uff1f\u061f\u0964\u266a)\]]\W*$")
_LONGEST_CUE = 7.0  # seconds; after a longer wait, no more of the sentence is coming
_LONGEST = 28.0  # seconds, as some subtitles have no punctuation


class Sentences:
    def __init__(self) -> None:
        self._open: Words | None = None
        self._last_cue = Words(0.0, "")

    def add(self, cue: Words) -> list[Words]:
        """Return the sentences that are now over. A cue that comes twice is taken once."""
        if cue == self._last_cue:
            return []
        over, self._last_cue = self.expire(cue.time), cue
        self._open = Words(self._open.time, f"{self._open.text} {cue.text}") if self._open else cue
        return over + (self.finish() if _ENDS.search(cue.text[-16:]) else [])

    def expire(self, now: float) -> list[Words]:
        began = self._open.time if self._open else now
        is_over = now > min(self._last_cue.time + _LONGEST_CUE, began + _LONGEST)
        return self.finish() if is_over else []

    def pending(self) -> list[Words]:
        return [self._open] if self._open else []

    def finish(self) -> list[Words]:
        words, self._open = self.pending(), None
        return words

    def state(self) -> State:
        return {"open": self._open and vars(self._open), "last_cue": vars(self._last_cue)}

    def restore(self, state: State) -> None:
        self._open = Words(**state["open"]) if state["open"] else None
        self._last_cue = Words(**state["last_cue"])
