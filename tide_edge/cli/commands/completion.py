"""tide-edge completion"""

import argparse
from typing import Any

import shtab

from tide_edge.cli.app import command_line
from tide_edge.cli.options import Completion


def main(options: Completion) -> None:
    """The script is static, so that a Tab starts no Python. shtab writes it from argparse."""
    root = argparse.ArgumentParser("tide-edge")
    _mirror(command_line(), root)
    print(shtab.complete(root, options.shell))


def _mirror(command: Any, parser: argparse.ArgumentParser) -> None:
    for param in command.params:
        metavar = param.metavar or ""
        action = parser.add_argument(*param.opts, action="store" if metavar else "store_true")
        action.help = param.help
        if metavar == "SHELL":
            action.choices = shtab.SUPPORTED_SHELLS
        elif any(word in metavar for word in ("FILE", "SOURCE", "QUESTIONS", "DIR")):
            vars(action)["complete"] = shtab.DIRECTORY if metavar == "DIR" else shtab.FILE
    if children := getattr(command, "commands", None):
        subparsers = parser.add_subparsers()
        for name, child in children.items():
            _mirror(child, subparsers.add_parser(name, help=child.help.partition("\n")[0]))
