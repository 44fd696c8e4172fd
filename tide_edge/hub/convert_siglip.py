"""Converts SigLIP's safetensors to a GGUF file for each of its towers, without PyTorch."""

import json
import re
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

import gguf
import numpy as np
from safetensors import safe_open

from tide_edge.hub.gguf_files import add_tensor, write_out
from tide_edge.hub.store import IndexFiles
from tide_edge.units import Floats

SOURCE_FILES = ("config.json", "spiece.model", "model.safetensors")

_HEADS = 12  # unless the configuration says otherwise
_RENAMED = {
    r"^\w+_model\.": "",
    r"encoder\.layers": "block",
    r"(self_attn|attention|mlp)\.": "",
    r"layer_norm1": "attention_norm",
    r"layer_norm2|(?<=head\.)layernorm": "mlp_norm",
    r"post_layernorm|final_layer_norm": "last_norm",
    r"embeddings\.(patch|token)_embedding": "input",
    r"embeddings\.position_embedding\.weight": "positions",
    r"head\.probe": "probe",
    "q_proj": "query",
    "k_proj": "key",
    "v_proj": "value",
    "out_proj": "out",
    "fc1": "up",
    "fc2": "down",
}


def write_siglip(source: Mapping[str, Path], target: IndexFiles, quant: str) -> None:
    config = json.loads(source["config.json"].read_text("utf-8"))
    for tower, path in (("vision", target.picture), ("text", target.text)):
        writer = gguf.GGUFWriter(path, "siglip", use_temp_file=True)
        blocks = 0
        for name, tensor in _tensors(source["model.safetensors"], tower):
            is_matrix = name.endswith(".weight") and tensor.ndim == 2
            is_patches = tower == "vision" and name.startswith("input")
            add_tensor(writer, name, tensor, quant if is_matrix and not is_patches else "F32")
            blocks += name.endswith("attention_norm.weight")
        writer.add_uint32("siglip.blocks", blocks)
        heads = config[f"{tower}_config"].get("num_attention_heads", _HEADS)
        writer.add_uint32("siglip.heads", heads)
        write_out(writer)
    shutil.copyfile(source["spiece.model"], target.tokenizer)


def _tensors(path: Path, tower: str) -> Iterator[tuple[str, Floats]]:
    with safe_open(path, "numpy") as file:
        keys = [key for key in file.keys() if key.startswith(f"{tower}_model.")]  # noqa: SIM118
    for key in keys:
        # Mapping the file anew each time keeps the pages already read out of our memory.
        with safe_open(path, "numpy") as file:
            name, tensor = key, file.get_tensor(key).astype(np.float32, copy=False)
        for old, new in _RENAMED.items():
            name = re.sub(old, new, name)
        if "in_proj_" in name:  # the head keeps its three projections in one tensor
            for part, third in zip(("query", "key", "value"), np.split(tensor, 3), strict=True):
                yield name.replace("in_proj_", f"{part}."), third
        else:
            yield name, tensor.reshape(len(tensor), -1) if tensor.ndim > 2 else tensor
