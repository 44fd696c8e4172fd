"""A ration of work."""


class Allowance:
    """It grows with the stream's time and not the clock's, so a recording always gets the same."""

    def __init__(self, rate: float, most: float) -> None:
        self.left = self._most = most
        self._rate = rate

    def grow(self, seconds: float) -> None:
        self.left = min(self._most, self.left + self._rate * seconds)
