"""A job is a generator. The scheduler runs it from one `yield` to the next, which is a step."""

import threading
from collections.abc import Callable, Generator
from dataclasses import dataclass
from enum import Enum, auto
from typing import Generic, TypeVar

T = TypeVar("T")


class Work(Enum):
    QUICK = auto()  # takes next to no time, so it goes ahead of the others
    ALERT = auto()  # a live source's, on which an alert may be waiting
    STREAM = auto()
    ANSWER = auto()


@dataclass(frozen=True)
class Step:
    """What a job yields: the kind of its next step, and `when` that can run.

    Whoever makes `when` true from outside a job must then call `wake`.
    """

    work: Work
    when: Callable[[], object] = lambda: True


Steps = Generator[Step, None, T]


class Job(Generic[T]):
    """A job's first step counts as quick, so it should do little before it says what comes next."""

    def __init__(self, steps: Steps[T], *, is_urgent: bool = False) -> None:
        self.owner = threading.get_ident()
        self.is_urgent = is_urgent
        self.step = Step(Work.QUICK)
        self.stopped_by: BaseException | None = None  # if set, the job's next step is to end
        self.is_done = False
        self._steps = steps
        self._value: T
        self._error: BaseException | None = None

    @property
    def work(self) -> Work:
        return Work.QUICK if self.stopped_by else self.step.work

    def advance(self) -> bool:
        """Run one step, and return whether it was the last."""
        try:
            if self.stopped_by is None:
                self.step = next(self._steps)
                return False
            self._error = self.stopped_by
            self._steps.close()
        except StopIteration as end:
            self._value = end.value
        except BaseException as error:  # for the thread that waits, even if it is SystemExit
            self._error = error
        return True

    def result(self) -> T:
        """Precondition: the job is done."""
        if self._error is not None:
            raise self._error
        return self._value


def in_one_step(action: Callable[[], T]) -> Steps[T]:
    yield from ()
    return action()
