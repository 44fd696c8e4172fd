"""Builds a small SmolVLM2 twin with a byte-level vocabulary, using NumPy and our own converter."""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save_file

from tide_edge.hub import convert
from tide_edge.units import Floats

_WIDTH, _HEAD, _LAYERS, _EYE, _PATCH, _SIDE, _SCALE = 256, 64, 3, 64, 8, 64, 2
_SPECIAL = [
    "<|endoftext|>",
    "<|im_start|>",
    "<|im_end|>",
    "<end_of_utterance>",
    "<fake_token_around_image>",
    "<global-img>",
]
_TEMPLATE = (
    "<|im_start|>{% for turn in messages %}{{ turn.role.title() }}: {{ turn.content[0].text }}"
    "<end_of_utterance>\n{% endfor %}{{ 'Assistant:' if add_generation_prompt }}"
)


def _vocabulary() -> list[str]:
    """Return GPT-2's stand-ins for the 256 bytes, one merge, then the special tokens."""
    visible = [*range(33, 127), *range(161, 173), *range(174, 256)]
    return [*map(chr, visible), *map(chr, range(256, 512 - len(visible))), "th", *_SPECIAL]


def _tensors(vocabulary: int) -> dict[str, Floats]:
    rng = np.random.default_rng(0)
    tensors: dict[str, Any] = {}

    def add(name: str, *shape: int, bias: bool = False) -> None:
        noise = rng.standard_normal(shape)
        is_norm = len(shape) == 1
        tensors[f"{name}.weight"] = 1 + 0.1 * noise if is_norm else noise / np.sqrt(noise[0].size)
        if bias:
            tensors[f"{name}.bias"] = 0.1 * rng.standard_normal(shape[0])

    text, eye = "model.text_model", "model.vision_model"
    add("lm_head", vocabulary, _WIDTH)
    add(f"{text}.embed_tokens", vocabulary, _WIDTH)
    add(f"{text}.norm", _WIDTH)
    for layer in (f"{text}.layers.{index}" for index in range(_LAYERS)):
        for name in ("input_layernorm", "post_attention_layernorm"):
            add(f"{layer}.{name}", _WIDTH)
        for name in ("self_attn.q", "self_attn.o", "mlp.gate", "mlp.up", "mlp.down"):
            add(f"{layer}.{name}_proj", _WIDTH, _WIDTH)
        for name in "kv":
            add(f"{layer}.self_attn.{name}_proj", 2 * _HEAD, _WIDTH)

    add(f"{eye}.embeddings.patch_embedding", _EYE, 3, _PATCH, _PATCH, bias=True)
    add(f"{eye}.embeddings.position_embedding", (_SIDE // _PATCH) ** 2, _EYE)
    layer = f"{eye}.encoder.layers.0"
    for name in (f"{layer}.layer_norm1", f"{layer}.layer_norm2", f"{eye}.post_layernorm"):
        add(name, _EYE, bias=True)
    for name in ("q", "k", "v", "out"):
        add(f"{layer}.self_attn.{name}_proj", _EYE, _EYE, bias=True)
    add(f"{layer}.mlp.fc1", 2 * _EYE, _EYE, bias=True)
    add(f"{layer}.mlp.fc2", _EYE, 2 * _EYE, bias=True)
    add("model.connector.modality_projection.proj", _WIDTH, _EYE * _SCALE**2)
    return {name: tensor.astype(np.float32) for name, tensor in tensors.items()}


def _documents(tokens: list[str]) -> dict[str, Any]:
    text = {
        "hidden_size": _WIDTH,
        "intermediate_size": _WIDTH,
        "num_hidden_layers": _LAYERS,
        "num_attention_heads": _WIDTH // _HEAD,
        "num_key_value_heads": 2,
        "head_dim": _HEAD,
        "max_position_embeddings": 4096,
        "rope_theta": 100_000,
        "rms_norm_eps": 1e-5,
        "vocab_size": len(tokens),
    }
    vision = {
        "hidden_size": _EYE,
        "intermediate_size": 2 * _EYE,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "image_size": _SIDE,
        "patch_size": _PATCH,
    }
    return {
        "config.json": {"text_config": text, "vision_config": vision, "scale_factor": _SCALE},
        "preprocessor_config.json": {
            "image_mean": [0.5] * 3,
            "image_std": [0.5] * 3,
            "size": {"longest_edge": _SIDE},
        },
        "tokenizer.json": {
            "model": {"vocab": {token: i for i, token in enumerate(tokens)}, "merges": ["t h"]},
            "added_tokens": [
                {"id": tokens.index(token), "content": token, "special": True} for token in _SPECIAL
            ],
        },
        "tokenizer_config.json": {
            "bos_token": "<|im_start|>",
            "eos_token": "<end_of_utterance>",
            "unk_token": "<|endoftext|>",
            "pad_token": "<|im_end|>",
            "add_prefix_space": False,
            "clean_up_tokenization_spaces": False,
            "chat_template": _TEMPLATE,
        },
    }


def main(folder: Path) -> None:
    source = {name: folder / "source" / name for name in convert.SOURCE_FILES}
    tokens = _vocabulary()
    for name, document in _documents(tokens).items():
        source[name].write_text(json.dumps(document))
    save_file(_tensors(len(tokens)), source["model.safetensors"])
    convert.write_model(source, folder / "model.gguf", "F32")
    convert.write_projector(source, folder / "mmproj.gguf", "F32")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
