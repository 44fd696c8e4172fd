"""Times questions about a week's archive: with an idle model, and while cameras keep it busy.

The objects of VIDEO are repeated over a week, with a picture for each minute and a sentence for
every thirty seconds. The session that is asked then watches VIDEO in real time, and so do others.
"""

import argparse
import contextlib
import itertools
import statistics
import threading
from collections.abc import Sequence
from pathlib import Path

from scripts.benchmarks.object_day import WEEK, over_a_week
from scripts.benchmarks.week import repeated, sentences
from tide_edge import Model, ObjectEvent, Session, Source
from tide_edge.archive import coverage, object_writer, writer
from tide_edge.archive.blobs import entry_of, pixels_of
from tide_edge.units import Words

_BY_CODE = (
    "How many people came?",
    "When did the last person leave?",
    "What was the most people at once?",
    "When was nobody there?",
    "Who stayed the longest?",
    "Which way did the people go?",
    "Did anyone stop?",
    "How many people passed in the last hour?",
    "Which alerts went off?",
)
_OTHERS = (
    "What was said about generators?",
    "Was there a man in a red coat?",
    "Did anyone fall?",
    "Was there a dog?",
    "What was the first person wearing?",
    "Summarise the day.",
)
_ROUNDS = 5


def fill(session: Session, seen: Sequence[ObjectEvent], count: int) -> None:
    reader, meanings, index = session.archive, session.record.meanings(), session.record.index()
    assert reader and meanings and index
    pixels, pictures = pixels_of(reader.jpeg(next(reader.stills()))), repeated(reader)
    said = itertools.cycle([(text, meanings.of(text)) for text in sentences()])
    start, end = int(session.time) + 1, WEEK + 2000
    with reader.database.transaction() as db:
        for one in over_a_week(seen, count):
            object_writer.put(db, object_writer.Update(one, (576, 768), None, None))
            entry = entry_of(one.id, one.t0, next(pictures)[1])
            db.execute("INSERT INTO crop_vectors VALUES (?, ?)", (one.id, entry))
        for number, time in enumerate(range(start, end, 30), 1):
            text, vector = next(said)
            writer.add_words(db, Words(time, text))
            writer.add_word_vector(db, number, time, vector)
            if number % 2:
                writer.add_picture(db, time, min(end, time + 60), *next(pictures))
    session.push(pixels, time=end)
    with reader.database.transaction() as db:
        coverage.assign(db, 0, end, None)
        db.execute("DELETE FROM followed WHERE t0 > 0")
        db.execute("UPDATE followed SET t1 = ?", (end + 1,))


def report(session: Session, name: str) -> None:
    for questions, rounds in ((_BY_CODE, _ROUNDS), (_OTHERS, 1)):
        waits = {
            question: [session.ask(question, after=[]).first_token_ms / 1e3 for _ in range(rounds)]
            for question in questions
        }
        every = list(itertools.chain(*waits.values()))
        slowest = max(waits, key=lambda question: max(waits[question]))
        print(f"{name}: a median of {statistics.median(every):.2f} s,", end=" ")
        print(f"and at most {max(every):.2f} s, for {slowest!r}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("video", type=Path)
    parser.add_argument("--objects", type=int, default=20_000)
    parser.add_argument("--cameras", type=int, default=3)
    options, is_over = parser.parse_args(), threading.Event()

    def watch(session: Session, has_begun: threading.Event) -> None:
        while not is_over.is_set():
            with contextlib.closing(session.stream(options.video, realtime=True)) as events:
                for _ in itertools.takewhile(lambda _: not is_over.is_set(), events):
                    has_begun.set()

    with Model() as model, Session(model, archive_size="1TB") as asked:
        list(asked.stream(Source(options.video, audio=False)))
        fill(asked, asked.objects(), options.objects)
        print(asked.ask(_BY_CODE[0]).text[:40])
        report(asked, "idle")
        sessions = [asked, *(Session(model) for _ in range(options.cameras - 1))]
        begun = [threading.Event() for _ in sessions]
        threads = [
            threading.Thread(target=watch, args=pair) for pair in zip(sessions, begun, strict=True)
        ]
        for thread, has_begun in zip(threads, begun, strict=True):
            thread.start()
            has_begun.wait()
        report(asked, f"with {options.cameras} cameras")
        is_over.set()
        for thread in threads:
            thread.join()


if __name__ == "__main__":
    main()
