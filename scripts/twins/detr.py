"""A small DETR with seeded weights, laid out as the published one and converted as that is."""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save_file
from transformers import DetrConfig, DetrForObjectDetection, ResNetConfig

from tide_edge.hub.convert_detr import SOURCE_FILES, write_detr
from tide_edge.hub.store import DetectorFiles
from tide_edge.units import Floats

_BACKBONE = "model.backbone.conv_encoder.model."
_WIDTH, _WIDE, _QUERIES, _BLOCKS = 64, 128, 10, 2
_STEM, _STAGES, _DEPTHS = 32, [128, 128, 256, 256], [1, 2, 1, 1]
_LABELS = ["N/A", "person", "car", *(f"thing {number}" for number in range(12))]


def reference(source: Path) -> Any:
    """Load a DETR in transformers, with its own ResNet in place of timm's, which is the same."""
    given = json.loads((source / "config.json").read_text("utf-8"))
    backbone = ResNetConfig(**given.pop("resnet", {}), out_features=["stage4"])
    given = {key: one for key, one in given.items() if "backbone" not in key}
    names = {r"model\.conv1": "model.embedder.embedder.convolution"}
    names[r"model\.bn1"] = "model.embedder.embedder.normalization"
    parts = {"downsample.0": "shortcut.convolution", "downsample.1": "shortcut.normalization"}
    for index in range(3):
        parts[f"conv{index + 1}"] = f"layer.{index}.convolution"
        parts[f"bn{index + 1}"] = f"layer.{index}.normalization"
    for stage, depth in enumerate(backbone.depths):
        for block, (old, new) in (
            (block, part) for block in range(depth) for part in parts.items()
        ):
            names[f"layer{stage + 1}.{block}.{old}"] = (
                f"encoder.stages.{stage}.layers.{block}.{new}"
            )
    model, report = DetrForObjectDetection.from_pretrained(
        source,
        config=DetrConfig(**given, backbone_config=backbone),
        key_mapping=names,
        output_loading_info=True,
    )
    assert not report["missing_keys"], report["missing_keys"]
    return model.eval()


class _Tensors(dict[str, Floats]):
    def __init__(self) -> None:
        self.random = np.random.default_rng(0)

    def draw(self, name: str, shape: tuple[int, ...], spread: float, mean: float = 0.0) -> None:
        self[name] = self.random.normal(mean, spread, shape).astype(np.float32)

    def linear(self, name: str, *shape: int) -> None:
        self.draw(f"{name}.weight", shape, float(np.prod(shape[1:])) ** -0.5)
        self.draw(f"{name}.bias", shape[:1], 0.1)

    def norm(self, name: str, width: int = _WIDTH) -> None:
        self.draw(f"{name}.weight", (width,), 0.1, 1.0)
        self.draw(f"{name}.bias", (width,), 0.1)

    def convolution(self, name: str, norm: str, rows: int, channels: int, side: int) -> None:
        shape = (rows, channels, side, side)
        self.draw(f"{_BACKBONE}{name}.weight", shape, (channels * side**2) ** -0.5)
        self.norm(_BACKBONE + norm, rows)
        self.draw(f"{_BACKBONE}{norm}.running_mean", (rows,), 0.1)
        self.draw(f"{_BACKBONE}{norm}.running_var", (rows,), 0.1, 0.7)


def _seeded() -> dict[str, Floats]:
    tensors, channels = _Tensors(), _STEM
    tensors.convolution("conv1", "bn1", _STEM, 3, 7)
    for stage, (width, depth) in enumerate(zip(_STAGES, _DEPTHS, strict=True)):
        first = f"layer{stage + 1}.0.downsample"
        tensors.convolution(f"{first}.0", f"{first}.1", width, channels, 1)
        for name in (f"layer{stage + 1}.{block}" for block in range(depth)):
            shapes = [
                (width // 4, channels, 1),
                (width // 4, width // 4, 3),
                (width, width // 4, 1),
            ]
            for index, shape in enumerate(shapes, 1):
                tensors.convolution(f"{name}.conv{index}", f"{name}.bn{index}", *shape)
            channels = width
    tensors.linear("model.input_projection", _WIDTH, channels, 1, 1)
    tensors.draw("model.query_position_embeddings.weight", (_QUERIES, _WIDTH), 1.0)
    for half, attentions in {"encoder": ["self"], "decoder": ["self", "encoder"]}.items():
        for name in (f"model.{half}.layers.{block}" for block in range(_BLOCKS)):
            for attention in (f"{name}.{kind}_attn" for kind in attentions):
                for part in ("q", "k", "v", "out"):
                    tensors.linear(f"{attention}.{part}_proj", _WIDTH, _WIDTH)
                # Or the first layers would make all positions and queries alike.
                tensors[f"{attention}.out_proj.weight"] /= 3
                tensors[f"{attention}.q_proj.weight"] *= 2
                tensors.norm(f"{attention}_layer_norm")
            tensors.linear(f"{name}.fc1", _WIDE, _WIDTH)
            tensors.linear(f"{name}.fc2", _WIDTH, _WIDE)
            tensors.norm(f"{name}.final_layer_norm")
    tensors.norm("model.decoder.layernorm")
    tensors.linear("class_labels_classifier", len(_LABELS) + 1, _WIDTH)
    tensors["class_labels_classifier.bias"][-1] = 30  # so that it never finds anything
    for index, rows in enumerate((_WIDTH, _WIDTH, 4)):
        tensors.linear(f"bbox_predictor.layers.{index}", rows, _WIDTH)
    return dict(tensors)


def build(folder: Path) -> None:
    source = folder / "source"
    config: dict[str, Any] = {"d_model": _WIDTH, "num_queries": _QUERIES}
    config["id2label"] = dict(enumerate(_LABELS))
    config["resnet"] = {"embedding_size": _STEM, "hidden_sizes": _STAGES, "depths": _DEPTHS}
    for half in ("encoder", "decoder"):
        config |= {f"{half}_layers": _BLOCKS, f"{half}_ffn_dim": _WIDE}
        config[f"{half}_attention_heads"] = 2
    (source / "config.json").write_text(json.dumps(config), "utf-8")
    save_file(_seeded(), source / "model.safetensors", {"format": "pt"})
    write_detr({name: source / name for name in SOURCE_FILES}, DetectorFiles.inside(folder), "Q8_0")


if __name__ == "__main__":
    build(Path(sys.argv[1]))
