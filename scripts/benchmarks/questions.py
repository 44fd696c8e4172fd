"""Asks open questions as users type them, and says which answers are right, unknown or wrong.

QUESTIONS has a JSON object on each line, with `video` and `question`. Paths are under MEDIA, a list
of videos is watched as one stream, and a lecture's script in `data/` is drawn first. A video's
subtitles are the .srt file beside it. A row may also have `alerts` to set, and a question that it
`follows`. Each stream is watched once, and its memory is kept in WORK.

An answer is right if it meets all of these that the row has:

  verdict              that of the result, or any of a list
  count, seconds       a least and a most
  time                 likewise, for the first of the result's times
  all_of, any_of, none_of   regular expressions over the text
  is_absent            the record cannot say yes: the verdict is `no` or `unknown`

A row that has only a `truth` in words is printed to be judged by reading.
"""

import argparse
import hashlib
import itertools
import json
import re
import statistics
from collections import Counter
from pathlib import Path
from typing import Any

from scripts.benchmarks import lectures
from tide_edge import AnswerEvent, Model, Session, Source

Row = dict[str, Any]

DATA = Path(__file__).with_name("data")


def memory_of(model: Model, row: Row, media: Path, work: Path) -> Path:
    videos = [row["video"]] if isinstance(row["video"], str) else row["video"]
    alerts = row.get("alerts", [])
    digest = hashlib.sha256(repr([*videos, *alerts]).encode()).hexdigest()[:6]
    path = work / f"{Path(videos[0]).stem}-{digest}.tide"
    if not path.exists():
        with Session(model, alerts=alerts) as session:
            for video in videos:
                is_script = video.endswith(lectures.SUFFIX)
                file = lectures.write_lecture(DATA / video, work) if is_script else media / video
                beside = file.with_suffix(".srt")
                for _ in session.stream(Source(file, subtitles=not beside.exists() or beside)):
                    pass
            session.save(path)
    return path


def outcome_of(row: Row, answer: AnswerEvent) -> str:
    result = answer.result
    figures = {"count": result.count, "seconds": result.seconds}
    figures["time"] = result.times[0] if result.times else None
    met = [
        value is not None and row[name][0] <= value <= row[name][1]
        for name, value in figures.items()
        if name in row
    ]
    if verdicts := ["no", "unknown"] if row.get("is_absent") else row.get("verdict"):
        met.append(result.verdict in ([verdicts] if isinstance(verdicts, str) else verdicts))
    elif result.verdict == "unknown" and row.get("any_of") != ["alert"]:
        return "unknown"  # even if the nearest thing that it names is the answer
    for name, holds in (("all_of", all), ("any_of", any), ("none_of", lambda one: not any(one))):
        if name in row:
            met.append(holds(re.search(one, answer.text, re.IGNORECASE) for one in row[name]))
    if not met:
        return "to judge"
    return "right" if all(met) else "unknown" if result.verdict == "unknown" else "wrong"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("media", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--questions", type=Path, default=DATA / "questions.jsonl")
    parser.add_argument("--no-archive", action="store_true", help="answer from the cache alone")
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    rows = enumerate(map(json.loads, options.questions.read_text("utf-8").splitlines()), 1)
    outcomes, waits = Counter[str](), []
    with Model() as model:
        for path, group in itertools.groupby(
            rows, lambda row: memory_of(model, row[1], options.media, options.work)
        ):
            with Session.load(path, model, archive=not options.no_archive) as session:
                for number, row in group:
                    after = [row["follows"]] if "follows" in row else []
                    answer = session.ask(row["question"], after=after)
                    outcomes[outcome := outcome_of(row, answer)] += 1
                    waits.append(answer.first_token_ms / 1e3)
                    print(f"{number}. {outcome}: {row['question']} {row.get('truth', '')}")
                    print(f"   [{answer.understood}] {waits[-1]:.1f} s {answer.text!r}", flush=True)
    print(", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common()))
    print(f"Answers began after a median of {statistics.median(waits):.2f} s,", end=" ")
    print(f"and {sum(wait > 3 for wait in waits)} after more than 3 s (at most {max(waits):.1f}).")


if __name__ == "__main__":
    main()
