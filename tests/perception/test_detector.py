"""Our DETR against the one in transformers."""

from pathlib import Path

import cv2
import huggingface_hub
import numpy as np
import pytest
import torch

from scripts.twins import folder_of
from scripts.twins.detr import reference
from tests.alarms import by_time
from tests.footage import named, noise, relative_error
from tide_edge import EngineError, Session, config
from tide_edge.alerts.rules import Alerts
from tide_edge.engine.detr import Detr
from tide_edge.engine.library import ModelOptions
from tide_edge.hub import catalogue, store
from tide_edge.hub.convert_detr import SOURCE_FILES, write_detr
from tide_edge.hub.store import DetectorFiles
from tide_edge.perception.objects import boxes
from tide_edge.perception.objects.detector import SharedDetector


def by_transformers(model, pixels):
    levels = (pixels / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    with torch.inference_mode():
        found = model(pixel_values=torch.tensor(levels, dtype=torch.float32).permute(2, 0, 1)[None])
    return found.logits[0].numpy(), found.pred_boxes[0].numpy()


@pytest.mark.parametrize(("quant", "bound"), [("F32", 2e-3), ("Q8_0", 3e-2)])
@pytest.mark.parametrize("is_flash", [True, False])
def test_the_network_matches_transformers(tmp_path, quant, bound, is_flash):
    source, files = folder_of("detr-small") / "source", DetectorFiles.inside(tmp_path)
    write_detr({name: source / name for name in SOURCE_FILES}, files, quant)
    ours, theirs = Detr(files.weights, ModelOptions(None, 0, 2, is_flash)), reference(source)
    for seed, shape in enumerate([(32, 32), (64, 160), (224, 96), (352, 448)]):
        grain = np.random.default_rng(seed).integers(0, 40, (*shape, 3), np.uint8)
        pixels = noise(seed, *shape) // 2 + grain
        (logits, places), (wanted, wanted_places) = (
            ours.run(pixels),
            by_transformers(theirs, pixels),
        )
        assert relative_error(logits[:, :-1], wanted[:, :-1]) < bound, shape
        assert relative_error(places - 0.5, wanted_places - 0.5) < bound, shape


@pytest.mark.parametrize("shape", [(33, 32), (0, 32), (32, 1376)])
def test_a_picture_of_the_wrong_size_is_refused(shape):
    network = Detr(folder_of("detr-small") / "detector.gguf", ModelOptions(None, 0, 1, True))
    with pytest.raises(EngineError, match="out of range"):
        network.run(np.zeros((*shape, 3), np.uint8))


@pytest.mark.parametrize("name", ["detector.gguf", "labels.txt"])
@pytest.mark.parametrize("damage", [lambda data: data[: len(data) // 2], lambda _: b"\xff" * 99])
def test_without_a_detector_alerts_are_judged_on_the_whole_picture(
    smol, monkeypatch, ungated, name, damage
):
    path = store.folder(config.OBJECT_DETECTOR, "Q8_0") / name
    data = path.read_bytes()
    path.unlink()
    path.write_bytes(damage(data))
    monkeypatch.setattr(Alerts, "confidences", by_time)
    monkeypatch.setattr(smol, "detector", SharedDetector(smol.weights.options))
    with Session(smol, alerts=["a person"]) as session:
        events = [event for second in range(4) for event in session.push(noise(second))]
    (warning,) = named(events, "warning")
    assert "objects cannot be followed" in warning.message and "models rm detr" in warning.message
    assert [(one.t, one.object) for one in named(events, "alert")] == [(2, None)]


@pytest.mark.real
def test_the_real_weights_find_what_transformers_finds(real, media):
    repository = catalogue.find(config.OBJECT_DETECTOR).safetensors
    source = huggingface_hub.snapshot_download(repository, allow_patterns=list(SOURCE_FILES))
    theirs, ours, overlaps = reference(Path(source)), real.detector.get(pytest.fail), []
    for path in sorted((media / "scenes").glob("*.jpg"))[:8]:
        pixels = cv2.resize(cv2.imread(str(path))[..., ::-1], (448, 320))
        (logits, shares), found = by_transformers(theirs, pixels), ours.detect(pixels)
        chances = torch.tensor(logits).softmax(-1).numpy()[:, :-1]
        wanted = boxes.around(shares[:, :2] * (448, 320), shares[:, 2:] * (448, 320))
        for query in np.flatnonzero(chances.max(axis=1) > 0.95):
            # A rounding error can hand an object to another query.
            alike = found.boxes[found.chances[:, chances[query].argmax()] > 0.7]
            overlaps.append(boxes.overlap(wanted[query], alike).max(initial=0))
    assert len(overlaps) > 15 and np.median(overlaps) > 0.97
    assert np.mean(np.greater(overlaps, 0.8)) >= 0.95
