"""From what the user called a model to its files."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tide_edge.engine.system import FILE_TYPES
from tide_edge.errors import InputError, pick
from tide_edge.hub import catalogue, store
from tide_edge.hub.store import Files
from tide_edge.units import PathLike


@dataclass(frozen=True)
class Found:
    name: str  # to show
    files: Files
    recipe: dict[str, Any]  # the arguments that find it again, from any folder


def resolve(
    model: PathLike, mmproj: PathLike | None, audio_projector: PathLike | None, quant: str | None
) -> Found:
    """A catalogue model is downloaded if it is not stored."""
    name = os.fspath(model)
    path = Path(name).expanduser().absolute()
    projector, audio = (
        Path(p).expanduser().absolute() if p else None for p in (mmproj, audio_projector)
    )
    recipe = {"mmproj": projector and str(projector), "audio_projector": audio and str(audio)}
    if path.suffix.lower() == ".gguf" or os.sep in name:
        if quant is not None:
            raise InputError("--quant is for catalogue models; a GGUF file has its own")
        if not path.exists():
            raise InputError(f"the model file {name} does not exist")
        if not projector:
            raise InputError(f"{path.name} needs its vision projector; name it with --mmproj")
        files = Files(path, projector, audio or _published_audio(projector))
        return Found(path.name, files, {"model": str(path), "quant": None, **recipe})

    entry = catalogue.find(name)
    if entry.transcribes and entry.bundled:
        raise InputError(f"{entry.name} only finds speech, and needs no flag")
    if entry.transcribes:
        raise InputError(f"{entry.name} only transcribes speech; name it with --speech-model")
    if entry.indexes:
        raise InputError(f"{entry.name} only indexes the archive, and needs no flag")
    quant = quant_name(quant or entry.quant)
    own = Files.inside(fetch(entry, quant))
    files = Files(
        own.model, projector or own.projector, audio or (own.audio_projector if entry.ear else None)
    )
    return Found(entry.name, files, {"model": entry.name, "quant": quant, **recipe})


def resolve_speech(name: str) -> Path:
    entry = catalogue.find(name)
    return fetch(entry, entry.quant) / store.SPEECH_FILE


def resolve_index(name: str) -> store.IndexFiles:
    entry = catalogue.find(name)
    return store.IndexFiles.inside(fetch(entry, entry.quant))


def fetch(entry: catalogue.Entry, quant: str) -> Path:
    """Return the model's folder, filling it first if need be."""
    if not entry.answers and quant != entry.quant:
        raise InputError(f"{entry.name} comes only as {entry.quant}")
    if not entry.bundled and quant not in store.stored(entry):
        from tide_edge.hub.pull import pull  # the download client is slow to import

        pull(entry, quant)
    return store.folder_of(entry) / quant


def quant_name(quant: str) -> str:
    pick("quantisation", quant.upper(), FILE_TYPES)
    return quant.upper()


def _published_audio(projector: Path) -> Path | None:
    """MiniCPM-o's files come as vision/NAME-vision-TYPE.gguf and audio/NAME-audio-TYPE.gguf."""
    audio = projector.parent.parent / "audio" / projector.name.replace("-vision-", "-audio-")
    return audio if "-vision-" in projector.name and audio.is_file() else None
