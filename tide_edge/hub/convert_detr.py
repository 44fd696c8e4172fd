"""Converts DETR's safetensors to GGUF, without PyTorch. encoders/resnet.h explains the layout."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import gguf
import numpy as np
from safetensors.numpy import load_file

from tide_edge.hub.gguf_files import write_out
from tide_edge.hub.store import DetectorFiles
from tide_edge.units import Floats

SOURCE_FILES = ("config.json", "model.safetensors")

_BACKBONE = "model.backbone.conv_encoder.model."
_CONVOLUTIONS = {"conv1": "narrow", "conv2": "mix", "conv3": "widen", "downsample.0": "shortcut"}
_EPSILON = 1e-5  # of the batch norms
_STEM_SIDE, _STEM_VALUES = 9, 256
_RENAMED = {
    r"^model\.|layers\.": "",
    "self_attn_layer_norm": "own_norm",
    "encoder_attn_layer_norm": "cross_norm",
    "final_layer_norm": "mlp_norm",
    r"decoder\.layernorm": "last_norm",
    "self_attn": "own",
    "encoder_attn": "cross",
    "q_proj": "query",
    "k_proj": "key",
    "v_proj": "value",
    "out_proj": "out",
    "fc1": "up",
    "fc2": "down",
    "input_projection": "projection",
    r"query_position_embeddings\.weight": "queries",
    "class_labels_classifier": "classes",
    "bbox_predictor": "box",
}
_DELICATE = ("stem", "box", "classes")  # which are small, and whose errors nothing averages away


def write_detr(source: Mapping[str, Path], target: DetectorFiles, quant: str) -> None:
    config = json.loads(source["config.json"].read_text("utf-8"))
    tensors = load_file(source["model.safetensors"])
    writer = gguf.GGUFWriter(target.weights, "detr", use_temp_file=True)
    for name, tensor in (*_backbone(tensors), *_transformer(tensors)):
        is_matrix = name.endswith(".weight") and tensor.ndim == 2
        matrix_kind = "F16" if name.startswith(_DELICATE) else quant
        kind = gguf.GGMLQuantizationType[matrix_kind if is_matrix else "F32"]
        writer.add_tensor(name, gguf.quantize(tensor, kind), raw_dtype=kind)
    writer.add_uint32("detr.heads", config["encoder_attention_heads"])
    for half in ("encoder", "decoder"):
        writer.add_uint32(f"detr.{half}_blocks", config[f"{half}_layers"])
    write_out(writer)
    classes = range(len(tensors["class_labels_classifier.bias"]) - 1)
    labels = (config["id2label"].get(str(index), "N/A") for index in classes)
    target.labels.write_text("\n".join(labels), "utf-8")


def _backbone(tensors: Mapping[str, Floats]) -> Iterator[tuple[str, Floats]]:
    weight, bias = _folded(tensors, _BACKBONE + "conv1")
    fours = np.zeros((2, 2, len(weight), _STEM_SIDE, _STEM_SIDE, 3), np.float32)
    for y, x in np.ndindex(2, 2):
        fours[y, x, :, 2 * y : 2 * y + 7, 2 * x : 2 * x + 7] = weight
    rows = fours.reshape(4 * len(weight), -1)
    yield "stem.weight", np.pad(rows, ((0, 0), (0, _STEM_VALUES - rows.shape[1])))
    yield "stem.bias", np.tile(bias, 4)
    for key in tensors:
        if match := re.search(r"layer(\d)\.(\d+)\.(conv\d|downsample\.0)\.weight$", key):
            name = f"stage.{int(match[1]) - 1}.{match[2]}.{_CONVOLUTIONS[match[3]]}"
            weight, bias = _folded(tensors, key.removesuffix(".weight"))
            yield f"{name}.weight", weight.reshape(len(weight), -1)
            yield f"{name}.bias", bias


def _folded(tensors: Mapping[str, Floats], convolution: str) -> tuple[Floats, Floats]:
    """Return a convolution and its batch norm as one: [out, y, x, in], and a bias."""
    norm = re.sub(r"conv(\d)$", r"bn\1", convolution).replace("downsample.0", "downsample.1")
    gain = tensors[f"{norm}.weight"] / np.sqrt(tensors[f"{norm}.running_var"] + _EPSILON)
    weight = tensors[f"{convolution}.weight"].transpose(0, 2, 3, 1) * gain[:, None, None, None]
    return weight, tensors[f"{norm}.bias"] - gain * tensors[f"{norm}.running_mean"]


def _transformer(tensors: Mapping[str, Floats]) -> Iterator[tuple[str, Floats]]:
    for name, tensor in tensors.items():
        if not name.startswith(_BACKBONE):
            for old, new in _RENAMED.items():
                name = re.sub(old, new, name)
            yield name, tensor.reshape(len(tensor), -1) if tensor.ndim > 2 else tensor
