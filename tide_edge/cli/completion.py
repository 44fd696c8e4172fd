"""tide-edge completion"""

import argparse

import shtab

from tide_edge.cli import arguments


def main(options: argparse.Namespace) -> None:
    root = arguments.parser()
    _mark_paths(root)
    print(shtab.complete(root, options.shell))


def _mark_paths(parser: argparse.ArgumentParser) -> None:
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for command in action.choices.values():
                _mark_paths(command)
        elif any(word in str(action.metavar) for word in ("FILE", "SOURCE", "QUESTIONS", "DIR")):
            vars(action)["complete"] = shtab.DIRECTORY if action.metavar == "DIR" else shtab.FILE
