"""A model's weights, vocabulary and family: all that encoding, memory and answering need of it."""

import hashlib

from tide_edge.engine.vocabulary import Vocabulary
from tide_edge.engine.weights import Weights
from tide_edge.families.base import Family
from tide_edge.hub.resolve import Found
from tide_edge.hub.speech_models import SpeechModels
from tide_edge.support.cached_property import cached_property
from tide_edge.units import Floats, Pixels

_SAMPLES, _SAMPLE_BYTES = 64, 2**14  # of each file, for the fingerprint


class LoadedModel:
    """`scale` multiplies the size of a picture, unless `image_tokens` caps it."""

    def __init__(
        self,
        found: Found,
        weights: Weights,
        family: type[Family],
        scale: float,
        image_tokens: int | None,
    ) -> None:
        self.name, self.files = found.name, found.files
        self.recipe = dict(found.recipe)  # the arguments that would load it again
        self.threads: int = weights.options.threads
        self.weights = weights
        self.vocabulary = Vocabulary(weights)
        self.family = family(weights, self.vocabulary, scale, image_tokens)
        self.speech_models = SpeechModels(self.threads)

    @cached_property
    def fingerprint(self) -> str:
        """Tells these files from any others, by samples, as hashing it all would take seconds."""
        digest = hashlib.sha256()
        for path in self.files.all():
            size = path.stat().st_size
            digest.update(str(size).encode())
            with path.open("rb") as file:
                for index in range(_SAMPLES):
                    file.seek(size * index // _SAMPLES)
                    digest.update(file.read(_SAMPLE_BYTES))
        return digest.hexdigest()

    def encode(self, frames: Pixels) -> Floats:
        """Return the embeddings of one picture's frames, already resized."""
        return self.weights.encode(frames)
