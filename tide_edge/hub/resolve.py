"""From what the user called a model to its two files."""

import os
from pathlib import Path

from tide_edge.engine.system import FILE_TYPES
from tide_edge.errors import InputError, pick
from tide_edge.hub import catalogue, store
from tide_edge.hub.store import Files

PathLike = str | os.PathLike[str]


def resolve(model: PathLike, mmproj: PathLike | None, quant: str | None) -> tuple[str, Files]:
    """Return a name to show, and the files. A catalogue model is downloaded if it is not stored."""
    name = os.fspath(model)
    path = Path(name).expanduser()
    projector = None if mmproj is None else Path(mmproj).expanduser()
    if path.suffix.lower() == ".gguf" or os.sep in name:
        if quant is not None:
            raise InputError("--quant is for catalogue models; a GGUF file has its own")
        if not path.exists():
            raise InputError(f"the model file {path} does not exist")
        if projector is None:
            raise InputError(f"{path.name} needs its vision projector; name it with --mmproj")
        return path.name, Files(path, projector)

    entry = catalogue.find(name)
    quant = quant_name(quant or entry.quant)
    files = Files.inside(store.folder(entry.name, quant))
    if not files.exist():
        from tide_edge.hub.pull import pull  # the download client is slow to import

        pull(entry, quant)
    return entry.name, Files(files.model, projector or files.projector)


def quant_name(quant: str) -> str:
    pick("quantisation", quant.upper(), FILE_TYPES)
    return quant.upper()
