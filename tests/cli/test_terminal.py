"""`tide-edge webcam` itself, on a pseudo-terminal and in a pipe, with a file for its camera."""

import contextlib
import fcntl
import os
import pty
import re
import select
import signal
import struct
import subprocess
import termios
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import pyte
import pytest

from tests.commands import PROGRAM, using
from tests.footage import named, wait_until, write_noise
from tide_edge import EvictEvent, Kept, Session, Source
from tide_edge.cli import glyphs
from tide_edge.cli.screen import Screen
from tide_edge.cli.watcher import Plan, Watcher
from tide_edge.retention import Kind


class Terminal:
    def __init__(self, words, **environment):
        self.ours, self.theirs = pty.openpty()
        self.screen, self.raw, self.process = pyte.Screen(80, 24), b"", None
        self.stream = pyte.ByteStream(self.screen)
        self.resize(80, 24)
        inherited = {k: v for k, v in os.environ.items() if k != "NO_COLOR"}
        self.process = subprocess.Popen(
            [*PROGRAM, *map(str, words)],
            env=inherited | {"TERM": "xterm-256color", **environment},
            **dict.fromkeys(["stdin", "stdout", "stderr"], self.theirs),
        )

    def resize(self, columns, rows):
        self.screen.resize(rows, columns)
        fcntl.ioctl(self.ours, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))
        if self.process:
            self.process.send_signal(signal.SIGWINCH)

    def text(self):
        while select.select([self.ours], [], [], 0.02)[0]:
            self.raw += (data := os.read(self.ours, 65536))
            self.stream.feed(data)
        return "\n".join(line.rstrip() for line in self.screen.display)

    def expect(self, pattern):
        try:
            return wait_until(lambda: re.search(pattern, self.text()), 30)
        except AssertionError:
            pytest.fail(f"no {pattern!r} on the screen:\n{self.text()}")

    def type(self, text):
        os.write(self.ours, text.encode())

    def exit_code(self):
        wait_until(lambda: self.text() and self.process.poll() is not None)
        assert self.text()
        assert self.raw.rindex(b"\x1b[?1049l") > self.raw.rindex(b"\x1b[?1049h")
        assert termios.tcgetattr(self.theirs)[3] & termios.ECHO
        return self.process.returncode

    def close(self):
        self.process.kill()
        os.close(self.ours), os.close(self.theirs)


@pytest.fixture(scope="module")
def webcam(tmp_path_factory):
    film = write_noise(tmp_path_factory.mktemp("camera") / "camera.mp4", seconds=120, fps=2)
    return ["webcam", "--camera", film, *using("qwen3.5-small"), "--image-tokens", 12]


def test_a_conversation_on_the_screen(webcam, qwen, tmp_path):
    with contextlib.closing(Terminal(webcam)) as terminal:
        terminal.expect(r"time +00:01[\s\S]*lag +[\d.]+ s, \d+ frames dropped[\s\S]*/2,500")
        assert len({terminal.screen.buffer[2][x].bg for x in range(20)}) > 3
        terminal.expect(f"\n{glyphs.WHOLE}+.*\n00:00 .*remembered")

        terminal.type("What is <b>there?\r")
        answer = terminal.expect(
            r"\] What is <b>there\?\n(.+)\n(.*\n)?understood as: .*\nevidence: .*\nwarning: the"
        )
        terminal.type(f"/alert a cat\r/nonsense\r/save {tmp_path}/a.tide\r")
        terminal.expect(r"alerts +a cat[\s\S]*no command /nonsense[\s\S]*Saved")
        ledger = Session.load(tmp_path / "a.tide", qwen).context.ledger
        assert answer[1].strip()
        assert not (ledger.cells["kind"] == Kind.TEXT).any()  # a follow-up needs no memory

        terminal.resize(30, 8)
        terminal.type("/clear\r")
        terminal.expect("Forgot everything")
        terminal.resize(100, 30)
        terminal.type("/help\r")
        terminal.expect("\u2500{100}[\\s\\S]*/quit")
        terminal.type("/quit\r")
        assert terminal.exit_code() == 0


def test_no_color_and_ctrl_c(webcam, qwen, tmp_path):
    words = [*webcam, "--save", tmp_path / "a.tide"]
    with contextlib.closing(Terminal(words, NO_COLOR="1")) as terminal:
        terminal.expect(r"time +00:01")
        cells = [cell for line in terminal.screen.buffer.values() for cell in line.values()]
        assert {(cell.fg, cell.bg) for cell in cells} == {("default", "default")}
        terminal.type("\x03")
        assert terminal.exit_code() == 130
    assert Session.load(tmp_path / "a.tide", qwen).summary().units


def test_in_a_pipe_it_takes_and_gives_plain_lines(webcam):
    command, lines = [*PROGRAM, *map(str, webcam)], b"What is there?\n/help\n/quit\n"
    done = subprocess.run(command, input=lines, capture_output=True, check=True, timeout=60)
    assert done.stdout.strip()
    assert b"] What is there?" in done.stderr
    assert b"/alert TEXT" in done.stderr
    assert b"\x1b" not in done.stdout + done.stderr


def test_a_question_is_on_the_screen_while_it_waits_for_the_model(smol):
    session = Session(smol, max_tokens=2)
    watcher = Watcher(session, Plan(), Mock(), "")
    screen = watcher.view = Screen(watcher, "camera", Mock())

    def shown():
        return "".join(text for _, text in screen._conversation())

    with ThreadPoolExecutor(1) as pool, session.paused():
        asking = pool.submit(watcher.answer, "Why?", announce=True)
        wait_until(lambda: "[catching up] Why?" in shown())
    asking.result()
    assert "[00:00] Why?" in shown()
    assert "catching up" not in shown()


def test_the_timeline_shows_the_most_that_is_remembered():
    kept = [Kept(0, 1, 9, True), Kept(1, 6, 2, False), Kept(9.9, 10, 9, True)]
    marks = [glyphs.WHOLE, glyphs.PART, glyphs.PART, glyphs.GONE, glyphs.WHOLE]
    assert glyphs.timeline(kept, 0, 10, 5) == "".join(marks)


def test_the_unit_in_hand_at_a_quit_is_still_shown(smol, video):
    session, view = Session(smol, budget=200), Mock()
    watcher = Watcher(session, Plan(), view, "")
    view.show.side_effect = lambda event: isinstance(event, EvictEvent) and watcher.quit()
    watcher.watch(Source(video))
    shown = [call.args[0] for call in view.show.call_args_list]
    assert len(named(shown, "unit")) == session.summary().units < 12
