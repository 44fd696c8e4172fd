"""Keeps the secrets in a URL out of messages and files."""

import re

_CREDENTIALS = re.compile(r"(?<=://).*@")
# Some cameras take the password in the path: /user=admin&password=secret&channel=1.sdp
_QUERY = re.compile(r"\?.*|(?<=[/&_;])(?:password|passwd|pass|pwd|token|key)=.*", re.IGNORECASE)


def redacted(url: str) -> str:
    """Return the URL without its user, password and query."""
    head, mark, query = url.partition("?")
    # An @ after the ? ends a password that holds a ?, unless a path came first.
    is_in_password = mark and "@" in query and "/" not in head.partition("://")[2]
    return _QUERY.sub("", _CREDENTIALS.sub("", url if is_in_password else head))
