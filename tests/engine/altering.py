"""Alters each metadata value of a test model in turn, and uses the model in a process of its own.

    python -m tests.engine.altering NAME FOLDER

prints a line of JSON for each attempt. The copies are made in FOLDER.
"""

import json
import math
import os
import shutil
import signal
import sys
from pathlib import Path

import gguf

from scripts.twins import files_of
from tests.footage import hiss, noise
from tide_edge import InputError, Model, Session
from tide_edge.hub.resolve import resolve

Type = gguf.GGUFValueType


def alterations(field):
    """Yield an array of the file, a place in it, and a wrong value for that."""
    yield field.parts[1], -1, ord("_")  # in the key, so the value is missing
    if field.types == [Type.UINT32]:
        yield field.parts[2], 0, int(Type.FLOAT32)
    for part in (field.parts[index] for index in sorted({*field.data[:1], *field.data[-1:]})):
        if not len(part):
            continue
        if field.types[-1] is Type.STRING:
            yield from ((part, 0, 0xFF), (part, len(part) // 2, ord("{")))
        elif part.dtype.kind == "b":
            yield part, 0, not part[0]
        elif part.dtype.kind == "f":
            yield from ((part, 0, value) for value in (0, -1, math.nan))
        else:
            was, largest = int(part[0]), 2 ** (8 * part.itemsize - 1) - 1
            values = {0, 1, was + 1, 2 * was, largest} - {was}
            yield from ((part, 0, value) for value in sorted(values) if value <= largest)


def use(files):
    options = dict(zip(("model", "mmproj", "audio_projector"), files, strict=False))
    few = {} if len(files) > 2 else {"detail": "low"}
    with Model(**options, **few, threads=1) as model, Session(model, archive=False) as session:
        session.push(noise(0), hiss(0, 4000) if model.family.unit_seconds else None)
        session.ask("Why?", max_tokens=1)


def outcome(files):
    """Return "works", or how it failed."""
    reading, writing = os.pipe()
    if not (child := os.fork()):
        signal.alarm(60)
        try:
            use(files)
            result = "works"
        except Exception as error:
            result = f"{'refused' if isinstance(error, InputError) else type(error)}: {error}"
        os.write(writing, ascii(result)[1:-1].encode()[:4000])
        os._exit(0)
    os.close(writing)
    with os.fdopen(reading) as pipe:
        result, status = pipe.read(), os.waitpid(child, 0)[1]
    return f"died with status {status}" if status else result


def main(name, folder):
    found = resolve(*files_of(name), None, None).files
    originals = filter(None, (found.model, found.projector, found.audio_projector))
    files = [
        Path(shutil.copy(path, Path(folder, f"copy-{n}.gguf"))) for n, path in enumerate(originals)
    ]
    print(json.dumps({"file": "", "key": "", "outcome": outcome(files)}), flush=True)
    for path in files:
        for key, field in gguf.GGUFReader(path, "r+").fields.items():
            for part, place, value in () if key.startswith("GGUF.") else alterations(field):
                was, part[place] = part[place], value
                attempt = {"file": str(path), "key": key, "value": str(value)}
                print(json.dumps(attempt | {"outcome": outcome(files)}), flush=True)
                part[place] = was


if __name__ == "__main__":
    main(*sys.argv[1:])
