"""Prints text as it arrives. On a terminal, lines break between words."""

import re
import shutil
import sys

from rich.cells import cell_len

from tide_edge.cli.printable import printable


class WordWrap:
    """On a terminal, a word is held back until its end has come."""

    def __init__(self) -> None:
        self._wraps = sys.stdout.isatty()
        self._held, self._column = "", 0

    def write(self, text: str) -> None:
        text = printable(text)
        print(self._wrapped(text) if self._wraps else text, end="", flush=True)

    def _wrapped(self, text: str) -> str:
        columns, out = shutil.get_terminal_size().columns, ""
        *words, self._held = re.findall(r"\n| *[^ \n]+| +$", self._held + text) or [""]
        # Chinese and Japanese have no spaces, and may break anywhere.
        if self._held == "\n" or cell_len(self._held) > min(len(self._held), columns):
            words, self._held = [*words, self._held], ""
        for word in words:
            if word[0] == " " and self._column and self._column + cell_len(word) >= columns:
                out, word, self._column = f"{out}\n", word.lstrip(" "), 0
            out += word
            self._column = 0 if word == "\n" else (self._column + cell_len(word)) % columns
        return out
