"""What `Session.stream` does: fits a source into the session's time, and plays or follows it."""

import contextlib
import dataclasses
import functools
import logging
import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from time import monotonic

from tide_edge.encoding.intake import read_for
from tide_edge.errors import InputError, StorageError
from tide_edge.events import MarkEvent
from tide_edge.hub.speech_models import despite_downloads
from tide_edge.runtime.clock import Place
from tide_edge.runtime.ingest import Nature
from tide_edge.runtime.lane import Lane
from tide_edge.runtime.live import Live
from tide_edge.runtime.pipeline import Flush, Pipeline
from tide_edge.runtime.playback import Events, Playback
from tide_edge.sources.frames import Ticks
from tide_edge.sources.live.camera import Camera
from tide_edge.sources.live.capture import Capture, Pace
from tide_edge.sources.live.feed import Feed
from tide_edge.sources.live.snapshots import snapshots
from tide_edge.sources.source import Reading, Source
from tide_edge.support.times import SLACK, STALL

_SPEECH_BACKLOG = 30.0  # seconds of sound that may wait; it costs little until an utterance ends
_FEED_BYTES = 2**26  # of frames that may wait for perception, if there is an archive to keep them
_LEFTOVERS = Nature(is_recording=True, is_now=False, is_patient=False)

_log = logging.getLogger(__name__)


