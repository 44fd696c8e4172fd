"""Transcribes an utterance in which the language may change.

Whisper writes one language at a time, and garbles or drops the other. So where it doubts the
language, each phrase is tried alone. All positions here are in the speech detector's windows.
"""

import functools
import itertools
from collections.abc import Callable

import numpy as np

from tide_edge.engine.whisper import Heard
from tide_edge.units import Ints

_ONE_LANGUAGE, _ANY_LANGUAGE = 0.95, 0.5  # the probability that settles an utterance, and a phrase
_MOST_PHRASES, _LEAST_PHRASE, _LEAST_PAUSE = 5, 25, 6


def by_language(spoken: Ints, hear: Callable[[int, int], Heard]) -> list[tuple[Ints, Heard]]:
    """Return the windows of each stretch in one language, with what was said in it.

    `hear` transcribes a slice of `spoken`, which lists the windows that hold speech.
    """
    hear = functools.cache(hear)
    cuts = [0, len(spoken)]
    if hear(*cuts).sureness < _ONE_LANGUAGE:
        heard = [(first, hear(first, last)) for first, last in itertools.pairwise(_phrases(spoken))]
        sure = [(first, one.language) for first, one in heard if one.sureness >= _ANY_LANGUAGE]
        # A phrase in doubt goes with the next, as it is often a greeting or a name.
        ends = {first: last for (first, _), (last, _) in itertools.pairwise(heard)}
        cuts[1:1] = [ends[at] for (at, one), (_, other) in itertools.pairwise(sure) if one != other]
    return [(spoken[first:last], hear(first, last)) for first, last in itertools.pairwise(cuts)]


def _phrases(spoken: Ints) -> list[int]:
    """Return where the phrases begin and end. The longest pauses part them."""
    pauses, cuts = np.diff(spoken) - 1, [0, len(spoken)]
    for before in np.argsort(-pauses, kind="stable")[: np.count_nonzero(pauses >= _LEAST_PAUSE)]:
        has_room = all(abs(before + 1 - cut) >= _LEAST_PHRASE for cut in cuts)
        if has_room and len(cuts) <= _MOST_PHRASES:
            cuts.append(int(before) + 1)
    return sorted(cuts)
