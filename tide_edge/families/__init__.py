"""How each family of models wants frames and questions laid out."""

from tide_edge.engine.model_files import ModelFile
from tide_edge.families.base import Family
from tide_edge.families.minicpm_o import MiniCPMo
from tide_edge.families.qwen25_omni import Qwen25Omni
from tide_edge.families.qwen35 import Qwen35
from tide_edge.families.smolvlm2 import SmolVLM2

DETAILS = {"low": 0.75, "normal": 1.0, "high": 1.25}  # of the model's own resolution, each way

_FAMILIES: tuple[type[Family], ...] = (SmolVLM2, Qwen35, Qwen25Omni, MiniCPMo)


def family_of(model: ModelFile, projector: ModelFile) -> type[Family]:
    """Tell the family from the files' headers, so that no other model is ever loaded."""
    architecture, kind = model.inspect()[0], projector.inspect()[1]
    known = ", ".join(f"{f.name} ({f.architecture} with {f.projector})" for f in _FAMILIES)
    family = next((one for one in _FAMILIES if one.architecture == architecture), None)
    if family is None:
        raise model.refusal(
            f"its architecture, {architecture!r}, is not supported; these are: {known}"
        )
    if kind not in (family.projector, family.combined_projector):
        raise projector.refusal(
            f"its type, {kind!r}, is not supported with {model.path.name}, "
            f"or it belongs to another model; these are supported: {known}"
        )
    return family
