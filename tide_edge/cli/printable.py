"""Keeps text from steering a terminal."""

import re

# Control characters but tab and newline, the marks that reverse text, and lone surrogates.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    return _UNSAFE.sub("\ufffd", text)
