"""The recall benchmark: is a photograph cut into a long video still remembered at its end?

SET is a folder of videos and questions.jsonl, whose rows have `evidence`: the seconds in which a
photograph shows. This groups the questions by photograph, adds questions about the present, and
runs `tide-edge eval`. Other arguments go to it. Results and segments are kept in SET.
"""

import argparse
import json
import random
import sys
from pathlib import Path
from typing import Any

from tide_edge.cli.main import run

Row = dict[str, Any]

_LETTERS = "ABCD"
_PRESENT = "Which of these appears in the last frame?"


def with_present(rows: list[Row]) -> list[Row]:
    """Ask twice about each photograph while it shows.

    One question's wrong options never appear in the video. The other's appeared earlier, as far as
    any did, so only a memory that holds history can be misled by them.
    """
    rows = [
        row | {"task": "recall", "group": row["options"][_LETTERS.index(row["answer"])]}
        for row in rows
    ]
    labels = {option for row in rows for option in row["options"]}
    shown = {(row["video"], *row["evidence"]): row["group"] for row in rows}
    for (video, start, end), label in shown.items():
        rng = random.Random(f"{video} {label}")
        here = {began: other for (name, began, _), other in shown.items() if name == video}
        absent = rng.sample(sorted(labels - set(here.values())), 3)
        earlier = [other for began, other in sorted(here.items(), reverse=True) if began < start]
        for task, wrong in (("present", absent), ("present-vs-past", [*earlier, *absent][:3])):
            if task == "present" or earlier:
                options = rng.sample([label, *wrong], 4)
                asked = {"video": video, "time": end - 0.5, "task": task, "group": label}
                answer = _LETTERS[options.index(label)]
                rows.append(asked | {"question": _PRESENT, "options": options, "answer": answer})
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("set", type=Path)
    options, others = parser.parse_known_args()
    lines = (options.set / "questions.jsonl").read_text().splitlines()
    questions = options.set / "with-present.jsonl"
    rows = with_present(list(map(json.loads, lines)))
    questions.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    words = ["eval", questions, "--videos", options.set, "--cache", options.set / "segments"]
    words += ["--results", options.set / "results.jsonl"]
    words += [] if "--budget" in others else ["--budget", 1280]
    sys.exit(run([*map(str, words), *others]))


if __name__ == "__main__":
    main()
