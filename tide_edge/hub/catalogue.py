"""The models that can be asked for by name: one TOML file each, from models/."""

import functools
import sys
from dataclasses import dataclass

from tide_edge.errors import pick
from tide_edge.support.resources import built

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


@dataclass(frozen=True)
class Entry:
    name: str
    summary: str
    licence: str
    quant: str  # the default
    gguf: str | None = None  # a repository of ready files
    projector: str = "mmproj"  # part of that file's path there
    # Likewise, if the audio encoder has a file of its own. `models list --json` prints this name.
    ear: str | None = None
    safetensors: str | None = None  # the publisher's repository, if we can convert it
    transcribes: bool = False  # a speech model, which cannot be asked questions
    bundled: bool = False  # installed with the package, so it is never downloaded
    indexes: bool = False  # the archive's index model, which cannot be asked questions either

    @property
    def answers(self) -> bool:
        return not (self.transcribes or self.indexes)


@functools.cache
def entries() -> dict[str, Entry]:
    files = built("hub/models/*.toml")
    return {f.stem: Entry(f.stem, **tomllib.loads(f.read_text("utf-8"))) for f in files}


def find(name: str) -> Entry:
    return pick("model", name.lower(), entries())
