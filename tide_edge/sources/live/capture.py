"""Reads a live source into a feed, on a thread of its own, and opens it again when it drops."""

import contextlib
import dataclasses
import math
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from time import monotonic

from tide_edge.errors import TideError
from tide_edge.events import WarningEvent
from tide_edge.sources.certificates import CertificateError
from tide_edge.sources.live.feed import Feed
from tide_edge.sources.source import Reading
from tide_edge.sources.tracks import Item
from tide_edge.support.times import SLACK

_FIRST_RETRY, _LAST_RETRY = 0.25, 8.0  # seconds
_DOUBT = 1.0  # seconds in which a source must begin to catch up after a stall


class Pace(Enum):
    OWN = auto()  # the source keeps time itself
    CLOCK = auto()  # each item is held until its time has come
    PATIENT = auto()  # an item that is early may wait for the model, but only until its time


@dataclass
class Capture:
    """`read` opens the source and gives its items from a time on. The capture ends the feed.

    After `patience` seconds of silence, time has gone on by the clock, whatever the source says.
    """

    name: str
    read: Callable[[float], Reading]
    pace: Pace
    reopens: bool
    patience: float = math.inf
    is_sampled: bool = False  # whether it takes its own glimpses and shots
    leads: bool = True  # false for a microphone beside a camera

    def start(self, feed: Feed, start: float, end: float) -> threading.Thread:
        thread = threading.Thread(
            target=self._run, args=(feed, start, end), name="tide-edge-capture", daemon=True
        )
        thread.start()
        return thread

    def _run(self, feed: Feed, start: float, end: float) -> None:
        try:
            self._keep_open(feed, start, end)
        except Exception as error:  # to be raised on the thread that watches
            feed.close(error)
        else:
            feed.close()

    def _keep_open(self, feed: Feed, start: float, end: float) -> None:
        retry, is_down, first = _FIRST_RETRY, False, start
        distrust = ""
        while True:
            try:
                with contextlib.closing(self.read(first)) as items:
                    offset = None
                    for item in self._through_stalls(items):
                        if isinstance(item, WarningEvent):
                            feed.add(item)
                            continue
                        if offset is None:  # after an outage, time has gone on by the clock
                            now = start + feed.now()
                            offset = max(now, feed.reached) - item.time if is_down else 0.0
                        if is_down:
                            feed.add(WarningEvent(f"{self.name} is back"))
                            retry, is_down = _FIRST_RETRY, False
                            feed.is_lost &= not self.leads
                        moved = dataclasses.replace(item, time=round(item.time + offset, 6))
                        if moved.time >= end - SLACK or not self._hold(feed, moved.time - start):
                            return
                        if moved.time >= start - SLACK:
                            feed.add(moved)
            except TideError as error:
                if not self.reopens:
                    raise
                # Unlike other failures, this one will not pass by itself.
                if isinstance(error, CertificateError) and str(error) != distrust:
                    feed.add(WarningEvent(distrust := str(error)))
            if not self.reopens or (math.isfinite(end) and start + feed.now() >= end):
                return
            if not is_down:
                if self.leads:
                    feed.lose()
                feed.add(WarningEvent(f"lost {self.name}; trying again, with the memory kept"))
            if not feed.rest(retry):
                return
            retry, is_down, first = min(2 * retry, _LAST_RETRY), True, 0.0

    def _through_stalls(self, items: Reading) -> Iterator[Item | WarningEvent]:
        """After a stall, a source either catches up or shows that its clock stood still too.

        What comes first is held until that is known, and is then moved on by the stall if need be.
        """
        began, shift, usual = monotonic(), 0.0, math.inf
        held: list[tuple[Item, float, float]] = []  # each with when it came, and how late
        for item in items:
            if isinstance(item, WarningEvent) or not self.reopens:
                yield item
                continue
            now = monotonic() - began
            held.append((item, now, late := now - item.time - shift))
            _, since, first = held[0]
            if min(first, late) > usual + self.patience and late > first - _DOUBT / 2:
                if now < since + _DOUBT:
                    continue
                shift, late = shift + late - usual, usual
            # A source that may wait for the model is early by right.
            usual = max(0.0, late) if self.pace is Pace.PATIENT else late
            yield from (dataclasses.replace(one, time=one.time + shift) for one, _, _ in held)
            held.clear()

    def _hold(self, feed: Feed, due: float) -> bool:
        early = 0.0 if self.pace is Pace.OWN else max(0.0, due - feed.now())
        return feed.rest(early, or_until_taken=self.pace is Pace.PATIENT)
