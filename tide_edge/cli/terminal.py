"""Writing to the terminal: results on stdout, everything else on stderr."""

import contextlib
import io
import json
import logging
import os
import re
import sys
from collections.abc import Iterable, Mapping, Sequence

from rich.console import Console
from rich.table import Table

from tide_edge.cli.printable import printable
from tide_edge.engine.system import show_native_log


def console(*, stderr: bool) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def note(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def print_json(record: Mapping[str, object]) -> None:
    print(json.dumps(record) + "\n", end="", flush=True)  # in one write, as threads share stdout


def print_table(
    rows: Iterable[Sequence[str]], header: Sequence[str] = (), *, wraps: bool = True
) -> None:
    table = Table(*map(printable, header), box=None, show_header=bool(header), pad_edge=False)
    for row in rows:
        table.add_row(*map(printable, row))
    for column in table.columns:
        column.overflow = "fold"
    out = console(stderr=False)
    out.width = out.width if wraps and out.is_terminal else 10_000
    with out.capture() as captured:  # rich would exit on a closed pipe in its own way
        out.print(table)
    print(re.sub(" +\n", "\n", captured.get()), end="")


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        with contextlib.suppress(OSError):  # a log on a full disk must not stop a camera
            note(record.getMessage())


def set_up_logging(verbose: bool) -> None:
    logger = logging.getLogger("tide_edge")
    logger.setLevel(logging.DEBUG if verbose else logging.INFO)
    logger.handlers = [_Notes()]
    show_native_log(verbose)
    # The download client logs each retry. It reads this when it is first imported.
    os.environ.setdefault("HF_HUB_VERBOSITY", "info" if verbose else "error")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # an answer may not fit the terminal's encoding
