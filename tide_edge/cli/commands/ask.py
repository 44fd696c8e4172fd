"""tide-edge ask"""

from pathlib import Path

from tide_edge import config
from tide_edge.archive.saved import archive_of
from tide_edge.cli.conversation import converse, is_terminal
from tide_edge.cli.options import Ask
from tide_edge.cli.progress import Bar
from tide_edge.cli.sessions import open_session
from tide_edge.cli.view import Lines
from tide_edge.cli.watcher import Plan, Watcher
from tide_edge.outputs.page import check_page
from tide_edge.query.periods import between


def main(options: Ask) -> None:
    converses = not options.question and not options.json and is_terminal()
    plan = Plan(
        questions=options.question or ([] if converses else [config.QUESTION]),
        resume=Path(options.resume),
        about=(options.start, options.end),
        report=Path(options.report) if options.report else None,
    )
    if plan.report:
        check_page(plan.report)
    if plan.about != (None, None):
        with archive_of(Path(options.resume)) as reader:
            between(reader, *plan.about)  # refused before the model is loaded
    session = open_session(options)
    with session.model, Bar(quiet=options.json) as bar:
        watcher = Watcher(session, plan, Lines(session, bar, options.json), options.resume)
        with watcher.keeping_files():
            watcher.ask_at_the_end()
            if converses:
                converse(watcher)
