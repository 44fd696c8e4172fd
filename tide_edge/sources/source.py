"""Reads recordings or a stream lazily, as frames, sound and words in order of time."""

import contextlib
import dataclasses
import functools
import heapq
import logging
import math
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path

from tide_edge.errors import InputError
from tide_edge.events import WarningEvent
from tide_edge.sources import bookmarks
from tide_edge.sources.container import Location
from tide_edge.sources.frames import Frame
from tide_edge.sources.locations import locations_of
from tide_edge.sources.part import Part, Request
from tide_edge.sources.subtitles import read_subtitles
from tide_edge.sources.track_choice import Listening, Wishes
from tide_edge.sources.tracks import Item, Timeline, order_of, words_within
from tide_edge.support.times import SLACK, clock
from tide_edge.units import PathLike, Words

Reading = Generator[Item | WarningEvent, None, None]

_LEAP = 1.75  # ticks between two frames, from which one is missing
_MOST_EARLY = 64  # cues of a stream that may wait for its picture

_log = logging.getLogger(__name__)


class Source:
    """Times count from the first frame. Opening checks that there is something to read.

    A list of files, a folder or a pattern is one stream, in natural order. `audio` and `subtitles`
    are each True for the source's own track, False for none, or a file. `audio_track` and
    `subtitle_track` name a track by its number, language or title. `encoding` is that of the
    subtitle file.
    """

    def __init__(
        self,
        source: PathLike | Sequence[PathLike],
        *,
        audio: bool | PathLike = True,
        subtitles: bool | PathLike = True,
        audio_track: int | str | None = None,
        subtitle_track: int | str | None = None,
        encoding: str | None = None,
    ) -> None:
        if audio_track is not None and audio is False:
            raise InputError("a sound track cannot be chosen while sound is turned off")
        if subtitle_track is not None and subtitles is not True:
            raise InputError("a subtitle track cannot be chosen with a subtitle file, or with none")
        self._locations = locations_of(source)
        self.location, more = self._locations[0], len(self._locations) - 1
        self.name = self.location.name + (f" and {more} more" if more else "")
        self._cues = (
            None if isinstance(subtitles, bool) else read_subtitles(Path(subtitles), encoding)
        )
        has_own_words = subtitles is True and audio is True and audio_track is None
        self._wishes = Wishes(audio is not False, has_own_words, audio_track, subtitle_track)
        self._dub: Part | None = None
        if not isinstance(audio, bool):
            self._dub = Part(Location(audio), Wishes(True, False, audio_track, picture=False))
            self._dub.close()
            self._wishes = dataclasses.replace(self._wishes, is_dubbed=True, audio_track=None)
        self._part = first = self._first_part()
        self.has_picture, self.is_live = first.has_picture, first.is_live
        self.has_words = first.has_words or bool(self._cues or self._dub)  # or may have
        self.is_snapshot = first.is_still and self.location.is_url
        self.duration = None if more else first.duration  # as claimed, which may be wrong
        self.missing = 0.0  # seconds that the last reading lacked at its end, through damage
        self._begun: deque[tuple[float, str]] = deque(maxlen=256)  # the last parts' bookmarks
        self._note = functools.cache(lambda message: _log.info("%s", message))

    def close(self) -> None:
        self._part.close()

    def bookmark(self, time: float) -> str | None:
        """Name the part that holds a time which was just read, so that `find` knows it again."""
        begun = self._begun.copy()
        marks = (mark for offset, mark in reversed(begun) if offset <= time + SLACK)
        return next(marks, begun[0][1] if begun else None)

    def find(self, bookmark: str) -> tuple[int, float] | None:
        """Return what `read` takes as `skip` to go on from there, if it is in this source."""
        return bookmarks.find(bookmark, self._locations)

    def read(
        self,
        fps: float,
        start: float,
        end: float,
        *,
        hears: bool = False,
        side: int | None = None,
        glimpses: bool = False,
        shots: bool = False,
        listening: Listening | None = None,
        skip: tuple[int, float] = (0, 0.0),
    ) -> Reading:
        """Yield what lies from `start` until before `end`; a second call opens the source again.

        Subtitles stand in for the sound, unless the model `hears`. Frames are shrunk to at most
        `side` pixels each way. With `glimpses`, a frame between two ticks is given if it shows
        something that they do not. `shots` are for following objects. `skip` is a number of parts,
        and the seconds that they last.
        """
        has_words, whole = self._cues is not None, Timeline(start, end)
        request = Request(
            fps, listening or Listening(), hears, side, glimpses, shots, has_words, self._note
        )
        warnings: deque[WarningEvent] = deque()
        cues = (w for c in self._cues or () for w in words_within(whole, c.t0, c.t1, c.text))
        with contextlib.ExitStack() as stack:
            media = [self._joined(whole, request, skip, warnings)]
            media += [self._dub.read(Timeline(start, end), request)] if self._dub else []
            for one in media:
                stack.callback(one.close)
            items = self._inside(heapq.merge(*media, cues, key=order_of), fps, warnings)
            is_empty = True
            for item in items:
                is_empty = False
                yield item
                yield from _emptied(warnings)
        if is_empty and not skip[0]:
            reached = clock(self._part.reached)
            raise InputError(f"{self.name} ends at {reached}, before the start, {clock(start)}")
        yield from warnings

    def _first_part(self) -> Part:
        errors = []
        for location in self._locations:
            try:
                return Part(location, self._wishes)
            except InputError as error:
                errors.append(error)
        raise errors[0]

    def _joined(
        self,
        whole: Timeline,
        request: Request,
        skip: tuple[int, float],
        warnings: deque[WarningEvent],
    ) -> Generator[Item, None, None]:
        """Read the parts one after the other. One that cannot be read is left out."""
        (first, offset), shown, has_lost = skip, -math.inf, False
        for location in self._locations[first:]:
            # As of the last two frames, since the picture left on show comes after the damage.
            damage = deque([0], maxlen=2)
            try:
                if self._part.location is not location:
                    part = Part(location, self._wishes)
                    self._part.close()
                    self._part = part
                self._begun.append((offset, bookmarks.of(location, offset)))
                for item in self._part.read(Timeline(whole.start, whole.end, offset), request):
                    if isinstance(item, Frame):
                        if item.time <= shown:  # the part before gave this tick's frame
                            continue
                        has_leapt = item.time > shown + _LEAP / request.fps
                        if has_lost or (has_leapt and self._part.damage > damage[0]):
                            item = dataclasses.replace(item, follows="damaged")
                        shown, has_lost = item.time, False
                        damage.append(self._part.damage)
                    yield item
            except InputError as error:
                if len(self._locations) == 1:
                    raise
                warnings.append(WarningEvent(f"{error}; it is left out"))
                has_lost, self.missing = True, max(self.missing, 1 / request.fps)
                continue
            has_lost, self.missing = bool(self._part.missing), self._part.missing
            warnings.extend(self._part.warnings())
            offset = offset + 1 / request.fps if self._part.is_still else self._part.ends
            if self._part.is_past_the_end or offset >= whole.end - SLACK:
                return

    def _inside(
        self, items: Iterator[Item], fps: float, warnings: deque[WarningEvent]
    ) -> Iterator[Item]:
        """Hold each cue back until the picture or the sound has come as far, which they may not."""
        early: deque[Words] = deque()
        left_out = 0
        for item in items:
            ends = self._ends(fps)
            while early and early[0].time < ends:
                yield early.popleft()
            if not isinstance(item, Words) or item.time < ends:
                yield item
            elif len(early) < _MOST_EARLY:
                early.append(item)
            elif self.is_live:
                early.append(item)
                yield early.popleft()
            else:
                left_out += 1
        ends = self._ends(fps)
        yield from (words for words in early if words.time < ends)
        if left_out := left_out + sum(words.time >= ends for words in early):
            cues = "1 subtitle comes" if left_out == 1 else f"{left_out} subtitles come"
            message = f"{cues} after the end of {self.name}, at {clock(ends)}, and will be left out"
            warnings.append(WarningEvent(message))

    def _ends(self, fps: float) -> float:
        """One picture stays on show for as long as there are words."""
        if self._part.is_past_the_end or (self._part.is_still and len(self._locations) == 1):
            return math.inf
        ends = self._begun[-1][0] + 1 / fps if self._part.is_still else self._part.ends
        return max(ends, self._dub.ends if self._dub else 0.0)


def _emptied(warnings: deque[WarningEvent]) -> Iterator[WarningEvent]:
    while warnings:
        yield warnings.popleft()
