"""Writes part of an archive as a transcript, a picture or a clip."""

import html
import math
from collections.abc import Callable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import BinaryIO

import av
import numpy as np

from tide_edge.archive.blobs import pixels_of
from tide_edge.archive.reader import Reader, Still
from tide_edge.errors import InputError, StorageError
from tide_edge.events import GapEvent
from tide_edge.sources.frames import fit
from tide_edge.support.atomic_files import check_writable, replacing
from tide_edge.support.times import SLACK
from tide_edge.units import Pixels, Words

_MILLISECOND = Fraction(1, 1000)
_LONGEST_FRAME = 3600.0  # seconds; MP4 counts a frame's length in 32 bits


def check_export(path: Path) -> None:
    if path.suffix.lower() not in _WRITERS:
        raise InputError(f"cannot export to {path}; its name must end in {', '.join(_WRITERS)}")
    check_writable(path)


def export(reader: Reader, path: Path) -> None:
    """The file's suffix chooses the format. A picture is the first that `reader` sees."""
    check_export(path)
    with replacing(path) as file:
        write(reader, path.suffix.lower(), file)


def write(reader: Reader, suffix: str, file: BinaryIO) -> None:
    _WRITERS[suffix](reader, file)


def no_picture(reader: Reader, gap: GapEvent) -> str:
    return f"there is no picture from {reader.label_span(gap.t0, gap.t1)} ({gap.cause})"


def _lines(reader: Reader) -> Iterator[tuple[Words, str]]:
    if next(reader.words(), None) is None:
        raise InputError("the archive has no words in that time")
    return ((words, " ".join(words.text.split())) for words in reader.words())


def _timing(reader: Reader, words: Words, point: str) -> str:
    def stamp(time: float) -> str:
        whole, rest = divmod(round(1000 * time), 1000)
        return f"{whole // 3600:02d}:{whole // 60 % 60:02d}:{whole % 60:02d}{point}{rest:03d}"

    return f"{stamp(words.time)} --> {stamp(reader.end_of(words))}"


def _write_txt(reader: Reader, file: BinaryIO) -> None:
    for words, text in _lines(reader):
        file.write(f"[{reader.label(words.time)}] {text}\n".encode())


def _write_srt(reader: Reader, file: BinaryIO) -> None:
    for number, (words, text) in enumerate(_lines(reader), 1):
        plain = text.replace("-->", "\u2192")  # SubRip has no way to escape it
        file.write(f"{number}\n{_timing(reader, words, ',')}\n{plain}\n\n".encode())


def _write_vtt(reader: Reader, file: BinaryIO) -> None:
    file.write(b"WEBVTT\n\n")
    for words, text in _lines(reader):
        file.write(f"{_timing(reader, words, '.')}\n{html.escape(text, False)}\n\n".encode())


def _first(reader: Reader) -> Still:
    if (still := reader.first()) is None:
        raise InputError("the archive has no picture in that time")
    return still


def _write_jpg(reader: Reader, file: BinaryIO) -> None:
    if math.isfinite(reader.start) and (gap := reader.gap_at(reader.start)):
        raise InputError(no_picture(reader, gap))
    file.write(reader.jpeg(_first(reader)))


def _write_mp4(reader: Reader, file: BinaryIO) -> None:
    """Each picture lasts as long as it did, and a gap is black. The clip has no sound."""
    first = _first(reader)
    height, width = (side + side % 2 for side in pixels_of(reader.jpeg(first)).shape[:2])
    try:
        with av.open(file, "w", format="mp4") as container:
            stream = container.add_stream("h264", options={"bf": "0"})
            assert isinstance(stream, av.VideoStream)
            codec = stream.codec_context
            codec.height, codec.width, codec.time_base = height, width, _MILLISECOND
            codec.pix_fmt = "yuv420p"
            for time, pixels in _frames(reader):
                frame = av.VideoFrame.from_ndarray(_padded(pixels, height, width), format="rgb24")
                frame.pts, frame.time_base = time, _MILLISECOND
                container.mux(stream.encode(frame))
            container.mux(stream.encode())
    except av.FFmpegError as error:
        raise StorageError(f"cannot write the clip: {error.strerror}") from None


def _frames(reader: Reader) -> Iterator[tuple[int, Pixels]]:
    """Yield milliseconds and pixels. The last picture comes again, to mark where the clip ends."""
    time, previous = 0, None
    for still in reader.stills():
        if previous:
            shown = previous.t0
            if still.t0 > previous.t1 + SLACK and reader.gap_at((previous.t1 + still.t0) / 2):
                time, shown = time + _milliseconds(previous.t1 - shown), previous.t1
                yield time, np.zeros((2, 2, 3), np.uint8)
            time += _milliseconds(still.t0 - shown)
        yield time, (pixels := pixels_of(reader.jpeg(still)))
        previous = still
    if previous:
        yield time + _milliseconds(previous.t1 - previous.t0), pixels


def _milliseconds(seconds: float) -> int:
    return max(1, round(1000 * min(seconds, _LONGEST_FRAME)))


def _padded(pixels: Pixels, height: int, width: int) -> Pixels:
    fitted = fit(pixels, height, width)
    rows, columns = height - fitted.shape[0], width - fitted.shape[1]
    margins = ((rows // 2, rows - rows // 2), (columns // 2, columns - columns // 2), (0, 0))
    return np.pad(fitted, margins)


_WRITERS: dict[str, Callable[[Reader, BinaryIO], None]] = {
    ".srt": _write_srt,
    ".vtt": _write_vtt,
    ".txt": _write_txt,
    ".jpg": _write_jpg,
    ".jpeg": _write_jpg,
    ".mp4": _write_mp4,
}
