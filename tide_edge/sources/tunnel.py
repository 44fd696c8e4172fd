"""Carries FFmpeg's connections to a camera whose certificate is known by its fingerprint.

FFmpeg cannot check a fingerprint. Given the certificate itself, it still refuses one that has
expired or that gives its address only as a common name, and cameras' own often do. So it speaks
plainly to a port on loopback, and TLS is spoken from there. The tunnel adds no password, so it
gives other users of the machine nothing that the network does not.
"""

import asyncio
import contextlib
import functools
import os
import socket
import threading
from urllib.parse import urlsplit

from tide_edge.sources.certificates import Peer, fingerprint_of, unchecked

_CHUNK = 2**16  # bytes


def through_tunnel(url: str, peer: Peer) -> tuple[str, dict[str, str]]:
    """Return the address and the options with which FFmpeg is to open the URL."""
    parts = urlsplit(url)
    login, at, host = parts.netloc.rpartition("@")
    place = f"{login}{at}127.0.0.1:{_port_to(peer, os.getpid())}"
    plain = parts._replace(scheme=parts.scheme.removesuffix("s"), netloc=place)
    return plain.geturl(), {
        "rtsp_transport": "tcp",
        "http_proxy": "",
        "headers": f"Host: {host}\r\n",
    }


@functools.cache
def _port_to(peer: Peer, _process: int) -> int:
    """A tunnel lasts as long as its process. A fork has none of its parent's threads."""
    listener = socket.create_server(("127.0.0.1", 0))

    async def serve() -> None:
        server = await asyncio.start_server(functools.partial(_carry, peer), sock=listener)
        await server.serve_forever()

    port: int = listener.getsockname()[1]
    threading.Thread(target=asyncio.run, args=(serve(),), name="tide-edge-tls", daemon=True).start()
    return port


async def _carry(peer: Peer, request: asyncio.StreamReader, reply: asyncio.StreamWriter) -> None:
    with contextlib.closing(reply), contextlib.suppress(OSError):
        theirs, ours = await asyncio.open_connection(peer.host, peer.port, ssl=unchecked())
        with contextlib.closing(ours):
            if fingerprint_of(ours.get_extra_info("ssl_object")) == peer.pin:
                await asyncio.gather(_copy(request, ours), _copy(theirs, reply))


async def _copy(source: asyncio.StreamReader, target: asyncio.StreamWriter) -> None:
    with contextlib.closing(target), contextlib.suppress(OSError):
        while data := await source.read(_CHUNK):
            target.write(data)
            await target.drain()
