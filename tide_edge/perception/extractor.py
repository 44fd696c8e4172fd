"""The QA model, which marks the span of some English sentences that answers a question."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import tokenizers

from tide_edge import config
from tide_edge.engine.library import ModelOptions
from tide_edge.engine.tower import Tower
from tide_edge.errors import EngineError
from tide_edge.hub import store
from tide_edge.hub.resolve import resolve_extractor
from tide_edge.perception.shared_model import SharedModel

_MOST_TOKENS = 384  # as it was trained
_LONGEST = 30  # tokens in a span


@dataclass(frozen=True)
class Extract:
    place: int  # of the sentence in which the span begins
    margin: float  # the log-odds of the span over there being no answer


class Extractor:
    """Threads may share it."""

    def __init__(self, files: store.ExtractorFiles, options: ModelOptions) -> None:
        self._tower = Tower(files.weights, options)
        try:
            self._tokenizer = tokenizers.Tokenizer.from_file(str(files.tokenizer))
        except Exception as error:  # the library raises no narrower class
            raise EngineError(str(error)) from None
        self._tokenizer.encode_special_tokens = True  # which reads their names as plain text
        self._tokenizer.enable_truncation(_MOST_TOKENS)

    def close(self) -> None:
        self._tower.close()

    def extract(self, question: str, sentences: Sequence[str]) -> Extract:
        texts = (question, " ".join(sentences))
        asked, told = (text.encode(errors="replace").decode() for text in texts)
        pair = self._tokenizer.encode(asked, told)
        if not (places := [at for at, side in enumerate(pair.sequence_ids) if side == 1]):
            return Extract(0, -np.inf)
        logits = self._tower.span_logits(np.array(pair.ids, np.int32))
        starts, ends = (logits[places] - logits[0]).T  # the first token stands for no answer
        lengths = -np.subtract.outer(places, places)
        margins = np.where((lengths >= 0) & (lengths < _LONGEST), starts[:, None] + ends, -np.inf)
        begins, _ = pair.offsets[places[margins.max(axis=1).argmax()]]
        limits = list(itertools.accumulate(len(text) + 1 for text in sentences))
        return Extract(int(np.searchsorted(limits, begins, "right")), float(margins.max()))


class SharedExtractor(SharedModel[Extractor]):
    name, loss = config.QA_MODEL, "passages are quoted by the words that they hold alone"

    def _open(self) -> Extractor:
        return Extractor(resolve_extractor(self.name), self._options)
