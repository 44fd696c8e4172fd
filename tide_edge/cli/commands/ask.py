"""tide-edge ask"""

from tide_edge import config
from tide_edge.cli.conversation import converse, is_terminal
from tide_edge.cli.opening import open_session
from tide_edge.cli.options import Ask
from tide_edge.cli.progress import Bar
from tide_edge.cli.view import Lines
from tide_edge.cli.watching import Plan, Watcher


def main(options: Ask) -> None:
    session = open_session(options)
    converses = not options.question and not options.json and is_terminal()
    plan = Plan(questions=options.question or ([] if converses else [config.QUESTION]))
    with session.model, Bar(quiet=True) as bar:
        watcher = Watcher(session, plan, Lines(session, bar, options.json), options.resume)
        with watcher.keeping_files():
            watcher.ask_at_the_end()
            if converses:
                converse(watcher)
