"""Our SigLIP against the one in transformers."""

import numpy as np
import pytest
import sentencepiece
import torch
from transformers import SiglipModel

from scripts.twins import folder_of
from tests.footage import noise, relative_error
from tide_edge import config
from tide_edge.engine.library import ModelOptions
from tide_edge.hub import convert_siglip, store
from tide_edge.hub.store import IndexFiles
from tide_edge.perception.embedder import Index, SharedIndex

OPTIONS = ModelOptions(None, -1, 1, True)


@pytest.mark.parametrize(("quant", "flash", "bound"), [("F32", False, 2e-3), ("Q8_0", True, 3e-2)])
def test_both_towers_agree_with_the_reference(tmp_path, quant, flash, bound):
    source, files = folder_of("siglip-small") / "source", IndexFiles.inside(tmp_path)
    convert_siglip.write_siglip({n: source / n for n in convert_siglip.SOURCE_FILES}, files, quant)
    index = Index(files, ModelOptions(None, -1, 2, flash))
    pixels = noise(1, 64, 64)
    tokens = sentencepiece.SentencePieceProcessor(str(files.tokenizer)).encode("the free software")
    with torch.no_grad():
        wanted = SiglipModel.from_pretrained(source)(
            pixel_values=torch.tensor(pixels / 127.5 - 1).float().permute(2, 0, 1)[None],
            input_ids=torch.tensor([tokens + [1] * (64 - len(tokens))]),
        )
    assert relative_error(index.of_picture(pixels), wanted.image_embeds[0].numpy()) < bound
    assert (
        relative_error(index.of_text("The  free-software!"), wanted.text_embeds[0].numpy()) < bound
    )
    assert relative_error(index.of_picture(noise(2)), wanted.image_embeds[0].numpy()) > 3 * bound


@pytest.mark.parametrize("text", ["", "?", "</s>", "\0", "\ud800", "猫" * 5000])
def test_any_text_has_a_vector(text):
    assert np.linalg.norm(SharedIndex(OPTIONS).get(pytest.fail).of_text(text)) == pytest.approx(1)


def test_kept_vectors_are_read_back_without_ast_which_threads_cannot_share(monkeypatch):
    texts = ("a cat", "a dog", "a van")
    wanted = SharedIndex(OPTIONS).get(pytest.fail).of_texts(texts)
    (kept,) = store.folder(config.INDEX_MODEL, "Q8_0").glob("texts-*")
    index = SharedIndex(OPTIONS).get(pytest.fail)
    with monkeypatch.context() as patch:
        patch.delattr("ast.parse")
        patch.delattr(Index, "_of_text")
        found = index.of_texts(texts)
    assert np.array_equal(found, wanted)
    kept.write_bytes(kept.read_bytes()[:-5])
    assert np.array_equal(SharedIndex(OPTIONS).get(pytest.fail).of_texts(texts), wanted)


@pytest.mark.parametrize("name", ["picture.gguf", "text.gguf", "spiece.model"])
@pytest.mark.parametrize("share", [0, 0.001, 0.5])
def test_a_file_that_is_cut_short_is_a_warning_with_the_fix(name, share):
    path, warnings = store.folder(config.INDEX_MODEL, "Q8_0") / name, []
    whole = path.read_bytes()
    path.unlink()
    path.write_bytes(whole[: int(share * len(whole))])
    assert SharedIndex(OPTIONS).get(warnings.append) is None
    assert "models rm siglip-base" in warnings[0]
