"""Opens a file, a URL or stdin with FFmpeg, and chooses its tracks."""

import gc
import hashlib
import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import av
from av.container import InputContainer
from av.stream import Disposition
from av.subtitles.stream import SubtitleStream

from tide_edge.errors import InputError
from tide_edge.sources.frames import MAX_PIXELS, check_size
from tide_edge.support.redaction import redacted

STDIN = "-"

# A resampler that is garbage at a fork would wait for ever for its threads if the child freed it.
os.register_at_fork(after_in_child=gc.freeze)

_URL = re.compile(r"[a-zA-Z][\w+.-]+://")
_TEXT_FORMATS = {"tty", "bin", "xbin", "adf", "idf"}  # FFmpeg would draw these as pictures
_NETWORK_TIMEOUT = 10.0
_FINGERPRINT_BYTES = 2**18
# A tag need not be UTF-8. PyAV 19 accepts that unasked, and no longer has the argument.
_ANY_TAGS: dict[str, Any] = (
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
        self._text = text
        self.is_url = isinstance(source, str) and bool(_URL.match(text))
        self.is_stdin = source == STDIN
        self.name = redacted(text) if self.is_url else "stdin" if self.is_stdin else text
        self.scheme = text.partition(":")[0].lower() if self.is_url else ""

    @property
    def is_file(self) -> bool:
        """Whether it can be opened more than once, which a pipe or a device cannot."""
        return not (self.is_url or self.is_stdin) and os.path.isfile(self._text)  # noqa: PTH113

    @property
    def path(self) -> Path:
        """Precondition: it is a file."""
        return Path(self._text)

    def fingerprint(self) -> str:
        """Tell one recording from another. A file may be moved, or grow, and stay the same."""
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
            address, options["rtsp_flags"] = self._text, "prefer_tcp"
        elif self.is_stdin:
            address, options["protocol_whitelist"] = "pipe:0", "pipe"
        else:
            if self.is_file and not self.path.stat().st_size:
                raise InputError(f"{self.name} is empty")
            # `file:` keeps a colon in the name from being read as a protocol, and the whitelist
            # keeps a playlist off the network.
            address = f"file:{self.path.absolute()}"
            options |= {"protocol_whitelist": "file", "pattern_type": "none"}
        timeout = _NETWORK_TIMEOUT if self.is_url else None
        try:
            container: InputContainer = av.open(
                address, options=options, timeout=timeout, **_ANY_TAGS
            )
        except (av.error.InvalidDataError, av.error.EOFError):
            raise InputError(f"{self.name} is not a video, or its header is damaged") from None
        except av.error.ExitError:
            raise InputError(f"cannot open {self.name}: it does not answer") from None
        except (av.error.FFmpegError, OSError) as error:
            raise InputError(f"cannot open {self.name}: {error.strerror}") from None
        if container.format.name in _TEXT_FORMATS:
            container.close()
            raise InputError(f"{self.name} is not a video")
        return container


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


def sound_track(container: InputContainer) -> av.AudioStream | None:
    tracks = [s for s in container.streams.audio if s.codec_context is not None]
    best = container.streams.best("audio")
    return next((s for s in tracks if best and s.index == best.index), next(iter(tracks), None))


def subtitle_track(container: InputContainer) -> SubtitleStream | None:
    """Return a track of text. A forced one holds only a film's foreign lines, so it will not do."""
    tracks = [
        track
        for track in container.streams.subtitles
        if track.codec_context is not None
        and track.codec_context.codec.text_sub
        and not track.disposition & Disposition.forced
    ]
    return max(tracks, key=lambda s: bool(s.disposition & Disposition.default), default=None)
