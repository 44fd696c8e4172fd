"""Our sentence BERT against the one in transformers."""

import numpy as np
import pytest
import sentencepiece
import torch
from transformers import BertModel

from scripts.twins import folder_of
from tests.footage import relative_error
from tide_edge import Session, config
from tide_edge.engine.library import ModelOptions
from tide_edge.errors import DownloadError
from tide_edge.hub import convert_bert, store
from tide_edge.perception.meanings import Meanings, SharedMeanings

OPTIONS = ModelOptions(None, -1, 1, True)


@pytest.mark.parametrize(("quant", "flash", "bound"), [("F32", False, 2e-3), ("Q8_0", True, 3e-2)])
@pytest.mark.parametrize("text", ["the", "The software is provided as is, without any warranty."])
def test_it_agrees_with_the_reference(tmp_path, quant, flash, bound, text):
    source, files = folder_of("bert-small") / "source", store.SentenceFiles.inside(tmp_path)
    convert_bert.write_bert({n: source / n for n in convert_bert.SENTENCE_SOURCES}, files, quant)
    meanings = Meanings(files, ModelOptions(None, -1, 2, flash))
    pieces = sentencepiece.SentencePieceProcessor(str(files.tokenizer)).encode(text)
    with torch.no_grad():
        tokens = torch.tensor([[0, *(piece + 1 if piece else 3 for piece in pieces), 2]])
        wanted = BertModel.from_pretrained(source)(tokens).last_hidden_state[0].mean(0).numpy()
    wanted /= np.linalg.norm(wanted)
    assert relative_error(meanings.of(text), wanted) < bound
    assert relative_error(meanings.of("Permission to copy it"), wanted) > 3 * bound


@pytest.mark.parametrize("text", ["", "?", "</s>", "\0", "\ud800", "猫 " * 5000])
def test_any_text_has_a_vector(text):
    assert np.linalg.norm(SharedMeanings(OPTIONS).get(pytest.fail).of(text)) == pytest.approx(1)


def test_words_from_before_the_model_was_there_are_found_and_catch_up(smol, monkeypatch):
    def offline(*_):
        raise DownloadError("offline")

    def count():
        return session.archive.database.value("SELECT count(*) FROM word_vectors")

    shared = SharedMeanings(OPTIONS)
    monkeypatch.setattr(smol, "meanings", shared)
    with Session(smol) as session:
        with monkeypatch.context() as patch:
            patch.setattr(shared, "_open", offline)
            store.remove(config.SENTENCE_MODEL)
            for second in range(6):
                session.push(text=f"Sentence{second} is here.", time=second)
            assert count() == 0 and session.search("sentence2")[0].t0 == 2
            assert "spelling alone" in session.push(time=7, text="More.")[0].message
        shared._loaded = Meanings(store.SentenceFiles.inside(folder_of("bert-small")), OPTIONS)
        for second in (8, 9):
            session.push(text="Still more.", time=second)
        assert count() == 9
