"""The full-screen view of a live stream: preview, figures, timeline, conversation and a prompt."""

import contextlib
import io
import os
import signal
import textwrap
import threading
from collections import deque
from collections.abc import Callable, Iterator

from prompt_toolkit import Application
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.filters import Condition
from prompt_toolkit.key_binding import KeyBindings
from prompt_toolkit.layout import ConditionalContainer, HSplit, Layout, VSplit, Window
from prompt_toolkit.layout.controls import FormattedTextControl
from prompt_toolkit.output import ColorDepth
from prompt_toolkit.styles import Style
from prompt_toolkit.widgets import TextArea

from tide_edge.cli import glyphs, signals
from tide_edge.cli.glyphs import Fragments
from tide_edge.cli.printable import printable
from tide_edge.cli.view import View
from tide_edge.cli.watcher import Watcher
from tide_edge.events import SummaryEvent
from tide_edge.support.times import clock

_PREVIEW = (32, 9)  # columns and rows
_FIGURES = 5  # rows, when there is no room for the preview
_ENTRIES = 500  # of the conversation that can be scrolled back to
_STYLES = {
    "dim": "ansibrightblack",
    "question": "bold",
    "alert": "bold ansiyellow",
    "kept": "ansicyan",
}


class Screen(View):
    def __init__(self, watcher: Watcher, name: str, submit: Callable[[str], None]) -> None:
        super().__init__(watcher.session)
        self._working = ""
        self._watcher, self._name, self._submit = watcher, printable(name), submit
        self._summary = watcher.session.summary()
        self._entries: deque[tuple[str, str]] = deque(maxlen=_ENTRIES)
        self._answer: int | None = None  # how many entries have come since the one being written
        self._scrolled = 0  # lines back from the newest
        self._colour = not os.environ.get("NO_COLOR")
        self.app = self._application()
        self.note("Type a question and press Enter. /help lists the commands.")

    def note(self, message: str) -> None:
        self._add("class:dim", message)

    def working(self, message: str) -> None:
        self._working = printable(message)
        self.app.invalidate()

    def alert(self, message: str) -> None:
        self._add("class:alert", message)

    def question(self, time: float, text: str, *, announce: bool) -> None:
        self._add("class:question", f"[{clock(time)}] {text}")
        self._answer = None

    def piece(self, text: str) -> None:
        self._working = ""
        if self._answer is None or self._answer >= len(self._entries):
            self._add("", "")
            self._answer = 0
        index = -1 - self._answer
        self._entries[index] = ("", self._entries[index][1] + printable(text))
        self.app.invalidate()

    def progress(self, summary: SummaryEvent) -> None:
        self._summary = summary

    def _add(self, style: str, text: str) -> None:
        self._entries.append((style, printable(text)))
        if self._answer is not None:
            self._answer += 1
        self.app.invalidate()

    def _application(self) -> Application[None]:
        def text(draw: Callable[[], Fragments], **options: int | None) -> Window:
            return Window(FormattedTextControl(draw), **options)  # type: ignore[arg-type]

        prompt = TextArea(prompt="> ", multiline=False, height=1, accept_handler=self._accept)
        preview = text(self._preview, width=_PREVIEW[0] + 2, height=_PREVIEW[1])
        top = [ConditionalContainer(preview, Condition(self._is_roomy)), text(self._figures)]
        rule = Window(height=1, char="\u2500", style="class:dim")
        rows = [VSplit(top, height=self._top_rows), text(self._timeline, height=2), rule]
        is_tall = Condition(lambda: self._size()[1] >= 12)
        body = HSplit(
            [ConditionalContainer(HSplit(rows), is_tall), text(self._conversation), prompt]
        )
        is_true = os.environ.get("COLORTERM") in ("truecolor", "24bit")
        depth = ColorDepth.DEPTH_24_BIT if is_true else None
        return Application(
            Layout(body, focused_element=prompt),
            Style.from_dict(_STYLES),
            key_bindings=self._keys(),
            full_screen=True,
            color_depth=depth if self._colour else ColorDepth.DEPTH_1_BIT,
            refresh_interval=0.25,
            min_redraw_interval=0.05,
        )

    def _keys(self) -> KeyBindings:
        keys = KeyBindings()
        keys.add("c-c")(lambda _: os.kill(os.getpid(), signal.SIGINT))
        keys.add("c-d")(lambda _: self._watcher.quit())
        keys.add("escape")(lambda _: self._watcher.session.cancel())
        keys.add("pageup")(lambda _: self._scroll(5))
        keys.add("pagedown")(lambda _: self._scroll(-5))
        return keys

    def _accept(self, buffer: Buffer) -> bool:
        self._scrolled = 0
        if buffer.text.strip():
            self._submit(buffer.text)
        return False

    def _scroll(self, lines: int) -> None:
        self._scrolled = max(0, self._scrolled + lines)

    def _size(self) -> tuple[int, int]:
        size = self.app.output.get_size()
        return size.columns, size.rows

    def _is_roomy(self) -> bool:
        return self._size()[0] >= 72 and self._size()[1] >= 20

    def _top_rows(self) -> int:
        return _PREVIEW[1] if self._is_roomy() else _FIGURES

    def _preview(self) -> Fragments:
        if outage := self._watcher.session.outage:
            return [("class:dim", f"no picture: {outage.cause}")]
        if (frame := self._watcher.session.preview()) is None:
            return [("class:dim", "no picture yet")]
        return glyphs.picture(frame.pixels, *_PREVIEW, colour=self._colour)

    def _figures(self) -> Fragments:
        session, summary = self._watcher.session, self._summary
        cells = len(session.context)
        filled = round(16 * cells / summary.budget)
        rows = {
            "source": self._name,
            "time": clock(session.time),
            "lag": f"{session.lag:.1f} s, {summary.dropped} frames dropped",
            "cache": f"{glyphs.WHOLE * filled:{glyphs.GONE}<16} {cells:,}/{summary.budget:,}",
            "alerts": printable("; ".join(session.alerts)).replace("\n", " ") or "none",
            "model": f"{printable(summary.model)}, {summary.policy}",
        }
        lines = ((("class:dim", f"{name:<7}"), ("", f"{value}\n")) for name, value in rows.items())
        return [fragment for line in lines for fragment in line]

    def _timeline(self) -> Fragments:
        columns, summary = self._size()[0], self._summary
        end = max((unit.t1 for unit in summary.kept), default=0.0)
        start = max(0.0, end - summary.media_seconds)
        legend = f"remembered: {glyphs.WHOLE} whole  {glyphs.PART} in part  {glyphs.GONE} gone"
        room = max(0, columns - len(clock(start)) - len(clock(end)))
        middle = legend if len(legend) + 2 <= room else ""
        return [
            ("class:kept", glyphs.timeline(summary.kept, start, end, columns) + "\n"),
            ("class:dim", f"{clock(start)}{middle:^{room}}{clock(end)}"),
        ]

    def _conversation(self) -> Fragments:
        columns, rows = self._size()
        room = max(1, rows - 1 - (self._top_rows() + 3) * (rows >= 12))
        lines: Fragments = []
        entries = list(self._entries.copy())
        if self._working:
            entries.append(("class:dim", f"[{self._working}]"))
        if pending := self._watcher.pending:
            entries.append(("class:dim", f"[catching up] {printable(pending)}"))
        for style, text in reversed(entries):
            lines[:0] = [(style, f"{line}\n") for line in _wrapped(text, columns)]
            if len(lines) >= room + self._scrolled:
                break
        self._scrolled = min(self._scrolled, max(0, len(lines) - room))
        return lines[: len(lines) - self._scrolled][-room:]


