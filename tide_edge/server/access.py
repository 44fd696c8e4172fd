"""Who may use the server: its names, its token, and the link that signs a browser in.

A browser gets two secrets in place of the token, and needs both. Its cookie also goes to every
other port of the host. Its key stays with the page's origin, but goes into URLs, and so logs.
"""

import contextlib
import hmac
import ipaddress
import secrets
import socket
from collections.abc import Iterable
from time import monotonic
from urllib.parse import urlsplit

from fastapi import Request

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
        self.cookie, self.key = (_derived(token or "", use) for use in ("cookie", "key"))
        self.cookie_name = f"tide_edge_{_derived(token or '', 'name')[:8]}"  # one for each server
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
        has_key = _is_same(request.query_params.get("key", ""), self.key)
        return self._has_token(request) or (has_key and self._has_cookie(request))

    def recognises(self, request: Request) -> bool:
        """Return whether it seems signed in. A link to a page cannot bring the key along."""
        return self._has_token(request) or self._has_cookie(request)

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

    def _has_cookie(self, request: Request) -> bool:
        return _is_same(request.cookies.get(self.cookie_name, ""), self.cookie)

    def _has_token(self, request: Request) -> bool:
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        return self._is_token(bearer.strip() if scheme.lower() == "bearer" else "")

    def _is_token(self, given: str) -> bool:
        return self.token is None or _is_same(given, self.token)


def _derived(token: str, use: str) -> str:
    return hmac.new(token.encode(), use.encode(), "sha256").hexdigest()


def _is_same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())
