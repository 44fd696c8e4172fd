"""From a perceived item to a unit in the KV cache, and to any alert that it raises."""

import contextlib
import dataclasses
import functools
import math
import time as wall
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from tide_edge.alerts.rules import FIRES, Alerts
from tide_edge.archive.blobs import pixels_of
from tide_edge.archive.reader import Still
from tide_edge.archive.recorder import Recorder
from tide_edge.config import Settings
from tide_edge.encoding.segmenter import segmenter_for
from tide_edge.encoding.vision import encode_frames, prepared
from tide_edge.engine.interrupt import Interrupt, Interrupted
from tide_edge.errors import StorageError
from tide_edge.events import Kept, SummaryEvent
from tide_edge.families.loaded import LoadedModel
from tide_edge.memory.working_memory import WorkingMemory
from tide_edge.perception.gate import Gate, JudgedFrame, Verdict
from tide_edge.perception.motion import ChangeDetector
from tide_edge.retention import Policy, Signal
from tide_edge.retention.registry import name_of
from tide_edge.runtime.announcer import Announcer
from tide_edge.runtime.backlog import Backlog
from tide_edge.runtime.clock import Clock, Incoming
from tide_edge.runtime.event_stream import EventStream
from tide_edge.runtime.jobs import Step, Steps, Work
from tide_edge.runtime.object_watch import Sighting
from tide_edge.runtime.perceiver import Break, Perceived, Perceiver
from tide_edge.runtime.recent_frames import RecentFrames
from tide_edge.runtime.segment_queue import Mark, SegmentQueue
from tide_edge.sources.frames import Frame, Ticks
from tide_edge.sources.glimpses import Glimpses, shrunk
from tide_edge.sources.masks import Masks
from tide_edge.sources.shots import Shot, Shutter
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
        self.announce = Announcer(recorder, events)
        self.perceiver = Perceiver(settings, recorder, events, self.announce)
        self.backlog = Backlog(recorder, functools.partial(prepared, model))
        self.queue = SegmentQueue()
        self.memory = WorkingMemory(model, settings, policy, signal)
        self.alerts = Alerts(model, settings.fps)
        self.alerts.zones = self.perceiver.zones.names
        self.clock = Clock()
        self.frames = RecentFrames(model.family.frames_in_unit(settings.fps))
        self.dropped = 0  # frames
        self.busy_ms = 0.0
        self.is_stalled = False  # the last attempt to store failed, as when the context is full
        # For frames that are pushed. Sources and feeds look between the ticks themselves.
        self.glimpses = Glimpses(Ticks(settings.fps), shrunk) if settings.takes_glimpses else None
        self.shutter = Shutter(Ticks(settings.fps))
        self._interrupt = interrupt
        self.revisits: deque[Still] = deque()  # archived pictures, for a memory that lacks them
        self._gate = Gate(1 / settings.fps)
        self._detector: ChangeDetector | None = None  # as of the last frame that was encoded
        self._unjudged: deque[Segment] = deque()
        self._broken_at: float | None = None  # when alerts end, once those segments are judged
        self._follows_gap = False
        self._is_lent = False
        self._kept: list[Kept] = []  # a copy, which any thread may read
        if self.memory.budget > (trained := model.weights.context):
            events.warn_once(
                f"{model.name} was trained on {trained} cells; answers get worse past that"
            )

    def step(self, inbox: deque[Any] | None = None, *, stores: bool = True) -> None:
        """Take the first of `inbox`, an `Entry` or a `Flush`, along its whole path.

        Each stage happens whole or not at all, and the next step goes on where this one stopped.
        While an answer has the KV cache, or unless it `stores`, segments are only judged for now.
        """
        with self.timed(), contextlib.suppress(Interrupted):
            if self.revisits:
                self._revisit()
            elif inbox and not self.has_own_work:
                (self._check if isinstance(inbox[0], Sighting) else self._encode)(inbox[0])
                inbox.popleft()
            if stores or self.queue.is_full:
                self._store()
            self._judge()
            for _ in range(_EXTRA_STORES * stores):
                self._store()

    def store(self) -> None:
        with self.timed():
            self._store()

    @property
    def can_store(self) -> bool:
        return isinstance(self.queue.head, Segment) and not self._is_lent

    @property
    def has_own_work(self) -> bool:
        """Whether a step has something to finish before it takes anything new."""
        return bool(self._unjudged or self.revisits) or self._broken_at is not None

    @property
    def has_work(self) -> bool:
        """Whether a step would do something with nothing new."""
        return self.has_own_work or self.can_store

    def settle(self) -> Steps[None]:
        """Finish with the segments that there are, short of trying again what has failed."""
        while self.has_work and not self.is_stalled:
            yield Step(Work.STREAM)
            self.step()

    def take(self, inbox: deque[Any], count: int = 1, patience: float = math.inf) -> Steps[None]:
        """Perceive so many from `inbox`, and take each all the way, while their source waits."""
        while count:
            if type(inbox[0]) is Incoming:
                yield Step(Work.STREAM)
                count += self._perceive(inbox, patience)
                continue
            first, count = inbox[0], count - 1
            while (is_waiting := bool(inbox) and inbox[0] is first) or self.has_work:
                yield Step(Work.STREAM)
                self.step(inbox if is_waiting else None)

    def _perceive(self, inbox: deque[Any], patience: float) -> int:
        """Replace the first of `inbox` by its entries, and return by how many that made it grow."""
        # The tracker cannot take back half a shot.
        is_shot = isinstance(inbox[0].item, Shot)
        heeded = contextlib.nullcontext() if is_shot else self._interrupt.heeded()
        with self.timed(), contextlib.suppress(Interrupted), heeded:
            entries = self.perceiver.take(inbox[0], self.alerts.conditions, patience)
            inbox.popleft()
            inbox.extendleft(reversed(entries))
            return len(entries) - 1
        return 0

    @property
    def mark(self) -> Mark | None:
        """The mark at which the memory stands, if it stands at one."""
        return head if isinstance(head := self.queue.head, Mark) else None

    @property
    def time(self) -> float:
        return mark.present.time if (mark := self.mark) else self.clock.time

    @property
    def next_time(self) -> float:
        """The time at which another source would begin. After a kill, the record is the further."""
        own, recorded = self.clock.next_time, self.perceiver.end
        return recorded if recorded > own + 0.5 / self.settings.fps else own

    @property
    def horizon(self) -> float:
        """The time from which a question that is asked now must ignore the archive."""
        if mark := self.mark:
            return mark.present.time + 2 * SLACK
        return max(self.next_time, self.clock.time + 2 * SLACK, self.perceiver.time + 2 * SLACK)

    def present(self) -> Present:
        return self.segmenter.present(self.clock.time)

    @contextlib.contextmanager
    def lending(self) -> Iterator[Present]:
        """Leave the KV cache to a question, and give the moment that the question is about."""
        self._is_lent = True
        try:
            yield mark.present if (mark := self.mark) else self._latest()
        finally:
            self._is_lent = False

    def remove_alert(self, condition: str) -> None:
        with self.perceiver.watch() as watch:
            self.announce(self.alerts.remove(condition, self.clock.time))
            if watch:
                self.announce(watch.alerts.remove(str(condition).strip(), self.perceiver.time))

    def set_zones(self, texts: tuple[str, ...]) -> None:
        self.settings = dataclasses.replace(self.settings, zones=texts)
        self.perceiver.set_zones(texts)
        self.alerts.zones = self.perceiver.zones.names

    def set_masks(self, texts: tuple[str, ...], earlier: Masks | None = None) -> None:
        """Those that are among the `earlier` masks, or else the present ones, keep their scale."""
        self.settings = dataclasses.replace(self.settings, masks=texts)
        self.perceiver.set_masks((earlier or self.perceiver.masks).replaced(texts))

    def forget(self) -> None:
        """Empty the memory and the archive. The time and the alerts' conditions stay."""
        cache, conditions = self.memory.cache, self.alerts.conditions
        memory = WorkingMemory(self.model, self.settings, cache.policy, cache.signal)
        cache.signal.reset()
        for condition in conditions:
            self.remove_alert(condition)
        self._close_caches()
        self.perceiver.forget()
        self.backlog.clear()
        self.revisits.clear()
        self._gate, self._detector = Gate(1 / self.settings.fps), None
        self.memory, self.alerts = memory, Alerts(self.model, self.settings.fps)
        self.alerts.zones = self.perceiver.zones.names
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
            "detector": self._detector and self._detector.state(),
            "gate": self._gate.state(),
            "follows_gap": self._follows_gap,
            "masks": self.perceiver.masks.state(),
            "dropped": self.dropped,
            "busy_ms": self.busy_ms,
        }

    def restore(self, state: State) -> None:
        self.clock.restore(state)
        self.memory.restore(state["mind"])
        self.segmenter.restore(state["senses"])
        self.alerts.restore(state["alerts"])
        for segment in state["unstored"]:
            self.queue.add(Segment.restored(segment))
        self._unjudged.extend(map(Segment.restored, state["unjudged"]))
        self.dropped, self.busy_ms = int(state["dropped"]), float(state["busy_ms"])
        self._follows_gap = bool(state["follows_gap"])
        if self.recorder:
            observer = self.perceiver.observer
            self._detector = observer.detector = observer.detector.restored(state["detector"])
            self._gate = self._gate.restored(state["gate"])
            observer.changed_at = self._gate.changed_at
        self.note_kept()

    def _close_caches(self) -> None:
        self.memory.close()
        self.segmenter.close()
        self.alerts.close()

    def _latest(self) -> Present:
        """If the memory is behind the record, a question is still about the record's present."""
        present, perceiver = self.present(), self.perceiver
        is_behind = bool(self.queue) and not self.is_stalled
        if not is_behind and perceiver.time <= present.time:
            return present
        newest, held = perceiver.newest, None
        if newest:
            held = functools.cache(
                lambda: encode_frames(self.model, [prepared(self.model, newest)])
            )
        return Present(max(present.time, perceiver.time), present.waiting, held)

    def _encode(self, entry: Perceived | Break | Flush) -> None:
        gate = self._gate
        with self._interrupt.heeded():
            if isinstance(entry, Perceived):
                item = entry.item
                if entry.seen:
                    self.alerts.objects_are_followed = entry.seen.is_followed
                if entry.seen and not self.settings.every_frame:
                    gate, item = self.perceiver.observer.judge(gate, entry.seen, self.alerts.holds)
                segments = self.segmenter.take(item)
            else:
                segments = self.segmenter.flush(ending=isinstance(entry, Break) or entry.ending)
        self._gate = gate
        for period in self.segmenter.take_unheard():  # of which a warning has told
            self.perceiver.lose_sound(*period)
        self._queue(segments)
        self._unjudged.extend(segments if self.alerts.conditions else ())
        if isinstance(entry, Break):
            self._broken_at, self._follows_gap = entry.time, True
            self._gate = Gate(gate.period)
        elif isinstance(entry, Perceived):
            self.clock.note(entry)
            self._detector = entry.seen.detector if entry.seen else self._detector
            if isinstance(entry.item, Frame):
                self.frames.add(entry.item)

    def _check(self, sighting: Sighting) -> None:
        """Have the model judge an object's crop."""
        with self.perceiver.watch() as watch:
            texts = [text for text in sighting.conditions if text in self.alerts.conditions]
            texts = watch.undecided(sighting, texts) if watch else []
        if not (watch and texts):
            return
        with self._interrupt.heeded():
            frame = prepared(self.model, Frame(sighting.time, sighting.pixels))
            segment = Segment(frame.time, frame.time, (encode_frames(self.model, [frame]),))
            phrases = {text: self.alerts.condition(text).words for text in texts}
            found = self.alerts.chances(segment, phrases)
        with self.perceiver.watch():
            watch.confirm(sighting, {text: sure for text, sure in found.items() if sure >= FIRES})

    def _revisit(self) -> None:
        """The picture raises no alert, since it has been judged before."""
        assert self.recorder
        still = self.revisits[0]
        with contextlib.suppress(StorageError), self._interrupt.heeded():
            pixels = pixels_of(self.recorder.reader().jpeg(still))
            taken = self.segmenter.take(JudgedFrame(still.t0, pixels, Verdict.PASSED))
            self._queue(taken)
            self._queue(self.segmenter.flush())
        self.revisits.popleft()
        self._follows_gap = True

    def _queue(self, segments: list[Segment]) -> None:
        if self.recorder:
            self.recorder.add_segments(segments)
        for segment in segments:
            if self._follows_gap and segment.pictures:
                segment, self._follows_gap = dataclasses.replace(segment, follows_gap=True), False
            # With an archive, a picture that the memory goes without is not lost.
            if (lost := self.queue.add(segment)) and not self.recorder:
                self.dropped += len(lost.pictures) * self.model.family.frames_per_picture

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
                alerts = self.alerts.judge(self._unjudged[0], self._unix_at(self._unjudged[0].t0))
            self._unjudged.popleft()
            self.announce(alerts)
        if (time := self._broken_at) is not None:
            self._broken_at = None
            self.announce(self.alerts.end_all(time))
            if self.recorder:  # which may have some from an earlier run
                self.recorder.end_events(time)

    def _unix_at(self, time: float) -> float | None:
        unix = self.recorder.unix_at(time) if self.recorder else None
        if unix is None and self.clock.keeps_time:
            return wall.time()
        if unix is None and any(self.alerts.condition(one).hours for one in self.alerts.conditions):
            self.events.warn_once("the time of day is unknown here, so alerts fire at all hours")
        return unix
