"""Reads one file or stream of a source, with the tracks that were chosen."""

import contextlib
import functools
import heapq
import itertools
from collections import deque
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from typing import Any

import av
from av.container import InputContainer

from tide_edge.errors import InputError
from tide_edge.events import WarningEvent
from tide_edge.sources.container import Location, picture_track
from tide_edge.sources.demuxer import demuxed
from tide_edge.sources.labels import named, sound_labels, subtitle_labels
from tide_edge.sources.skew import FileSkew, PipeSkew, Skew
from tide_edge.sources.sound import Sound
from tide_edge.sources.sound_file import SoundFileTrack, is_sound_file
from tide_edge.sources.track_choice import Chooser, Listening, Wishes
from tide_edge.sources.track_sample import Sample
from tide_edge.sources.tracks import (
    Item,
    PictureTrack,
    SoundClock,
    SoundTrack,
    Timeline,
    Track,
    WordTrack,
    order_of,
)
from tide_edge.support.times import clock

_MISSING = 1.0  # seconds that a file may end before the length that it claims
_OVERHANG = 0.5  # seconds by which sound may outlast the picture, and the next part not wait


@dataclass(frozen=True)
class Request:
    """How a session wants a source read; see `Source.read`."""

    fps: float
    listening: Listening
    hears: bool = False
    side: int | None = None
    glimpses: bool = False
    shots: bool = False
    has_words: bool = False  # from a subtitle file
    note: Callable[[str], None] = lambda _: None


