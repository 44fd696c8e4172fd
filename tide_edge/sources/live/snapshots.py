"""Polls a camera that gives one picture for each request."""

import contextlib
import math
import time
from collections.abc import Generator

from tide_edge.sources.container import Location
from tide_edge.sources.frames import Frame, Ticks
from tide_edge.sources.part import Part, Request
from tide_edge.sources.track_choice import Listening, Wishes
from tide_edge.sources.tracks import Timeline


def snapshots(location: Location, fps: float) -> Generator[Frame, None, None]:
    """Yield a picture at each tick of the clock. A slow camera misses some; a failure is raised."""
    ticks, began, tick = Ticks(fps), time.monotonic(), 0
    request = Request(fps, Listening())
    while True:
        part = Part(location, Wishes(sound=False, words=False))
        with contextlib.closing(part.read(Timeline(0.0, math.inf), request)) as items:
            first = next(items, None)
        if isinstance(first, Frame):
            yield Frame(ticks.time_of(tick), first.pixels)
        tick = max(tick + 1, ticks.at_or_before(time.monotonic() - began))
        time.sleep(max(0.0, began + ticks.time_of(tick) - time.monotonic()))
