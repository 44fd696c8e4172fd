"""How each family of models wants frames and questions laid out."""

from tide_edge.engine.vocabulary import Vocabulary
from tide_edge.engine.weights import Weights
from tide_edge.errors import InputError
from tide_edge.families.base import Family
from tide_edge.families.qwen35 import Qwen35
from tide_edge.families.smolvlm2 import SmolVLM2

_FAMILIES: tuple[type[Family], ...] = (SmolVLM2, Qwen35)


def family_of(weights: Weights, vocabulary: Vocabulary, image_tokens: int | None) -> Family:
    for family in _FAMILIES:
        if (weights.architecture, weights.projector) == (family.architecture, family.projector):
            return family(weights, vocabulary, image_tokens)
    known = ", ".join(f"{f.name} ({f.architecture} with {f.projector})" for f in _FAMILIES)
    raise InputError(
        f"a {weights.architecture} model with a {weights.projector} projector is not supported, "
        f"or they do not belong together; supported: {known}"
    )
