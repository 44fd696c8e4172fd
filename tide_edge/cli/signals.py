"""Ends the process promptly on Ctrl-C or SIGTERM, whatever the main thread is stuck in.

Python raises KeyboardInterrupt only between two steps of the main thread, which may be seconds
into an encode, a download or a network read. So a thread of its own takes the signal, runs what
has been registered, newest first, and exits. Everything that we write is atomic, so that is safe.
"""

import contextlib
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator

from tide_edge.cli.printable import printable

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_GRACE = 1.0  # seconds after which another signal exits without waiting for a save

_actions: list[Callable[[], object]] = []
_ending = threading.Lock()


def install() -> None:
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer)
    for number in _SIGNALS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, lambda *_: None)
    threading.Thread(target=_wait, args=(reader,), name="tide-edge-signals", daemon=True).start()


def settle() -> None:
    """Call before exiting. If a signal is being handled, that does the exiting."""
    _ending.acquire()


@contextlib.contextmanager
def on_signal(action: Callable[[], object]) -> Iterator[None]:
    _actions.append(action)
    try:
        yield
    finally:
        if _ending.locked():  # what the action needs must stay open
            threading.Event().wait()
        _actions.remove(action)


@contextlib.contextmanager
def always(action: Callable[[], object]) -> Iterator[None]:
    """Run `action` on leaving the block, or on a signal."""
    try:
        with on_signal(action):
            yield
    finally:
        action()


def _wait(reader: int) -> None:
    first = None
    while True:
        if (number := os.read(reader, 1)[0]) not in _SIGNALS:
            continue
        if first is None:
            first = time.monotonic()
            threading.Thread(target=_end, args=(128 + number,), daemon=True).start()
        elif time.monotonic() > first + _GRACE:
            os._exit(128 + number)


def _end(code: int) -> None:
    _ending.acquire()
    try:
        for action in reversed(_actions):
            try:
                action()
            except Exception as error:  # the others must still run
                with contextlib.suppress(OSError):
                    print(f"error: {printable(str(error))}", file=sys.stderr, flush=True)
    finally:
        os._exit(code)
