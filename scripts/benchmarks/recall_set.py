"""Builds a set for the recall benchmark, with more events in each video than the cache holds.

An event is a photograph that shows for two seconds, or the last seconds of a clip of a person at
home. Events are cut into footage of fixed cameras, and each gets two questions at the video's end.
The wrong options are captions of photographs that are not in that video. A clip also gets two of
the task `activity`, whose wrong options are other clips, often of the same person and room. A
photograph's task is `late` in the video's last quarter, and `early` before that.

MEDIA holds clips/*-detection.mp4 from Intel's sample-videos; scenes/, with COCO's photographs and
a labels.tsv of their `file`, `objects` and `captions`; and home/, with the clips of GMDCSA24 that
data/home-events.jsonl names.
"""

import argparse
import csv
import itertools
import json
import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cv2

from scripts.benchmarks.moments import framed, frames_of
from tide_edge.sources.demo_video import write_video
from tide_edge.units import Pixels

_PHOTOGRAPHS, _HOME_CLIPS = 14, 4  # in a video
_PHOTOGRAPH_SECONDS, _HOME_SECONDS, _LAST_SECONDS = 2, 4, 4
_GAPS = (1, 2, 3)  # seconds of footage before an event
_LATE = 0.75  # of a video; the cache holds about the rest
_QUESTION = "Which of these appears in one of the frames?"


@dataclass(frozen=True)
class Event:
    task: str
    text: str
    frames: list[Pixels]
    wrong: list[str]  # texts that fit nothing in the video


def photographs(folder: Path, rng: random.Random) -> Iterator[Event]:
    """No two have the same main object, and a wrong option's is in none of them."""
    with (folder / "labels.tsv").open(encoding="utf-8") as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    rng.shuffle(rows)

    def objects(row: dict[str, str]) -> list[str]:
        return [name for name in row["objects"].split("; ") if name != "person"]

    def caption(row: dict[str, str]) -> str:
        return min(row["captions"].split(" | "), key=len).strip(" .").capitalize() + "."

    by_object = {objects(row)[0]: row for row in rows if objects(row)}
    shown = rng.sample(list(by_object.values()), _PHOTOGRAPHS)
    seen = {name for row in shown for name in objects(row)}
    wrong = sorted({caption(row) for row in rows if objects(row) and objects(row)[0] not in seen})
    for row in shown:
        pixels = cv2.imread(str(folder / row["file"]), cv2.IMREAD_COLOR_RGB)
        assert pixels is not None
        frames = [framed(pixels.astype("uint8"))] * _PHOTOGRAPH_SECONDS
        yield Event("photograph", caption(row), frames, wrong)


def home_clips(folder: Path, rng: random.Random) -> Iterator[Event]:
    lines = (Path(__file__).parent / "data/home-events.jsonl").read_text().splitlines()
    rows = rng.sample(list(map(json.loads, lines)), len(lines))
    wrong = [row["event"] for row in rows[_HOME_CLIPS:]]
    for row in rows[:_HOME_CLIPS]:
        frames = frames_of(folder / rng.choice(row["clips"]))[-_HOME_SECONDS:]
        yield Event("activity", row["event"], frames, wrong)


def questions(event: Event, start: int, rng: random.Random) -> Iterator[dict[str, Any]]:
    for _ in range(2):
        options = rng.sample([event.text, *rng.sample(event.wrong, 3)], 4)
        yield {
            "question": _QUESTION,
            "options": options,
            "answer": "ABCD"[options.index(event.text)],
            "task": event.task,
            "group": event.text,
            "evidence": [start, start + len(event.frames)],
        }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("media", type=Path)
    parser.add_argument("set", type=Path)
    parser.add_argument("--videos", type=int, default=6)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng, media = random.Random(options.seed), options.media
    rows: list[dict[str, Any]] = []
    clips = [frames_of(clip) for clip in sorted(media.glob("clips/*-detection.mp4"))]
    options.set.mkdir(parents=True, exist_ok=True)
    for number in range(options.videos):
        clip, name = clips[number % len(clips)], f"recall-{number}.mp4"
        footage = itertools.islice(itertools.cycle(clip), rng.randrange(len(clip)), None)
        events = [*photographs(media / "scenes", rng), *home_clips(media / "home", rng)]
        frames: list[Pixels] = []
        captions = events[0].wrong
        for event in rng.sample(events, len(events)):
            frames += itertools.islice(footage, rng.choice(_GAPS))
            rows += [{"video": name} | row for row in questions(event, len(frames), rng)]
            if event.task == "activity":
                easier, own = replace(event, task="home", wrong=captions), random.Random(len(rows))
                rows += [{"video": name} | row for row in questions(easier, len(frames), own)]
            frames += event.frames
        frames += itertools.islice(footage, _LAST_SECONDS)
        for row in (row for row in rows if row["video"] == name and row["task"] == "photograph"):
            row["task"] = "late" if row["evidence"][0] >= _LATE * len(frames) else "early"
        write_video(options.set / name, frames, 1)
    (options.set / "questions.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))


if __name__ == "__main__":
    main()