class Streamer:
    def __init__(self, lane: Lane, pipeline: Pipeline) -> None:
        self.live: Live | None = None
        self.resumes = False  # whether the same recording goes on from the saved place
        self.ended_at = -math.inf  # by the monotonic clock
        self._lane, self._pipeline = lane, pipeline
        self._fps = pipeline.settings.fps
        self._source: object = None  # the one that is being streamed
        self._recording: Source | None = None  # the one that the clock's place is in
        self._skip = (0, 0.0)  # its parts that were watched before it was resumed

    @property
    def is_streaming(self) -> bool:
        return self._source is not None

    def run(
        self,
        source: Source | Camera | Feed,
        start: float | None,
        end: float,
        marks: Iterable[float],
        realtime: bool,
    ) -> Events:
        lane, due, token = self._lane, deque(marks), object()
        try:
            lane.call(lambda: self._claim(token))
            recording = source if isinstance(source, Source) and not source.is_live else None
            if recording and recording.is_snapshot and realtime:
                recording = None
            elif recording and recording.is_snapshot:
                _log.info(
                    "%s gives one picture; --realtime asks it again and again", recording.name
                )
            skip = self._saved_place_in(recording, start)
            lane.call(lambda: self._take_over(is_replay=skip is not None))
            if recording and self._pipeline.backlog:  # which a camera has left
                (nothing := Feed()).close()
                yield from self._follow(nothing, Place("", 0, 0), 0, 0, deque(), _LEFTOVERS)
            place = lane.call(lambda: self._place(recording, start, goes_on=skip is not None))
            own = Ticks(self._fps, place.start)
            first = own.time_of(max(0, own.at_or_before(place.last[0])))
            self._skip = skip or (0, 0.0)
            if not recording or realtime:
                captures = list(self._captures(source, end, realtime))
                nature = _nature_of(captures, is_recording=recording is not None)
                feed = source if isinstance(source, Feed) else Feed()
                yield from self._follow(feed, place, first, end, due, nature, captures)
                if feed.is_handed_over:
                    return
            elif end > first + SLACK:
                reading = self._read(recording, end, first)
                yield from Playback(lane, self._pipeline, reading, place, due).events()
            self._pipeline.perceiver.finish(recording.missing if recording else 0.0)
            despite_downloads(lambda: lane.run(self._pipeline.take(deque([Flush(ending=True)]))))
            yield from lane.drain()
            for mark in due:
                lane.events.announce(event := MarkEvent(round(mark + place.offset, 6)))
                yield event
        finally:
            if self._source is token:
                self._source, self.ended_at = None, monotonic()
                source.close()

    def _claim(self, token: object) -> None:
        if self._source is not None:
            raise InputError("the session is streaming already; close that stream first")
        self._source = token

    def bookmarked(self) -> Place | None:
        """Return how far the last recording has been watched, for a saved memory."""
        place, recording = self._pipeline.clock.place, self._recording
        if place and recording and (bookmark := recording.bookmark(place.last[0])):
            return dataclasses.replace(place, source=bookmark)
        return place

    def _saved_place_in(
        self, recording: Source | None, start: float | None
    ) -> tuple[int, float] | None:
        place, self.resumes = self._pipeline.clock.place if self.resumes else None, False
        # The `--start` of the first run comes again when its command line is used to restart it.
        if not place or not recording or not (start is None or start == place.start != 0):
            return None
        if (skip := recording.find(place.source)) is None:
            _log.info("%s is not the recording that was saved, so it follows that", recording.name)
        return skip

    def _take_over(self, *, is_replay: bool) -> None:
        """Settle what an earlier run left in the archive, whose word counts over the memory's."""
        pipeline = self._pipeline
        if pipeline.recorder is None:
            return
        pipeline.backlog.restore(after=pipeline.clock.time)
        if is_replay:  # it comes again from where the memory was saved
            pipeline.backlog.clear()
        elif pipeline.perceiver.resumes_from is not None:
            pipeline.perceiver.follow_record()
            with contextlib.suppress(StorageError):
                pipeline.alerts.agree_with(pipeline.recorder.reader().occurring())

    def _place(self, recording: Source | None, start: float | None, *, goes_on: bool) -> Place:
        """Settle how the source's times map to the session's."""
        clock = self._pipeline.clock
        if (place := clock.place) is None or not goes_on:
            start = start or 0.0
            is_first = clock.first_time is None and self._pipeline.perceiver.reached is None
            place = Place("", start, 0.0 if is_first else self._pipeline.next_time - start)
        clock.keeps_time = False
        clock.place, self._recording = place if recording else None, recording
        return place

    def _read(self, source: Source, end: float, start: float) -> Reading:
        pipeline = self._pipeline
        family, shots = pipeline.model.family, pipeline.perceiver.takes_shots
        return read_for(family, pipeline.settings, source, start, end, self._skip, shots=shots)

    def _follow(
        self,
        feed: Feed,
        place: Place,
        start: float,
        end: float,
        marks: deque[float],
        nature: Nature,
        captures: Sequence[Capture] = (),
    ) -> Events:
        pipeline, family = self._pipeline, self._pipeline.model.family
        sound = 2 * family.unit_seconds if family.unit_seconds else _SPEECH_BACKLOG
        sound, room = (_SPEECH_BACKLOG, _FEED_BYTES) if pipeline.recorder else (sound, 0)
        is_raw = not any(capture.is_sampled for capture in captures)
        glimpses = is_raw and pipeline.settings.takes_glimpses
        shots = is_raw and pipeline.perceiver.takes_shots
        frames = family.frames_in_unit(self._fps) + 1
        feed.set_pace(
            Ticks(self._fps, start), frames, sound, glimpses=glimpses, shots=shots, room=room
        )
        threads = [capture.start(feed, start, end) for capture in captures]
        pipeline.clock.keeps_time = nature.is_camera
        self.live = Live(self._lane, pipeline, feed, place, end, marks, nature)
        try:
            yield from self.live.events()
        finally:
            self.live = None
            feed.close()
            for thread in threads:
                thread.join(0.5)  # one that is stuck in a read ends when that times out

    def _captures(self, source: object, end: float, realtime: bool) -> Iterator[Capture]:
        if isinstance(source, Camera):
            yield Capture(source.name, lambda _: source.read(self._fps), Pace.OWN, reopens=True)
            if microphone := source.microphone:
                yield Capture(
                    microphone.name, lambda _: microphone.read(), Pace.OWN, True, leads=False
                )
        elif isinstance(source, Source) and source.is_snapshot:
            polled = functools.partial(snapshots, source.location, self._fps)
            yield Capture(source.name, lambda _: polled(), Pace.OWN, reopens=True)
        elif isinstance(source, Source):
            is_on_demand = source.location.is_stdin or not source.location.scheme.startswith("rt")
            pace = Pace.CLOCK if realtime else Pace.PATIENT if is_on_demand else Pace.OWN
            reopens = source.is_live and source.location.is_url and source.duration is None
            read = functools.partial(self._read, source, math.inf if reopens else end)
            patience = self._pipeline.perceiver.patience(STALL)
            yield Capture(source.name, read, pace, reopens, patience, is_sampled=True)


def _nature_of(captures: Sequence[Capture], *, is_recording: bool) -> Nature:
    is_now = all(one.pace is not Pace.PATIENT or one.reopens for one in captures)
    return Nature(is_recording, is_now, any(one.pace is Pace.PATIENT for one in captures))
