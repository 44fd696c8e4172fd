"""What a stream is called when nobody has named it."""

import re
from pathlib import PurePosixPath

from tide_edge.sources.container import Location

MAX_NAME = 64  # characters


def name_of(source: str) -> str:
    """Return a file's stem, or that of the last part of a URL, which holds none of its secrets."""
    location = Location(source)
    shown = location.name.partition("://")[2] if location.is_url else location.name
    path = PurePosixPath(shown)
    is_host = location.is_url and len(path.parts) < 2
    stem = re.sub(r":\d+$", "", path.name) if is_host else path.stem
    return "".join(filter(str.isprintable, stem))[:MAX_NAME].strip() or "stream"
