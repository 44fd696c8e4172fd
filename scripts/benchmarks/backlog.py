"""Feeds a live source faster than the model can take it, and prints the memory as work piles up."""

import argparse
import itertools
import tempfile
import threading
import time
from pathlib import Path

import psutil

from tide_edge import Feed, Session, Source
from tide_edge.sources.frames import Frame
from tide_edge.units import Pixels

FPS, SECONDS, EVERY = 4, 180, 30


def capture(session: Session, feed: Feed, frames: list[Pixels]) -> None:
    began = time.monotonic()
    for number, pixels in zip(range(FPS * SECONDS + 1), itertools.cycle(frames)):
        time.sleep(max(0.0, began + number / FPS - time.monotonic()))
        feed.put(pixels)
        if number and number % (FPS * EVERY) == 0:
            memory, dropped = psutil.Process().memory_info().rss >> 20, session.summary().dropped
            print(f"| {number // FPS} | {session.lag:.0f} | {memory} | {dropped} |", flush=True)
    feed.hand_over()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path, help="of which 0:05 to 0:25 is looped")
    items = Source(parser.parse_args().video).read(FPS, 5, 25)
    frames, feed = [item.pixels for item in items if isinstance(item, Frame)], Feed()
    print("| Seconds | Lag | MiB | Dropped |\n|---|---|---|---|")
    with (
        tempfile.TemporaryDirectory() as folder,
        Session(alerts=["a person"], fps=FPS, every_frame=True, budget=600) as session,
    ):
        session.autosave(Path(folder) / "memory.tide", 3600)
        threading.Thread(target=capture, args=(session, feed, frames)).start()
        for _ in session.stream(feed):
            pass


if __name__ == "__main__":
    main()
