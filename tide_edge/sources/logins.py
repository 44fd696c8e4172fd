"""Lets the password in a URL hold any character, as it is or percent-encoded."""

import re
from urllib.parse import quote

ADVICE = "percent-encode any / ? # @ or % in a password, as %2F %3F %23 %40 and %25"

_HOST = re.compile(r"(\[[^\]]*\]|[^:]*)(:\d+)?")


def spellings(url: str) -> list[str]:
    """Return the URL with its login encoded. A % in that may be meant as it is, which makes two."""
    scheme, login, place = _parts(url)
    if not login:
        return [url]
    encoded = (quote(login, safe, errors="surrogateescape") for safe in (":%", ":"))
    return [f"{scheme}://{one}@{place}" for one in dict.fromkeys(encoded)]


def without_login(url: str) -> str:
    scheme, _, place = _parts(url)
    return f"{scheme}://{place}"


def without_password(url: str) -> str:
    scheme, login, place = _parts(url)
    return f"{scheme}://{login.partition(':')[0]}@{place}"


def is_ambiguous(url: str) -> bool:
    """Whether what was taken for the host may be the beginning of a password."""
    return "@" in _parts(url)[2]


def _parts(url: str) -> tuple[str, str, str]:
    """A well-formed URL is read by the standard, so that no other host is ever contacted."""
    scheme, _, rest = url.partition("://")
    login, _, host = re.split(r"[/?#]", rest)[0].rpartition("@")
    if not _HOST.fullmatch(host):
        login = rest.rpartition("@")[0]
    return scheme, login, rest[len(login) + bool(login) :]
