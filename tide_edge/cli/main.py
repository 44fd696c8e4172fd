"""The entry point: picks the command, and turns every failure into a line and an exit code."""

import argparse
import importlib
import os
import sys
from collections.abc import Sequence

from tide_edge.cli import arguments
from tide_edge.cli.printable import printable
from tide_edge.errors import InputError, TideError

_INTERRUPTED, _PIPE_CLOSED = 130, 141


def run(words: Sequence[str]) -> int:
    """Run a command line, and return its exit code."""
    options = argparse.Namespace(verbose=False)
    try:
        arguments.parser().parse_args(words, options)
        # Imported only now, so that --help does not wait for what the commands need.
        importlib.import_module("tide_edge.cli.terminal").set_up_logging(options.verbose)
        importlib.import_module(f"tide_edge.cli.{options.command}").main(options)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except TideError as error:
        return _fail(str(error), 2 if isinstance(error, InputError) else 1)
    except Exception as error:
        if options.verbose:
            raise
        return _fail(f"{type(error).__name__}: {error}; --verbose shows where", 1)
    return 0


def _fail(message: str, code: int) -> int:
    print(f"error: {printable(message)}", file=sys.stderr)
    return code


def main() -> None:
    sys.exit(run(sys.argv[1:]))