def _wrapped(text: str, columns: int) -> list[str]:
    # A character of Chinese or Japanese takes two columns.
    width = max(1, columns // (2 if any(letter >= "\u2e80" for letter in text) else 1))
    return [line for paragraph in text.splitlines() for line in textwrap.wrap(paragraph, width)]


class _Notes(io.StringIO):
    """Stands in for stderr, where downloads and logging would write over the screen."""

    def __init__(self, view: View) -> None:
        super().__init__()
        self._view = view

    def write(self, text: str) -> int:
        if text.strip() and "\r" not in text:
            self._view.note(text.strip())
        return len(text)


@contextlib.contextmanager
def shown(watcher: Watcher, name: str, submit: Callable[[str], None]) -> Iterator[None]:
    """Make a screen the watcher's view, and give the terminal back afterwards."""
    screen, before, running = Screen(watcher, name, submit), watcher.view, threading.Event()
    app = screen.app

    def run() -> None:
        try:
            with contextlib.suppress(EOFError):
                app.run(pre_run=running.set, handle_sigint=False)
        finally:
            running.set()
            if watcher.view is screen:  # the terminal has gone
                watcher.quit()

    def leave() -> None:
        watcher.view = before
        if app.loop and app.is_running:
            app.loop.call_soon_threadsafe(app.exit)
        thread.join(1)

    thread = threading.Thread(target=run, name="tide-edge-screen", daemon=True)
    watcher.view = screen
    thread.start()
    running.wait()
    with contextlib.redirect_stderr(_Notes(screen)), signals.always(leave):
        yield
