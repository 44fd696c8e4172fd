"""The memory and CPU time that this process has. A container has less than the machine."""

import contextlib
import math
from collections.abc import Iterator
from pathlib import Path

import psutil

MEMBERSHIP, ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")

# For versions 2 and 1: the limit, the use, and what prefixes a total.
_MEMORY = {
    2: ("memory.max", "memory.current", ""),
    1: ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}
# The files that hold a quota and its period.
_CPU = {2: ("cpu.max",), 1: ("cpu.cfs_quota_us", "cpu.cfs_period_us")}


def free_memory() -> tuple[int, bool]:
    """Return the bytes, and whether it is a control group's limit that sets them."""
    return min([(psutil.virtual_memory().available, False), *((room, True) for room in _rooms())])


def cpu_quota() -> float:
    """Return how many cores' worth of time the process may use. It may be infinite."""
    cores = math.inf
    for version, folder in _groups("cpu"):
        with contextlib.suppress(OSError, ValueError):  # the latter for a quota of "max"
            text = " ".join((folder / name).read_text() for name in _CPU[version])
            quota, period = map(int, text.split())
            cores = min(cores, quota / period) if quota > 0 else cores
    return cores


def _rooms() -> Iterator[int]:
    """Yield what is left under each limit."""
    for version, folder in _groups("memory"):
        limit, use, total = _MEMORY[version]
        with contextlib.suppress(OSError, ValueError):  # the latter for a limit of "max"
            room = int((folder / limit).read_text()) - int((folder / use).read_text())
            yield max(0, room + _file_cache(folder / "memory.stat", total))


def _groups(controller: str) -> Iterator[tuple[int, Path]]:
    """Yield the version and the folder of this process's group, and of each group above it."""
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else ():
        _, controllers, group = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            version, root = (1, ROOT / controller) if controllers else (2, ROOT)
            own = Path(group.lstrip("/"))
            # A container may see its own group as the root, whatever that is called.
            yield from ((version, root / one) for one in (own, *own.parents))


def _file_cache(stat: Path, prefix: str) -> int:
    """Return the part of the use that the kernel gives up on demand."""
    counts = dict(map(str.split, stat.read_text().splitlines())) if stat.exists() else {}
    return sum(int(counts.get(f"{prefix}{kind}_file", 0)) for kind in ("active", "inactive"))
