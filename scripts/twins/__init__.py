"""Test models ("twins"): real architectures with seeded random weights, for arithmetic and speed.

    python -m scripts.twins NAME

prints the folder that holds model.gguf and mmproj.gguf, building them on first use.
"""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import filelock

from scripts import pin

HOME = pin.ROOT / "build" / "twins"
BUILDERS = {
    "smolvlm2-small": ("smolvlm2",),
    "qwen3.5-small": ("qwen35", "small"),
    "qwen3.5-full": ("qwen35", "full"),
    "qwen3.5-9b-shallow": ("qwen35", "9b"),
    "qwen3.5-moe-small": ("qwen35", "moe"),
    "qwen3-vl-small": ("qwen3_vl",),
    "qwen2.5-vl-small": ("qwen25_vl",),
    "lfm2-vl-small": ("lfm2_vl",),
    "internvl-small": ("internvl",),
    "qwen2.5-omni-small": ("qwen25_omni", "small"),
    "qwen2.5-omni-3b-shallow": ("qwen25_omni", "3b"),
    "qwen2.5-omni-7b-shallow": ("qwen25_omni", "7b"),
    "minicpm-o-small": ("minicpm_o",),
    "siglip-small": ("siglip",),
    "bert-small": ("bert",),
    "roberta-small": ("roberta",),
    "detr-small": ("detr",),
}
_OURS = ("smolvlm2", "siglip", "bert", "roberta", "detr")  # written by our own converters


def folder_of(name: str) -> Path:
    """Return the test model's folder. Its `source` folder is what transformers loads."""
    module, *arguments = BUILDERS[name]
    recipe = b"".join(Path(__file__).with_name(f"{m}.py").read_bytes() for m in (module, "parts"))
    recipe += pin.LLAMA.sha256.encode()
    folder = HOME / f"{name}-{hashlib.sha256(recipe).hexdigest()[:8]}"
    HOME.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(HOME / f"{name}.lock"):
        if not folder.exists():
            partial = HOME / f"{name}.partial"
            shutil.rmtree(partial, ignore_errors=True)
            (partial / "source").mkdir(parents=True)
            # In a process of its own: the pinned llama.cpp's converter needs its own copy of gguf.
            clean = pin.clean()
            paths = [clean, clean / "gguf-py"] if module not in _OURS else []
            environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, [pin.ROOT, *paths]))}
            command = [sys.executable, "-m", f"scripts.twins.{module}", str(partial), *arguments]
            subprocess.run(command, env=environment, cwd=pin.ROOT, stdout=sys.stderr, check=True)
            partial.rename(folder)
    return folder


def files_of(name: str) -> tuple[Path, Path]:
    """Return the model and its projector, under the name that it would be published with."""
    return folder_of(name) / "model.gguf", (folder_of(name) / "mmproj.gguf").resolve()
