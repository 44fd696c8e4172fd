"""The addresses that a request may give. None of them can make the server read a local file."""

import re
from urllib.parse import unquote_plus

from tide_edge.errors import InputError

# Over these, FFmpeg also keeps a playlist or a redirect away from local files.
_SOURCES = ("rtsp", "rtsps", "rtmp", "rtmps", "http", "https")
_OWN = ("http", "https", "mqtt", "mqtts")
_LOCAL = ("dbus", "glib", "gio", "gnome", "kde", "qt", "macosx", "syslog", "windows", "vapid")
# Apprise's other arguments include the paths of templates and keys.
_ARGUMENTS = {
    *("apikey", "auth", "avatar", "bcc", "cc", "channel", "click", "format", "from", "image"),
    *("mode", "name", "pass", "password", "port", "priority", "reply", "secure", "silent"),
    *("smtp", "sound", "tags", "thread", "to", "token", "topic", "user", "verify"),
}


def checked_source(url: str) -> str:
    scheme, mark, rest = url.partition("://")
    if not (mark and rest) or scheme.lower() not in _SOURCES:
        raise InputError(
            f"a source must be a URL that begins with {', '.join(_SOURCES)}; upload a file, or "
            "name it on the command line"
        )
    if not url.isprintable():
        raise InputError("a URL cannot hold control characters")
    return f"{scheme.lower()}://{rest}"


def checked_output(url: str) -> str:
    if (scheme := url.partition("://")[0].lower()) in _OWN:
        return url
    keys = (unquote_plus(key).strip().lower() for key in re.findall(r"[?&;]([^?&;=]*)=", url))
    if scheme in _LOCAL or not _ARGUMENTS.issuperset(keys):
        raise InputError(
            "this address could reach the server's own files or desktop, so it can be given only "
            "on the command line or in the config file"
        )
    return url
