"""Memory over a long stream of busy footage, and the time that a week's objects take to list.

VIDEO is watched once with the real detector, whose findings are kept. It is then pushed again and
again, to a test language model, with a detector that answers from those findings.
"""

import argparse
import dataclasses
import itertools
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from unittest import mock

import numpy as np
import psutil

from scripts.benchmarks.week import seconds_of
from scripts.twins import files_of, folder_of
from tide_edge import Model, ObjectEvent, Session, Source
from tide_edge.archive import object_writer
from tide_edge.archive.blobs import entry_of
from tide_edge.hub.store import IndexFiles
from tide_edge.perception.objects import boxes, follower
from tide_edge.perception.objects.detections import Detection
from tide_edge.perception.objects.paths import row_at
from tide_edge.perception.objects.regions import Region
from tide_edge.perception.objects.view import View
from tide_edge.sources.shots import Shot

_HOUR, WEEK = 3600, 7 * 86_400


def _replayed(seen: Sequence[ObjectEvent], lasts: float, labels: Sequence[str]) -> object:
    def detect_in(region: Region, view: View, _: object) -> list[Detection]:
        now, found = view.time % lasts, []
        for one in (one for one in seen if one.t0 <= now < one.t1):
            box = boxes.from_row(row_at(one.path, now)) / view.to_source
            chances = np.array([0.999 * (label == one.label) for label in labels], np.float32)
            kind = "person" if one.label == "person" else "vehicle"
            is_inside = boxes.area(box) > 1 and boxes.share_inside(box, region.box) > 0.9
            found += [Detection(view, box, chances, kind, 0.999, False)] * bool(is_inside)
        return found

    return detect_in


def a_day(video: Path, seen: Sequence[ObjectEvent], hours: float, fps: float) -> None:
    shots = Source(video, audio=False).read(fps, 0, np.inf, shots=True)
    frames = [one.scaled(384 / max(one.size)) for one in shots if isinstance(one, Shot)]
    lasts, (weights, projector) = max(one.t1 for one in seen), files_of("smolvlm2-small")
    small_index = IndexFiles.inside(folder_of("siglip-small"))
    scale = frames[0].shape[1] / next(Source(video, audio=False).read(1, 0, 1)).size[1]  # type: ignore[union-attr]
    seen = [
        dataclasses.replace(one, path=(np.array(one.path) * (1, *[scale] * 4)).tolist())
        for one in seen
    ]
    with (
        Model(weights, mmproj=projector, threads=1) as model,
        Session(model, alerts=["a person"], archive_size="200MB") as session,
        mock.patch("tide_edge.perception.embedder.resolve_index", lambda _: small_index),
    ):
        detector = model.detector.get(print)
        assert detector
        with mock.patch.object(follower, "detect_in", _replayed(seen, lasts, detector.labels)):
            count = 0
            for step in range(round(hours * _HOUR * fps) + 1):
                now = step / fps
                events = session.push(frames[int(now % lasts / lasts * len(frames))], time=now)
                count += sum(isinstance(event, ObjectEvent) for event in events)
                if step % round(_HOUR * fps * hours / 12) == 0:
                    memory = psutil.Process().memory_info().rss / 2**20
                    print(f"hour {now / _HOUR:.1f}: {count} objects, {memory:.1f} MiB", flush=True)


def over_a_week(seen: Sequence[ObjectEvent], count: int) -> Iterator[ObjectEvent]:
    for number, one in zip(range(count), itertools.cycle(seen), strict=False):
        later = 1000 + number * WEEK / count - one.t0
        path = [[round(time + later, 3), *box] for time, *box in one.path]
        times = {"t0": round(one.t0 + later, 3), "t1": round(one.t1 + later, 3)}
        yield dataclasses.replace(one, id=1000 + number, path=path, **times)  # type: ignore[arg-type]


def a_week(session: Session, seen: Sequence[ObjectEvent], count: int) -> None:
    assert session.archive
    vector = np.random.default_rng(0).normal(0, 1 / 28, 768).astype(np.float32)
    with session.archive.database.transaction() as db:
        for one in over_a_week(seen, count):
            object_writer.put(db, object_writer.Update(one, (576, 768), None, None))
            entry = entry_of(one.id, one.t0, vector)
            db.execute("INSERT INTO crop_vectors VALUES (?, ?)", (one.id, entry))
    with tempfile.TemporaryDirectory() as folder:
        session.save(memory := Path(folder, "week.tide"))
        command = [sys.executable, "-m", "tide_edge", "objects", str(memory)]
        for name, work in {
            "Session.objects()": session.objects,
            "the last hour's": lambda: session.objects(start=WEEK - _HOUR),
            "a search": lambda: session.search("a man in a red coat"),
            "tide-edge objects": lambda: subprocess.run(command, capture_output=True),
            "with --json": lambda: subprocess.run([*command, "--json"], capture_output=True),
        }.items():
            print(f"{count} objects, {name}: {seconds_of(work):.2f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("video", type=Path)
    parser.add_argument("--hours", type=float, default=24)
    parser.add_argument("--fps", type=float, default=2, help="at which frames are pushed")
    parser.add_argument("--objects", type=int, nargs="*", default=[20_000, 150_000])
    options, began = parser.parse_args(), time.monotonic()
    with Session() as session:
        list(session.stream(Source(options.video, audio=False)))
        seen = session.objects()
        for count in options.objects:
            assert session.archive
            with session.archive.database.transaction() as db:
                db.execute("DELETE FROM crop_vectors WHERE id >= 1000")
            a_week(session, seen, count)
    if options.hours:
        a_day(options.video, seen, options.hours, options.fps)
    print(f"all this took {time.monotonic() - began:.0f} s")


if __name__ == "__main__":
    main()
