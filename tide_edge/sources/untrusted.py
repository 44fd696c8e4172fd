"""Media that came over the network. FFmpeg would follow a playlist in it to local files."""

import contextlib
import io
from collections.abc import Iterator
from pathlib import Path

import av
from av.container import InputContainer

from tide_edge.config import FRAME_SIDE
from tide_edge.errors import InputError
from tide_edge.sources.container import ANY_TAGS, picture_track
from tide_edge.sources.frames import MAX_PIXELS
from tide_edge.sources.picture import shown
from tide_edge.units import Pixels

# FFmpeg's names of formats that hold all of their own data.
_PICTURES = "jpeg_pipe,mjpeg,png_pipe,apng,webp_pipe,bmp_pipe,gif,gif_pipe"
_RECORDINGS = (
    "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,mxf,dv,dhav,h264,hevc,mpegvideo,m4v,ivf,mpjpeg,"
    f"yuv4mpegpipe,wav,w64,flac,mp3,aac,ac3,eac3,aiff,amr,caf,au,{_PICTURES}"
)


def check_recording(path: Path, name: str) -> None:
    """Precondition: the path has no suffix, by which FFmpeg could later choose another format."""
    with _opened(f"file:{path}", _RECORDINGS, f"{name} is not a video or sound file") as container:
        if not picture_track(container, name) and not container.streams.audio:
            raise InputError(f"{name} holds neither picture nor sound")


def picture_in(data: bytes, side: int = FRAME_SIDE) -> Pixels:
    """Return the picture, upright, and at most `side` pixels each way."""
    refusal = "the picture is not a JPEG, PNG, WebP, BMP or GIF"
    with _opened(io.BytesIO(data), _PICTURES, refusal) as container:
        track = picture_track(container, "the picture")
        if not track or not (frame := next(container.decode(track), None)):
            raise InputError("the picture is empty")
        return shown(0.0, frame, track, side).pixels


@contextlib.contextmanager
def _opened(source: str | io.BytesIO, formats: str, refusal: str) -> Iterator[InputContainer]:
    options = {"format_whitelist": formats, "max_pixels": str(2 * MAX_PIXELS)}
    try:
        with av.open(source, "r", options=options, **ANY_TAGS) as container:
            yield container
    except (av.error.FFmpegError, OSError):
        raise InputError(f"{refusal}, or it is damaged or too large") from None
