"""Which TLS certificates are trusted: an authority's, or the one that a URL's fingerprint names."""

import hashlib
import re
import socket
import ssl
from dataclasses import dataclass
from urllib.parse import urlsplit

import certifi

from tide_edge.errors import InputError

_PORTS = {"https": 443, "rtsps": 322, "rtmps": 443}
_PIN = re.compile(r"#sha-?256[=:]([^#@/]*)$", re.I)
_TIMEOUT = 5.0  # seconds


class CertificateError(InputError):
    """A camera's certificate is not trusted. The message says why, and how to trust it."""


def split_pin(url: str) -> tuple[str, str | None]:
    """Return the URL without its `#sha256=`, and that fingerprint, which may have colons."""
    if not (match := _PIN.search(url)):
        return url, None
    if not re.fullmatch("[0-9a-f]{64}", pin := re.sub(r"[:\s]|%20", "", match[1]).lower()):
        raise InputError("#sha256= must be followed by the 64 hexadecimal digits of a fingerprint")
    if url.partition(":")[0].lower() not in _PORTS:
        raise InputError(f"#sha256= needs an address that begins with {', '.join(_PORTS)}")
    return url[: match.start()], pin


def authorities() -> str:
    """Return their file. FFmpeg by itself looks only where the system that built it has one."""
    return ssl.get_default_verify_paths().cafile or certifi.where()


def unchecked() -> ssl.SSLContext:
    """For a certificate that is known by its fingerprint, however old the camera is."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.minimum_version = ssl.TLSVersion.MINIMUM_SUPPORTED
    context.set_ciphers("DEFAULT:@SECLEVEL=0")
    return context


def fingerprint_of(connection: ssl.SSLSocket | ssl.SSLObject) -> str:
    return hashlib.sha256(connection.getpeercert(binary_form=True) or b"").hexdigest()


@dataclass(frozen=True)
class Peer:
    """The other end of a TLS connection."""

    host: str
    port: int
    pin: str | None = None

    @classmethod
    def at(cls, url: str, pin: str | None = None) -> "Peer | None":
        """Return None unless the URL names a host that speaks TLS."""
        try:
            parts = urlsplit(url)
            (parts.hostname or "").encode("idna")  # which refuses a name that no socket takes
            usual = _PORTS.get(parts.scheme)
            return (
                cls(parts.hostname, parts.port or usual, pin) if usual and parts.hostname else None
            )
        except ValueError:
            return None

    def check(self, name: str) -> None:
        """Raise the cause if it is the certificate, of which FFmpeg says only "Input/output error".

        If the host cannot be reached, that is an `OSError`.
        """
        found = self._fingerprint(unchecked())
        if found == self.pin:
            return
        if self.pin:
            cause, step = "is not the one that #sha256= names", f"change that to #sha256={found}"
        else:
            try:
                self._fingerprint(ssl.create_default_context(cafile=authorities()))
                return
            except ssl.SSLError as error:
                cause = f"is not trusted ({getattr(error, 'verify_message', error.reason)})"
            step = f"add #sha256={found} to the end of its address"
        raise CertificateError(
            f"cannot open {name}: its TLS certificate {cause}; if that is the camera's own, {step}"
        )

    def _fingerprint(self, context: ssl.SSLContext) -> str:
        with (
            socket.create_connection((self.host, self.port), _TIMEOUT) as plain,
            context.wrap_socket(plain, server_hostname=self.host) as secure,
        ):
            return fingerprint_of(secure)
