"""The executor over random archives with gaps, against a reference that goes second by second."""

import contextlib
import itertools
from dataclasses import dataclass

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tide_edge import ObjectEvent, Session
from tide_edge.archive import coverage, object_writer, writer
from tide_edge.archive.database import Database
from tide_edge.archive.reader import Reader
from tide_edge.query import executor
from tide_edge.query.inquiry import Means
from tide_edge.query.recall import Recall
from tide_edge.units import Present, Segment
from tide_edge.vlm.verifier import Verifier

END = 60  # seconds
STEPS = {"left": (-90, 0), "right": (90, 0), "away": (0, -90), "towards": (0, 90), None: (0, 0)}


@dataclass(frozen=True)
class Car:
    t0: int
    t1: int
    direction: str | None
    rest: int  # seconds, from its start

    def event(self, number):
        across, down = STEPS[self.direction]
        path = [[self.t0, 200, 200, 20, 20], [self.t0 + self.rest, 200, 200, 20, 20]]
        path += [[self.t1, 200 + across, 200 + down, 20, 20]]
        moved = self.direction is not None
        return ObjectEvent(number, "car", self.t0, self.t1, moved, self.direction, [], path)


@dataclass(frozen=True)
class World:
    cars: list
    blind: set  # of seconds
    start: int
    end: int

    @property
    def watched(self):
        return [second for second in range(self.start, self.end) if second not in self.blind]

    @property
    def has_gaps(self):
        return len(self.watched) < self.end - self.start

    @property
    def seen(self):
        return [car for car in self.cars if car.t0 < self.end and car.t1 > self.start]

    def in_view(self, second):
        return [car for car in self.cars if car.t0 <= second < car.t1]

    def is_break(self, second):
        return second in self.blind or not 0 <= second < END

    def is_open(self, car):
        return self.is_break(car.t1)

    def came(self, car):
        is_settled = self.is_break(car.t0 - 1) and (self.is_open(car) or not car.direction)
        return car.t0 >= self.start and not is_settled

    def left(self, car):
        return car.t1 <= self.end and not self.is_open(car)

    def stopped(self, car):
        rest = car.rest if car.direction else car.t1 - car.t0
        has_moved = car.direction or not self.is_break(car.t0 - 1)
        return rest >= 3 and has_moved and car.t0 + rest > self.start

    def reader(self):
        with (database := Database(None)).transaction() as db:
            for is_blind, run in itertools.groupby(range(END), self.blind.__contains__):
                t0, t1 = (seconds := list(run))[0], seconds[-1] + 1
                coverage.assign(db, t0, t1, "camera lost" if is_blind else None)
                if not is_blind:
                    writer.add_picture(db, t0, t1, b"", None)
                    object_writer.note_followed(db, t0, t1)
            for number, car in enumerate(self.cars, 1):
                state = "moving" if car.t1 == END else None
                object_writer.put(
                    db, object_writer.Update(car.event(number), (480, 640), state, None)
                )
        return Reader(database)


@st.composite
def worlds(draw):
    """All times are even, so that no absence is a mere blink."""
    times = st.integers(0, END // 2).map(lambda half: 2 * half)
    spans = st.tuples(times, times).map(sorted).filter(lambda span: span[0] < span[1])
    holes = draw(st.lists(st.tuples(times, st.sampled_from([2, 6, 14])), max_size=2))
    blind = {second for t0, length in holes for second in range(t0, min(END, t0 + length))}
    cars = []
    for t0, t1 in draw(st.lists(spans, max_size=6)):
        t1 = min([t1, *(second for second in blind if second >= t0)])  # none lasts through a gap
        rest = draw(st.sampled_from([0, 1, 4]))
        direction = draw(st.sampled_from(list(STEPS)))
        cars += [Car(t0, t1, direction, min(rest, t1 - t0 - 1))] * (t0 < t1)
    return World(sorted(cars, key=lambda car: car.t0), blind, *draw(st.just((0, END)) | spans))


@pytest.fixture(scope="module")
def ask(smol):
    """The model is never asked, as there is no index."""
    with Session(smol, archive=False) as session:

        def result(world, reader, question):
            present = Present(END, Segment(END, END))
            with contextlib.closing(Verifier(smol, reader)) as verifier:
                recall = Recall(verifier, session._pipeline.memory, present, None, 256)
                period = world.start, world.end
                parts = list(
                    executor.answer(question, (), recall, Means(None), period, is_ongoing=False)
                )
            assert all(isinstance(part, str) for part in parts), question
            assert bool(recall.account.gaps) == world.has_gaps
            assert recall.account.result.verdict != "no" or not world.has_gaps, question
            assert not (parts[0].startswith(("No", "None", "Never")) and world.has_gaps), question
            return recall.account.result

        yield result


@settings(max_examples=120)
@given(worlds())
def test_counts_times_and_verdicts_are_those_of_the_reference(ask, world):
    reader, seen, denial = world.reader(), world.seen, "unknown" if world.has_gaps else "no"
    events = {
        "come": {car: max(car.t0, world.start) for car in seen if world.came(car)},
        "leave": {car: car.t1 for car in seen if world.left(car)},
        "pass": {car: max(car.t0, world.start) for car in seen if car.direction},
        "stop": {car: max(car.t0, world.start) for car in seen if world.stopped(car)},
        "go left": {car: max(car.t0, world.start) for car in seen if car.direction == "left"},
    }
    for verb, fitting in events.items():
        times = sorted(fitting[car] for car in seen if car in fitting)
        whether = ask(world, reader, f"Did any car {verb}?")
        count = ask(world, reader, f"How many cars {verb}?")
        if times:
            assert (whether.verdict, count.count) == ("yes", len(times)), verb
            assert ask(world, reader, f"When did a car {verb}?").times == times, verb
            assert ask(world, reader, f"When did the last car {verb}?").times == times[-1:], verb
        elif whether.verdict != "unknown" or not (verb == "leave" and world.blind):
            assert whether.verdict == denial, verb
            assert (count.verdict, count.count) == (
                ("unknown", None) if world.has_gaps else (None, 0)
            )


@settings(max_examples=120)
@given(worlds())
def test_durations_crowds_and_absences_are_those_of_the_reference(ask, world):
    reader, denial = world.reader(), "unknown" if world.has_gaps else "no"
    levels = [len(world.in_view(second)) for second in world.watched]
    busy, empty = sum(map(bool, levels)), levels.count(0)
    if busy:
        assert ask(world, reader, "How long was a car in view?").seconds == busy
        assert ask(world, reader, "What was the most cars at once?").count == max(levels)
        longest = max(world.seen, key=lambda car: car.t1 - car.t0)
        assert ask(world, reader, "Which car stayed the longest?").times == [longest.t0]
        all_left = "yes" if all(map(world.left, world.seen)) else "no"
        wanted = "unknown" if world.has_gaps else all_left
        assert ask(world, reader, "Did all the cars leave?").verdict == wanted
    if empty:
        assert ask(world, reader, "How long were there no cars?").seconds == empty
    assert ask(world, reader, "Was there a car?").verdict == ("yes" if busy else denial)
    assert ask(world, reader, "Was the car park ever empty?").verdict == (
        "yes" if empty else denial
    )
    throughout = "unknown" if world.has_gaps else "no" if busy else "yes"
    assert ask(world, reader, "Was the car park empty all the time?").verdict == throughout
