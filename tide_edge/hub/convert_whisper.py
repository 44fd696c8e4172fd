"""Converts Whisper's safetensors to whisper.cpp's own format, without PyTorch."""

import json
import re
import struct
from collections.abc import Mapping
from pathlib import Path

import gguf
import numpy as np
from safetensors import safe_open

from tide_edge.sources.mel import filters

SOURCE_FILES = ("config.json", "vocab.json", "model.safetensors")

_MAGIC = 0x67676D6C
_Q8_0_FILE = 2007  # the file type, after 1,000 times the version of the quantisation
_SHAPE = (
    "vocab_size max_source_positions d_model encoder_attention_heads encoder_layers "
    "max_target_positions d_model decoder_attention_heads decoder_layers num_mel_bins"
)
_RENAMED = {
    r"^model\.": "",
    r"\.layers\.": ".blocks.",
    "self_attn_layer_norm": "attn_ln",
    "encoder_attn_layer_norm": "cross_attn_ln",
    "final_layer_norm": "mlp_ln",
    "self_attn": "attn",
    "encoder_attn": "cross_attn",
    "q_proj": "query",
    "k_proj": "key",
    "v_proj": "value",
    "out_proj": "out",
    "fc1": "mlp.0",
    "fc2": "mlp.2",
    r"encoder\.layer_norm": "encoder.ln_post",
    r"decoder\.layer_norm": "decoder.ln",
    r"embed_positions\.weight": "positional_embedding",
    "embed_tokens": "token_embedding",
}


def write_whisper(source: Mapping[str, Path], target: Path) -> None:
    config = json.loads(source["config.json"].read_text("utf-8"))
    mel = filters(config["num_mel_bins"])
    tokens = _tokens(json.loads(source["vocab.json"].read_text("utf-8")))
    with target.open("wb") as file, safe_open(source["model.safetensors"], "numpy") as tensors:

        def put(*numbers: int) -> None:
            file.write(struct.pack(f"<{len(numbers)}i", *numbers))

        put(_MAGIC, *(config[key] for key in _SHAPE.split()), _Q8_0_FILE, *mel.shape)
        file.write(mel.tobytes())
        put(len(tokens))
        for token in tokens:
            put(len(token))
            file.write(token)
        for key in filter(re.compile(r"model\.").match, tensors.keys()):
            name, tensor = key, tensors.get_tensor(key).astype(np.float32)
            for old, new in _RENAMED.items():
                name = re.sub(old, new, name)
            kind = {2: "Q8_0", 3: "F16"}.get(tensor.ndim, "F32")
            stored = gguf.GGMLQuantizationType["F32" if "positional" in name else kind]
            shape = (*tensor.shape, 1) if re.search(r"conv\d\.bias", name) else tensor.shape
            put(len(shape), len(name), stored, *reversed(shape))
            file.write(name.encode() + gguf.quantize(tensor, stored).tobytes())


def _tokens(vocabulary: Mapping[str, int]) -> list[bytes]:
    """Undo GPT-2's visible stand-ins for bytes. whisper.cpp makes up the special tokens itself."""
    visible = [*range(33, 127), *range(161, 173), *range(174, 256)]
    hidden = [byte for byte in range(256) if byte not in visible]
    byte_of = {chr(byte): byte for byte in visible} | {
        chr(256 + index): byte for index, byte in enumerate(hidden)
    }
    words = sorted(vocabulary.keys() - {"<|endoftext|>"}, key=vocabulary.__getitem__)
    return [bytes(byte_of[letter] for letter in word) for word in words]
