"""The models that can be asked for by name: one TOML file each, from models/, or a repository."""

import functools
import re
import sys
from dataclasses import dataclass

from tide_edge.errors import pick
from tide_edge.support.resources import built

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

# Such as Q4_K_M, IQ4_XS, UD-Q4_K_XL, BF16 and MXFP4_MOE.
QUANT = r"(?:UD-|I1-)?(?:[IT]?Q\d_\w{1,16}|B?F16|F32|[A-Z]{0,2}FP\d\w{0,16})"

_CELLS = 4096  # the default budget, and the room beyond it for a question
_OVERHEAD = 5e8  # bytes: Python, the index, speech and the graphs' buffers
# Hugging Face allows no "--" in a name, so that can stand for the slash in a folder's.
_REPOSITORY = re.compile(r"(?!.*(?:--|\.\.))\w[\w.-]{0,95}/\w[\w.-]{0,95}", re.ASCII)


@dataclass(frozen=True)
class Entry:
    name: str
    summary: str
    licence: str
    quant: str  # the default, which for a repository outside the catalogue is empty
    gguf: str | None = None  # a repository of ready files
    projector: str = "mmproj"  # part of that file's path there
    # Likewise, if the audio encoder has a file of its own. `models list --json` prints this name.
    ear: str | None = None
    safetensors: str | None = None  # the publisher's repository, if we can convert it
    transcribes: bool = False  # a speech model, which cannot be asked questions
    bundled: bool = False  # installed with the package, so it is never downloaded
    indexes: bool = False  # the archive's index model, which cannot be asked questions either
    embeds: bool = False  # the sentence model; likewise
    extracts: bool = False  # the QA model, which only marks answers in a text; likewise
    detects: bool = False  # an object detector; likewise
    gigabytes: float = 0.0  # on the disk, in the default quantisation; approximate
    cell_kilobytes: int = 0  # an F16 key, its value and its origin, in every attention layer

    @property
    def answers(self) -> bool:
        return not any((self.transcribes, self.indexes, self.embeds, self.extracts, self.detects))

    @property
    def memory_bytes(self) -> int:
        """Estimate a run's peak, with the default quantisation and budget."""
        return round(1e9 * self.gigabytes + 1e3 * self.cell_kilobytes * _CELLS + _OVERHEAD)


@functools.cache
def entries() -> dict[str, Entry]:
    files = built("hub/models/*.toml")
    return {f.stem: Entry(f.stem, **tomllib.loads(f.read_text("utf-8"))) for f in files}


def find(name: str) -> Entry:
    """Take a name from the catalogue, or `owner/repository`."""
    if not is_repository(name):
        return pick("model", name.lower(), entries())
    known = (entry for entry in entries().values() if (entry.gguf or "").lower() == name.lower())
    return next(known, Entry(name, "from Hugging Face", "see its repository", "", gguf=name))


def is_repository(name: str) -> bool:
    return bool(_REPOSITORY.fullmatch(name)) and not name.lower().endswith(".gguf")
