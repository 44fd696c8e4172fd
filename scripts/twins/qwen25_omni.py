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

_WIDTH, _VOCABULARY = 256, 4096
_MARKERS = "im_end im_start vision_bos vision_eos audio_bos audio_eos VIDEO AUDIO IMAGE"
_TOKENS = {name: _VOCABULARY - 9 + index for index, name in enumerate(_MARKERS.split())}
_TEXT = {
    "vocab_size": _VOCABULARY,
    "hidden_size": _WIDTH,
    "intermediate_size": _WIDTH,
    "num_hidden_layers": 3,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "rope_parameters": {"rope_type": "default", "rope_theta": 1e6, "mrope_section": [16, 24, 24]},
}
_VISION = {
    "depth": 2,
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_heads": 2,
    "out_hidden_size": _WIDTH,
    "fullatt_block_indexes": [1],
}
_AUDIO = {
    "d_model": 64,
    "encoder_layers": 2,
    "encoder_attention_heads": 2,
    "encoder_ffn_dim": 128,
    "output_dim": _WIDTH,
}


class _WithPinVocabulary(Qwen2VLModel):  # type: ignore[misc]
    model_arch = gguf.MODEL_ARCH.QWEN2VL

    def set_vocab(self) -> None:
        special = {f"<|{name}|>": CONTROL for name in _TOKENS}
        add_vocabulary(self.gguf_writer, "qwen2", _VOCABULARY, special, "Qwen-Qwen2.5-7B-Instruct")


def main(folder: Path) -> None:
    torch.manual_seed(0)
    config = Qwen2_5OmniThinkerConfig(
        text_config=_TEXT,
        vision_config=_VISION,
        audio_config=_AUDIO,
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
        _WithPinVocabulary(whole, gguf.LlamaFileType.ALL_F32, folder / "model.gguf").write()
        Qwen25OmniModel(whole, gguf.LlamaFileType.ALL_F32, folder / "mmproj.gguf").write()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
