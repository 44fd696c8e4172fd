"""An object's class, from the detector's votes and the index's opinion of its crop.

The detector alone takes a car from above for a telephone, and may see a zebra in a street.
"""

from collections.abc import Sequence

import numpy as np

from tide_edge.perception.embedder import Index
from tide_edge.perception.objects.classes import KINDS
from tide_edge.units import Floats

_SCENERY = (
    "wall floor road lawn tree building pole shadow sign table fence lake sky light blur pattern"
)
_NOTHING = tuple(f"a {word}" for word in _SCENERY.split())
_INDEX_SCALE = 117.0  # SigLIP's own factor from a cosine to log-odds
_UNLIKELY = 0.02  # the detector's chance for a class that it did not name
_SMALL, _CLEAR = 24.0, 96.0  # the pixels of a crop's extent between which the index gains its say


class Classifier:
    def __init__(self, index: Index, labels: Sequence[str]) -> None:
        self._labels = labels
        texts = (*(f"a photo of a {label}" for label in labels), *_NOTHING)
        self._texts = index.of_texts(texts)
        self._kinds = np.array([KINDS.get(label, "") for label in labels])

    def weighed(self, votes: Floats, vector: Floats, extent: float) -> Floats:
        """Return each class's chance. `votes` are the detector's, and `vector` is a crop's."""
        say = np.interp(extent, (_SMALL, _CLEAR), (0.3, 1.0))
        scores = self._texts @ vector
        prior = np.pad(votes, (0, len(_NOTHING))) + _UNLIKELY
        odds = prior * np.exp(say * _INDEX_SCALE * (scores - scores.max()))
        return np.asarray(odds / odds.sum(), np.float32)[: len(votes)]
