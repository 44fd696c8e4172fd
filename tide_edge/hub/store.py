"""Models on the disk. A folder appears under its final name only when it is complete."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import filelock
import platformdirs

HOME_VARIABLE = "TIDE_EDGE_HOME"


@dataclass(frozen=True)
class Files:
    model: Path
    projector: Path

    @classmethod
    def inside(cls, folder: Path) -> "Files":
        return cls(folder / "model.gguf", folder / "mmproj.gguf")

    def exist(self) -> bool:
        return self.model.is_file() and self.projector.is_file()


def home() -> Path:
    return Path(os.environ.get(HOME_VARIABLE) or platformdirs.user_cache_dir("tide-edge"))


def folder(name: str, quant: str = "") -> Path:
    return home() / "models" / name / quant


def stored(name: str) -> dict[str, int]:
    """Return the size in bytes of each quantisation that is ready to use."""
    found = {path.name: Files.inside(path) for path in sorted(folder(name).glob("[!.]*"))}
    return {
        quant: files.model.stat().st_size + files.projector.stat().st_size
        for quant, files in found.items()
        if files.exist()
    }


def lock(name: str) -> filelock.BaseFileLock:
    """Return the lock to hold while changing a model's folder."""
    folder(name).parent.mkdir(parents=True, exist_ok=True)
    return filelock.FileLock(folder(name).parent / f"{name}.lock")


def remove(name: str, quant: str = "") -> bool:
    """Delete one quantisation, or all with any unfinished download. Say if there was any."""
    target = folder(name, quant)
    with lock(name):
        existed = target.exists()
        if existed:
            shutil.rmtree(target)
    return existed
