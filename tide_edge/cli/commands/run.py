"""tide-edge run"""

import contextlib
import math

from tide_edge import config
from tide_edge.cli.conversation import converse, is_terminal, watch_live
from tide_edge.cli.opening import open_session
from tide_edge.cli.options import Run
from tide_edge.cli.progress import Bar
from tide_edge.cli.view import Lines
from tide_edge.cli.watching import Plan, Watcher
from tide_edge.sources.source import Source


def main(options: Run) -> None:
    plan = Plan.of(options, realtime=options.realtime)
    source = Source(
        options.source,
        audio=options.audio or not options.no_audio,
        subtitles=options.subtitles or not options.no_subtitles,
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
