"""Models on the disk. A folder appears under its final name only when it is complete."""

import contextlib
import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import filelock

from tide_edge.hub import catalogue
from tide_edge.hub.catalogue import Entry
from tide_edge.support.homes import cache_home
from tide_edge.support.resources import built
from tide_edge.support.shards import shards_of

SPEECH_FILE = "whisper.bin"


@dataclass(frozen=True)
class Files:
    model: Path  # or its first shard
    projector: Path
    audio_projector: Path | None = None

    @classmethod
    def inside(cls, folder: Path) -> "Files":
        model = next(folder.glob("model-00001-of-*.gguf"), folder / "model.gguf")
        return cls(model, folder / "mmproj.gguf", folder / "audio.gguf")

    def all(self) -> list[Path]:
        return [self.model, self.projector, *filter(None, [self.audio_projector])]


class IndexFiles(NamedTuple):
    picture: Path
    text: Path
    tokenizer: Path

    @classmethod
    def inside(cls, folder: Path) -> "IndexFiles":
        return cls(folder / "picture.gguf", folder / "text.gguf", folder / "spiece.model")


class SentenceFiles(NamedTuple):
    weights: Path
    tokenizer: Path

    @classmethod
    def inside(cls, folder: Path) -> "SentenceFiles":
        return cls(folder / "sentences.gguf", folder / "sentencepiece.model")


class ExtractorFiles(NamedTuple):
    weights: Path
    tokenizer: Path

    @classmethod
    def inside(cls, folder: Path) -> "ExtractorFiles":
        return cls(folder / "extractor.gguf", folder / "tokenizer.json")


class DetectorFiles(NamedTuple):
    weights: Path
    labels: Path  # a line for each class

    @classmethod
    def inside(cls, folder: Path) -> "DetectorFiles":
        return cls(folder / "detector.gguf", folder / "labels.txt")


def folder(name: str, quant: str = "") -> Path:
    return cache_home() / "models" / name.lower().replace("/", "--") / quant


def folder_of(entry: Entry) -> Path:
    """Return the folder that holds the model's quantisations. A bundled one is by its entry."""
    if entry.bundled:
        return built(f"hub/models/{entry.name}.toml")[0].with_suffix("")
    return folder(entry.name)


def unfinished(name: str) -> int | None:
    """Return the bytes that a download of the model has come to, if one has begun."""
    begun, size = list(folder(name).glob(".*.partial")), 0
    for parent, _, names in (found for work in begun for found in os.walk(work)):
        for file in names:
            with contextlib.suppress(OSError):  # it has just been moved
                size += Path(parent, file).lstat().st_size
    return size if begun else None


def stored(entry: Entry) -> dict[str, int]:
    """Return the size in bytes of each quantisation that is ready to use."""
    sizes = {}
    for path in sorted(folder_of(entry).glob("[!.]*")):
        files = _files_of(entry, path)
        if all(map(Path.is_file, files)):
            sizes[path.name] = sum(file.stat().st_size for file in files)
    return sizes


def entries() -> list[Entry]:
    """Return the catalogue, and then each repository outside it that is stored."""
    names = sorted(path.name.replace("--", "/") for path in folder("").glob("*--*/"))
    others = (catalogue.find(name) for name in names if catalogue.is_repository(name))
    return [*catalogue.entries().values(), *filter(stored, others)]


def _files_of(entry: Entry, folder: Path) -> list[Path]:
    if entry.transcribes:
        return [folder / SPEECH_FILE]
    if entry.indexes:
        return list(IndexFiles.inside(folder))
    if entry.embeds:
        return list(SentenceFiles.inside(folder))
    if entry.extracts:
        return list(ExtractorFiles.inside(folder))
    if entry.detects:
        return list(DetectorFiles.inside(folder))
    model, *encoders = Files.inside(folder).all()
    return [*shards_of(model), *encoders[: 2 if entry.ear else 1]]


def lock(name: str) -> filelock.BaseFileLock:
    """Return the lock to hold while changing a model's folder."""
    folder(name).parent.mkdir(parents=True, exist_ok=True)
    return filelock.FileLock(f"{folder(name)}.lock")


def remove(name: str, quant: str = "") -> bool:
    """Delete one quantisation, or all with any unfinished download. Say if there was any."""
    target = folder(name, quant)
    with lock(name):
        existed = target.exists()
        if existed:
            shutil.rmtree(target)
    return existed
