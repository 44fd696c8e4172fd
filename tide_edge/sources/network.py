"""Has FFmpeg open a URL, so that every TLS connection that it makes for that is checked."""

import contextlib
import errno
from typing import Any

import av
import requests
from av.container import InputContainer

from tide_edge.sources.certificates import Peer, authorities
from tide_edge.sources.tunnel import through_tunnel

# FFmpeg's HLS reader passes no TLS option on to its own connections, so we make those for it.
_ALL_BUT_HLS = {"format_whitelist": ",".join(av.formats_available - {"hls"})}
_OF_HLS = {"http_persistent": "0", "http_multiple": "0"}
_OF_PARTS = {
    "protocol_whitelist": "http,https,tls,tcp,crypto,httpproxy,data",
    "raw_packet_size": "32768",
}


class Remote:
    """`pin` is the fingerprint of the certificate at `url`, and `name` is what messages call it."""

    def __init__(self, url: str, pin: str | None, name: str, timeout: float) -> None:
        self._url, self._name, self._timeout = url, name, timeout
        self._pinned = Peer.at(url, pin) if pin else None

    def open(self, options: dict[str, str], **more: Any) -> InputContainer:
        """Errors are FFmpeg's or the system's, unless a certificate is their cause."""
        if not self._url.lower().startswith("http"):
            return self._open(self._url, self._name, options, **more)
        with contextlib.suppress(av.error.ArgumentError):  # which a playlist causes
            return self._open(self._url, self._name, options | _ALL_BUT_HLS, **more)
        opened: InputContainer = av.open(
            self._redirected(self._url),
            format="hls",
            options=options | _OF_HLS,
            timeout=self._timeout,
            io_open=self._part,
            **more,
        )
        return opened

    def _part(self, url: str, _flags: int, options: dict[str, str]) -> "_Download":
        """A part that cannot be fetched is empty, so that the reader goes on to the next."""
        with contextlib.suppress(av.error.FFmpegError, OSError):
            name = f"a part of {self._name}"
            return _Download(self._open(url, name, options | _OF_PARTS, format="data"))
        return _Download(None)

    def _open(self, url: str, name: str, options: dict[str, str], **more: Any) -> InputContainer:
        cipher = "crypto+" * url.startswith("crypto+")  # as for an encrypted segment
        address, own = self._routed(url := url.removeprefix(cipher))
        options = options | own | {"tls_verify": "1", "ca_file": authorities()}
        try:
            opened: InputContainer = av.open(
                cipher + address, options=options, timeout=self._timeout, **more
            )
        except (av.error.FFmpegError, OSError) as error:
            if own and self._pinned and not isinstance(error, av.error.ExitError):
                self._pinned.check(name)  # as FFmpeg saw only the tunnel hang up
            if error.errno == errno.EIO:
                peer = Peer.at(self._redirected(url))
                with contextlib.suppress(OSError):
                    if peer and not self._is_pinned(peer):
                        peer.check(name)
            raise
        return opened

    def _is_pinned(self, peer: Peer | None) -> bool:
        pinned = self._pinned
        return bool(peer and pinned and (peer.host, peer.port) == (pinned.host, pinned.port))

    def _routed(self, url: str) -> tuple[str, dict[str, str]]:
        is_pinned = self._is_pinned(Peer.at(url))
        return through_tunnel(url, self._pinned) if self._pinned and is_pinned else (url, {})

    def _redirected(self, url: str) -> str:
        """Return where an HTTP URL leads, or the step on the way whose certificate is refused."""
        address, is_tunnelled = self._routed(url)
        with contextlib.suppress(requests.RequestException, ValueError), requests.Session() as http:
            http.trust_env = not is_tunnelled  # which must not go through a proxy
            try:
                with http.get(
                    address, stream=True, timeout=self._timeout, verify=authorities()
                ) as reply:
                    return reply.url if reply.history else url
            except requests.exceptions.SSLError as error:
                return str(error.request.url) if error.request else url
        return url


class _Download:
    """The bytes of a container that was opened as plain data."""

    def __init__(self, container: InputContainer | None) -> None:
        self._container, self._rest = container, b""
        self._packets = container.demux() if container else iter(())

    def read(self, size: int) -> bytes:
        if not self._rest:
            with contextlib.suppress(av.error.FFmpegError, StopIteration):
                self._rest = bytes(next(self._packets))
        data, self._rest = self._rest[:size], self._rest[size:]
        return data

    def close(self) -> None:
        if self._container:
            self._container.close()