class Part:
    """Opening checks that there is something to read. A second `read` opens it again."""

    def __init__(self, location: Location, wishes: Wishes) -> None:
        self.location, self.name, self._wishes = location, location.name, wishes
        self._tracks: list[Track] = []
        self._read_ahead: deque[av.Packet[Any]] = deque()
        self._opened: InputContainer | None = location.open()
        try:
            self._inspect(self._opened)
        except InputError:
            self.close()
            raise

    def close(self) -> None:
        if self._opened:
            self._opened.close()
        self._opened = None
        self._read_ahead.clear()

    @property
    def ends(self) -> float:
        """When the picture and the sound that have been read so far are over."""
        main, *others = (track for track in self._tracks if not isinstance(track, WordTrack))
        return max([main.ends, *(t.ends for t in others if t.ends > main.ends + _OVERHANG)])

    @property
    def reached(self) -> float:
        return max(track.latest or 0.0 for track in self._tracks)

    @property
    def is_past_the_end(self) -> bool:
        return self._tracks[0].is_past_the_end

    def read(self, timeline: Timeline, request: Request) -> Generator[Item, None, None]:
        with contextlib.ExitStack() as stack:
            container = stack.enter_context(self._opened or self.location.open())
            self._opened = None
            stack.callback(self.close)
            self._tracks = self._chosen(container, stack, timeline, request)
            if not self._tracks:
                raise InputError(f"{self.name} no longer holds a picture")
            groups: dict[int, list[Track]] = {}
            for track in self._tracks:
                groups.setdefault(id(track.stream.container), []).append(track)
            # The first track is asked first, so the origin is known before the others begin.
            each = (demuxed(one, self._read_ahead, is_live=self.is_live) for one in groups.values())
            items = heapq.merge(*each, key=order_of)
            is_mute = self._wishes.is_dubbed or (request.has_words and not request.hears)
            yield from (item for item in items if not (is_mute and isinstance(item, Sound)))
            if self._tracks[0].latest is None:
                raise self._undecodable(container)

    @property
    def damage(self) -> int:
        """How many packets of the main track have been damaged so far."""
        return self._tracks[0].damaged

    @property
    def missing(self) -> float:
        """The seconds by which the last reading fell short of what the file promises."""
        main = self._tracks[0]
        short = (self._promised or 0.0) - (main.ends - main.timeline.offset)
        return short if short > _MISSING and not main.is_past_the_end else 0.0

    def warnings(self) -> Iterator[WarningEvent]:
        """Say what the last reading lost."""
        main = self._tracks[0]
        # One bad packet of sound is ordinary: a tag at the file's end, or a cut at its start.
        damaged = sum(t.damaged for t in self._tracks if t.damaged > isinstance(t, SoundTrack))
        ends = main.ends - main.timeline.offset
        if (damaged or self.missing) and not self.is_live:
            lost = f", less {damaged} damaged packet{'s' * (damaged > 1)}" if damaged else ""
            length = self.duration or 0.0
            whole = f" of {clock(length)}" if length > ends + _MISSING else ""
            yield WarningEvent(
                f"{self.name} is damaged or cut short; "
                f"it was read as far as {clock(ends)}{whole}{lost}"
            )

    def _inspect(self, container: InputContainer) -> None:
        picture, sounds = self._picture(container), sound_labels(container)
        if not self._wishes.picture and not sounds:
            raise InputError(f"{self.name} holds no sound")
        if not picture and not sounds:
            raise InputError(f"{self.name} is not a video: it holds neither picture nor sound")
        if not picture and not self._wishes.sound:
            raise InputError(f"{self.name} holds only sound, and sound is turned off")
        if (wanted := self._wishes.audio_track) is not None:
            named(wanted, sounds, "sound", self.name)
        if (wanted := self._wishes.subtitle_track) is not None:
            named(wanted, subtitle_labels(container), "subtitle", self.name)
        main = picture or container.streams[sounds[0].index]
        self.has_picture = picture is not None
        self.has_words = bool(sounds and self._wishes.sound) or bool(subtitle_labels(container))
        self.duration: float | None = None  # as claimed, which may be wrong
        if main.duration and main.time_base:
            self.duration = float(main.duration * main.time_base)
        elif container.duration:
            self.duration = container.duration / av.time_base
        # Only a count of frames in the header is firm enough to call a file cut short.
        self._promised = self.duration if main.frames > 1 else None
        is_http = self.location.scheme.startswith("http")
        is_image = container.format.name.endswith(("_pipe", "image2"))
        self.is_still = is_image and (self.location.is_file or is_http) and self._holds_one()
        has_length = self.duration is not None or (container.size or 0) > 0 or self.is_still
        self.is_live = not (self.location.is_file or (is_http and has_length))

    def _picture(self, container: InputContainer) -> av.VideoStream | None:
        return picture_track(container, self.name) if self._wishes.picture else None

    def _holds_one(self) -> bool:
        """Some cameras send pictures without end, and with nothing to mark them as a stream."""
        assert self._opened
        with contextlib.suppress(av.error.FFmpegError):
            packets = (packet for packet in self._opened.demux() if packet.size)
            self._read_ahead.extend(itertools.islice(packets, 2))
        return len(self._read_ahead) < 2

    def _chosen(
        self,
        container: InputContainer,
        stack: contextlib.ExitStack,
        timeline: Timeline,
        request: Request,
    ) -> list[Track]:
        is_file, wishes = self.location.is_file, self._wishes

        def another() -> InputContainer:
            # A file's tracks can lie minutes apart in it, so each is read on its own.
            return stack.enter_context(self.location.open()) if is_file else container

        def sample(held: contextlib.ExitStack) -> Sample:
            opened = held.enter_context(self.location.open()) if is_file else container
            self._read_ahead = (taken := Sample(opened, is_file=is_file)).read_ahead
            return taken

        picture = self._picture(container)
        words, has_words = None, request.has_words
        with contextlib.ExitStack() as held:
            sampler = functools.partial(sample, held)
            chooser = Chooser(container, self.name, wishes, request.listening, sampler)
            is_asked_for = wishes.subtitle_track is not None
            if is_asked_for or (wishes.words and picture and not (has_words or request.hears)):
                words, has_words = chooser.words()
            listens = request.hears or not has_words or not picture
            listens &= wishes.sound and not (wishes.is_dubbed and picture)
            sound = chooser.sound() if listens else next(iter(sound_labels(container)), None)
        for note in chooser.notes:
            request.note(note)

        tracks: list[Track] = []
        skew: Skew | None = None
        if picture:
            tracks.append(
                PictureTrack(
                    picture,
                    timeline,
                    request.fps,
                    side=request.side,
                    glimpses=request.glimpses,
                    shots=request.shots,
                    may_read_ahead=is_file,
                )
            )
            skew = FileSkew(self.location, picture.index) if is_file else PipeSkew(tracks[0])
        if sound and not listens and has_words:
            tracks.append(
                SoundClock(container.streams[sound.index], timeline, leads=False, skew=skew)
            )
        elif sound and listens:
            stream: Any = (another() if picture else container).streams[sound.index]
            if not picture and is_file and is_sound_file(self.location.path, stream):
                tracks.append(SoundFileTrack(self.location.path, stream, timeline))
            else:
                tracks.append(SoundTrack(stream, timeline, leads=not picture, skew=skew))
        if words and tracks:
            tracks.append(WordTrack(another().streams[words.index], timeline))
        return tracks

    def _undecodable(self, container: InputContainer) -> InputError:
        if "mp4" in container.format.name.split(",") and not self.location.is_file:
            return InputError(
                f"{self.name} is an MP4 with its index at the end, which cannot be read as a "
                "stream; give the path of the file instead"
            )
        return InputError(f"nothing in {self.name} can be decoded")
