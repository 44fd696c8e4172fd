"""Streams each video once, and plays its encoded segments to every row."""

import contextlib
import dataclasses
import hashlib
import json
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from string import ascii_uppercase as LETTERS

import numpy as np
import psutil

from tide_edge import config
from tide_edge.answering.answerer import answer
from tide_edge.answering.looking import Looker
from tide_edge.answering.prompt import Prompt, build_prompt, chances, check_question
from tide_edge.answering.recalling import Recall
from tide_edge.archive.index import Index
from tide_edge.archive.reader import Reader
from tide_edge.archive.recorder import Recorder
from tide_edge.config import Settings
from tide_edge.engine.system import has_cpu_kernels
from tide_edge.errors import ContextFullError, InputError
from tide_edge.evaluation import archives, tape
from tide_edge.evaluation.journal import Outcome, Run
from tide_edge.evaluation.questions import Question
from tide_edge.evaluation.rows import Row
from tide_edge.events import UnitEvent
from tide_edge.memory.working_memory import WorkingMemory
from tide_edge.model import Model
from tide_edge.retention.registry import make_policy, make_signal
from tide_edge.sources.source import Source
from tide_edge.support.times import SLACK, Stopwatch
from tide_edge.units import Present, Segment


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

    def describe(self, row: Row) -> Row:
        """Return the row with everything else that bears on its result."""
        cache = {"cache_type": self.settings.cache_type, "system": self.settings.system}
        return {**row, **cache, **self._encoding(), **({"archive": True} if self.index else {})}

    def check(self, row: Row) -> None:
        """Refuse a row that cannot work, before anything is watched."""
        self._memory(row).close()

    def tape_of(self, path: Path, fingerprint: str, questions: Sequence[Question]) -> Path:
        marks = sorted({math.inf if q.time is None else q.time for q in questions})
        key = json.dumps([fingerprint, marks, self._encoding()], sort_keys=True)
        target = self.cache / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.tape"
        pictures = tape.pictures_of(target)
        if not target.exists() or (self.index and not pictures.exists()):
            source = Source(path, audio=self.audio, subtitles=self.subtitles)
            with (
                archives.recording(pictures, self.index, self.settings)
                if self.index
                else contextlib.nullcontext()
            ) as recorder:
                steps = tape.encode(self.model, self.settings, source, marks, self.warn, recorder)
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
            for step in self._watched(tape.replay(recorded)):
                if isinstance(step, tape.Pause):
                    due = (
                        q
                        for q in questions
                        if step.mark == (math.inf if q.time is None else q.time)
                    )
                    outcomes |= {q.id: self._ask(memory, recorder, q, step) for q in due}
                else:
                    stopwatch = Stopwatch()
                    added = [event for event in memory.store(step) if isinstance(event, UnitEvent)]
                    if recorder:
                        recorder.record(None, [step])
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

    def _ask(
        self,
        memory: WorkingMemory,
        recorder: Recorder | None,
        question: Question,
        pause: tape.Pause,
    ) -> Outcome:
        """Begin the model's reply with "Answer:", and take the likeliest letter."""
        letters, stopwatch = LETTERS[: len(question.options)], Stopwatch()
        lines = [f"{letter}. {one}" for letter, one in zip(letters, question.options, strict=True)]
        text = "\n".join(
            [f"Question: {question.text}", "Choices:", *lines, "Answer with the letter."]
        )
        space_joins = all(len(self.model.vocabulary.tokenize(f" {one}")) == 1 for one in letters)
        reply = self.model.family.reply("Answer:" if space_joins else "Answer: ")
        present = Present(pause.now, pause.waiting)

        def likeliest(prompt: Prompt) -> int:
            choices = [" " * space_joins + letter for letter in letters]
            return int(np.argmax(chances(self.model, prompt.logits(), choices)))

        try:
            if recorder is None:
                unit = build_prompt(self.model, memory, present, text, reply)
                chosen = likeliest(Prompt.after(memory, unit))
            else:
                check_question(self.model, text, reply)
                reader = Reader(recorder.store.database, end=pause.now + 2 * SLACK)
                with contextlib.closing(Looker(self.model, reader)) as looker:
                    system, is_ongoing = self.settings.system, math.isfinite(pause.mark)
                    recall = Recall(looker, memory, present, system, 1, reader.end, reply)
                    parts = answer(
                        text, recall, self.index, is_ongoing=is_ongoing, is_narrowed=False
                    )
                    first = next(part for part in parts if isinstance(part, str | Prompt))
                    chosen = letters.index(first[0]) if isinstance(first, str) else likeliest(first)
        except InputError as error:
            return Outcome(failure=str(error))
        kept = None
        if question.evidence:
            start, end = question.evidence
            kept = any(u.whole and u.t0 < end and u.t1 > start for u in memory.cache.ledger.kept())
        return Outcome(chosen, stopwatch.total_ms(), kept)
