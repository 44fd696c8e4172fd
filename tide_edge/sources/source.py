"""Reads a recording or a stream lazily, as frames, sound and words in order of time."""

import contextlib
import heapq
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path

import av
from av.container import InputContainer

from tide_edge.errors import InputError
from tide_edge.events import WarningEvent
from tide_edge.sources.container import Location, picture_track, sound_track, subtitle_track
from tide_edge.sources.frames import Frame
from tide_edge.sources.sound import Sound
from tide_edge.sources.sound_file import SoundFileTrack, is_sound_file
from tide_edge.sources.subtitles import read_subtitles
from tide_edge.sources.tracks import (
    Item,
    PictureTrack,
    SoundTrack,
    Timeline,
    Track,
    WordTrack,
    words_within,
)
from tide_edge.support.times import clock
from tide_edge.units import PathLike

_SEEK_FROM = 60.0  # seconds; nearer starts are decoded up to, which works in every container
_INDEXED = {"mp4", "matroska"}  # a seek in these lands on a keyframe at or before the time
_MISSING = 1.0  # seconds that a file may end before the length that it claims


def order_of(item: Item) -> tuple[float, int]:
    """At one time, words come before the frame that they join, and sound after it."""
    return item.time, isinstance(item, Frame) + 2 * isinstance(item, Sound)


