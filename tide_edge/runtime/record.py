"""A session's archive, for callers' threads: all here may wait for a disk or the network."""

import contextlib
from pathlib import Path
from time import monotonic
from typing import Protocol

from tide_edge.archive.folder import folder_beside
from tide_edge.archive.reader import Reader
from tide_edge.errors import InputError, StorageError
from tide_edge.perception.embedder import Index, SharedIndex
from tide_edge.perception.extractor import SharedExtractor
from tide_edge.perception.meanings import Meanings, SharedMeanings
from tide_edge.perception.objects.detector import SharedDetector
from tide_edge.perception.pages import is_page
from tide_edge.query.inquiry import Means
from tide_edge.query.interpreter import is_foreign
from tide_edge.query.periods import between
from tide_edge.runtime.announcer import Herald
from tide_edge.runtime.lane import Lane
from tide_edge.runtime.pipeline import Pipeline
from tide_edge.runtime.streamer import Streamer
from tide_edge.runtime.timed_questions import Time
from tide_edge.support.times import STALL

_JUST_ENDED = 60.0  # seconds after a camera was closed, in which a question is still about its end


class SideModels(Protocol):
    index: SharedIndex
    meanings: SharedMeanings
    extractor: SharedExtractor
    detector: SharedDetector


class Record:
    """`recorder` is None if the session has no archive."""

    def __init__(
        self, lane: Lane, pipeline: Pipeline, streamer: Streamer, side: SideModels
    ) -> None:
        self.recorder = pipeline.recorder
        self._lane, self._pipeline, self._streamer = lane, pipeline, streamer
        self._index, self._detector = side.index, side.detector
        self._meanings, self._extractor = side.meanings, side.extractor
        if self.recorder:
            self.recorder.meaning_of = side.meanings.vector_of
        self._observer = pipeline.perceiver.observer

    @property
    def encoder(self) -> str:
        """Tells this model's encodings of pictures from another's."""
        model = self._pipeline.model
        return f"{model.fingerprint} {model.recipe['detail']} {model.recipe['image_tokens']}"

    @property
    def is_of_a_recording(self) -> bool:
        """Whether the last source was one."""
        return self._pipeline.clock.place is not None

    def reader(self) -> Reader | None:
        """For a camera that nothing is watching, the time since its record ends is a gap."""
        if self.recorder is None:
            return None
        reader, streamer = self.recorder.reader(), self._streamer
        is_attended = streamer.is_streaming or monotonic() < streamer.ended_at + _JUST_ENDED
        if self._pipeline.clock.keeps_time and not is_attended:
            with contextlib.suppress(StorageError):  # which the reading itself reports
                return reader.unattended(self._pipeline.perceiver.patience(STALL))
        return reader

    def between(self, start: Time | None, end: Time | None) -> Reader:
        if (reader := self.reader()) is None:
            raise InputError("the session keeps no archive")
        return between(reader, start, end)

    def index(self) -> Index | None:
        """Return the index model, and load it first if there are pictures to search."""
        if self.recorder is None:
            return None
        with contextlib.suppress(StorageError):  # which the reading itself reports
            if not self._observer.index and self.recorder.reader().last():
                self._observer.index = self._index.get(self._lane.events.warn_once)
        return self._observer.index

    def meanings(self) -> Meanings | None:
        """Return the sentence model, and fetch it first if need be."""
        return self._meanings.get(self._lane.events.warn_once) if self.recorder else None

    def prepare_to_answer(self, question: str) -> Means:
        """Fetch the side models that it may need."""
        index, reader = self.index(), self.recorder and self.recorder.reader()
        with contextlib.suppress(StorageError):  # which the reading itself reports
            ends = (
                [still.id for still in (reader.first(), reader.last()) if still] if reader else []
            )
            looks = list(reader.vectors(ends)) if reader and ends and reader.is_indexed() else []
            has_slides = index and any(is_page(index, look) for look in looks)
            has_words = reader and (has_slides or reader.count_saying())
            if has_words or is_foreign(question):
                self.meanings()
            if has_words:
                self._extractor.get(self._lane.events.warn_once)
        detector = self._detector.if_stored if self._pipeline.settings.objects else lambda: None
        zones = self._pipeline.perceiver.zones.all
        return Means(index, self._meanings.if_stored, self._extractor.if_stored, detector, zones)

    def prepare_to_write(self, *, pictures: bool) -> None:
        if (recorder := self.recorder) is None:
            return
        if pictures:
            self._observer.index = self._index.get(self._lane.events.warn_once)
        if (
            pictures
            and self._pipeline.settings.objects
            and (watch := self._pipeline.perceiver.objects)
        ):
            watch.use(self._detector.get(self._lane.events.warn_once))
        if recorder.store.is_borrowed:
            with self._lane.held():
                try:
                    recorder.store.make_writable()
                except StorageError as error:
                    raise StorageError(f"{error}; --no-archive goes on without it") from None
        if recorder.encoder != self.encoder:
            recorder.set_encoder(self.encoder)

    def pass_alerts_to(self, herald: Herald) -> None:
        """The model or perception calls it once for each alert and end, so it must not wait."""
        self._pipeline.announce.herald = herald

    def keep_beside(self, memory: Path) -> None:
        if self.recorder:
            self.recorder.store.home = folder_beside(memory)
