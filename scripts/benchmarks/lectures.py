"""Draws a made-up lecture from its script, as a video of slides with a file of subtitles.

In the script, a line that begins with "# " is a slide's title and one with "- " is a bullet. Any
other line is said while that slide is shown.
"""

from pathlib import Path

import cv2
import numpy as np

from scripts.benchmarks.change_scenes import Footage
from tide_edge.units import Pixels

SUFFIX = ".lecture.txt"

_SLIDE, _SENTENCE = 30, 6  # seconds
_PAPER, _INK, _ACCENT = (250, 246, 232), (40, 40, 40), (170, 60, 20)


def write_lecture(script: Path, folder: Path) -> Path:
    """Return the video, which has its subtitles beside it."""
    slides = [part.splitlines() for part in f"\n{script.read_text()}".split("\n# ")[1:]]
    video = folder / script.name.replace(SUFFIX, ".mp4")
    cues = [
        (_SLIDE * number + 2 + _SENTENCE * place, line)
        for number, (_, *lines) in enumerate(slides)
        for place, line in enumerate(line for line in lines if not line.startswith("- "))
    ]
    video.with_suffix(".srt").write_text(
        "".join(
            f"{number}\n{_stamp(time)} --> {_stamp(time + _SENTENCE - 1)}\n{line}\n\n"
            for number, (time, line) in enumerate(cues, 1)
        )
    )
    pictures = [_slide(title, lines) for title, *lines in slides]
    footage = Footage(lambda time: pictures[int(time // _SLIDE)], [], fps=1)
    return footage.write(video, _SLIDE * len(slides))


def _slide(title: str, lines: list[str]) -> Pixels:
    page = np.full((720, 1280, 3), _PAPER, np.uint8)
    cv2.putText(page, title, (90, 130), cv2.FONT_HERSHEY_DUPLEX, 2.0, _ACCENT, 3, cv2.LINE_AA)
    cv2.line(page, (90, 170), (1190, 170), _ACCENT, 4)
    for row, line in enumerate(line[2:] for line in lines if line.startswith("- ")):
        place = (150, 290 + 120 * row)
        cv2.circle(page, (110, place[1] - 14), 8, _ACCENT, -1, cv2.LINE_AA)
        cv2.putText(page, line, place, cv2.FONT_HERSHEY_SIMPLEX, 1.5, _INK, 2, cv2.LINE_AA)
    return page


def _stamp(seconds: int) -> str:
    return f"00:{seconds // 60:02}:{seconds % 60:02},000"
