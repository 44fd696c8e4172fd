"""Files that the build puts inside the package."""

from pathlib import Path

import tide_edge
from tide_edge.errors import EngineError


def built(pattern: str) -> list[Path]:
    """Glob under the package, which an editable install spreads over two folders."""
    found = sorted(path for root in tide_edge.__path__ for path in Path(root).glob(pattern))
    if not found:
        raise EngineError(f"this copy of tide-edge was not built (no {pattern}); pip install it")
    return found
