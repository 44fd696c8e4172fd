"""From an item of the stream to a unit in the KV cache, and to any alert that it raises."""

import contextlib
import dataclasses
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from tide_edge.alerts.rules import Alerts
from tide_edge.archive.recorder import Recorder
from tide_edge.config import Settings
from tide_edge.encoding.segmenter import segmenter_for
from tide_edge.engine.interrupt import Interrupt, Interrupted
from tide_edge.events import AlertEvent, Kept, SummaryEvent
from tide_edge.families.loaded import LoadedModel
from tide_edge.memory.working_memory import WorkingMemory
from tide_edge.retention import Policy, Signal
from tide_edge.retention.registry import name_of
from tide_edge.runtime.clock import Clock, Incoming
from tide_edge.runtime.event_stream import EventStream
from tide_edge.runtime.jobs import Step, Steps, Work
from tide_edge.runtime.recent_frames import RecentFrames
from tide_edge.runtime.segment_queue import Mark, SegmentQueue
from tide_edge.sources.frames import Frame, Ticks
from tide_edge.sources.glimpses import Glimpses, shrunk
from tide_edge.sources.masks import masked
from tide_edge.support.areas import Area
from tide_edge.support.times import SLACK, Stopwatch
from tide_edge.units import Present, Segment, State

_EXTRA_STORES = 3  # in one step: enough to work off a backlog, and too few to make an alert late


@dataclass(frozen=True)
class Flush:
    """Closes the unit that is being gathered. If the stream is `ending`, so does an utterance."""

    ending: bool = False


