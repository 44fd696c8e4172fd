"""Finds the videos that questions name, wherever they lie under a folder."""

import collections
import itertools
import os
from pathlib import Path, PurePosixPath

from tide_edge.errors import InputError

_NOT_MEDIA = {".srt", ".vtt", ".ass", ".json", ".jsonl", ".csv", ".txt", ".zip", ".tide", ".html"}


class Videos:
    """Only files under the folder can be named, whatever a question file says."""

    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise InputError(f"the folder of videos, {folder}, does not exist")
        self._named: dict[str, list[Path]] = collections.defaultdict(list)
        seen = set()
        for root, folders, names in os.walk(folder, followlinks=True):
            if (real := os.path.realpath(root)) in seen:
                folders.clear()
                continue
            seen.add(real)
            for path in (Path(root, name) for name in sorted(names)):
                if path.suffix.lower() not in _NOT_MEDIA:
                    for key in {path.name.casefold(), path.stem.casefold()}:
                        self._named[key].append(path)

    def find(self, name: str) -> Path:
        """Match by file name, with or without its suffix; among several, by the folders above."""
        wanted = PurePosixPath(name)
        found = self._named.get(wanted.name.casefold(), [])

        def likeness(path: Path) -> tuple[int, bool]:
            folders = zip(path.parent.parts[::-1], wanted.parent.parts[::-1], strict=False)
            shared = itertools.takewhile(lambda pair: pair[0] == pair[1], folders)
            return len(list(shared)), wanted.name in (path.name, path.stem)

        best = max(map(likeness, found), default=(0, False))
        found = [path for path in found if likeness(path) == best]
        # A file such as sample_7/video.mp4 must not stand in for sample_8/video.mp4.
        is_anonymous = wanted.stem.casefold() == "video" and len(wanted.parts) > 1 and not best[0]
        if not found or is_anonymous:
            raise InputError("it is missing")
        if len(found) > 1:
            raise InputError(f"it could be {found[0]} or {found[1]}")
        return found[0]
