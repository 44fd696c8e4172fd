"""Who may use the server: its names, its token, and the link that signs a browser in."""

import contextlib
import hmac
import ipaddress
import secrets
import socket
from collections.abc import Iterable
from time import monotonic
from urllib.parse import urlsplit

from fastapi import Request

COOKIE = "tide_edge_token"
PASS_MINUTES = 10

# Docker's name for the machine that it runs on. No public name server can answer for either.
_LOCAL_NAMES = ("localhost", "host.docker.internal")


def address_in(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(host)
    return None


class Access:
    """Without a `token`, all are admitted. Without `names`, it is for this machine alone."""

    def __init__(self, token: str | None, names: Iterable[str] = ()) -> None:
        self.token = token
        given, own = list(names), socket.gethostname()
        self._is_shared = bool(given)
        given += (own, f"{own.partition('.')[0]}.local") * self._is_shared
        self._names = {name.lower().rstrip(".") for name in (*_LOCAL_NAMES, *given)}
        self._pass, self._pass_ends = "", 0.0

    def knows(self, host: str) -> bool:
        """A foreign page can point a name of its own at this machine, but not an address."""
        try:
            name = (urlsplit(f"//{host}").hostname or "").rstrip(".")
        except ValueError:
            return False
        if address := address_in(name):
            return address.is_loopback or self._is_shared
        return name in self._names and not set("@/?#\\") & set(host)

    def admits(self, request: Request) -> bool:
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        is_bearer = scheme.lower() == "bearer" and self._is_token(bearer.strip())
        return is_bearer or self._is_token(request.cookies.get(COOKIE, ""))

    def new_pass(self) -> str:
        """Return what signs in one browser, and only soon. So it is of no use in an old log."""
        self._pass, self._pass_ends = secrets.token_urlsafe(32), monotonic() + 60 * PASS_MINUTES
        return self._pass

    def signs_in(self, given: str) -> bool:
        """Return whether this is the token or the pass, which is then spent."""
        if monotonic() < self._pass_ends and _is_same(given, self._pass):
            self._pass_ends = 0.0
            return True
        return self._is_token(given)

    def _is_token(self, given: str) -> bool:
        return self.token is None or _is_same(given, self.token)


def _is_same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())
