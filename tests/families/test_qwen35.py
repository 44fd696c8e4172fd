"""The Qwen3.5 test model against transformers, from pixels to logits."""

import numpy as np
import pytest
import torch
from transformers import DynamicCache, Qwen3_5ForConditionalGeneration
from transformers.models.qwen3_5.modeling_qwen3_5 import apply_rotary_pos_emb

from scripts.twins import folder_of
from tests.conftest import load_test_model
from tests.footage import named, noise, relative_error
from tide_edge import Session
from tide_edge.engine.vocabulary import Markup
from tide_edge.units import Kind

# llama.cpp's encoder rounds pixels, keys, values and GELU to F16, and the seeded layers amplify
# that. Given the same embeddings, both sides compute in F32 and must agree far more closely.
FROM_PIXELS, FROM_EMBEDDINGS = 2e-2, 2e-4
ROWS, COLUMNS = 3, 4


class Reference:
    """transformers' model, with a cache that can drop and re-rotate cells."""

    def __init__(self, vocabulary):
        self.model = Qwen3_5ForConditionalGeneration.from_pretrained(
            folder_of("qwen3.5-small") / "source"
        )
        self.text = self.model.model.language_model
        self.cache = DynamicCache(config=self.text.config)
        self.vocabulary = vocabulary
        self.cells = []  # of each live cell: its image's number or None, and its row and column
        self.images = 0

    def positions(self):
        """Walk the cells as Qwen's processor walks a prompt."""
        rows, free, image, base = [], 0, None, 0
        for owner, row, column in self.cells:
            if owner is None or owner != image:
                base = free
            image, free = owner, max(free, base + max(row, column) + 1)
            rows.append((base, base + row, base + column))
        return torch.tensor(rows).T[:, None]

    def words(self, text):
        tokens = torch.tensor(self.vocabulary.tokenize(Markup(text)))
        self.cells += [(None, 0, 0)] * len(tokens)
        return self.text.embed_tokens(tokens)

    def picture(self, frames, encode):
        pixels = torch.tensor(np.stack(frames)) / 127.5 - 1  # time, y, x, colour
        blocks = pixels.reshape(2, ROWS, 2, 16, COLUMNS, 2, 16, 3).permute(1, 4, 2, 5, 7, 0, 3, 6)
        grid = torch.tensor([[1, 2 * ROWS, 2 * COLUMNS]])
        seen = self.model.model.visual(blocks.reshape(4 * ROWS * COLUMNS, -1), grid_thw=grid)
        self.images += 1
        self.cells += [
            (self.images, row, column) for row in range(ROWS) for column in range(COLUMNS)
        ]
        return torch.tensor(encode(np.stack(frames))) if encode else seen.pooler_output

    def forward(self, *rows):
        inputs = torch.cat(rows)[None]
        positions = self.positions()[..., -inputs.shape[1] :]
        output = self.text(inputs_embeds=inputs, position_ids=positions, cache=self.cache)
        return self.model.lm_head(output.last_hidden_state[0, -1]).numpy()

    def keep(self, mask):
        old = self.positions()[..., mask]
        self.cells = [cell for cell, stays in zip(self.cells, mask, strict=True) if stays]
        cos, sin = self.text.rotary_emb(torch.zeros(1), self.positions() - old)
        for index in self.layers("full_attention"):
            layer = self.cache.layers[index]
            keys, layer.values = layer.keys[:, :, mask], layer.values[:, :, mask]
            layer.keys = apply_rotary_pos_emb(keys, keys, cos, sin)[0]

    def layers(self, kind):
        return [i for i, name in enumerate(self.text.config.layer_types) if name == kind]

    def states(self):
        """Return each state as [head, value, key]."""
        layers = self.layers("linear_attention")
        return [self.cache.get_recurrent_state(i, state_idx=0)[0].mT.numpy().copy() for i in layers]


def identities(session):
    cells = session.context.ledger.cells
    return list(
        zip(cells["unit"].tolist(), cells["span"].tolist(), cells["rank"].tolist(), strict=True)
    )


@pytest.mark.parametrize(
    ("policy", "options", "evictions", "cuts_images"),
    [
        ("full", {}, 0, False),
        ("tide", {"recent": 1}, 3, False),
        ("omnipick", {"recent": 1, "image": 5}, 3, True),
        ("window", {}, 3, True),
    ],
)
@pytest.mark.parametrize("tolerance", [FROM_PIXELS, FROM_EMBEDDINGS])
@torch.inference_mode()
def test_states_drift_and_logits_match(qwen, policy, options, evictions, cuts_images, tolerance):
    budget = 1000 if policy == "full" else 120
    session = Session(qwen, budget=budget, policy=policy, policy_options=options, cache_type="f32")
    reference = Reference(qwen.vocabulary)
    reference.forward(reference.words("<|im_start|>user\n"))
    prefix, saw_cut_image = len(reference.cells), False

    for second in range(10):
        frames, before = [noise(2 * second), noise(2 * second + 1)], identities(session)
        events = session.push(frames[0]) + session.push(frames[1])
        if named(events, "evict"):
            survivors = set(identities(session))
            reference.keep(torch.tensor([True] * prefix + [cell in survivors for cell in before]))
        old_states = reference.states()
        reference.forward(
            reference.words(f"<{second + 0.25:.1f} seconds><|vision_start|>"),
            reference.picture(frames, None if tolerance == FROM_PIXELS else qwen.encode),
            reference.words("<|vision_end|>"),
        )

        states = reference.states()
        for layer, state in enumerate(states):
            assert relative_error(session.context.kv.state(layer), state.ravel()) < tolerance
        drift = np.mean([relative_error(*pair) for pair in zip(states, old_states, strict=True)])
        assert named(events, "unit")[0].score == pytest.approx(min(drift, 1), rel=tolerance)
        ledger = session.context.ledger
        saw_cut_image |= any(ledger.units().count(ledger.cells["kind"] == Kind.IMAGE) % 12)

    asking = "Why?<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\n\n"
    assert (
        relative_error(session.logits("Why?"), reference.forward(reference.words(asking)))
        < tolerance
    )
    assert session.summary().evictions >= evictions
    assert saw_cut_image == cuts_images


def test_positions_are_those_of_qwens_own_rope_index(qwen):
    session = Session(qwen)
    for seed in range(6):
        session.push(noise(seed))
    ledger, reference = session.context.ledger, Reference(qwen.vocabulary)
    kinds = torch.tensor(
        [[0] * ledger.prefix + (2 * (ledger.cells["kind"] == Kind.IMAGE)).tolist()]
    )
    grid = torch.tensor([[3, 2 * ROWS, 2 * COLUMNS]])
    wanted, _ = reference.model.model.get_rope_index(kinds, kinds, video_grid_thw=grid)
    assert ledger.positions().tolist() == wanted[:, 0, ledger.prefix :].T.tolist()


def test_a_repeated_chunk_scores_well_below_a_new_one():
    model = load_test_model("qwen3.5-small", image_tokens=64)

    def last_score(seeds):
        session = Session(model, every_frame=True)
        events = [
            e for seed in seeds for _ in range(2) for e in session.push(noise(seed, 256, 256))
        ]
        return events[-1].score

    # The model writes at half strength, so a repeat still has half of the surprise to learn.
    assert last_score([*range(6), 5]) < 0.7 * last_score([*range(6), 20])
