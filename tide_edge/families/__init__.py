"""How each family of models wants frames and questions laid out."""

from tide_edge.engine.vocabulary import Vocabulary
from tide_edge.engine.weights import Weights
from tide_edge.errors import InputError
from tide_edge.families.base import Family
from tide_edge.families.minicpm_o import MiniCPMo
from tide_edge.families.qwen25_omni import Qwen25Omni
from tide_edge.families.qwen35 import Qwen35
from tide_edge.families.smolvlm2 import SmolVLM2

DETAILS = {"low": 0.75, "normal": 1.0, "high": 1.25}  # of the model's own resolution, each way

_FAMILIES: tuple[type[Family], ...] = (SmolVLM2, Qwen35, Qwen25Omni, MiniCPMo)


def family_of(
    weights: Weights, vocabulary: Vocabulary, scale: float, image_tokens: int | None
) -> Family:
    for family in _FAMILIES:
        if (weights.architecture, weights.projector) == (family.architecture, family.projector):
            return family(weights, vocabulary, scale, image_tokens)
    known = ", ".join(f"{f.name} ({f.architecture} with {f.projector})" for f in _FAMILIES)
    raise InputError(
        f"a {weights.architecture} model with a {weights.projector} projector is not supported, "
        f"or they do not belong together; supported: {known}"
    )
