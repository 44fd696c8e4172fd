"""Progress on stderr: a bar on a terminal, and elsewhere a line now and then."""

import contextlib
import time

from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

from tide_edge.cli import signals
from tide_edge.cli.printable import printable
from tide_edge.cli.terminal import console, note

_LINE_EVERY = 30.0  # seconds
_DRAW_EVERY = 0.1


class Bar:
    def __init__(self, *, quiet: bool) -> None:
        stderr = console(stderr=True)
        self._quiet, self._draws = quiet, stderr.is_interactive and not quiet
        self._bar = Progress(
            BarColumn(bar_width=20),
            TextColumn("{task.description}", markup=False),
            TimeRemainingColumn(),
            console=stderr,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
            auto_refresh=False,
        )
        self._task = self._bar.add_task("", total=None)
        self._shown = 0.0 if self._draws else time.monotonic()
        self._stack = contextlib.ExitStack()

    def show(self, status: str, done: float, total: float | None) -> None:
        if self._quiet or time.monotonic() < self._shown + (
            _DRAW_EVERY if self._draws else _LINE_EVERY
        ):
            return
        self._shown = time.monotonic()
        if self._draws:
            self._bar.update(self._task, description=printable(status), completed=done, total=total)
            self._bar.start()
            self._bar.refresh()
        else:
            note(status)

    def hide(self) -> None:
        """Clear the line, for something else to be written. The next `show` brings it back."""
        if self._bar.live.is_started:
            self._bar.stop()

    def note(self, message: str) -> None:
        self.hide()
        note(message)

    def warn(self, message: str) -> None:
        self.note(f"warning: {message}")

    def __enter__(self) -> "Bar":
        self._stack.enter_context(signals.always(self.hide))
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()
