"""From what the user called a model to its files."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tide_edge.errors import InputError
from tide_edge.hub import catalogue, store
from tide_edge.hub.store import Files
from tide_edge.support.shards import shards_of
from tide_edge.units import PathLike


@dataclass(frozen=True)
class Found:
    name: str  # to show
    files: Files
    recipe: dict[str, Any]  # the arguments that find it again, from any folder


def resolve(
    model: PathLike, mmproj: PathLike | None, audio_projector: PathLike | None, quant: str | None
) -> Found:
    """A model that is not given as a file is downloaded if it is not stored."""
    name = os.fspath(model)
    path = Path(name).expanduser().absolute()
    projector, audio = (
        Path(p).expanduser().absolute() if p else None for p in (mmproj, audio_projector)
    )
    recipe = {"mmproj": projector and str(projector), "audio_projector": audio and str(audio)}
    is_repository = catalogue.is_repository(name.partition(":")[0]) and not path.is_file()
    if path.suffix.lower() == ".gguf" or (os.sep in name and not is_repository):
        if quant is not None:
            raise InputError("--quant is for catalogue models; a GGUF file has its own")
        if not path.exists():
            raise InputError(f"the model file {name} does not exist")
        if not projector:
            raise InputError(f"{path.name} needs its vision projector; name it with --mmproj")
        path = shards_of(path)[0]
        files = Files(path, projector, audio or _published_audio(projector))
        return Found(path.name, files, {"model": str(path), "quant": None, **recipe})

    entry, quant = parse(name, quant)
    if entry.transcribes and entry.bundled:
        raise InputError(f"{entry.name} only finds speech, and needs no flag")
    if entry.transcribes:
        raise InputError(f"{entry.name} only transcribes speech; name it with --speech-model")
    if entry.indexes or entry.embeds:
        raise InputError(f"{entry.name} only indexes the archive, and needs no flag")
    if entry.extracts:
        raise InputError(f"{entry.name} only checks quotations, and needs no flag")
    if entry.detects:
        raise InputError(f"{entry.name} only detects objects, and needs no flag")
    folder = fetch(entry, quant)
    own = Files.inside(folder)
    files = Files(
        own.model, projector or own.projector, audio or (own.audio_projector if entry.ear else None)
    )
    return Found(entry.name, files, {"model": entry.name, "quant": folder.name, **recipe})


def parse(name: str, quant: str | None) -> tuple[catalogue.Entry, str | None]:
    """Read `NAME` or `owner/repository`, either of which may end in `:QUANT`."""
    name, _, tag = name.partition(":")
    entry, quants = catalogue.find(name), {_quant_name(one) for one in (tag, quant) if one}
    if len(quants) > 1:
        raise InputError(f"{name}:{tag} and --quant {quant} name different quantisations")
    return entry, next(iter(quants), None)


def resolve_speech(name: str) -> Path:
    entry = catalogue.find(name)
    return fetch(entry, entry.quant) / store.SPEECH_FILE


def resolve_index(name: str) -> store.IndexFiles:
    entry = catalogue.find(name)
    return store.IndexFiles.inside(fetch(entry, entry.quant))


def resolve_sentences(name: str) -> store.SentenceFiles:
    entry = catalogue.find(name)
    return store.SentenceFiles.inside(fetch(entry, entry.quant))


def resolve_extractor(name: str) -> store.ExtractorFiles:
    entry = catalogue.find(name)
    return store.ExtractorFiles.inside(fetch(entry, entry.quant))


def resolve_detector(name: str) -> store.DetectorFiles:
    entry = catalogue.find(name)
    return store.DetectorFiles.inside(fetch(entry, entry.quant))


def fetch(entry: catalogue.Entry, quant: str | None) -> Path:
    """Return the model's folder, filling it first if need be."""
    stored = store.stored(entry)
    quant = quant or entry.quant or ("Q4_K_M" if "Q4_K_M" in stored else next(iter(stored), None))
    if not entry.answers and quant != entry.quant:
        raise InputError(f"{entry.name} comes only as {entry.quant}")
    if not quant or (not entry.bundled and quant not in stored):
        from tide_edge.hub.pull import pull  # the download client is slow to import

        quant = pull(entry, quant)
    return store.folder_of(entry) / quant


def _quant_name(quant: str) -> str:
    if not re.fullmatch(catalogue.QUANT, quant.upper()):
        raise InputError(f"unknown quantisation {quant!r}; name one such as Q4_K_M, IQ4_XS or F16")
    return quant.upper()


def _published_audio(projector: Path) -> Path | None:
    """MiniCPM-o's files come as vision/NAME-vision-TYPE.gguf and audio/NAME-audio-TYPE.gguf."""
    audio = projector.parent.parent / "audio" / projector.name.replace("-vision-", "-audio-")
    return audio if "-vision-" in projector.name and audio.is_file() else None
