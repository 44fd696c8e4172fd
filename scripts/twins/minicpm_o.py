"""Builds a MiniCPM-o-4.5 twin, as three files with the published names, keys and tensor types.

transformers has its language model, Qwen3, and its audio encoder's layers, Whisper's. The names are
those that the publisher's converter, in tc-mb/llama.cpp-omni, writes.
"""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gguf
import torch
from conversion.qwen import Qwen3Model
from safetensors.torch import save_file
from transformers import Qwen3Config, Qwen3ForCausalLM, WhisperConfig
from transformers.models.whisper.modeling_whisper import WhisperEncoder

from scripts.twins.parts import CONTROL, USER_DEFINED, add_vocabulary, seed_weights

_WIDTH, _EYE, _EAR, _QUERIES, _VOCABULARY = 256, 64, 64, 16, 4096
_MARKERS = "<|im_end|> <|im_start|> <image> </image> <slice> </slice> <|audio_start|> <|audio_end|>"
_SPECIAL = dict.fromkeys(_MARKERS.split(), CONTROL) | {
    "<think>": USER_DEFINED,
    "</think>": USER_DEFINED,
}
_EAR_NAMES = {
    "layers.": "blocks.",
    "self_attn_layer_norm": "attn_ln",
    "final_layer_norm": "mlp_ln",
    "self_attn.q_proj": "attn.query",
    "self_attn.k_proj": "attn.key",
    "self_attn.v_proj": "attn.value",
    "self_attn.out_proj": "attn.out",
    "fc1": "mlp.0",
    "fc2": "mlp.2",
    "layer_norm": "ln_post",
    "embed_positions.weight": "positional_embedding",
}


class _WithPinVocabulary(Qwen3Model):  # type: ignore[misc]
    model_arch = gguf.MODEL_ARCH.QWEN3

    def set_vocab(self) -> None:
        add_vocabulary(self.gguf_writer, "qwen2", _VOCABULARY, _SPECIAL, "Qwen-Qwen3-0.6B")

    def _is_qwen3_reranker(self) -> bool:
        return False


def _write(
    path: Path, architecture: str, keys: Mapping[str, Any], tensors: Mapping[str, Any]
) -> None:
    path.parent.mkdir()
    writer = gguf.GGUFWriter(path, architecture)
    adders = {bool: "bool", int: "uint32", float: "float32", str: "string", list: "array"}
    for key, value in keys.items():
        kind = "int32" if key == "clip.minicpmv_version" else adders[type(value)]
        getattr(writer, f"add_{kind}")(key, value)
    for name, tensor in tensors.items():
        is_half = tensor.ndim > 1 and name.endswith("weight") and "position" not in name
        writer.add_tensor(name, (tensor.half() if is_half else tensor).detach().numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _affine(name: str, *shape: int) -> dict[str, Any]:
    weight = torch.randn(shape) / shape[-1] ** 0.5 + (len(shape) == 1)
    return {f"{name}.weight": weight.half().float(), f"{name}.bias": 0.1 * torch.randn(shape[0])}


def _write_vision(folder: Path) -> None:
    tensors = _affine("v.patch_embd", _EYE, 3, 14, 14) | _affine("v.post_ln", _EYE)
    tensors["v.position_embd.weight"] = torch.randn(70 * 70, _EYE)
    for name in ("attn_q", "attn_k", "attn_v", "attn_out"):
        tensors |= _affine(f"v.blk.0.{name}", _EYE, _EYE)
    tensors |= _affine("v.blk.0.ln1", _EYE) | _affine("v.blk.0.ln2", _EYE)
    tensors |= _affine("v.blk.0.ffn_up", 2 * _EYE, _EYE) | _affine(
        "v.blk.0.ffn_down", _EYE, 2 * _EYE
    )
    for name in ("q", "k", "v", "out"):
        tensors |= _affine(f"resampler.attn.{name}", _WIDTH, _WIDTH)
    for name in ("q", "kv", "post"):
        tensors |= _affine(f"resampler.ln_{name}", _WIDTH)
    tensors |= {
        "resampler.query": torch.randn(_QUERIES, _WIDTH),
        "resampler.pos_embed_k": torch.zeros(70 * 70, _WIDTH),
        "resampler.kv.weight": torch.randn(_WIDTH, _EYE) / _EYE**0.5,
        "resampler.proj.weight": torch.randn(_WIDTH, _WIDTH) / _WIDTH**0.5,
    }
    vision = {
        "image_size": 112,
        "patch_size": 14,
        "embedding_length": _EYE,
        "feed_forward_length": 2 * _EYE,
        "projection_dim": 0,
        "attention.head_count": 2,
        "attention.layer_norm_epsilon": 1e-6,
        "block_count": 1,
        "image_mean": [0.5] * 3,
        "image_std": [0.5] * 3,
    }
    keys = {f"clip.vision.{key}": value for key, value in vision.items()} | {
        "clip.has_vision_encoder": True,
        "clip.has_minicpmv_projector": True,
        "clip.projector_type": "resampler",
        "clip.minicpmv_version": 100045,
        "clip.minicpmv_query_num": _QUERIES,
        "clip.use_gelu": True,
    }
    _write(folder / "vision" / "twin-vision-F16.gguf", "clip", keys, tensors)
    (folder / "mmproj.gguf").symlink_to("vision/twin-vision-F16.gguf")


def _write_audio(folder: Path) -> None:
    shape = {
        "d_model": _EAR,
        "encoder_attention_heads": 2,
        "encoder_ffn_dim": 128,
        "encoder_layers": 2,
    }
    encoder = seed_weights(WhisperEncoder(WhisperConfig(**shape))).half().float()
    projector = _affine("audio_projector.linear1", _WIDTH, _EAR)
    projector |= _affine("audio_projector.linear2", _WIDTH, _WIDTH)
    encoder.config.save_pretrained(folder / "ear")
    save_file(encoder.state_dict() | projector, folder / "ear" / "tensors.safetensors")
    tensors = dict(projector)
    for name, tensor in encoder.state_dict().items():
        for old, new in _EAR_NAMES.items():
            name = name.replace(old, new)
        is_conv_bias = name.startswith("conv") and name.endswith("bias")
        tensors[f"encoder.{name}"] = tensor[:, None] if is_conv_bias else tensor
    keys = shape | {"audio_pool_step": 5, "n_mel": 80, "n_fft": 201}
    _write(folder / "audio" / "twin-audio-F16.gguf", "whisper", keys, tensors)


def main(folder: Path) -> None:
    torch.manual_seed(0)
    config = Qwen3Config(
        vocab_size=_VOCABULARY,
        hidden_size=_WIDTH,
        intermediate_size=_WIDTH,
        num_hidden_layers=3,
        num_attention_heads=2,
        num_key_value_heads=1,
    )
    source = folder / "source"
    seed_weights(Qwen3ForCausalLM(config)).save_pretrained(source)
    with torch.inference_mode():
        _WithPinVocabulary(source, gguf.LlamaFileType.ALL_F32, folder / "model.gguf").write()
    _write_vision(folder)
    _write_audio(folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
