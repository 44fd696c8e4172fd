"""What the twins of Qwen's kind share: seeded weights, and a vocabulary from the pin."""

from collections.abc import Mapping
from typing import Any

import gguf
import torch

from scripts import pin

CONTROL, USER_DEFINED = gguf.TokenType.CONTROL, gguf.TokenType.USER_DEFINED


def add_vocabulary(
    writer: Any, name: str, size: int, special: Mapping[str, int], template: str
) -> None:
    """Take what fits of the pin's test vocabulary. The first special token ends a turn."""
    models = pin.clean() / "models"
    fields = gguf.GGUFReader(models / f"ggml-vocab-{name}.gguf").fields
    words = fields["tokenizer.ggml.tokens"].contents()
    words = words[: min(words.index("<|endoftext|>"), size - len(special))]
    unused = size - len(words) - len(special)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(name)
    writer.add_token_list([*words, *special, *(f"[PAD{i}]" for i in range(unused))])
    kinds = [gguf.TokenType.NORMAL] * len(words) + list(special.values())
    writer.add_token_types(kinds + [gguf.TokenType.UNUSED] * unused)
    writer.add_token_merges(fields["tokenizer.ggml.merges"].contents()[: len(words) - 256])
    writer.add_eos_token_id(len(words))
    writer.add_chat_template((models / "templates" / f"{template}.jinja").read_text())


def seed_weights(model: Any) -> Any:
    for name, weight in model.named_parameters():
        if name.endswith("A_log"):
            # transformers' own start forgets almost at once, which would hide a lost state.
            weight.data.uniform_(-7.0, -5.0)
        elif name.endswith("dt_bias"):
            weight.data.zero_()
        elif weight.ndim == 1:
            weight.data += 0.05 * torch.randn_like(weight)
        else:
            # Unit gain, so that every layer, and every position, matters to the logits.
            weight.data.normal_(0, weight[0].numel() ** -0.5)
    return model
