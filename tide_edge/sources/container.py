"""Opens a file, a URL or stdin with FFmpeg, and finds its picture."""

import contextlib
import gc
import hashlib
import os
import re
import time
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import av
from av.container import InputContainer
from av.stream import Disposition

from tide_edge.errors import InputError
from tide_edge.sources import logins
from tide_edge.sources.certificates import split_pin
from tide_edge.sources.frames import MAX_PIXELS, check_size
from tide_edge.support.redaction import without_secrets

STDIN = "-"

# A resampler that is garbage at a fork would wait for ever for its threads if the child freed it.
os.register_at_fork(after_in_child=gc.freeze)

_URL = re.compile(r"[a-zA-Z][\w+.-]+://")
_TEXT_FORMATS = {"tty", "bin", "xbin", "adf", "idf"}  # FFmpeg would draw these as pictures
_NETWORK_TIMEOUT = 10.0
_FINGERPRINT_BYTES = 2**18
# A tag need not be UTF-8. PyAV 19 accepts that unasked, and no longer has the argument.
ANY_TAGS: dict[str, Any] = (
    {"metadata_errors": "replace"} if int(av.__version__.partition(".")[0]) < 19 else {}
)


class Location:
    """Where media comes from. Only `name` may be shown or stored, as a URL can hold secrets."""

    def __init__(self, source: str | os.PathLike[str]) -> None:
        if not isinstance(source, str | os.PathLike):
            raise InputError(f"a source must be a path or a URL, not {type(source).__name__}")
        text = os.fspath(source)
        if isinstance(source, str) and text.startswith("file://"):
            text = unquote(urlsplit(text).path)
        self.is_url = isinstance(source, str) and bool(_URL.match(text))
        text, self._pin = split_pin(text) if self.is_url else (text, None)
        self._text = text
        self.is_stdin = source == STDIN
        self.name = "stdin" if self.is_stdin else without_secrets(text, [text])
        self.scheme = text.partition(":")[0].lower() if self.is_url else ""

    @property
    def is_file(self) -> bool:
        """Whether it can be opened more than once, which a pipe or a device cannot."""
        return not (self.is_url or self.is_stdin) and os.path.isfile(self._text)  # noqa: PTH113

    @property
    def path(self) -> Path:
        """Precondition: it is a file."""
        return Path(self._text)

    @property
    def identity(self) -> str:
        """Tells one source from another, whatever its login. It may hold a query's secrets."""
        return logins.without_login(self._text) if self.is_url else os.path.abspath(self._text)  # noqa: PTH100

    def fingerprint(self) -> str:
        """Tell one finished recording from another, wherever it is moved."""
        if not self.is_file:
            return self.name
        with self.path.open("rb") as file:
            return hashlib.sha256(file.read(_FINGERPRINT_BYTES)).hexdigest()

    def open(self) -> InputContainer:
        container = self._open({})
        if self.is_url and container.format.name == "mpjpeg":  # a camera that sends no timestamps
            container.close()
            return self._open({"use_wallclock_as_timestamps": "1", "analyzeduration": "1"})
        return container

    def _open(self, options: dict[str, str]) -> InputContainer:
        options["max_pixels"] = str(2 * MAX_PIXELS)  # probing decodes a frame, with its padding
        if self.is_url:
            addresses = logins.spellings(self._text)
            options |= {"rtsp_flags": "prefer_tcp", "pattern_type": "none"}
        elif self.is_stdin:
            addresses, options["protocol_whitelist"] = ["pipe:0"], "pipe"
        else:
            if self.is_file and not self.path.stat().st_size:
                raise InputError(f"{self.name} is empty")
            # `file:` keeps a colon in the name from being read as a protocol, and the whitelist
            # keeps a playlist off the network.
            addresses = [f"file:{self.path.absolute()}"]
            options |= {"protocol_whitelist": "file", "pattern_type": "none"}
        began = time.monotonic()
        try:
            container = self._first_accepted(addresses, options)
        except (av.error.FFmpegError, OSError) as error:
            raise self._refusal(error, time.monotonic() - began) from None
        if container.format.name in _TEXT_FORMATS:
            container.close()
            raise InputError(f"{self.name} is not a video")
        return container

    def _first_accepted(self, addresses: list[str], options: dict[str, str]) -> InputContainer:
        def attempt(address: str) -> InputContainer:
            if self.is_url:
                from tide_edge.sources.network import Remote  # which is slow to import

                return Remote(address, self._pin, self.name, _NETWORK_TIMEOUT).open(
                    options, **ANY_TAGS
                )
            opened: InputContainer = av.open(address, options=options, **ANY_TAGS)
            return opened

        for address in addresses[:-1]:
            with contextlib.suppress(av.error.HTTPClientError):
                return attempt(address)
        return attempt(addresses[-1])

    def _refusal(self, error: av.error.FFmpegError | OSError, waited: float) -> InputError:
        # When its time runs out, FFmpeg's RTSP client reports what it did not get as bad data.
        if isinstance(error, av.error.ExitError) or (self.is_url and waited >= _NETWORK_TIMEOUT):
            message = f"cannot open {self.name}: it does not answer"
        elif isinstance(error, av.error.InvalidDataError | av.error.EOFError):
            message = f"{self.name} is not a video, or its header is damaged"
        else:
            message = f"cannot open {self.name}: {error.strerror or error}"
        if self.is_url and logins.is_ambiguous(self._text):
            message += f"; {logins.ADVICE}"
        return InputError(message)


def picture_track(container: InputContainer, name: str) -> av.VideoStream | None:
    """Return the main picture, which cover art is not."""
    tracks = [s for s in container.streams.video if not s.disposition & Disposition.attached_pic]
    if not tracks:
        return None
    best = container.streams.best("video")
    track = next((s for s in tracks if best and s.index == best.index), tracks[0])
    if track.codec_context is None:
        raise InputError(f"FFmpeg has no decoder for the video in {name}")
    check_size(track.codec_context.height, track.codec_context.width)
    track.codec_context.options = {"max_pixels": str(2 * MAX_PIXELS)}
    track.codec_context.thread_type = "AUTO"
    return track
