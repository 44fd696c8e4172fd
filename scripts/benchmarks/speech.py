"""Word errors and cost of speech that is streamed, against the same Whisper on whole files.

FOLDER holds sound files and transcripts.tsv, with the columns `file` and `transcript`.
"""

import argparse
import csv
import math
import re
import sys
from pathlib import Path

import numpy as np

from tide_edge import Source, config
from tide_edge.encoding.speech import Speech
from tide_edge.engine.system import default_threads
from tide_edge.engine.whisper import Whisper
from tide_edge.hub.resolve import resolve_speech
from tide_edge.sources.sound import RATE, Sound, pieces
from tide_edge.support.times import Stopwatch
from tide_edge.units import Floats


def word_errors(wanted: str, got: str) -> int:
    """Return the words to change, add or delete, ignoring case and punctuation."""
    right, heard = (re.findall(r"[\w']+", text.lower()) for text in (wanted, got))
    costs = list(range(len(heard) + 1))
    for word in right:
        above, costs = costs, [costs[0] + 1]
        for index, other in enumerate(heard):
            costs.append(min(above[index] + (word != other), above[index + 1] + 1, costs[-1] + 1))
    return costs[-1]


def streamed(whisper: Whisper, samples: Floats, language: str | None) -> str:
    """`Session.push` cuts a second of sound into these same pieces."""
    speech = Speech(lambda: whisper, language, sys.exit)
    words = [words for piece in pieces(Sound(0, samples)) for words in speech.add(piece)]
    return " ".join(one.text for one in words + speech.finish())


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--models", nargs="+", default=[config.SPEECH_MODEL])
    options = parser.parse_args()
    with (options.folder / "transcripts.tsv").open(encoding="utf-8") as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    texts, sounds = [row["transcript"] for row in rows], []
    for row in rows:
        items = Source(options.folder / row["file"]).read(1, 0, math.inf)
        sounds.append(np.concatenate([item.samples for item in items if isinstance(item, Sound)]))
    seconds = sum(map(len, sounds)) / RATE
    joined = np.concatenate([np.pad(sound, (0, RATE)) for sound in sounds])

    print(f"{len(' '.join(texts).split())} words in {seconds:.0f} s\n")
    print("| Model | Given | Word errors | Seconds for a second of speech |\n|---|---|---|---|")
    for name in options.models:
        whisper, stopwatch = Whisper(resolve_speech(name), default_threads()), Stopwatch()
        ways = {
            "each file whole": (texts, (whisper.transcribe(s, None)[0] for s in sounds)),
            "each file streamed": (texts, (streamed(whisper, s, None) for s in sounds)),
            "all as one stream": (
                [" ".join(texts)],
                (streamed(whisper, s, None) for s in [joined]),
            ),
        }
        for way, (wanted, heard) in ways.items():
            errors = sum(map(word_errors, wanted, heard))
            print(
                f"| `{name}` | {way} | {errors} | {stopwatch.lap_ms() / 1e3 / seconds:.2f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
