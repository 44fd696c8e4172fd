"""A small SigLIP with seeded weights, written by our own converter."""

import sys
from pathlib import Path

import sentencepiece
import torch
from transformers import SiglipConfig, SiglipModel

from scripts import pin
from scripts.twins.parts import seed_weights
from tide_edge.hub.convert_siglip import SOURCE_FILES, write_siglip
from tide_edge.hub.store import IndexFiles

_VOCABULARY = 200
_SHAPE = {
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_attention_heads": 2,
    "num_hidden_layers": 2,
}


def build(folder: Path) -> None:
    source = folder / "source"
    torch.manual_seed(0)
    config = SiglipConfig(
        text_config=_SHAPE | {"vocab_size": _VOCABULARY, "bos_token_id": 1, "eos_token_id": 1},
        vision_config=_SHAPE | {"image_size": 64, "patch_size": 16},
    )
    seed_weights(SiglipModel(config)).save_pretrained(source)
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter((pin.ROOT / "LICENSE").read_text().lower().splitlines()),
        model_prefix=source / "spiece",
        model_type="bpe",
        vocab_size=_VOCABULARY,
        pad_id=0,
        eos_id=1,
        unk_id=2,
        bos_id=-1,
        minloglevel=2,
    )
    write_siglip({name: source / name for name in SOURCE_FILES}, IndexFiles.inside(folder), "Q8_0")


if __name__ == "__main__":
    build(Path(sys.argv[1]))
