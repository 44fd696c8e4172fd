"""The entry point: picks the command, and turns every failure into a line and an exit code."""

import argparse
import importlib
import os
import sys
from collections.abc import Sequence

from tide_edge.cli import arguments, stopping
from tide_edge.cli.printable import printable
from tide_edge.errors import InputError, TideError
from tide_edge.redaction import redacted

_INTERRUPTED, _PIPE_CLOSED = 130, 141


def run(words: Sequence[str]) -> int:
    """Run a command line, and return its exit code."""
    options = argparse.Namespace(verbose=False)
    try:
        try:
            arguments.parser().parse_args(words, options)
            # Imported only now, so that --help does not wait for what the commands need.
            importlib.import_module("tide_edge.cli.terminal").set_up_logging(options.verbose)
            importlib.import_module(f"tide_edge.cli.{options.command}").main(options)
        finally:
            sys.stdout.flush()
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except TideError as error:
        return _fail(str(error), words, 2 if isinstance(error, InputError) else 1)
    except Exception as error:
        if options.verbose:
            raise
        return _fail(f"{type(error).__name__}: {error}; --verbose shows where", words, 1)
    return 0


def _fail(message: str, words: Sequence[str], code: int) -> int:
    for word in words:  # a URL in the wrong place is quoted back
        message = message.replace(word, redacted(word)) if "://" in word else message
    print(f"error: {printable(message)}", file=sys.stderr)
    return code


def main() -> None:
    stopping.install()
    code = run(sys.argv[1:])
    stopping.settle()
    sys.stderr.flush()
    # Threads may be stuck reading stdin or a network, and Python's own exit could trip over them.
    os._exit(code)
