"""Test models in the shapes that DeltaS and OmniTide measured, for timing.

A few layers are built and quantised, and then repeated to the model's depth. The vocabulary stays
small, which prefill does not notice.
"""

import re
from pathlib import Path

import gguf

from scripts.twins import folder_of
from tide_edge.engine.system import quantize

# The layers of each stack, by the prefix of its tensors' names.
DEPTHS = {
    "qwen3.5-9b": {"": 32, "v.": 27},
    "qwen2.5-omni-3b": {"": 36, "v.": 32, "a.": 32},
    "qwen2.5-omni-7b": {"": 28, "v.": 32, "a.": 32},
}
_STACKS = {"clip.vision": "v.", "clip.audio": "a."}
_LAYER = re.compile(r"(|v\.|a\.)blk\.(\d+)(\..+)")


def files_of(name: str, quant: str) -> tuple[Path, Path]:
    """Return the model in `quant` and its projector in F16, building them on first use."""
    folder = folder_of(f"{name}-shallow")
    model, projector = folder / f"deep-{quant}.gguf", folder / "deep-mmproj.gguf"
    if not model.exists():
        quantize(folder / "model.gguf", shallow := folder / f"{quant}.gguf", quant)
        deepen(shallow, model, DEPTHS[name])
    if not projector.exists():
        deepen(folder / "mmproj.gguf", projector, DEPTHS[name])
    return model, projector


def deepen(source: Path, target: Path, depths: dict[str, int]) -> None:
    reader, partial = gguf.GGUFReader(source), target.with_suffix(".partial")
    fields = {key: field for key, field in reader.fields.items() if not key.startswith("GGUF.")}
    writer = gguf.GGUFWriter(partial, fields.pop("general.architecture").contents())
    stacks = {
        key: _STACKS.get(key.removesuffix(".block_count"), "")
        for key in fields
        if key.endswith(".block_count")
    }
    built = {stack: fields[key].contents() for key, stack in stacks.items()}
    for key, field in fields.items():
        value = depths[stacks[key]] if key in stacks else field.contents()
        if key.endswith("_layers") and isinstance(value, list):  # a flag for each layer
            stack = _STACKS.get(key.rpartition(".")[0], "")
            value = [value[layer % len(value)] for layer in range(depths[stack])]
        writer.add_key_value(key, value, field.types[0], field.types[-1])
    for tensor in reader.tensors:
        names = [tensor.name]
        if match := _LAYER.fullmatch(tensor.name):
            stack, first, part = match.groups()
            layers = range(int(first), depths[stack], built[stack])
            names = [f"{stack}blk.{layer}{part}" for layer in layers]
        for name in names:
            writer.add_tensor(name, tensor.data, raw_dtype=tensor.tensor_type)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    partial.replace(target)
