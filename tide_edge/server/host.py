"""Puts the application on a socket, with uvicorn on a thread of its own."""

import contextlib
import socket
import threading
from collections.abc import Iterator

import uvicorn
from starlette.types import ASGIApp

from tide_edge.errors import InputError, whole_number
from tide_edge.server.access import address_in

_CONNECTIONS = 512  # past this, uvicorn answers 503


def listen(host: str, port: int) -> socket.socket:
    whole_number("the port", port, 0, 65535)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host.strip("[]"), port), family=family, backlog=_CONNECTIONS)
    except (OSError, UnicodeError, TypeError) as error:
        cause = str(getattr(error, "strerror", None) or error).partition(" (")[0]
        raise InputError(f"cannot listen on {host}, port {port}: {cause}") from None


def is_private(listener: socket.socket) -> bool:
    address = address_in(listener.getsockname()[0])
    return address is not None and address.is_loopback


def url_of(listener: socket.socket) -> str:
    """For a socket on every address, this is the one that works on the machine itself."""
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


@contextlib.contextmanager
def hosting(app: ASGIApp, listener: socket.socket) -> Iterator[None]:
    settings = uvicorn.Config(
        app,
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        server_header=False,
        limit_concurrency=_CONNECTIONS,
        timeout_graceful_shutdown=1,
    )
    server = uvicorn.Server(settings)
    thread = threading.Thread(target=server.run, args=([listener],), name="tide-edge-http")
    thread.daemon = True
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join()
