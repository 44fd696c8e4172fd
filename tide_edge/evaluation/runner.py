"""Streams each video once, and plays its encoded segments to every row."""

import contextlib
import dataclasses
import hashlib
import json
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from tide_edge import config
from tide_edge.config import Settings
from tide_edge.engine.system import has_cpu_kernels
from tide_edge.errors import ContextFullError, InputError
from tide_edge.evaluation import archives, tape
from tide_edge.evaluation.asker import Asker
from tide_edge.evaluation.journal import Outcome, Run
from tide_edge.evaluation.questions import Question
from tide_edge.evaluation.rows import Row
from tide_edge.events import UnitEvent
from tide_edge.memory.working_memory import WorkingMemory
from tide_edge.model import Model
from tide_edge.perception.embedder import Index
from tide_edge.retention.registry import make_policy, make_signal
from tide_edge.sources.source import Source
from tide_edge.support.times import Stopwatch
from tide_edge.units import Segment

_CUT_SLACK = 2.0  # seconds by which a file may miss the times that a benchmark gives


@dataclass
class Runner:
    """Segments are kept in `cache`. `progress` is told each second of stream that is passed."""

    model: Model
    settings: Settings
    audio: bool
    subtitles: bool
    cache: Path
    warn: Callable[[str], None]
    progress: Callable[[float], None]
    index: Index | None = None  # if given, questions are answered with an archive
    preset: str | None = None  # if given, prompts and answers go without our own aids

    def describe(self, row: Row) -> Row:
        """Return the row with everything else that bears on its result."""
        cache = {"cache_type": self.settings.cache_type, "system": self.settings.system}
        optional = {
            "archive": True if self.index else None,
            "preset": self.preset,
            "max_tokens": self.settings.max_tokens if self.settings.max_tokens > 1 else None,
        }
        given = {key: value for key, value in optional.items() if value}
        return {**row, **cache, **self._encoding(), **given}

    def check(self, row: Row) -> None:
        """Refuse a row that cannot work, before anything is watched."""
        self._memory(row).close()

    def tape_of(self, path: Path, fingerprint: str, questions: Sequence[Question]) -> Path:
        marks = sorted({math.inf if q.time is None else q.time for q in questions})
        window = questions[0].clip.window
        key = json.dumps([fingerprint, marks, self._encoding(), *(window or ())], sort_keys=True)
        target = self.cache / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.tape"
        pictures = tape.pictures_of(target)
        if not target.exists() or (self.index and not pictures.exists()):
            hears, reads = (wanted and not window for wanted in (self.audio, self.subtitles))
            source = Source(path, audio=hears, subtitles=reads)
            start = _start_of(window, source.duration)
            with (
                archives.recording(pictures, self.index, self.settings)
                if self.index
                else contextlib.nullcontext()
            ) as indexer:
                steps = tape.encode(
                    self.model, self.settings, source, start, marks, self.warn, indexer
                )
                tape.record(target, self._watched(steps))
        return target

    def run(self, row: Row, recorded: Path, fingerprint: str, questions: Sequence[Question]) -> Run:
        memory, process = self._memory(row), psutil.Process()
        outcomes: dict[str, Outcome] = {}
        units, busy_ms, span, rss, failure = 0, 0.0, 0, 0, "the video ended early"
        stack, recorder = contextlib.ExitStack(), None
        try:
            if self.index:
                replaying = archives.replaying(tape.pictures_of(recorded), self.settings.fps)
                recorder = stack.enter_context(replaying)
            asker = Asker(
                self.model, self.settings, memory, recorder, self.index, bool(self.preset)
            )
            for step in self._watched(tape.replay(recorded)):
                if isinstance(step, tape.Pause):
                    due = (
                        q
                        for q in questions
                        if step.mark == (math.inf if q.time is None else q.time)
                    )
                    outcomes |= {q.id: asker.ask(q, step) for q in due}
                else:
                    stopwatch = Stopwatch()
                    added = [event for event in memory.store(step) if isinstance(event, UnitEvent)]
                    if recorder:
                        recorder.add_segments([step])
                    units += len(added)
                    busy_ms += stopwatch.total_ms() + step.encode_ms
                    span = max([span, *(event.span for event in added)])
                rss = max(rss, process.memory_info().rss)
                if len(outcomes) == len(questions):
                    break
        except ContextFullError:
            failure = "the context was used up"
        finally:
            stack.close()
            memory.close()
        outcomes = {q.id: outcomes.get(q.id) or Outcome(failure=failure) for q in questions}
        sizes = (memory.cache.peak_cells, span, round(rss / 2**20, 1))
        video = questions[0].video
        return Run(
            self.describe(row), video, fingerprint, outcomes, units, round(busy_ms, 1), *sizes
        )

    def _encoding(self) -> Row:
        model, settings = self.model, self.settings
        return {
            "model": model.name,
            "files": model.fingerprint[:16],
            **{key: model.recipe[key] for key in ("quant", "detail", "image_tokens")},
            **{
                key: getattr(settings, key)
                for key in ("fps", "every_frame", "speech_model", "language")
            },
            "audio": self.audio,
            "subtitles": self.subtitles,
            "kernels": "tide" if has_cpu_kernels() else "upstream",
            **({"gate": True} if self.index and not settings.every_frame else {}),
        }

    def _memory(self, row: Row) -> WorkingMemory:
        settings = dataclasses.replace(self.settings, budget=row["budget"], layout=row["layout"])
        policy = make_policy(row["policy"], row["options"])
        return WorkingMemory(
            self.model, settings, policy, make_signal(row["signal"] or config.SIGNAL)
        )

    def _watched(self, steps: Iterator[Segment | tape.Pause]) -> Iterator[Segment | tape.Pause]:
        for step in steps:
            self.progress(step.now if isinstance(step, tape.Pause) else step.t1)
            yield step


def _start_of(window: tuple[float, float] | None, duration: float | None) -> float:
    """A file is either the whole recording, or already cut to the window."""
    if window is None or duration is None or duration >= window[1] - _CUT_SLACK:
        return window[0] if window else 0.0
    if abs(duration - (window[1] - window[0])) > _CUT_SLACK:
        raise InputError(
            f"it lasts {duration:.0f} s, so it neither holds nor is "
            f"the stretch from {window[0]:g} to {window[1]:g} s"
        )
    return 0.0
