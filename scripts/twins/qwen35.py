"""Builds a Qwen3.5 twin with transformers, and converts it with the pin's converter."""

import json
import sys
from pathlib import Path
from typing import Any

import gguf
import torch
from conversion.qwen import Qwen3_5TextModel
from conversion.qwen3vl import Qwen3VLVisionModel
from transformers import Qwen3_5Config, Qwen3_5ForConditionalGeneration

from scripts.twins.parts import CONTROL, USER_DEFINED, add_vocabulary, seed_weights

_SPECIAL = {
    "<|im_end|>": CONTROL,
    "<|im_start|>": CONTROL,
    "<|vision_start|>": CONTROL,
    "<|vision_end|>": CONTROL,
    "<think>": USER_DEFINED,
    "</think>": USER_DEFINED,
}
_ROPE = {
    "rope_type": "default",
    "rope_theta": 1e7,
    "partial_rotary_factor": 0.25,
    "mrope_section": [11, 11, 10],
    "mrope_interleaved": True,
}
_TEXT_KEYS = (
    "hidden_size intermediate_size num_hidden_layers num_attention_heads linear_num_key_heads "
    "linear_num_value_heads linear_key_head_dim linear_value_head_dim vocab_size "
    "num_key_value_heads"
)
_VISION_KEYS = "depth hidden_size intermediate_size num_heads num_position_embeddings"
_SHAPES = {  # text, vision, the types of the two files; "full" is Qwen3.5-0.8B's
    "small": (
        (64, 128, 8, 4, 2, 2, 128, 128, 4096, 2),
        (2, 64, 128, 2, 64),
        ("ALL_F32", "ALL_F32"),
    ),
    "full": (
        (1024, 3584, 24, 8, 16, 16, 128, 128, 248_320, 2),
        (12, 768, 3072, 12, 2304),
        ("MOSTLY_Q8_0", "MOSTLY_F16"),
    ),
    "9b": (  # only the layers that scripts/twins/papers.py repeats
        (4096, 12288, 4, 16, 16, 32, 128, 128, 4096, 4),
        (1, 1152, 4304, 16, 2304),
        ("MOSTLY_F16", "MOSTLY_F16"),
    ),
}


class _WithPinVocabulary(Qwen3_5TextModel):  # type: ignore[misc]
    model_arch = gguf.MODEL_ARCH.QWEN35
    no_mtp = True

    def set_vocab(self) -> None:
        size = self.hparams["vocab_size"]
        add_vocabulary(self.gguf_writer, "qwen35", size, _SPECIAL, "Qwen3.5-4B")


def seeded(text: dict[str, Any], vision: dict[str, Any]) -> Any:
    torch.manual_seed(0)
    config = Qwen3_5Config(
        text_config={**text, "rope_parameters": _ROPE},
        vision_config={**vision, "out_hidden_size": text["hidden_size"]},
        tie_word_embeddings=True,
    )
    return seed_weights(Qwen3_5ForConditionalGeneration(config))


def main(folder: Path, size: str) -> None:
    text, vision, (model_type, projector_type) = _SHAPES[size]
    source = folder / "source"
    seeded(
        dict(zip(_TEXT_KEYS.split(), text, strict=True)),
        dict(zip(_VISION_KEYS.split(), vision, strict=True)),
    ).save_pretrained(source)
    pixels = {"image_mean": [0.5] * 3, "image_std": [0.5] * 3}
    (source / "preprocessor_config.json").write_text(json.dumps(pixels))
    with torch.inference_mode():
        _WithPinVocabulary(source, gguf.LlamaFileType[model_type], folder / "model.gguf").write()
        Qwen3VLVisionModel(
            source, gguf.LlamaFileType[projector_type], folder / "mmproj.gguf"
        ).write()


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
