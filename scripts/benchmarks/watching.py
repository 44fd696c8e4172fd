"""Times `tide-edge run` with its defaults against another copy of tide-edge, video by video.

BASELINE is the Python that the other copy is installed for. Loading is not counted.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import median


@dataclass(frozen=True)
class Watched:
    pace: float  # seconds for a second of video
    units: int
    scores_ms: list[float]
    whole: list[float]  # when each unit that is kept whole begins


def watch(python: str, video: Path) -> Watched:
    command = [python, "-m", "tide_edge", "run", str(video.resolve()), "--json", "--max-tokens=1"]
    with tempfile.TemporaryDirectory() as elsewhere:  # so that each Python takes its own copy
        done = subprocess.run(command, cwd=elsewhere, stdout=subprocess.PIPE, check=True)
    *events, summary = map(json.loads, done.stdout.splitlines())
    return Watched(
        summary["wall_seconds"] / summary["media_seconds"],
        summary["units"],
        [event["score_ms"] for event in events if event["event"] == "unit"],
        [unit["t0"] for unit in summary["kept"] if unit["whole"]],
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("baseline", type=Path)
    parser.add_argument("videos", type=Path, nargs="+")
    options = parser.parse_args()
    print("| Video | Seconds for a second | The baseline's | Share | Units |")
    print("|---|---|---|---|---|")
    our_scores, their_scores = [], []
    for video in options.videos:
        theirs, ours = watch(str(options.baseline.absolute()), video), watch(sys.executable, video)
        print(f"Kept whole: {ours.whole}", file=sys.stderr)
        print(
            f"| `{video.name}` | {ours.pace:.2f} | {theirs.pace:.2f} "
            f"| {ours.pace / theirs.pace:.0%} | {ours.units} of {theirs.units} |",
            flush=True,
        )
        our_scores += ours.scores_ms
        their_scores += theirs.scores_ms
    fast, slow = median(our_scores), median(their_scores)
    print(f"\nScoring a unit takes {fast:.2f} ms, {fast / slow:.0%} of the baseline's {slow:.2f}.")


if __name__ == "__main__":
    main()
