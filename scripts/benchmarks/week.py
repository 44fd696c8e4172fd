"""Times searches and questions while an archive grows to a week's worth of entries.

MEMORY is a saved memory with an archive. Its pictures are repeated, small and with noise added to
their vectors, and every sixth entry gets a sentence. No encodings are kept, which is the slow case.
"""

import argparse
import itertools
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
import psutil

from tide_edge import Session
from tide_edge.archive import blobs, writer
from tide_edge.archive.reader import Reader
from tide_edge.sources.frames import fit
from tide_edge.units import Floats, Words

_SEARCHES = ("a man in a black jacket", "a suitcase", "object attribute value", "the")
_QUESTIONS = (
    "When did the last person leave?",
    "How many people came?",
    "What colour was the suitcase?",
    "What was the first person wearing?",
    "What was said about generators?",
    "Wer war da?",
    "Summarise the day.",
)


def sentences() -> list[str]:
    """Return plain English that every Python has: that of its own manual."""
    parts = " ".join(" ".join(topics.values()).split()).split(". ")
    return [
        f"{part}." for part in parts if 40 < len(part) < 110 and part.replace(" ", "").isalpha()
    ]


def repeated(reader: Reader) -> Iterator[tuple[bytes, Floats]]:
    stills, random = list(reader.stills()), np.random.default_rng(0)
    jpegs = [blobs.jpeg_of(fit(blobs.pixels_of(reader.jpeg(one)), 128, 128)) for one in stills]
    for jpeg, vector in itertools.cycle(
        zip(jpegs, reader.vectors([s.id for s in stills]), strict=True)
    ):
        noisy = vector + 0.005 * random.standard_normal(len(vector), np.float32)
        yield jpeg, noisy / np.linalg.norm(noisy)


def seconds_of(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("memory", type=Path)
    parser.add_argument("--entries", type=int, default=600_000)
    options, said = parser.parse_args(), itertools.cycle(sentences())
    with Session.load(options.memory, archive_size="1TB") as session:
        frames = np.random.default_rng(0).integers(0, 256, (3, 8, 8, 3), np.uint8)
        assert session.archive
        pictures = itertools.chain([next(source := repeated(session.archive))], source)
        unit = statistics.median(seconds_of(lambda: session.push(frame)) for frame in frames)  # noqa: B023
        reader = session.archive
        print(f"a unit takes {unit:.2f} s")
        first = now = int(session.time) + 1
        for size in (options.entries // 100, options.entries // 10, options.entries):
            with reader.database.transaction() as db:
                for second, (jpeg, vector) in zip(
                    range(now, now := first + size), pictures, strict=False
                ):
                    writer.add_picture(db, second, second + 1, jpeg, vector)
                    if second % 6 == 0:
                        writer.add_words(db, Words(second, next(said)))
            took = [seconds_of(lambda: session.search(text)) for text in _SEARCHES]  # noqa: B023
            memory = psutil.Process().memory_info().rss / 2**20
            print(
                f"{size} entries: searches take {np.round(took, 2)} s; {memory:.0f} MiB",
                flush=True,
            )
        session.push(frames[0], time=now)
        for question in _QUESTIONS:
            answer = session.ask(question, max_tokens=32)
            print(
                f"{answer.first_token_ms / 1e3 / unit:.1f} units: {question} {answer.text[:150]!r}"
            )


if __name__ == "__main__":
    main()
