"""Converts the safetensors of a sentence BERT or a QA RoBERTa to a GGUF file, without PyTorch."""

import json
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

import gguf
from safetensors import safe_open

from tide_edge.hub.gguf_files import add_tensor, write_out
from tide_edge.hub.store import ExtractorFiles, SentenceFiles

# The last of each is the tokenizer.
SENTENCE_SOURCES = ("config.json", "model.safetensors", "sentencepiece.bpe.model")
EXTRACTOR_SOURCES = ("config.json", "model.safetensors", "tokenizer.json")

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
    r"qa_outputs": "spans",
}


def write_bert(
    source: Mapping[str, Path], target: SentenceFiles | ExtractorFiles, quant: str
) -> None:
    settings, weights, tokenizer = source.values()
    config = json.loads(settings.read_text("utf-8"))
    writer = gguf.GGUFWriter(target.weights, "bert", use_temp_file=True)
    with safe_open(weights, "numpy") as file:
        keys = {key.removeprefix("roberta."): key for key in file.keys()}  # noqa: SIM118
        for short, key in keys.items():
            name = short
            for old, new in _RENAMED.items():
                name = re.sub(old, new, name)
            if name != short:  # which leaves out the pooler, and the two tensors below
                tensor = file.get_tensor(key)
                is_large = tensor.ndim == 2 and not name.startswith("spans")
                add_tensor(writer, name, tensor, quant if is_large else "F32")
        positions, kinds = (
            file.get_tensor(keys[f"embeddings.{name}_embeddings.weight"])
            for name in ("position", "token_type")
        )
    # RoBERTa's positions begin after its padding token, and all tokens are of the first type.
    first = config["pad_token_id"] + 1 if config["model_type"] == "roberta" else 0
    add_tensor(writer, "positions", positions[first:] + kinds[0], "F32")
    writer.add_uint32("bert.blocks", config["num_hidden_layers"])
    writer.add_uint32("bert.heads", config["num_attention_heads"])
    write_out(writer)
    shutil.copyfile(tokenizer, target.tokenizer)
