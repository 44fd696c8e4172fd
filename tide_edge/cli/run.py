"""tide-edge run"""

import argparse
import contextlib
import sys

from tide_edge import defaults
from tide_edge.cli.opening import open_session
from tide_edge.cli.terminal import note
from tide_edge.cli.watching import Watcher
from tide_edge.errors import InputError
from tide_edge.media.video import Video
from tide_edge.sizing import check_question
from tide_edge.times import clock, interval, seconds


def main(options: argparse.Namespace) -> None:
    start, end = interval(options.start, options.end)
    timed = [(seconds(at, "the time of --ask-at"), text) for at, text in options.ask_at]
    for at, _ in timed:
        if at < start:
            raise InputError(f"--ask-at {clock(at)} is before the start, {clock(start)}")
    asked = [*options.question, *(text for _, text in timed)]

    with (
        contextlib.closing(Video(options.source)) as video,
        open_session(options, fps=options.fps, every_frame=options.every_frame) as session,
    ):
        for question in asked:  # now, and not after an hour of watching
            check_question(session.model, question)
        watcher = Watcher(session, options.json)
        watcher.watch(video, start, end, timed)
        for question in options.question if asked else [defaults.QUESTION]:
            watcher.answer(question, announce=len(asked) > 1)
        if not asked and not options.json and sys.stdin.isatty() and sys.stdout.isatty():
            _converse(watcher)
        watcher.report(session.summary())


def _converse(watcher: Watcher) -> None:
    with contextlib.suppress(ImportError):
        import readline  # noqa: F401  (gives input() line editing)
    note("\nAsk about the video. An empty line quits.")
    with contextlib.suppress(EOFError):
        while question := input("> ").strip():
            try:
                watcher.answer(question, announce=False)
            except InputError as error:
                note(f"error: {error}")
