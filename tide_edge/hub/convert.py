"""Converts SmolVLM2's safetensors to GGUF without PyTorch, one tensor at a time.

The tensors equal those of llama.cpp's own converter, byte for byte.
"""

import json
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

SOURCE_FILES = (
    "config.json",
    "preprocessor_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "model.safetensors",
)
QUANTS = ("F32", "F16", "Q8_0")

Source = Mapping[str, Path]
Array = NDArray[Any]

# What transformers assumes where the publisher's config is silent.
_VISION_DEFAULTS = {"intermediate_size": 3072, "num_hidden_layers": 12, "layer_norm_eps": 1e-6}
_ROWS_AT_ONCE = 2048


def write_model(source: Source, target: Path, quant: str) -> None:
    config = _json(source, "config.json")["text_config"]
    heads = {"attn_q": config["num_attention_heads"], "attn_k": config["num_key_value_heads"]}
    writer = _writer(target, "llama", "model", quant)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads["attn_q"])
    writer.add_head_count_kv(heads["attn_k"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["head_dim"])
    writer.add_key_length(config["head_dim"])
    writer.add_value_length(config["head_dim"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_vocab_size(config["vocab_size"])
    _add_tokenizer(writer, source, config["vocab_size"])

    def pair_for_rope(name: str, tensor: Array) -> Array:
        """transformers pairs the two halves of a head; llama.cpp pairs neighbours."""
        count = heads.get(name.split(".")[-2])
        if count is None:
            return tensor
        return tensor.reshape(count, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    _write(writer, source, r"lm_head|model\.text_model", names, quant, pair_for_rope)


def write_projector(source: Source, target: Path, quant: str) -> None:
    config, pixels = _json(source, "config.json"), _json(source, "preprocessor_config.json")
    vision = _VISION_DEFAULTS | config["vision_config"]
    writer = _writer(target, "clip", "mmproj", quant)
    writer.add_clip_has_vision_encoder(True)
    writer.add_clip_projector_type("idefics3")
    writer.add_vision_projection_dim(config["text_config"]["hidden_size"])
    writer.add_vision_image_size(vision["image_size"])
    writer.add_vision_patch_size(vision["patch_size"])
    writer.add_vision_embedding_length(vision["hidden_size"])
    writer.add_vision_feed_forward_length(vision["intermediate_size"])
    writer.add_vision_block_count(vision["num_hidden_layers"])
    writer.add_vision_head_count(vision["num_attention_heads"])
    writer.add_vision_attention_layernorm_eps(vision["layer_norm_eps"])
    writer.add_vision_projector_scale_factor(config["scale_factor"])
    writer.add_vision_use_gelu(True)
    writer.add_vision_image_mean(pixels["image_mean"])
    writer.add_vision_image_std(pixels["image_std"])
    writer.add_vision_preproc_image_size(pixels["size"]["longest_edge"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.MMPROJ, vision["num_hidden_layers"])
    _write(writer, source, r"model\.(vision_model|connector)", names, quant, lambda _, t: t)


def _json(source: Source, name: str) -> Any:
    return json.loads(source[name].read_text("utf-8"))


def _writer(target: Path, architecture: str, kind: str, quant: str) -> gguf.GGUFWriter:
    writer = gguf.GGUFWriter(target, architecture)
    writer.add_type(kind)
    writer.add_file_type(gguf.LlamaFileType["ALL_F32" if quant == "F32" else f"MOSTLY_{quant}"])
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    return writer


def _add_tokenizer(writer: gguf.GGUFWriter, source: Source, size: int) -> None:
    tokenizer, config = _json(source, "tokenizer.json"), _json(source, "tokenizer_config.json")
    tokens = [f"[PAD{index}]" for index in range(size)]
    kinds = [gguf.TokenType.UNUSED] * size
    for text, index in tokenizer["model"]["vocab"].items():
        tokens[index], kinds[index] = text, gguf.TokenType.NORMAL
    for added in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        tokens[added["id"]], kinds[added["id"]] = added["content"], kind
    merges = tokenizer["model"]["merges"]

    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
    writer.add_bos_token_id(tokens.index(config["bos_token"]))
    writer.add_eos_token_id(tokens.index(config["eos_token"]))
    writer.add_unk_token_id(tokens.index(config["unk_token"]))
    writer.add_pad_token_id(tokens.index(config["pad_token"]))
    writer.add_add_space_prefix(config["add_prefix_space"])
    writer.add_bool("tokenizer.ggml.clean_spaces", config["clean_up_tokenization_spaces"])
    writer.add_chat_template(config["chat_template"])


def _write(
    writer: gguf.GGUFWriter,
    source: Source,
    wanted: str,
    names: gguf.TensorNameMap,
    quant: str,
    arrange: Callable[[str, Array], Array],
) -> None:
    """Write the tensors whose names match `wanted`: first the index, then each one's data."""
    plan = []
    with safe_open(source["model.safetensors"], "numpy") as file:
        for key in filter(re.compile(wanted).match, file.keys()):
            name = names.get_name(key.replace("text_model.", ""), (".weight", ".bias"))
            shape = tuple(file.get_slice(key).get_shape())
            kind = _storage_type(key, shape, quant)
            stored = gguf.quant_shape_to_byte_shape(shape, kind)
            writer.add_tensor_info(name, stored, np.dtype(np.uint8), int(np.prod(stored)), kind)
            plan.append((key, name, kind))
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for key, name, kind in plan:
            # Mapping the file anew each time keeps the pages already read out of our memory.
            with safe_open(source["model.safetensors"], "numpy") as file:
                tensor = arrange(name, file.get_tensor(key).astype(np.float32, copy=False))
            runs = range(0, len(tensor), _ROWS_AT_ONCE)
            parts = [gguf.quantize(tensor[first : first + _ROWS_AT_ONCE], kind) for first in runs]
            writer.write_tensor_data(np.concatenate(parts))
    finally:
        writer.close()


def _storage_type(key: str, shape: tuple[int, ...], quant: str) -> gguf.GGMLQuantizationType:
    if len(shape) == 1 or ".embeddings." in key:
        return gguf.GGMLQuantizationType.F32
    fits = shape[-1] % gguf.GGML_QUANT_SIZES[gguf.GGMLQuantizationType[quant]][0] == 0
    return gguf.GGMLQuantizationType[quant if fits else "F16"]