class Source:
    """Times count from the first frame. Opening checks that there is something to read.

    `audio` and `subtitles` are each True for the source's own track, False for none, or a file.
    """

    def __init__(
        self, source: PathLike, *, audio: bool | PathLike = True, subtitles: bool | PathLike = True
    ) -> None:
        self.location = Location(source)
        self.name = self.location.name
        self._cues = None if isinstance(subtitles, bool) else read_subtitles(Path(subtitles))
        self._sound_from = None if isinstance(audio, bool) else Location(audio)
        self._wants_sound = audio is not False
        self._wants_track_words = subtitles is True and audio is True
        if self._sound_from:
            with self._sound_from.open() as container:
                if not sound_track(container):
                    raise InputError(f"{self._sound_from.name} holds no sound")
        self._opened: InputContainer | None = self.location.open()
        try:
            self._inspect(self._opened)
        except InputError:
            self.close()
            raise

    def close(self) -> None:
        if self._opened:
            self._opened.close()
        self._opened = None

    def read(
        self, fps: float, start: float, end: float, *, hears: bool = False, side: int | None = None
    ) -> Generator[Item | WarningEvent, None, None]:
        """Yield what lies from `start` until before `end`; a second call opens the source again.

        Subtitles stand in for the sound, unless the model `hears`. Frames are shrunk to at most
        `side` pixels each way.
        """
        timeline = Timeline(start, end)
        with contextlib.ExitStack() as stack:
            container = stack.enter_context(self._opened or self.location.open())
            self._opened = None

            def for_another_track() -> InputContainer:
                # A file's tracks can lie minutes apart in it, so each is read on its own.
                is_file = self.location.is_file
                return stack.enter_context(self.location.open()) if is_file else container

            tracks: list[Track] = []
            if picture := picture_track(container, self.name):
                is_file = self.location.is_file
                tracks.append(
                    PictureTrack(picture, timeline, fps, side=side, may_read_ahead=is_file)
                )
            has_words = self._cues is not None
            if self._wants_track_words and not (has_words or hears) and subtitle_track(container):
                has_words = bool(tracks)
                words = subtitle_track(for_another_track())
                tracks += [WordTrack(words, timeline)] if words and has_words else []
            if self._wants_sound and (hears or not has_words or not tracks):
                if self._sound_from:
                    sound = sound_track(stack.enter_context(self._sound_from.open()))
                    own = Timeline(start, end)
                else:
                    sound, own = sound_track(for_another_track() if tracks else container), timeline
                leads = own is not timeline or not tracks
                where = self._sound_from or self.location
                if sound and leads and where.is_file and is_sound_file(where.path, sound):
                    tracks.append(SoundFileTrack(where.path, sound, own))
                elif sound:
                    tracks.append(SoundTrack(sound, own, leads=leads))
            if not tracks:
                raise InputError(f"{self.name} no longer holds a picture")

            item = None
            for item in self._merged(tracks, timeline):
                if hears or not has_words or not isinstance(item, Sound):
                    yield item
            yield from self._verdict(tracks, is_empty=item is None)

    def _inspect(self, container: InputContainer) -> None:
        picture, sound = picture_track(container, self.name), sound_track(container)
        if not picture and not sound:
            raise InputError(f"{self.name} is not a video: it holds neither picture nor sound")
        if not picture and not self._wants_sound:
            raise InputError(f"{self.name} holds only sound, and sound is turned off")
        main = picture or sound
        self.has_picture = picture is not None
        self.duration: float | None = None  # as claimed, which may be wrong
        if main and main.duration and main.time_base:
            self.duration = float(main.duration * main.time_base)
        elif container.duration:
            self.duration = container.duration / av.time_base
        # Only a count of frames in the header is firm enough to call a file cut short.
        self._promised = self.duration if main and main.frames > 1 else None
        has_length = self.duration is not None or (container.size or 0) > 0
        is_finite = self.location.is_file or (self.location.scheme[:4] == "http" and has_length)
        self.is_live = not is_finite

    def _merged(self, tracks: Sequence[Track], timeline: Timeline) -> Iterator[Item]:
        """The first track is asked first, so the origin is known before the others begin."""
        groups: dict[int, list[Track]] = {}
        for track in tracks:
            groups.setdefault(id(track.stream.container), []).append(track)
        cues = (
            words
            for cue in self._cues or ()
            for words in words_within(timeline, cue.t0, cue.t1, cue.text)
        )
        return heapq.merge(*map(self._demuxed, groups.values()), cues, key=order_of)

    def _demuxed(self, tracks: Sequence[Track]) -> Iterator[Item]:
        first, container = tracks[0], tracks[0].stream.container
        if isinstance(first, SoundFileTrack):
            yield from first.items()
            return
        by_index = {track.stream.index: track for track in tracks}
        may_seek = not self.is_live and first.timeline.start >= _SEEK_FROM
        may_seek &= bool(_INDEXED & set(container.format.name.split(",")))
        try:
            for packet in container.demux([track.stream for track in tracks]):
                yield from by_index[packet.stream.index].read(packet)
                if all(t.is_past_the_end for t in tracks if t is first or t.latest is not None):
                    break
                if may_seek and first.has_stamps and not isinstance(first, WordTrack):
                    may_seek = False
                    time = (first.timeline.origin or 0) + first.timeline.start - 1
                    container.seek(int(time * av.time_base))
        except (av.error.FFmpegError, IndexError):  # PyAV trips on a track that damage made up
            first.damaged += 1
        for track in tracks:
            yield from track.finish()

    def _verdict(self, tracks: Sequence[Track], *, is_empty: bool) -> Iterator[WarningEvent]:
        main, start = tracks[0], tracks[0].timeline.start
        reached = max((track.latest for track in tracks if track.latest is not None), default=None)
        if main.latest is None or reached is None:
            raise InputError(f"nothing in {self.name} can be decoded")
        if is_empty:
            raise InputError(
                f"{self.name} ends at {clock(reached)}, before the start, {clock(start)}"
            )
        # One bad packet of sound is ordinary: a tag at the file's end, or a cut at its start.
        damaged = sum(t.damaged for t in tracks if t.damaged > isinstance(t, SoundTrack))
        claimed = self._promised or 0.0
        is_short = not main.is_past_the_end and main.ends < claimed - _MISSING
        if (damaged or is_short) and not self.is_live:
            lost = f", less {damaged} damaged packet{'s' * (damaged > 1)}" if damaged else ""
            length = self.duration or 0.0
            whole = f" of {clock(length)}" if length > main.ends + _MISSING else ""
            yield WarningEvent(
                f"{self.name} is damaged or cut short; "
                f"it was read as far as {clock(main.ends)}{whole}{lost}"
            )
