"""tide-edge run"""

import contextlib
import math
import os
import re
from pathlib import Path

from tide_edge import config
from tide_edge.cli.conversation import converse, is_terminal, watch_live
from tide_edge.cli.options import Run
from tide_edge.cli.progress import Bar
from tide_edge.cli.sessions import open_session
from tide_edge.cli.view import Lines
from tide_edge.cli.watcher import Plan, Watcher
from tide_edge.errors import InputError
from tide_edge.memory.saved_file import is_saved_memory
from tide_edge.sources.source import Source

_PATH = re.compile(r"^\S*/|\.[a-zA-Z]\w{1,3}$")


def main(options: Run) -> None:
    plan = Plan.of(options, options.source, realtime=options.realtime)
    _catch_slips(options)
    source = Source(
        [options.source, *options.more] if options.more else options.source,
        audio=options.audio or not options.no_audio,
        subtitles=options.subtitles or not options.no_subtitles,
        audio_track=options.audio_track,
        subtitle_track=options.subtitle_track,
        encoding=options.encoding,
    )
    with contextlib.closing(source):
        session = open_session(options)
        with session.model, Bar(quiet=options.json) as bar:
            view = Lines(session, bar, options.json)
            if math.isfinite(last := min(source.duration or math.inf, plan.end)):
                view.extent = (plan.start or 0.0, max(last, plan.start or 0.0))
            watcher = Watcher(session, plan, view, source.name)
            with watcher.keeping_files():
                _watch_and_answer(watcher, source, options.json)


def _catch_slips(options: Run) -> None:
    if os.path.isfile(options.source) and is_saved_memory(Path(options.source)):  # noqa: PTH113
        raise InputError(
            f"{options.source} is a saved memory; use `tide-edge ask` for questions about it, "
            "or --resume to go on from it"
        )
    missing = [word for word in options.more or () if not os.path.lexists(word)]
    if missing and not any(_PATH.search(word) for word in missing):
        text = " ".join(missing)
        raise InputError(f'there is no file "{text}"; a question goes after -q, as in -q "{text}"')


def _watch_and_answer(watcher: Watcher, source: Source, as_json: bool) -> None:
    plan, is_live = watcher.plan, source.is_live or watcher.plan.realtime
    if is_live:
        watch_live(watcher, source, as_json)
    else:
        watcher.watch(source)
    if not plan.asked and not watcher.is_quit:
        question = config.QUESTION if source.has_picture else config.QUESTION_ON_SOUND
        watcher.answer(question, announce=False)
        if not as_json and is_terminal():
            converse(watcher)
    watcher.ask_at_the_end()
