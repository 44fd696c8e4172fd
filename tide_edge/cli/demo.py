"""tide-edge demo"""

import argparse
import math
import tempfile
from pathlib import Path

from tide_edge.cli.opening import open_session
from tide_edge.cli.terminal import note
from tide_edge.cli.watching import Watcher
from tide_edge.media import drawing
from tide_edge.media.video import Video

_SECONDS, _FPS = 12, 8


def main(options: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as folder, open_session(options) as session:
        note(f"Drawing {_SECONDS} s of video: a red ball crosses a field, and is gone.")
        path = Path(folder, "demo.mp4")
        drawing.write_video(path, (drawing.field(n / _FPS) for n in range(_SECONDS * _FPS)), _FPS)
        watcher = Watcher(session, options.json)
        watcher.watch(Video(path), 0.0, math.inf, [])
        watcher.answer("What color was the ball?", announce=True)
        watcher.report(session.summary())
