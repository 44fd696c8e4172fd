"""The recall benchmark: is a photograph cut into a long video still remembered at its end?

SET is a folder of videos and questions.jsonl, whose rows have `video`, `question`, `options`,
`answer` (a letter) and `evidence` (the seconds in which the photograph shows). PHOTOS is a folder
with labels.tsv (`file`, `label`), for the questions about the present.

A row is a policy, with any of `,signal=NAME`, `,every_frame=1` and `,OPTION=VALUE`; or `last-four`.
Results are kept in SET/results, so a run resumes, and several processes share the work.
"""

import argparse
import csv
import json
import random
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import filelock
import numpy as np

from scripts.cached_model import CachedModel
from scripts.recall_table import print_tables
from tide_edge import Model, Session, defaults
from tide_edge.media.frames import Frame, resize
from tide_edge.media.video import Video
from tide_edge.retention.registry import POLICIES, SIGNALS
from tide_edge.units import Pixels

Row = dict[str, Any]

LAST_FOUR = "last-four"  # a fresh session that sees only the four newest frames
ROWS = [
    *POLICIES,
    LAST_FOUR,
    *(f"deltas,signal={name}" for name in SIGNALS if name not in ("drift", "shadow")),
]
PRESENT_QUESTION = "Which of these appears in the last frame?"
PRESENT_PHOTOS = 3
LETTERS = "ABCD"


def choose(session: Session, question: str, options: list[str]) -> str:
    """Ask in the form that SmolVLM2 was trained on, and take the likeliest letter."""
    lines = [f"{letter}. {option}" for letter, option in zip(LETTERS, options, strict=True)]
    prompt = "\n".join([f"Question: {question}", "Choices:", *lines, "Answer with the letter."])
    weights = session.weigh(prompt, [f" {letter}" for letter in LETTERS], reply=" Answer:")
    return LETTERS[int(np.argmax(weights))]


def label_of(question: Row) -> str:
    return str(question["options"][LETTERS.index(question["answer"])])


def open_session(model: Model, row: str, budget: int) -> Session:
    policy, *settings = row.split(",")
    options = dict(setting.split("=") for setting in settings)
    return Session(
        model,
        policy=policy,
        budget=None if policy == "full" else budget,
        signal=options.pop("signal", defaults.SIGNAL),
        every_frame=bool(options.pop("every_frame", "")),
        policy_options=options,
    )


def letterbox(photo: Path, height: int, width: int) -> Pixels:
    picture = np.asarray(cv2.imread(str(photo)), np.uint8)[..., ::-1]
    scale = min(height / picture.shape[0], width / picture.shape[1])
    rows, columns = int(picture.shape[0] * scale), int(picture.shape[1] * scale)
    canvas = np.zeros((height, width, 3), np.uint8)
    top, left = (height - rows) // 2, (width - columns) // 2
    canvas[top : top + rows, left : left + columns] = resize(picture, rows, columns)
    return canvas


def present_rounds(video: Path, shown: list[str], photos: Path) -> Iterator[tuple[Path, list[Row]]]:
    """Yield new photographs to end the stream with, each with two questions.

    One question's wrong options never appeared. The other's appeared earlier in the stream, so
    only a memory that holds history can be misled by them.
    """
    with (photos / "labels.tsv").open(encoding="utf-8") as table:
        files = {row["label"]: row["file"] for row in csv.DictReader(table, delimiter="\t")}
    rng = random.Random(video.name + "".join(shown))
    absent = sorted(set(files) - set(shown))
    rng.shuffle(absent)
    for label in absent[:PRESENT_PHOTOS]:
        questions = []
        for task, pool in (("present", absent[PRESENT_PHOTOS:]), ("present-vs-past", shown)):
            options = rng.sample([label, *rng.sample(pool, 3)], 4)
            answer = LETTERS[options.index(label)]
            questions.append(
                {"task": task, "question": PRESENT_QUESTION, "options": options, "answer": answer}
            )
        yield photos / files[label], questions


def graded(session: Session, question: Row) -> Row:
    chosen = choose(session, question["question"], question["options"])
    start, end = question.get("evidence", (session.time - 1, session.time + 1))
    kept = any(unit.whole and start <= unit.t0 < end for unit in session.summary().kept)
    return {
        "task": question.get("task", "recall"),
        "photograph": label_of(question),
        "correct": chosen == question["answer"],
        "kept": kept,
    }


def run_video(
    model: Model, row: str, video: Path, questions: list[Row], options: argparse.Namespace
) -> list[Row]:
    frames = (item for item in Video(video).sample(1, 0, np.inf) if isinstance(item, Frame))
    newest = deque(frames, maxlen=4)
    results: list[Row] = []

    def ask_newest(asked: list[Row]) -> None:
        with open_session(model, "fifo,every_frame=1", options.budget) as fresh:
            for frame in newest:
                fresh.push(frame.pixels, time=frame.time)
            results.extend(graded(fresh, question) for question in asked)

    def show(photo: Path) -> list[Frame]:
        last = newest[-1]
        pixels = letterbox(photo, *last.pixels.shape[:2])
        newest.extend(Frame(last.time + second, pixels) for second in (1, 2))
        return list(newest)[-2:]

    rounds = present_rounds(video, sorted(set(map(label_of, questions))), options.photos)
    if row == LAST_FOUR:
        ask_newest(questions)
        for photo, asked in rounds:
            show(photo)
            ask_newest(asked)
        return results

    with open_session(model, row, options.budget) as session:
        deque(session.stream(video), maxlen=0)
        results += [graded(session, question) for question in questions]
        for photo, asked in rounds if row.startswith("tide") else ():
            for frame in show(photo):
                session.push(frame.pixels, time=frame.time)
            results += [graded(session, question) for question in asked]
    return results


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("set", type=Path)
    parser.add_argument("--photos", type=Path, required=True)
    parser.add_argument("--rows", nargs="+", default=ROWS, help="the first is the one compared")
    parser.add_argument("--model", default=defaults.MODEL)
    parser.add_argument("--budget", type=int, default=1280)
    parser.add_argument("--videos", type=int, help="use only the first so many")
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()

    by_video: dict[str, list[Row]] = {}
    for line in (options.set / "questions.jsonl").read_text().splitlines():
        question = json.loads(line)
        by_video.setdefault(question["video"], []).append(question)
    videos = list(by_video)[: options.videos]
    model = CachedModel(options.model, options.set / "encoded", threads=options.threads)
    folder = options.set / "results" / f"{model.name}-{options.budget}"
    folder.mkdir(parents=True, exist_ok=True)
    paths = {
        (row, video): folder / f"{row}.{video}.json" for row in options.rows for video in videos
    }

    for patience in (0, -1):  # first pass over what another process has taken, then wait for it
        for (row, video), path in paths.items():
            try:
                with filelock.FileLock(path.with_suffix(".lock"), timeout=patience):
                    if not path.exists():
                        found = run_video(model, row, options.set / video, by_video[video], options)
                        path.write_text(json.dumps(found))
            except filelock.Timeout:
                continue
    print_tables(
        {
            row: [one for video in videos for one in json.loads(paths[row, video].read_text())]
            for row in options.rows
        }
    )


if __name__ == "__main__":
    main()
