"""Reads subtitle files as people save them, and the packets of subtitle tracks."""

import html
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
import pysubs2

from tide_edge.errors import InputError
from tide_edge.sources.packets import stream_of
from tide_edge.sources.rolling_captions import Unroller
from tide_edge.support.text_files import read_text

MAX_BYTES = 2**24

_TAG = re.compile(r"</?(?:[biusc]|font|v|lang|ruby|rt)(?:[\s.][^<>]*)?>|<[\d:.]+>", re.IGNORECASE)
_STAMP = r"(?:(\d{1,4}):)?(\d{1,2}):(\d{1,2})(?:[.,](\d{1,3}))?"
_TIMING = re.compile(rf"^[ \t]*{_STAMP}[ \t]*-+>[ \t]*{_STAMP}(?![\d:]).*$", re.MULTILINE)
_MAX_CUE = 20_000  # characters


@dataclass(frozen=True)
class Cue:
    t0: float
    t1: float
    text: str


def plain_text(marked_up: str) -> str:
    """Drop the styling of a cue in ASS or HTML form."""
    text = pysubs2.SSAEvent(text=marked_up[:_MAX_CUE]).plaintext
    return html.unescape(_TAG.sub("", text)).strip()


def cues_in(packet: "av.Packet[Any]", decoded: Any) -> list[Cue]:
    """Return the cue that a track's packet was decoded to, in the track's own time, if any."""
    if packet.pts is None or packet.time_base is None:
        return []
    t0, lasts = (float(ticks * packet.time_base) for ticks in (packet.pts, packet.duration or 0))
    # FFmpeg gives text subtitles as the nine fields of an ASS line. On the way it drops
    # whatever looks like a tag from those that are plain text already.
    is_plain = stream_of(packet).name in ("subrip", "srt", "webvtt")
    raw = bytes(packet) if is_plain else decoded.ass.split(b",", 8)[-1]
    text = plain_text(raw.decode(errors="replace"))
    return [Cue(t0, t0 + lasts, text)] if text else []


def read_subtitles(path: Path, encoding: str | None = None) -> list[Cue]:
    """Return the cues of a SubRip, WebVTT, ASS or other such file, in order of time."""
    text = read_text("the subtitle file", path, MAX_BYTES, encoding)
    cues = _arrowed(text, path) if _TIMING.search(text) else _other(text, path)
    if not cues:
        raise InputError(f"{path} holds no subtitles; SubRip, WebVTT and ASS are understood")
    ordered, unroller = sorted((cue for cue in cues if cue.text), key=lambda c: c.t0), Unroller()
    fresh = (Cue(cue.t0, cue.t1, unroller.fresh(cue.t0, cue.t1, cue.text)) for cue in ordered)
    return [cue for cue in fresh if cue.text]


def _arrowed(text: str, path: Path) -> list[Cue]:
    """Read SubRip and WebVTT. pysubs2 would take a mistyped time line for speech, and strip
    anything in angle brackets."""
    timings = list(_TIMING.finditer(text))
    is_vtt = text.lstrip().upper().startswith("WEBVTT")
    ends = [timing.start() for timing in timings[1:]] + [len(text)]
    for line in _TIMING.sub("", text).splitlines():
        if "-->" in line and re.match(r"\s*\d+[:.,]\d", line):
            raise InputError(f"{path} has a time line that cannot be read: {line.strip()[:80]!r}")
    cues = []
    for timing, end in zip(timings, ends, strict=True):
        lines = [line.strip() for line in text[timing.end() : end].strip().splitlines()]
        if is_vtt and "" in lines:  # what follows a blank line is a note, or the next cue's name
            lines = lines[: lines.index("")]
        elif end < len(text) and lines and lines[-1].isdigit():  # the next cue's number
            lines.pop()
        t0, t1 = _seconds(*timing.groups()[:4]), _seconds(*timing.groups()[4:])
        cues.append(Cue(t0, t1, plain_text("\n".join(lines))))
    return cues


def _seconds(hours: str | None, minutes: str, whole: str, fraction: str | None) -> float:
    return 3600 * int(hours or 0) + 60 * int(minutes) + float(f"{whole}.{fraction or 0}")


def _other(text: str, path: Path) -> list[Cue]:
    try:
        events = pysubs2.SSAFile.from_string(text).events
    except pysubs2.FormatAutodetectionError:
        return []
    except Exception as error:  # each format's parser fails in its own ways
        raise InputError(f"cannot read the subtitles in {path}: {error}") from None
    spoken = (event for event in events if not event.is_comment and not event.is_drawing)
    return [Cue(event.start / 1e3, event.end / 1e3, plain_text(event.text)) for event in spoken]
