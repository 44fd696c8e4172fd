"""What the user types: questions and slash commands, during a live stream or after a recording."""

import contextlib
import os
import queue
import sys
import termios
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

from tide_edge.cli import signals
from tide_edge.cli.watcher import Watcher
from tide_edge.errors import InputError, TideError
from tide_edge.sources.live.camera import Camera
from tide_edge.sources.source import Source

_HELP = """\
Type a question, or:
/alert TEXT   report each time that TEXT becomes true; alone, list the alerts
/alert off    remove all alerts
/save [FILE]  save the memory
/clear        forget everything so far
/quit         stop, as does exit"""


def respond(watcher: Watcher, line: str, *, announce: bool) -> None:
    """Answer a line, or carry out its command."""
    word, _, rest = line.strip().partition(" ")
    if line.strip().lower().rstrip(".!()") in ("exit", "quit"):
        word = "/quit"
    try:
        if not word.startswith("/"):
            watcher.answer(line.strip(), announce=announce)
        elif word.lower() in _COMMANDS:
            if reply := _COMMANDS[word.lower()](watcher, rest.strip()):
                watcher.view.note(reply)
        else:
            raise InputError(f"there is no command {word}; /help lists them")
    except TideError as error:
        watcher.view.note(f"error: {error}")


def converse(watcher: Watcher) -> None:
    """Take questions on a terminal, when nothing is streaming."""
    with contextlib.suppress(ImportError):
        import readline  # noqa: F401  (gives input() line editing)
    watcher.view.note("\nAsk about the video. An empty line quits.")
    modes = termios.tcgetattr(0)  # which readline changes while it waits
    restoring = signals.on_signal(lambda: termios.tcsetattr(0, termios.TCSANOW, modes))
    with restoring, contextlib.suppress(EOFError):
        while not watcher.is_quit and (line := input("> ").strip()):
            respond(watcher, line, announce=False)


def watch_live(watcher: Watcher, source: Source | Camera, as_json: bool) -> None:
    """Watch, while answering what is typed: on a screen, or as lines from stdin."""
    typed: queue.SimpleQueue[str | None] = queue.SimpleQueue()
    failures: list[Exception] = []

    def serve() -> None:
        watcher.has_begun.wait()
        try:
            while not watcher.is_quit and (line := typed.get()) is not None:
                respond(watcher, line, announce=True)
        except Exception as error:  # such as a closed pipe, for the main thread to report
            failures.append(error)
            watcher.quit()

    server = threading.Thread(target=serve, name="tide-edge-questions", daemon=True)
    has_stdin = not (isinstance(source, Source) and source.location.is_stdin)
    with contextlib.ExitStack() as stack:
        if has_stdin and not as_json and is_terminal():
            from tide_edge.cli.screen import shown  # prompt_toolkit is slow to import

            stack.enter_context(shown(watcher, source.name, typed.put))
        elif has_stdin:
            threading.Thread(target=_read_stdin, args=(typed.put,), daemon=True).start()
        server.start()
        try:
            watcher.watch(source)
        finally:
            typed.put(None)
            server.join()
    if failures:
        raise failures[0]


def is_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty() and os.environ.get("TERM") != "dumb"


def _read_stdin(submit: Callable[[str], None]) -> None:
    with contextlib.suppress(OSError, ValueError):  # there may be no stdin, or not for us
        if sys.stdin.isatty() and os.tcgetpgrp(0) != os.getpgrp():
            return  # reading would stop a background job
        for line in _lines():
            submit(line)


def _lines() -> Iterator[str]:
    while raw := sys.stdin.buffer.readline(2**20):
        if line := raw.decode(sys.stdin.encoding, errors="replace").strip():
            yield line


def _alert(watcher: Watcher, text: str) -> str:
    session = watcher.session
    if text.lower() == "off":
        for condition in session.alerts:
            session.remove_alert(condition)
    elif text:
        session.add_alert(text)
    return f"Watching for: {'; '.join(session.alerts)}" if session.alerts else "No alerts"


def _save(watcher: Watcher, name: str) -> str:
    path = Path(name).expanduser() if name else watcher.plan.save
    if path is None:
        raise InputError("name a file, as in /save today.tide")
    watcher.files.claim(path)
    watcher.session.save(path)
    return f"Saved {path}"


def _clear(watcher: Watcher, _: str) -> str:
    watcher.session.clear()
    return "Forgot everything so far"


_COMMANDS: dict[str, Callable[[Watcher, str], str | None]] = {
    "/help": lambda *_: _HELP,
    "/alert": _alert,
    "/save": _save,
    "/clear": _clear,
    "/quit": lambda watcher, _: watcher.quit(),
}
