"""Transcribes an utterance in which the language may change.

Whisper writes one language at a time, and garbles or drops the other. So where it doubts the
language, or writes too little for the time, each phrase is tried alone. All positions here are in
the speech detector's windows.
"""

import functools
import itertools
from collections.abc import Callable

import numpy as np

from tide_edge.engine.whisper import Heard
from tide_edge.units import Ints

Slice = tuple[int, int]

# The probability of a language that settles an utterance, that labels a phrase, and that parts a
# stretch from an utterance in another language.
_ONE_LANGUAGE, _ANY_LANGUAGE, _ANOTHER = 0.95, 0.5, 0.8
_SLOWEST = 0.3  # bytes of text for a window of speech; people say about 0.5
_MOST_OF_IT = 0.7
_MOST_PHRASES, _LEAST_PHRASE, _LEAST_PAUSE = 5, 25, 6


def by_language(spoken: Ints, hear: Callable[[int, int], Heard]) -> list[tuple[Ints, Heard]]:
    """Return the windows of each stretch in one language, with what was said in it.

    `hear` transcribes a slice of `spoken`, which lists the windows that hold speech.
    """
    hear, stretches = functools.cache(hear), [(0, len(spoken))]
    whole = hear(0, len(spoken))
    if whole.sureness < _ONE_LANGUAGE or len(whole.text.encode()) < _SLOWEST * len(spoken):
        phrases = list(itertools.pairwise(_phrases(spoken)))
        if len(whole.text) < _MOST_OF_IT * sum(len(hear(*phrase).text) for phrase in phrases):
            sure = phrases  # the whole has dropped some of them
        else:
            # A short phrase often passes for a related language, so its stretch must confirm that.
            likely = [phrase for phrase in phrases if hear(*phrase).sureness >= _ANY_LANGUAGE]
            sure = [
                stretch
                for stretch in _joined(likely, hear, len(spoken))
                if hear(*stretch).language == whole.language or hear(*stretch).sureness >= _ANOTHER
            ]
        stretches = _joined(sure, hear, len(spoken))
    return [(spoken[first:last], hear(first, last)) for first, last in stretches]


def _joined(parts: list[Slice], hear: Callable[[int, int], Heard], length: int) -> list[Slice]:
    """Cut only where the language changes. What lies between two parts goes with the later."""
    pairs = itertools.pairwise(parts)
    cuts = [one[1] for one, other in pairs if hear(*one).language != hear(*other).language]
    return list(itertools.pairwise([0, *cuts, length]))


def _phrases(spoken: Ints) -> list[int]:
    """Return where the phrases begin and end. The longest pauses part them."""
    pauses, cuts = np.diff(spoken) - 1, [0, len(spoken)]
    for before in np.argsort(-pauses, kind="stable")[: np.count_nonzero(pauses >= _LEAST_PAUSE)]:
        has_room = all(abs(before + 1 - cut) >= _LEAST_PHRASE for cut in cuts)
        if has_room and len(cuts) <= _MOST_PHRASES:
            cuts.append(int(before) + 1)
    return sorted(cuts)
