"""Tells a model's files apart in a repository of GGUF files, by their names."""

import re
from pathlib import PurePosixPath

from tide_edge.errors import DownloadError
from tide_edge.hub.catalogue import QUANT, Entry
from tide_edge.hub.remote import Repository
from tide_edge.support.shards import shards_of, unsharded

UNQUANTISED = ("F16", "BF16", "F32")


class Listing:
    def __init__(self, repository: Repository, entry: Entry) -> None:
        self._repository, self._ear = repository, entry.ear
        self._names = [name for name in repository.files() if name.lower().endswith(".gguf")]
        self._projectors = [name for name in self._names if entry.projector in name.lower()]
        # Where the encoders have folders, so do a model's other parts, such as its voice.
        self._models = [
            name
            for name in self._names
            if name not in self._projectors and not (entry.ear and "/" in name)
        ]

    def quants(self) -> list[str]:
        return sorted(set(filter(None, map(_quant_of, self._models))))

    def usual_quant(self) -> str:
        """Return Q4_K_M, as llama.cpp does, or else Q8_0, or else the first that there is."""
        quants = self.quants()
        if not quants:
            raise self._repository.lacks("GGUF file of a model")
        return next((quant for quant in ("Q4_K_M", "Q8_0") if quant in quants), quants[0])

    def model(self, *quants: str) -> list[str]:
        """Return the shards of the first quantisation that is listed, or none."""
        name = _find(self._models, *quants)
        return list(map(str, shards_of(PurePosixPath(name)))) if name else []

    def encoders(self, quant: str) -> tuple[str, str | None]:
        """Return the vision encoder, and the audio encoder if that has a file of its own."""
        named = _find(self._projectors, quant, *UNQUANTISED, "Q8_0")
        projector = named or (self._projectors[0] if len(self._projectors) == 1 else None)
        audio = _find([n for n in self._names if self._ear and self._ear in n], *UNQUANTISED)
        if not projector or (self._ear and not audio):
            raise self._repository.lacks("projector (mmproj), without which a model cannot see")
        return projector, audio

    def lacks(self, quant: str) -> DownloadError:
        others = f", only {', '.join(self.quants())}" * bool(self.quants())
        return self._repository.lacks(f"{quant} model{others}")


def _quant_of(name: str) -> str | None:
    """The type ends the name, except in a projector's such as X-F16-mmproj.gguf."""
    found = re.search(rf"(?:^|[-_./])({QUANT})(?:[-_.]MMPROJ)?\.GGUF$", unsharded(name).upper())
    return found[1] if found else None


def _find(names: list[str], *quants: str) -> str | None:
    """Return the file of the first quantisation that there is one for. `UD-` may be left out."""
    for quant in quants:
        for wanted in (quant, f"UD-{quant}", f"I1-{quant}"):
            if matches := [name for name in names if _quant_of(name) == wanted]:
                return min(matches, key=lambda name: len(unsharded(name)))
    return None
