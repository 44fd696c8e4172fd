"""The entry point: picks the command, and turns every failure into a line and an exit code."""

import os
import sys
from collections.abc import Sequence

import typer
from setproctitle import setproctitle

from tide_edge.cli import signals
from tide_edge.cli.app import command_line
from tide_edge.cli.printable import printable
from tide_edge.errors import InputError, TideError
from tide_edge.support.redaction import discreet, without_secrets

_INTERRUPTED, _PIPE_CLOSED = 130, 141


def run(words: Sequence[str]) -> int:
    """Run a command line, and return its exit code."""
    try:
        try:
            root = command_line()
            with root.make_context("tide-edge", list(words)) as context:
                root.invoke(context)
        finally:
            sys.stdout.flush()
    except typer.Exit as done:
        return done.exit_code
    except typer.TyperException as error:
        path = getattr(getattr(error, "ctx", None), "command_path", "tide-edge")
        return _fail(f"{error.format_message().rstrip('.')}; see {path} --help", words, 2)
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except TideError as error:
        return _fail(str(error), words, 2 if isinstance(error, InputError) else 1)
    except Exception as error:
        if "--verbose" in words:
            raise
        return _fail(f"{type(error).__name__}: {error}; --verbose shows where", words, 1)
    return 0


def _fail(message: str, words: Sequence[str], code: int) -> int:
    message = without_secrets(message, words)  # a URL in the wrong place is quoted back
    print(f"error: {printable(message)}", file=sys.stderr)
    return code


def _open_standard_streams() -> None:
    """Put /dev/null in place of one that is closed, or the next file to be opened would be it."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_RDWR), mode))


def _hide_secrets() -> None:
    """Every user of the machine can read a command line, and with it a camera's password."""
    if (shown := discreet(sys.orig_argv)) != sys.orig_argv:
        setproctitle(" ".join(shown))


def main() -> None:
    _hide_secrets()
    _open_standard_streams()
    signals.install()
    code = run(sys.argv[1:])
    signals.settle()
    sys.stderr.flush()
    # Threads may be stuck reading stdin or a network, and Python's own exit could trip over them.
    os._exit(code)
