"""Keeps the secrets in a URL out of messages and files."""

import re
from collections.abc import Iterable, Sequence
from pathlib import PurePath

# Some cameras take the password in the path: /user=admin&password=secret&channel=1.sdp
_SECRETS = re.compile(r"[?#]|(?<=[/&_;])[a-z]{0,9}?(?:pas|pwd|token|key|secret)[a-z]{0,9}=", re.I)
_SCHEME = re.compile(r"[a-zA-Z][\w+.-]*://")


def redacted(url: str) -> str:
    """Return the URL without its user, password and query, which may hold any character."""
    scheme, mark, rest = url.partition("://")
    head, _, tail = rest.rpartition("@")
    if secrets := _SECRETS.search(head):
        if ":" not in (before := head[: secrets.start()]):  # no password has begun by then
            tail = before.rpartition("@")[2]
        elif "=" in head[secrets.start() :]:  # the @ ends a password, or lies inside another
            tail = "..."
    return scheme + mark + _SECRETS.split(tail, maxsplit=1)[0]


def discreet(words: Sequence[str]) -> list[str]:
    """Return a command line as other users may see it. All of an output's address is a secret."""
    return [
        word.partition("://")[0] + "://..."
        if "://" in word and "--notify" in (before, word.partition("=")[0])
        else without_secrets(word, [word])
        for before, word in zip(["", *words], words, strict=False)
    ]


def without_secrets(message: str, words: Iterable[str]) -> str:
    """Redact each URL among `words` where the message quotes it, as it is or as a path."""
    for word in words:
        if scheme := _SCHEME.search(word):
            url = word[scheme.start() :]
            forms = {
                form for text in (url, str(PurePath(url))) for form in (text, repr(text)[1:-1])
            }
            for form in sorted(forms, key=len, reverse=True):
                message = message.replace(form, redacted(url))
    return message
