"""Counts and scores the objects of `tide-edge run`, with its defaults, on each VIDEO.

A video is scored if a file NAME.gt.txt in MOT's format lies beside it. Each of --starts is a run
of its own, since a shift of a few frames changes what the detector is shown.
"""

import argparse
import json
import subprocess
import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import av

from scripts.benchmarks.track_scores import score


def _tally(names: Iterable[str]) -> str:
    return ", ".join(f"{count} {name}" for name, count in Counter(names).most_common()) or "none"


def row(video: Path, start: float, alerts: list[str]) -> list[str]:
    command = [sys.executable, "-m", "tide_edge", "run", str(video), "--json", "--max-tokens=1"]
    command += [f"--start={start}", *(f"--alert={text}" for text in alerts)]
    done = subprocess.run(command, stdout=subprocess.PIPE, check=True)
    *events, summary = map(json.loads, done.stdout.splitlines())
    objects = list({one["id"]: one for one in events if one["event"] == "object"}.values())
    cells = [f"`{video.name}`", f"{start:g}", _tally(one["label"] for one in objects)]
    cells += [_tally(one["direction"] or "no direction" for one in objects)]
    cells += [str(sum(one["event"] == "alert" for one in events)), "", ""]
    if (truth := video.with_suffix(".gt.txt")).exists():
        with av.open(str(video)) as container:
            found = score(
                objects, truth, float(container.streams.video[0].average_rate or 25), start
            )
        cells[-2:] = f"{found.idf1:.2f}", f"{found.within_one:.0%}"
    return [*cells, f"{summary['wall_seconds'] / summary['media_seconds']:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("videos", type=Path, nargs="+")
    parser.add_argument("--starts", type=float, nargs="+", default=[0.0])
    parser.add_argument("--alert", action="append", default=[])
    options = parser.parse_args()
    print("| Video | Start | Objects | Directions | Alerts | IDF1 | Within one | s for a second |")
    print("|---" * 8 + "|")
    for video in options.videos:
        for start in options.starts:
            print(f"| {' | '.join(row(video, start, options.alert))} |", flush=True)


if __name__ == "__main__":
    main()
