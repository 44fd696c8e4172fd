"""Converts a sentence BERT's safetensors to a GGUF file, without PyTorch."""

import json
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

import gguf
from safetensors import safe_open

from tide_edge.hub.gguf_files import add_tensor, write_out
from tide_edge.hub.store import SentenceFiles

SOURCE_FILES = ("config.json", "sentencepiece.bpe.model", "model.safetensors")

_RENAMED = {
    r"encoder\.layer": "block",
    r"attention\.self\.": "",
    r"attention\.output\.dense": "out",
    r"attention\.output\.LayerNorm": "attention_norm",
    r"intermediate\.dense": "up",
    r"output\.dense": "down",
    r"output\.LayerNorm": "mlp_norm",
    r"embeddings\.LayerNorm": "first_norm",
    r"embeddings\.word_embeddings": "input",
}


def write_bert(source: Mapping[str, Path], target: SentenceFiles, quant: str) -> None:
    config = json.loads(source["config.json"].read_text("utf-8"))
    writer = gguf.GGUFWriter(target.weights, "bert", use_temp_file=True)
    with safe_open(source["model.safetensors"], "numpy") as file:
        for key in file.keys():  # noqa: SIM118
            name = key
            for old, new in _RENAMED.items():
                name = re.sub(old, new, name)
            if name != key:  # which leaves out the pooler, and the two tensors below
                tensor = file.get_tensor(key)
                add_tensor(writer, name, tensor, quant if tensor.ndim == 2 else "F32")
        positions, kinds = (
            file.get_tensor(f"embeddings.{name}_embeddings.weight")
            for name in ("position", "token_type")
        )
    add_tensor(writer, "positions", positions + kinds[0], "F32")  # all tokens are of the first type
    writer.add_uint32("bert.blocks", config["num_hidden_layers"])
    writer.add_uint32("bert.heads", config["num_attention_heads"])
    write_out(writer)
    shutil.copyfile(source["sentencepiece.bpe.model"], target.tokenizer)
