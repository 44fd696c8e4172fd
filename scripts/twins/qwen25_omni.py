"""Builds a Qwen2.5-Omni twin with transformers, and converts it with the pin's converter."""

import json
import sys
from pathlib import Path

import gguf
import torch
from conversion.qwenvl import Qwen2VLModel, Qwen25OmniModel
from safetensors.torch import save_file
from transformers import Qwen2_5OmniThinkerConfig, Qwen2_5OmniThinkerForConditionalGeneration

from scripts.twins.parts import CONTROL, add_vocabulary, seed_weights

_VOCABULARY = 4096
_MARKERS = "im_end im_start vision_bos vision_eos audio_bos audio_eos VIDEO AUDIO IMAGE"
_TOKENS = {name: _VOCABULARY - 9 + index for index, name in enumerate(_MARKERS.split())}
_ROPE = {"rope_type": "default", "rope_theta": 1e6, "mrope_section": [16, 24, 24]}
_KEYS = (
    "hidden_size intermediate_size num_hidden_layers num_attention_heads num_key_value_heads",
    "depth hidden_size intermediate_size num_heads",
    "d_model encoder_layers encoder_attention_heads encoder_ffn_dim",
)
_ENCODERS = ((8, 1280, 3420, 16), (1280, 1, 20, 5120))
# Text, vision and audio. The large ones have only the layers that scripts/twins/papers.py repeats.
_SHAPES = {
    "small": ((256, 256, 3, 2, 1), (2, 64, 128, 2), (64, 2, 2, 128)),
    "3b": ((2048, 11008, 2, 16, 2), *_ENCODERS),
    "7b": ((3584, 18944, 2, 28, 4), *_ENCODERS),
}


class _WithPinVocabulary(Qwen2VLModel):  # type: ignore[misc]
    model_arch = gguf.MODEL_ARCH.QWEN2VL

    def set_vocab(self) -> None:
        special = {f"<|{name}|>": CONTROL for name in _TOKENS}
        add_vocabulary(self.gguf_writer, "qwen2", _VOCABULARY, special, "Qwen-Qwen2.5-7B-Instruct")


def main(folder: Path, size: str) -> None:
    text, vision, audio = (
        dict(zip(keys.split(), shape, strict=True))
        for keys, shape in zip(_KEYS, _SHAPES[size], strict=True)
    )
    width, last = text["hidden_size"], vision["depth"] - 1
    kind = gguf.LlamaFileType["ALL_F32" if size == "small" else "MOSTLY_F16"]
    torch.manual_seed(0)
    config = Qwen2_5OmniThinkerConfig(
        text_config={**text, "vocab_size": _VOCABULARY, "rope_parameters": _ROPE},
        vision_config={**vision, "out_hidden_size": width, "fullatt_block_indexes": [last]},
        audio_config={**audio, "output_dim": width},
        vision_start_token_id=_TOKENS["vision_bos"],
        audio_start_token_id=_TOKENS["audio_bos"],
        audio_end_token_id=_TOKENS["audio_eos"],
        video_token_index=_TOKENS["VIDEO"],
        audio_token_index=_TOKENS["AUDIO"],
        image_token_index=_TOKENS["IMAGE"],
    )
    thinker = seed_weights(Qwen2_5OmniThinkerForConditionalGeneration(config))
    thinker.save_pretrained(folder / "source")

    # The converter wants the whole model's layout, in which the thinker is one part.
    whole = folder / "whole"
    whole.mkdir()
    tensors = {
        "thinker." + name.removeprefix("model.").replace("language_model", "model"): tensor
        for name, tensor in thinker.state_dict().items()
    }
    save_file(tensors, whole / "model.safetensors")
    outer = {"architectures": ["Qwen2_5OmniModel"], "model_type": "qwen2_5_omni"}
    (whole / "config.json").write_text(json.dumps(outer | {"thinker_config": config.to_dict()}))
    pixels = {
        "image_mean": [0.48145466, 0.4578275, 0.40821073],
        "image_std": [0.26862954, 0.26130258, 0.27577711],
    }
    (whole / "preprocessor_config.json").write_text(json.dumps(pixels))
    with torch.inference_mode():
        _WithPinVocabulary(whole, kind, folder / "model.gguf").write()
        Qwen25OmniModel(whole, kind, folder / "mmproj.gguf").write()


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
