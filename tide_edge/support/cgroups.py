"""The memory that is free for this process. In a container, that is less than the machine has."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import psutil

MEMBERSHIP, ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")

# For versions 2 and 1: the folder under the root, the limit, the use, and what prefixes a total.
_FILES = {
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


def free_memory() -> tuple[int, bool]:
    """Return the bytes, and whether it is a control group's limit that sets them."""
    return min([(psutil.virtual_memory().available, False), *((room, True) for room in _rooms())])


def _rooms() -> Iterator[int]:
    """Yield what is left under the limit of this process's group, and of each group above it."""
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else ():
        _, controllers, group = line.split(":", 2)
        for controller in _FILES.keys() & controllers.split(","):
            limit, use, total = _FILES[controller]
            own = Path(group.lstrip("/"))
            # A container may see its own group as the root, whatever that is called.
            for folder in (ROOT / controller / one for one in (own, *own.parents)):
                with contextlib.suppress(OSError, ValueError):  # the latter for a limit of "max"
                    room = int((folder / limit).read_text()) - int((folder / use).read_text())
                    yield max(0, room + _file_cache(folder / "memory.stat", total))


def _file_cache(stat: Path, prefix: str) -> int:
    """Return the part of the use that the kernel gives up on demand."""
    counts = dict(map(str.split, stat.read_text().splitlines())) if stat.exists() else {}
    return sum(int(counts.get(f"{prefix}{kind}_file", 0)) for kind in ("active", "inactive"))
