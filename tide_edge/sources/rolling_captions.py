"""Rolling captions, as YouTube and television make them, repeat what is still on show."""

_TOUCHING = 0.1  # seconds between two cues
_BLINK = 0.2  # seconds; a shorter cue only holds the text while it scrolls
_MOST_LINES = 4


class Unroller:
    """Is given the cues of one track in order of time."""

    def __init__(self) -> None:
        self._shown: list[list[str]] = []  # the words of each line
        self._t0 = self._t1 = 0.0

    def fresh(self, t0: float, t1: float, text: str) -> str:
        """Return what the cue adds to the one before it, as one line."""
        lines = [line.split() for line in text.splitlines() if line.strip()]
        # Two whole cues that are the same are someone saying it twice.
        is_echo = lines == self._shown and min(t1 - t0, self._t1 - self._t0) > _BLINK
        repeated = 0 if is_echo or t0 > self._t1 + _TOUCHING else self._overlap(lines)
        self._shown, self._t0, self._t1 = lines, t0, t1
        return " ".join([word for line in lines for word in line][repeated:])

    def _overlap(self, lines: list[list[str]]) -> int:
        """Count the words of the last lines on show that `lines` begin with."""
        for count in range(min(len(self._shown), len(lines), _MOST_LINES), 0, -1):
            *whole, last = self._shown[-count:]
            line = lines[count - 1]
            grows = last[-1][-1].isalnum() and line[: len(last)] == last  # word by word
            if lines[: count - 1] == whole and (line == last or grows):
                return sum(map(len, whole)) + len(last)
        return 0
