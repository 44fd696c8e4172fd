"""Checks that another build of tide-edge computes what this one does.

    python -m scripts.agree qemu-aarch64 -cpu cortex-a72 path/to/python

The arguments are a command that starts a Python in which the other build is installed. Both builds
stream one video, with evictions, through test models with random weights, and are asked a question.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from tide_edge import Model, Session
from tide_edge.engine import system
from tide_edge.sources.demo_video import field, write_video

_SECONDS = 8
# Bounds on the logits' relative error. Each build rounds the cache and the activations in its own
# way: to F16 for a model in F32, and to 8 bits for one in Q8_0, which random weights then amplify.
_CASES = (
    ("smolvlm2-small", "F32", 0.005),
    ("smolvlm2-small", "Q8_0", 0.06),
    ("qwen3.5-small", "F32", 0.005),
)


def watch(model: str, projector: str, video: str) -> dict[str, Any]:
    """`fifo` evicts by age alone, so that rounding cannot change what is kept."""
    with Model(model, mmproj=projector, threads=2, image_tokens=12) as loaded:
        session = Session(loaded, budget=120, policy="fifo", max_tokens=4, archive=False)
        evictions = sum(event.event == "evict" for event in session.stream(video))
        return {
            "evictions": evictions,
            "tokens": session.ask("What happened?").tokens,
            "logits": session.logits("What happened?").tolist(),
        }


def compare(python: list[str], folder: Path) -> None:
    from scripts.twins import files_of  # the other build runs this file outside the checkout

    # Lossless, because FFmpeg rounds its conversion from YUV differently on each architecture.
    video = folder / "video.mov"
    write_video(video, (field(n / 4) for n in range(2 * _SECONDS)), 2, lossless=True)
    for name, quant, bound in _CASES:
        model, projector = files_of(name)
        if quant != "F32":
            system.quantize(model, model := folder / f"{quant}.gguf", quant)
        files = [str(model), str(projector), str(video)]
        done = subprocess.run(
            [*python, __file__, "--watch", *files], stdout=subprocess.PIPE, cwd=folder, check=True
        )
        ours, theirs = watch(*files), json.loads(done.stdout)
        wanted, got = np.array(ours["logits"]), np.array(theirs["logits"])
        error = np.linalg.norm(got - wanted) / np.linalg.norm(wanted)
        verdict = f"{name} in {quant}: {theirs['evictions']} evictions, logits within {error:.2%}"
        if not (
            theirs["evictions"] == ours["evictions"] > 0 and theirs["tokens"] and error < bound
        ):
            sys.exit(f"FAILED: {verdict}; wanted {ours['evictions']} and {bound:.1%}")
        print(f"ok: {verdict}", flush=True)


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    if sys.argv[1] == "--watch":
        print(json.dumps(watch(*sys.argv[2:])))
        return
    with tempfile.TemporaryDirectory() as folder:
        compare(sys.argv[1:], Path(folder))


if __name__ == "__main__":
    main()
