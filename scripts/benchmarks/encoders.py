"""Times the default model's vision encoder in tide-edge, OpenVINO, ONNX Runtime and PyTorch.

All run in turns in one process, with the same number of threads, on frames spread over VIDEO. A
row's error is its distance from PyTorch's output in F32, as a share of that output's length. The
rivals come from `pip install ".[rivals]"`. Forms that the processor would emulate are left out.
"""

import argparse
import copy
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch

from scripts.benchmarks import reference
from tide_edge import Model, Source
from tide_edge.engine import system
from tide_edge.sources.frames import Frame, resize
from tide_edge.support.times import Stopwatch
from tide_edge.units import Pixels

Encoder = Callable[[Pixels], Any]  # from one frame, with a leading axis of 1
Rows = Iterator[tuple[str, Encoder]]

MOST_ERROR = 0.03
_SIDE = 512
_REST = 0.3  # seconds for the last program's threads to stop spinning


class Plain(torch.nn.Module):  # type: ignore[misc]
    """The encoder for one whole tile, without the masks that would slow an exported copy."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.vision, self.connector = model.model.vision_model, model.model.connector

    def forward(self, pixels: Any) -> Any:
        embeddings = self.vision.embeddings
        x = embeddings.patch_embedding(pixels).flatten(2).transpose(1, 2)
        x = self.vision.encoder(x + embeddings.position_embedding.weight).last_hidden_state
        return self.connector(self.vision.post_layernorm(x))


def _input(frame: Pixels) -> Any:
    return reference.normalised(frame).contiguous().numpy()


def pytorch(plain: Plain, has_bf16: bool) -> Rows:
    def encoder(module: Any, kind: Any = torch.float32) -> Encoder:
        return lambda frame: module(torch.from_numpy(_input(frame)).to(kind)).float().numpy()

    yield "PyTorch, F32", encoder(plain)
    yield "PyTorch, int8", encoder(torch.ao.quantization.quantize_dynamic(plain, {torch.nn.Linear}))
    if has_bf16:
        yield "PyTorch, bfloat16", encoder(copy.deepcopy(plain).bfloat16(), torch.bfloat16)


def onnx_runtime(exported: Path, threads: int) -> Rows:
    import onnxruntime
    from onnxruntime.quantization import quantize_dynamic
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    def encoder(path: Path) -> Encoder:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        return lambda frame: session.run(None, {"pixels": _input(frame)})[0]

    onnxruntime.disable_telemetry_events()
    yield "ONNX Runtime, F32", encoder(exported)
    plain, blocks = exported.with_stem("plain"), exported.with_stem("blocks")
    quantize_dynamic(exported, plain, op_types_to_quantize=["MatMul"], per_channel=True)
    yield "ONNX Runtime, int8", encoder(plain)
    quantizer = MatMulNBitsQuantizer(
        str(exported), bits=8, block_size=32, is_symmetric=True, accuracy_level=4
    )
    quantizer.process()
    quantizer.model.save_model_to_file(str(blocks))
    yield "ONNX Runtime, int8 in blocks of 32", encoder(blocks)


def openvino(core: Any, exported: Path, threads: int, has_bf16: bool, frames: Pixels) -> Rows:
    import nncf

    def encoder(model: Any, precision: str) -> Encoder:
        options = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": precision}
        compiled = core.compile_model(model, "CPU", options | {"ENABLE_CPU_PINNING": False})
        return lambda frame: compiled(_input(frame))[0]

    yield "OpenVINO, F32", encoder(core.read_model(exported), "f32")
    if has_bf16:
        yield "OpenVINO, bfloat16", encoder(core.read_model(exported), "bf16")
    compressed = nncf.compress_weights(core.read_model(exported))
    yield "OpenVINO, int8 weights", encoder(compressed, "f32")
    smoothed = nncf.quantize(  # calibrated on the very frames that it is judged on
        core.read_model(exported),
        nncf.Dataset([_input(frame) for frame in frames]),
        model_type=nncf.ModelType.TRANSFORMER,
        subset_size=len(frames),
    )
    yield "OpenVINO, int8 with SmoothQuant", encoder(smoothed, "bf16" if has_bf16 else "f32")


def ours(model: Model) -> Rows:
    def encoder(own_kernels: bool) -> Encoder:
        def encode(frame: Pixels) -> Any:
            system.use_own_kernels(own_kernels)
            return model.encode(frame)

        return encode

    yield "tide-edge, Q8_0", encoder(True)
    yield "llama.cpp's kernels, Q8_0", encoder(False)


def frames_of(video: Path, count: int) -> Pixels:
    items = Source(video, audio=False, subtitles=False).read(1, 0, 600)
    frames = [resize(item.pixels, _SIDE, _SIDE) for item in items if isinstance(item, Frame)]
    return np.stack(frames)[np.linspace(0, len(frames) - 1, count, dtype=int), None]


def all_encoders(frames: Pixels, folder: Path) -> dict[str, Encoder]:
    os.environ["NNCF_CI"] = "1"  # so that it sends no telemetry
    from openvino import Core

    threads, core, exported = system.default_threads(), Core(), folder / "encoder.onnx"
    has_bf16 = "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    torch.set_num_threads(threads)
    plain, example = Plain(reference.load()).eval(), torch.from_numpy(_input(frames[0]))
    torch.onnx.export(plain, (example,), exported, input_names=["pixels"], dynamo=False)
    return dict(
        [
            *ours(Model(device="none")),
            *pytorch(plain, has_bf16),
            *onnx_runtime(exported, threads),
            *openvino(core, exported, threads, has_bf16, frames),
        ]
    )


def print_table(video: Path, count: int = 6) -> None:
    frames = frames_of(video, count)
    with tempfile.TemporaryDirectory() as folder, torch.no_grad():
        encoders = all_encoders(frames, Path(folder))
        times: dict[str, list[float]] = {name: [] for name in encoders}
        errors: dict[str, list[float]] = {name: [] for name in encoders}
        for encode in encoders.values():
            encode(frames[0])
        for frame in frames:
            wanted = encoders["PyTorch, F32"](frame)
            for name, encode in encoders.items():
                time.sleep(_REST)
                stopwatch = Stopwatch()
                got = encode(frame)
                times[name].append(stopwatch.total_ms())
                errors[name].append(float(np.linalg.norm(got - wanted) / np.linalg.norm(wanted)))

    medians = {name: float(np.median(laps)) for name, laps in times.items()}
    own, _, *rivals = encoders
    print("| Encoder | ms | Time against ours | Error: mean | most |\n|---|---|---|---|---|")
    for name, ms in medians.items():
        error = f"{np.mean(errors[name]):.1%} | {max(errors[name]):.1%}"
        print(f"| {name} | {ms:,.0f} | {ms / medians[own]:.2f}x | {error} |")
    exact = [name for name in rivals if np.mean(errors[name]) < MOST_ERROR]
    best = min(exact, key=medians.__getitem__)
    print(f"\nThe fastest rival with less than {MOST_ERROR:.0%} of error: {best}.", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("video", type=Path)
    parser.add_argument("--frames", type=int, default=6)
    options = parser.parse_args()
    print_table(options.video, options.frames)


if __name__ == "__main__":
    main()
