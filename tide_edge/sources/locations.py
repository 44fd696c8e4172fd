"""Finds the files that a folder, a pattern or several names stand for, in natural order."""

import glob
import logging
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import natsort

from tide_edge.errors import InputError
from tide_edge.sources.container import Location
from tide_edge.units import PathLike

MAX_FILES = 200_000

# A folder gives only the first of these kinds that it holds, so thumbnails and covers stay out.
_KINDS = {
    "videos": "mp4 m4v mov mkv webm avi ts mts m2ts mpg mpeg vob flv f4v wmv asf 3gp ogv mxf dv "
    "dav h264 264 h265 265 hevc mjpeg mjpg y4m",
    "sound files": "wav flac mp3 m4a aac ogg oga opus mka wma aif aiff amr caf",
    "pictures": "jpg jpeg png webp bmp tif tiff gif avif ppm pgm",
}
_KIND_OF = {f".{suffix}": kind for kind, suffixes in _KINDS.items() for suffix in suffixes.split()}
_NUMBER = re.compile(r"%0?\d?d")  # as in frame%04d.png

_log = logging.getLogger(__name__)


def locations_of(source: PathLike | Sequence[PathLike]) -> list[Location]:
    given = [Location(one) for one in (source if isinstance(source, list | tuple) else [source])]  # type: ignore[arg-type]
    if not given:
        raise InputError("a source must name at least one file")
    paths: dict[Path, None] = {}
    for location in given:
        found = [] if location.is_url or location.is_stdin else list(_files(location.path))
        if len(given) == 1 and found in ([], [location.path]):
            return given
        if not found:
            raise InputError(f"{location.name} is not a file or a folder, so it cannot join others")
        paths |= dict.fromkeys(found)
    ordered = natsort.natsorted(paths, alg=natsort.ns.PATH | natsort.ns.IGNORECASE)
    if len(ordered) > 1:
        _log.info("%d files are one stream, from %s to %s", len(ordered), ordered[0], ordered[-1])
    return [Location(path) for path in ordered]


def _files(path: Path) -> Iterator[Path]:
    if os.path.isfile(path):  # noqa: PTH113  (Path.is_file raises for a name that is too long)
        yield path
    elif os.path.isdir(path):  # noqa: PTH112
        yield from _media_in(path)
    elif _NUMBER.search(path.name):
        name = re.compile(r"\d+".join(map(re.escape, _NUMBER.split(path.name))))
        yield from (file for file in path.parent.glob("*") if name.fullmatch(file.name))
    elif "*" in str(path):
        yield from filter(Path.is_file, map(Path, glob.iglob(str(path))))  # noqa: PTH207


def _media_in(folder: Path) -> list[Path]:
    found: dict[str, list[Path]] = {}
    count = 0
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith((".", "@"))]
        if (count := count + len(names)) > MAX_FILES:
            raise InputError(f"{folder} is over the limit of {MAX_FILES:,} files")
        for file in (Path(parent, name) for name in names if not name.startswith(".")):
            if (kind := _KIND_OF.get(file.suffix.lower())) and file.is_file():
                found.setdefault(kind, []).append(file)
    if not found:
        raise InputError(f"the folder {folder} holds no videos, sound files or pictures")
    taken, *others = (kind for kind in _KINDS if kind in found)
    if others:
        _log.info("%s holds %s, so its %s are left out", folder, taken, " and ".join(others))
    return found[taken]