class Pipeline:
    """Only a job may change it. Between two steps it is whole, and can be saved or asked."""

    def __init__(
        self,
        model: LoadedModel,
        settings: Settings,
        policy: Policy,
        signal: Signal,
        events: EventStream,
        interrupt: Interrupt,
        recorder: Recorder | None,
    ) -> None:
        self.model, self.settings, self.events = model, settings, events
        self.segmenter = segmenter_for(model, settings, events.warn_once)
        self.recorder = recorder
        self.queue = SegmentQueue()
        self.memory = WorkingMemory(model, settings, policy, signal)
        self.alerts = Alerts(model, settings.fps)
        self.clock = Clock()
        self.frames = RecentFrames(model.family.frames_in_unit(settings.fps))
        self.dropped = 0  # frames
        self.busy_ms = 0.0
        self.is_stalled = False  # the last attempt to store failed, as when the context is full
        # For frames that are pushed. Sources and feeds look between the ticks themselves.
        self.glimpses = Glimpses(Ticks(settings.fps), shrunk) if settings.takes_glimpses else None
        self._interrupt = interrupt
        self._masks = [Area.of(mask) for mask in settings.masks]
        self._unjudged: deque[Segment] = deque()
        self._dropped_before = 0  # as the last frame was taken
        self._is_lent = False
        self._kept: list[Kept] = []  # a copy, which any thread may read
        if self.memory.budget > (trained := model.weights.context):
            events.warn_once(
                f"{model.name} was trained on {trained} cells; answers get worse past that"
            )

    def step(self, inbox: deque[Any] | None = None) -> None:
        """Take the first of `inbox`, an `Incoming` or a `Flush`, along a frame's whole path.

        Each stage happens whole or not at all, and the next step goes on where this one stopped.
        While an answer has the KV cache, segments are judged at once and stored afterwards.
        """
        with self.timed(), contextlib.suppress(Interrupted):
            if inbox and not self._unjudged:
                self._encode(inbox[0])
                inbox.popleft()
            self._store()
            self._judge()
            for _ in range(_EXTRA_STORES):
                self._store()

    @property
    def has_work(self) -> bool:
        """Whether a step would do something with nothing new."""
        return bool(self._unjudged) or self._can_store

    def settle(self) -> Steps[None]:
        """Finish with the segments that there are, short of trying again what has failed."""
        while self.has_work and not self.is_stalled:
            yield Step(Work.STREAM)
            self.step()

    def take(self, inbox: deque[Any], count: int = 1) -> Steps[None]:
        """Take so many from `inbox`, each all the way."""
        for _ in range(count):
            first = inbox[0]
            while (is_waiting := bool(inbox) and inbox[0] is first) or self.has_work:
                yield Step(Work.STREAM)
                self.step(inbox if is_waiting else None)

    @property
    def mark(self) -> Mark | None:
        """The mark at which the memory stands, if it stands at one."""
        return head if isinstance(head := self.queue.head, Mark) else None

    @property
    def time(self) -> float:
        return mark.present.time if (mark := self.mark) else self.clock.time

    @property
    def archived_time(self) -> float:
        """The time that the archive has reached. After a kill, that is past the memory's."""
        store = self.recorder.store if self.recorder else None
        if store and store.saved and (reached := store.checkpoint()) != store.saved:
            return max(self.clock.time, reached.end)
        return self.clock.time

    @property
    def horizon(self) -> float:
        """The time from which a question that is asked now must ignore the archive."""
        if mark := self.mark:
            return mark.present.time + 2 * SLACK
        return max(self.archived_time + 2 * SLACK, self.clock.next_time)

    def present(self) -> Present:
        return self.segmenter.present(self.clock.time)

    @contextlib.contextmanager
    def lending(self) -> Iterator[Present]:
        """Leave the KV cache to a question, and give the moment that the question is about."""
        self._is_lent = True
        try:
            yield mark.present if (mark := self.mark) else self.present()
        finally:
            self._is_lent = False

    def remove_alert(self, condition: str) -> None:
        for end in self.alerts.remove(condition, self.clock.time):
            self.events.publish(end)

    def set_masks(self, masks: tuple[str, ...]) -> None:
        self.settings = dataclasses.replace(self.settings, masks=masks)
        self._masks = [Area.of(mask) for mask in masks]

    def forget(self) -> None:
        """Empty the memory and the archive. The time and the alerts' conditions stay."""
        cache, conditions = self.memory.cache, self.alerts.conditions
        memory = WorkingMemory(self.model, self.settings, cache.policy, cache.signal)
        cache.signal.reset()
        for condition in conditions:
            self.remove_alert(condition)
        self._close_caches()
        if self.recorder:
            self.recorder.clear()
        self.memory, self.alerts = memory, Alerts(self.model, self.settings.fps)
        self.segmenter = segmenter_for(self.model, self.settings, self.events.warn_once)
        self.queue.remove_segments()
        self._unjudged.clear()
        self.is_stalled = False
        self.note_kept()
        for condition in conditions:
            self.alerts.add(condition)

    def note_kept(self) -> None:
        self._kept = self.memory.cache.ledger.kept()

    def summary(self) -> SummaryEvent:
        cache, start = self.memory.cache, self.clock.first_time
        return SummaryEvent(
            model=self.model.name,
            policy=name_of(cache.policy),
            budget=self.memory.budget,
            media_seconds=0.0 if start is None else round(self.clock.next_time - start, 6),
            wall_seconds=round(self.busy_ms / 1e3, 3),
            units=cache.ledger.arrived,
            peak_cells=cache.peak_cells,
            evictions=cache.evictions,
            kept=list(self._kept),
            dropped=self.dropped,
        )

    @contextlib.contextmanager
    def timed(self) -> Iterator[None]:
        stopwatch = Stopwatch()
        try:
            yield
        finally:
            self.busy_ms += stopwatch.total_ms()

    def close(self) -> None:
        self._close_caches()
        if self.recorder:
            self.recorder.store.close()

    def state(self) -> State:
        return self.clock.state() | {
            "mind": self.memory.state(),
            "senses": self.segmenter.state(),
            "alerts": self.alerts.state(),
            "unstored": [segment.state() for segment in self.queue.segments()],
            "unjudged": [segment.state() for segment in self._unjudged],
            "dropped": self.dropped,
            "busy_ms": self.busy_ms,
        }

    def restore(self, state: State) -> None:
        self.clock.restore(state)
        self.memory.restore(state["mind"])
        self.segmenter.restore(state["senses"])
        self.alerts.restore(state["alerts"])
        for segment in state.get("unstored", ()):
            self.queue.add(Segment.restored(segment))
        self._unjudged.extend(map(Segment.restored, state.get("unjudged", ())))
        self.dropped, self.busy_ms = int(state["dropped"]), float(state["busy_ms"])
        self._dropped_before = self.dropped
        self.note_kept()

    def _close_caches(self) -> None:
        self.memory.close()
        self.segmenter.close()
        self.alerts.close()

    def _encode(self, incoming: Incoming | Flush) -> None:
        sighting = None
        with self._interrupt.heeded():
            if isinstance(incoming, Flush):
                segments = self.segmenter.flush(ending=incoming.ending)
            else:
                if isinstance(item := incoming.item, Frame):
                    item = masked(item, self._masks, self.events.warn_once)
                if self.recorder:
                    sighting = self.recorder.look(
                        item,
                        self.alerts.holds,
                        follows_drop=self.dropped > self._dropped_before,
                    )
                segments = self.segmenter.take(sighting.frame if sighting else item)
        if self.recorder:
            self.recorder.record(sighting, segments)
        for segment in segments:
            if lost := self.queue.add(segment):
                self.dropped += len(lost.pictures) * self.model.family.frames_per_picture
        self._unjudged.extend(segments if self.alerts.conditions else ())
        if isinstance(incoming, Incoming):
            self.clock.note(incoming)
            if isinstance(item, Frame):
                self.frames.add(item)
                self._dropped_before = self.dropped

    @property
    def _can_store(self) -> bool:
        return isinstance(self.queue.head, Segment) and not self._is_lent

    def _store(self) -> None:
        """No interrupt is heeded here, because an eviction cannot be undone."""
        segment, ledger = self.queue.head, self.memory.cache.ledger
        if not isinstance(segment, Segment) or self._is_lent:
            return
        arrived, self.is_stalled = ledger.arrived, True
        try:
            for event in self.memory.store(segment):
                self.events.publish(event)
            self.is_stalled = False
        finally:
            if not self.is_stalled or ledger.arrived > arrived:  # no part is ever stored twice
                self.queue.pop()
            self.note_kept()

    def _judge(self) -> None:
        while self._unjudged:
            with self._interrupt.heeded():
                alerts = self.alerts.judge(self._unjudged[0])
            self._unjudged.popleft()
            for alert in alerts:
                if self.recorder and isinstance(alert, AlertEvent):
                    self.recorder.record_alert(alert)
                self.events.publish(alert)
