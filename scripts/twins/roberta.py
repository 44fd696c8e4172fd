"""A small QA RoBERTa with seeded weights, written by our own converter."""

import sys
from pathlib import Path

import tokenizers
import torch
from transformers import RobertaConfig, RobertaForQuestionAnswering

from scripts import pin
from scripts.twins.parts import seed_weights
from tide_edge.hub.convert_bert import EXTRACTOR_SOURCES, write_bert
from tide_edge.hub.store import ExtractorFiles

_TOKENS = 400


def build(folder: Path) -> None:
    source = folder / "source"
    torch.manual_seed(0)
    config = RobertaConfig(
        vocab_size=_TOKENS,
        hidden_size=64,
        intermediate_size=128,
        num_attention_heads=2,
        num_hidden_layers=2,
        layer_norm_eps=1e-5,
    )
    seed_weights(RobertaForQuestionAnswering(config)).save_pretrained(source)
    tokenizer = tokenizers.ByteLevelBPETokenizer()
    special = ["<s>", "<pad>", "</s>"]
    tokenizer.train(str(pin.ROOT / "LICENSE"), _TOKENS, special_tokens=special, show_progress=False)
    tokenizer.post_processor = tokenizers.processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    tokenizer.save(str(source / "tokenizer.json"))
    sources = {name: source / name for name in EXTRACTOR_SOURCES}
    write_bert(sources, ExtractorFiles.inside(folder), "Q8_0")


if __name__ == "__main__":
    build(Path(sys.argv[1]))
