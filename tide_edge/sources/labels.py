"""What a container says about a track of sound or subtitles: its language, title and flags."""

import contextlib
import re
from dataclasses import dataclass

import langcodes
from av.container import InputContainer
from av.stream import Disposition, Stream

from tide_edge.engine.whisper import code_of_language
from tide_edge.errors import InputError

_ASIDE_FLAGS = (
    Disposition.forced | Disposition.comment | Disposition.visual_impaired | Disposition.karaoke
) | (Disposition.descriptions | Disposition.metadata)
_ASIDE = re.compile(
    r"(?<!non.)(?<!not.)(forc[eé]|forzad|erzwungen)|foreign|\bsigns\b|\bsongs\b|comment|kommentar"
    r"|descri[bp]|telemetry|chapter",
    re.IGNORECASE,
)
_WHOLE = re.compile(r"\bfull\b|\bdialog", re.IGNORECASE)  # as in "Dialogue + Signs"
_MUXERS_TITLE = re.compile(r"handler|^core media|^iso media", re.IGNORECASE)
_SAME_LANGUAGE = 10  # in langcodes' distance, which is less between two regions


@dataclass(frozen=True)
class Label:
    index: int  # in the container
    number: int  # among the tracks of its kind, from 1
    language: str | None
    title: str
    is_default: bool
    is_aside: bool  # it holds something other than all that is said

    @classmethod
    def of(cls, stream: Stream, number: int) -> "Label":
        tags = {key.lower(): value for key, value in stream.metadata.items()}
        names = (tags.get(key, "").strip() for key in ("title", "name", "handler_name"))
        title = next((name for name in names if name and not _MUXERS_TITLE.search(name)), "")[:80]
        named = (code_of_language(word) for word in re.findall(r"[a-z]{4,}", title.lower()))
        language = _code(tags.get("language", "")) or next(filter(None, named), None)
        flags = stream.disposition & (_ASIDE_FLAGS | Disposition.default)
        if stream.type == "audio":  # for which "forced" only means that it must be played
            flags &= ~Disposition.forced
        is_aside = flags & _ASIDE_FLAGS or (_ASIDE.search(title) and not _WHOLE.search(title))
        is_default = bool(flags & Disposition.default)
        return cls(stream.index, number, language, title, is_default, bool(is_aside))

    def is_in(self, language: str | None) -> bool:
        if not (self.language and language):
            return False
        return langcodes.tag_distance(language, self.language) < _SAME_LANGUAGE

    def is_not_in(self, language: str | None) -> bool:
        """Whether it is known to be in another."""
        return bool(self.language and language) and not self.is_in(language)

    def __str__(self) -> str:
        about = ", ".join(filter(None, (self.language, self.title and f'"{self.title}"')))
        return f"{self.number} ({about})" if about else str(self.number)


def sound_labels(container: InputContainer) -> list[Label]:
    """List the tracks that can be decoded, beginning with the one that a player would take."""
    best = container.streams.best("audio")
    tracks = enumerate(container.streams.audio, 1)
    labels = [Label.of(track, n) for n, track in tracks if track.codec_context is not None]
    return sorted(labels, key=lambda label: not best or label.index != best.index)


def subtitle_labels(container: InputContainer) -> list[Label]:
    """List the tracks that hold text, and not pictures of it."""
    return [
        Label.of(track, number)
        for number, track in enumerate(container.streams.subtitles, 1)
        if track.codec_context is not None and track.codec_context.codec.text_sub
    ]


def named(wanted: int | str, labels: list[Label], what: str, name: str) -> Label:
    """Return the track with this number, or else in this language, or else with it in its title."""
    text = str(wanted).strip().lower()
    if text.isdecimal():
        found = [label for label in labels if str(label.number) == text]
    else:
        code = code_of_language(text) or _code(text)
        found = [label for label in labels if label.is_in(code)]
        found = found or [label for label in labels if text and text in label.title.lower()]
    if not found:
        known = ", ".join(map(str, sorted(labels, key=lambda label: label.number))) or "none"
        raise InputError(f"{name} has no {what} track {wanted!r}; it has {known}")
    return min(found, key=lambda label: label.is_aside)


def _code(tag: str) -> str | None:
    """Return "de" for "ger", "deu" or "de-AT"."""
    with contextlib.suppress(ValueError):
        code = langcodes.Language.get(tag).prefer_macrolanguage().language
        return None if code in ("mul", "mis", "zxx") else code
    return None
