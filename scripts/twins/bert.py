"""A small sentence BERT with seeded weights, written by our own converter."""

import sys
from pathlib import Path

import sentencepiece
import torch
from transformers import BertConfig, BertModel

from scripts import pin
from scripts.twins.parts import seed_weights
from tide_edge.hub.convert_bert import SENTENCE_SOURCES, write_bert
from tide_edge.hub.store import SentenceFiles

_PIECES = 300


def build(folder: Path) -> None:
    source = folder / "source"
    torch.manual_seed(0)
    config = BertConfig(
        vocab_size=_PIECES + 2,
        hidden_size=64,
        intermediate_size=128,
        num_attention_heads=2,
        num_hidden_layers=2,
    )
    seed_weights(BertModel(config)).save_pretrained(source)
    text, prefix = pin.ROOT / "LICENSE", source / "sentencepiece.bpe"
    sentencepiece.SentencePieceTrainer.train(
        input=text, model_prefix=prefix, model_type="bpe", vocab_size=_PIECES, minloglevel=2
    )
    write_bert(
        {name: source / name for name in SENTENCE_SOURCES}, SentenceFiles.inside(folder), "Q8_0"
    )


if __name__ == "__main__":
    build(Path(sys.argv[1]))
