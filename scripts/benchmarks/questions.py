"""Asks open questions as users type them, and prints each answer beside its truth, to be judged.

QUESTIONS has a JSON object on each line, with `video`, `question`, `truth`, `kind` and optionally
`subtitles`. Paths are under MEDIA, and a list of videos is watched as one stream. Each stream is
watched once, and its memory is kept in WORK.
"""

import argparse
import hashlib
import itertools
import json
from pathlib import Path
from typing import Any

from tide_edge import Model, Session, Source

Row = dict[str, Any]

OWN_QUESTIONS = Path(__file__).with_name("data") / "questions.jsonl"


def memory_of(model: Model, row: Row, media: Path, work: Path) -> Path:
    videos = [row["video"]] if isinstance(row["video"], str) else row["video"]
    digest = hashlib.sha256(repr(videos).encode()).hexdigest()[:6]
    path = work / f"{Path(videos[0]).stem}-{digest}.tide"
    if not path.exists():
        subtitles = media / row["subtitles"] if "subtitles" in row else True
        with Session(model) as session:
            for video in videos:
                for _ in session.stream(Source(media / video, subtitles=subtitles)):
                    pass
            session.save(path)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("media", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--questions", type=Path, default=OWN_QUESTIONS)
    parser.add_argument("--no-archive", action="store_true", help="answer from the cache alone")
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    rows = enumerate(map(json.loads, options.questions.read_text().splitlines()), 1)
    with Model() as model:
        for path, group in itertools.groupby(
            rows, lambda row: memory_of(model, row[1], options.media, options.work)
        ):
            with Session.load(path, model, archive=not options.no_archive) as session:
                for number, row in group:
                    answer = session.ask(row["question"])
                    print(f"{number}. [{row['kind']}] {row['question']} ({row['truth']})")
                    print(f"   {answer.first_token_ms / 1e3:.1f} s: {answer.text!r}", flush=True)


if __name__ == "__main__":
    main()
