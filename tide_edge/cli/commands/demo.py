"""tide-edge demo"""

import shutil
import tempfile
from pathlib import Path

from tide_edge.cli import signals
from tide_edge.cli.options import Demo
from tide_edge.cli.progress import Bar
from tide_edge.cli.sessions import open_session
from tide_edge.cli.terminal import note
from tide_edge.cli.view import Lines
from tide_edge.cli.watcher import Plan, Watcher
from tide_edge.sources import demo_video
from tide_edge.sources.source import Source

_SECONDS, _FPS = 12, 8


def main(options: Demo) -> None:
    session = open_session(options)
    path = Path(tempfile.mkdtemp(), "demo.mp4")
    with (
        session.model,
        signals.always(lambda: shutil.rmtree(path.parent)),
        Bar(quiet=options.json) as bar,
    ):
        note(f"Drawing {_SECONDS} s of video: a red ball crosses a field, and is gone.")
        demo_video.write_video(
            path, (demo_video.field(n / _FPS) for n in range(_SECONDS * _FPS)), _FPS
        )
        view = Lines(session, bar, options.json)
        view.extent = (0.0, _SECONDS)
        watcher = Watcher(session, Plan(), view, path.name)
        with watcher.keeping_files():
            watcher.watch(Source(path))
            watcher.answer("What color was the ball?", announce=True)
