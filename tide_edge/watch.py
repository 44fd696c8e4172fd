"""The loop from an item of the stream to events: senses, mind and alerts, and the stream's time."""

import contextlib
from collections import deque
from collections.abc import Iterable, Iterator

from tide_edge.alerts import Alerts
from tide_edge.errors import InputError, check_text
from tide_edge.events import Event, SummaryEvent, WarningEvent
from tide_edge.media.frames import Frame, Ticks, as_rgb
from tide_edge.media.sound import Sound, as_pcm, pieces
from tide_edge.media.tracks import Item, end_of
from tide_edge.mind import Mind
from tide_edge.model import Model
from tide_edge.retention import Policy, Signal
from tide_edge.retention.registry import name_of
from tide_edge.senses.gathering import senses_for
from tide_edge.settings import Settings
from tide_edge.times import SLACK, Stopwatch, seconds
from tide_edge.units import Percept, State, Unit, Words


class Watch:
    """For one thread at a time. Events pile up until `drain`, so a failure loses none."""

    def __init__(self, model: Model, settings: Settings, policy: Policy, signal: Signal) -> None:
        self.model, self.settings = model, settings
        self.mind = Mind(model, settings, policy, signal)
        self.senses = senses_for(model, settings, self.warn_once)
        self.alerts = Alerts(model, settings.fps)
        self.events: list[Event] = []
        self.time = 0.0  # the latest that the stream has reached
        self.first_time: float | None = None
        in_unit = model.family.pictures_in_unit(settings.fps) * model.family.frames_per_picture
        self.frames: deque[Frame] = deque(maxlen=min(in_unit + 1, 8))  # the last, as they came
        self.dropped = 0  # frames
        self._next_frame = 0.0  # when one is due
        self._pushed = 0.0  # the time of the last frame or words
        self._sound: tuple[float, float] | None = None  # when the last began and ended
        self._busy_ms = 0.0
        self._warned: set[str] = set()
        if self.mind.budget > (trained := model.weights.context):
            self.warn_once(
                f"{model.name} was trained on {trained} cells; answers get worse past that"
            )

    @property
    def next_time(self) -> float:
        """Where another source goes on from."""
        return max(self.time, self._next_frame)

    def drain(self) -> list[Event]:
        events, self.events = self.events, []
        return events

    def take(self, item: Item, ticks: Ticks) -> None:
        with self.timed():
            self._absorb(self.senses.take(item))
        self.first_time = item.time if self.first_time is None else self.first_time
        self.time = max(self.time, end_of(item))
        if isinstance(item, Sound):
            self._sound = (item.time, item.end)
        elif isinstance(item, Frame):
            self.frames.append(item)
            self._pushed = max(self._pushed, item.time)
            self._next_frame = ticks.time_of(ticks.at_or_before(item.time) + 1)

    def flush(self, *, ending: bool = False) -> None:
        with self.timed():
            self._absorb(self.senses.flush(ending=ending))

    def push(self, frame: object, audio: object, text: str | None, time: float | None) -> None:
        """Check everything before taking anything. Sound has its own clock, which may lag."""
        pixels = None if frame is None else as_rgb(frame)
        samples = None if audio is None else as_pcm(audio)
        text = None if text is None else check_text("the text", text)
        sound_began, sound_ended = self._sound or (0.0, self.time)
        if time is not None:
            time = sound_time = seconds(time, "the time")
            is_sound_alone = samples is not None and pixels is None and not text
            last = max(0.0 if is_sound_alone else self._pushed, sound_began * (samples is not None))
            if time < last - SLACK:
                raise InputError(f"time went backwards, from {last:g} s to {time:g} s")
        elif pixels is None:
            time, sound_time = self.time, sound_ended
        else:
            follows_sound = samples is not None and self._sound is not None
            time = sound_time = max(sound_ended, self._pushed) if follows_sound else self.next_time
        words = Words(time, text, spoken=False) if text else None
        if words:
            self.mind.check_fits(words)

        ticks = Ticks(self.settings.fps)
        if words:
            self.take(words, ticks)
        if pixels is not None and time >= self._next_frame - SLACK:
            self.take(Frame(time, pixels), ticks)
        elif words and not self.model.family.unit_seconds:
            self.flush()
        for piece in () if samples is None else pieces(Sound(sound_time, samples)):
            self.take(piece, ticks)
        if pixels is not None or words:
            self._pushed = time
        self.time = max(self.time, time)

    def prompt(self, question: str, reply: str = "") -> Unit:
        return self.mind.prompt(question, self.senses.waiting(self.time), self.time, reply)

    def remember(self, question: str, answer: str) -> None:
        exchange = self.model.family.exchange(question.strip(), answer)
        if sum(map(len, exchange)) > self.mind.context.largest_unit:
            self.events.append(WarningEvent("the answer is too long to remember within the budget"))
            return
        self.flush()
        self._collect(self.mind.add(self.time, exchange))

    def forget(self) -> None:
        """Empty the memory. The time and the alerts' conditions stay."""
        context, conditions = self.mind.context, self.alerts.conditions
        mind = Mind(self.model, self.settings, context.policy, context.signal)
        context.signal.reset()
        self.close()
        self.mind, self.alerts = mind, Alerts(self.model, self.settings.fps)
        self.senses = senses_for(self.model, self.settings, self.warn_once)
        for condition in conditions:
            self.alerts.add(condition)

    def summary(self) -> SummaryEvent:
        context, start = self.mind.context, self.first_time
        return SummaryEvent(
            model=self.model.name,
            policy=name_of(context.policy),
            budget=self.mind.budget,
            media_seconds=0.0 if start is None else round(self.next_time - start, 6),
            wall_seconds=round(self._busy_ms / 1e3, 3),
            units=context.ledger.arrived,
            peak_cells=context.peak_cells,
            evictions=context.evictions,
            kept=context.ledger.kept(),
            dropped=self.dropped,
        )

    def warn_once(self, message: str) -> None:
        self.events += [] if message in self._warned else [WarningEvent(message)]
        self._warned.add(message)

    @contextlib.contextmanager
    def timed(self) -> Iterator[None]:
        watch = Stopwatch()
        try:
            yield
        finally:
            self._busy_ms += watch.total_ms()

    def close(self) -> None:
        self.mind.context.memory.handle.close()
        self.senses.close()
        self.alerts.close()

    def state(self) -> State:
        return {
            "mind": self.mind.state(),
            "senses": self.senses.state(),
            "alerts": self.alerts.state(),
            "time": self.time,
            "first_time": self.first_time,
            "next_frame": self._next_frame,
            "pushed": self._pushed,
            "sound": self._sound,
            "dropped": self.dropped,
            "busy_ms": self._busy_ms,
        }

    def restore(self, state: State) -> None:
        self.mind.restore(state["mind"])
        self.senses.restore(state["senses"])
        self.alerts.restore(state["alerts"])
        self.time, self.first_time = seconds(state["time"]), state["first_time"]
        self._next_frame, self._pushed = float(state["next_frame"]), float(state["pushed"])
        self._sound = tuple(state["sound"]) if state["sound"] else None
        self.dropped, self._busy_ms = int(state["dropped"]), float(state["busy_ms"])

    def _absorb(self, percepts: Iterable[Percept]) -> None:
        absorbed = []
        for percept in percepts:
            self._collect(self.mind.absorb(percept))
            absorbed.append(percept)
        for percept in absorbed:
            self.events += self.alerts.judge(percept)

    def _collect(self, events: Iterable[Event]) -> None:
        for event in events:
            self.events.append(event)
