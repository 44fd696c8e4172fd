"""The parts that a session is made of, and what can be read from them at any time."""

from collections.abc import Callable

from tide_edge.archive.reader import Reader
from tide_edge.config import Settings
from tide_edge.errors import InputError
from tide_edge.events import Event, GapEvent, ObjectEvent, SummaryEvent
from tide_edge.families.loaded import LoadedModel
from tide_edge.memory.bounded_cache import BoundedCache
from tide_edge.perception.objects.zones import Zones
from tide_edge.runtime.lane import Lane
from tide_edge.runtime.pipeline import Pipeline
from tide_edge.runtime.record import Record
from tide_edge.runtime.streamer import Streamer
from tide_edge.sources.frames import Frame
from tide_edge.sources.live.feed import Feed
from tide_edge.sources.masks import Masks
from tide_edge.support.closable import Closable
from tide_edge.units import Pixels


class SessionState(Closable):
    """`Session` makes the parts."""

    model: LoadedModel
    record: Record
    _lane: Lane
    _pipeline: Pipeline
    _streamer: Streamer

    @property
    def time(self) -> float:
        """The latest time that the stream has reached, in seconds."""
        return self._pipeline.time

    @property
    def lag(self) -> float:
        """The seconds by which a live source is ahead of the model."""
        return live.lag if (live := self._streamer.live) else 0.0

    @property
    def feed(self) -> Feed | None:
        """The queue of the live source that is being streamed. Closing it ends the stream."""
        return live.feed if (live := self._streamer.live) else None

    @property
    def context(self) -> BoundedCache:
        return self._pipeline.memory.cache

    @property
    def settings(self) -> Settings:
        return self._pipeline.settings

    @property
    def alerts(self) -> tuple[str, ...]:
        return self._pipeline.alerts.conditions

    @property
    def occurring(self) -> tuple[str, ...]:
        """The alerts that have fired and not yet ended."""
        watch = self._pipeline.perceiver.objects
        found = self._pipeline.alerts.occurring | (watch.alerts.occurring if watch else set())
        return tuple(text for text in self.alerts if text in found)

    @property
    def outage(self) -> GapEvent | None:
        """The gap that a live source is in, for as long as nothing comes from it."""
        return self._pipeline.perceiver.outage

    @property
    def archive(self) -> Reader | None:
        """A view of the archive for one task. After a save or a `clear`, ask for it again."""
        return self.record.reader()

    @property
    def masks(self) -> Masks:
        return self._pipeline.perceiver.masks

    @property
    def zones(self) -> Zones:
        return self._pipeline.perceiver.zones

    @property
    def in_view(self) -> list[ObjectEvent]:
        """The objects that are in view now, each with its path so far."""
        watch = self._pipeline.perceiver.objects
        return watch.log.in_view if watch else []

    @property
    def frame_size(self) -> tuple[int, int] | None:
        """The height and width of the last frame that was taken."""
        return self.masks.size

    def frame_at(self, time: float) -> Pixels | None:
        """Return the first frame from `time` on, if it is among the last few that were taken."""
        pixels = self._pipeline.frames.at(time)
        return pixels if pixels is None or not self.masks.areas else self.masks.paint(pixels)

    def preview(self) -> Frame | None:
        """Return a live source's newest frame, sampled or not, as it may be shown."""
        frame = feed.newest_frame if (feed := self.feed) else None
        return frame and self.masks.cover(frame)

    def summary(self) -> SummaryEvent:
        return self._pipeline.summary()

    def subscribe(self, subscriber: Callable[[Event], object]) -> Callable[[], None]:
        """Have `subscriber` called with every event, in order. Return a function that ends this.

        It is called on whichever thread is waiting on the session, and may use the session.
        """
        if not callable(subscriber):
            raise InputError(f"a subscriber must be a function, not {type(subscriber).__name__}")
        return self._lane.events.subscribe(subscriber)
