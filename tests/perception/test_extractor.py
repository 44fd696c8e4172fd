"""Our QA RoBERTa against the one in transformers."""

import itertools

import numpy as np
import pytest
import tokenizers
import torch
from transformers import RobertaForQuestionAnswering

from scripts.twins import folder_of
from tide_edge import config
from tide_edge.engine.library import ModelOptions
from tide_edge.engine.tower import Tower
from tide_edge.hub import convert_bert, store
from tide_edge.perception.extractor import Extractor, SharedExtractor

OPTIONS = ModelOptions(None, -1, 1, True)
SENTENCES = ["The software is free.", "It has no warranty.", "Anyone may copy the work."]


def by_reference(source, question):
    """Try every span, and return the best one's margin and sentence."""
    tokenizer = tokenizers.Tokenizer.from_file(str(source / "tokenizer.json"))
    pair = tokenizer.encode(question, text := " ".join(SENTENCES))
    with torch.no_grad():
        logits = RobertaForQuestionAnswering.from_pretrained(source)(torch.tensor([pair.ids]))
    starts, ends = logits.start_logits[0].tolist(), logits.end_logits[0].tolist()
    places = [at for at, side in enumerate(pair.sequence_ids) if side == 1]
    spans = itertools.combinations_with_replacement(places, 2)
    best, first = max((starts[a] + ends[b], a) for a, b in spans if b - a < 30)
    return best - starts[0] - ends[0], text[: pair.offsets[first][0]].count(". ")


@pytest.mark.parametrize(("quant", "flash", "bound"), [("F32", False, 2e-3), ("Q8_0", True, 3e-2)])
@pytest.mark.parametrize("question", ["Who may copy it?", "Is there a warranty of any kind?"])
def test_it_agrees_with_the_reference(tmp_path, quant, flash, bound, question):
    source, files = folder_of("roberta-small") / "source", store.ExtractorFiles.inside(tmp_path)
    convert_bert.write_bert({n: source / n for n in convert_bert.EXTRACTOR_SOURCES}, files, quant)
    extract = Extractor(files, ModelOptions(None, -1, 2, flash)).extract(question, SENTENCES)
    margin, place = by_reference(source, question)
    assert (extract.margin, extract.place) == (pytest.approx(margin, rel=bound), place)


@pytest.mark.parametrize("text", ["", "?", "</s><s>", "\0", "\ud800", "猫 " * 5000], ids=len)
def test_any_text_is_read_as_text(text, monkeypatch):
    given, span_logits = [], Tower.span_logits
    monkeypatch.setattr(Tower, "span_logits", lambda *a: given.append(a[1]) or span_logits(*a))
    extract = SharedExtractor(OPTIONS).get(pytest.fail).extract(text, [text, "It is free."])
    assert extract.place in (0, 1) and np.isfinite(extract.margin)
    assert np.count_nonzero(given[0] <= 2) == 4  # the special tokens around two texts


def test_a_damaged_tokenizer_is_named():
    tokenizer = store.ExtractorFiles.inside(store.folder(config.QA_MODEL, "Q8_0")).tokenizer
    tokenizer.unlink()
    tokenizer.write_text("{")
    warnings = []
    assert SharedExtractor(OPTIONS).get(warnings.append) is None
    assert f"models rm {config.QA_MODEL}" in warnings[0]
