"""tide-edge eval"""

import collections
import contextlib
import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from tide_edge import config
from tide_edge.cli.options import Eval
from tide_edge.cli.progress import Bar
from tide_edge.cli.sessions import given, open_model, policy_options
from tide_edge.cli.terminal import note, print_json, print_table
from tide_edge.config import Settings
from tide_edge.engine.whisper import check_language
from tide_edge.errors import InputError, StorageError, pick
from tide_edge.evaluation import answer_files, journal
from tide_edge.evaluation.evaluate import Evaluation, Job, plan, shard_of
from tide_edge.evaluation.presets import PRESETS, upstream_kernels
from tide_edge.evaluation.questions import Question, Skipped, load_questions
from tide_edge.evaluation.rows import Row, Sweep, labels
from tide_edge.evaluation.runner import Runner
from tide_edge.evaluation.table import choose_baseline, key_of, tabulate
from tide_edge.outputs.evaluation_report import cells_of, write_evaluation
from tide_edge.outputs.page import check_page
from tide_edge.support.homes import cache_home
from tide_edge.support.times import clock

_SHOWN = 5  # places for each reason; --json has them all


def main(options: Eval) -> None:
    files = [Path(name) for name in options.questions]
    every, skipped = load_questions(files, options.encoding, free_form=bool(options.answers))
    questions = _chosen(every, options)
    note(f"{len(every) + len(skipped)} rows: {len(every)} questions, {len(skipped)} skipped")
    _list("skipped", skipped)
    if options.lists:
        _show_questions(questions, skipped, options.json)
        return
    if not every:
        raise InputError("there is no multiple-choice question with an answer to score")
    if options.report:
        check_page(Path(options.report))
    if options.answers:
        answer_files.prepare(Path(options.answers))

    missing: list[Skipped] = []
    if options.merge:
        runs = [run for name in options.merge for run in journal.read_runs(Path(name))]
        ids = {question.id for question in questions}
        rows = list({key_of(r.row): r.row for r in runs if r.outcomes.keys() & ids}.values())
        if not rows:
            raise InputError("the results hold no answer to these questions")
    else:
        with _under_preset(options) as (settled, defaults):
            rows, runs = _run(settled, _sweep(settled, defaults), every, questions, missing)
    absent = {video.where for video in missing}
    done = {name for run in runs for name in run.outcomes}  # one name may stand for several clips
    scored = [q for q in questions if q.video not in absent or q.id in done]
    baseline = choose_baseline(labels(rows), options.baseline)
    results = tabulate(rows, runs, scored, baseline)

    if options.json:
        counts = {"rows_read": len(every) + len(skipped), "questions": len(scored)}
        lists: dict[str, Sequence[Any]] = {
            "results": results,
            "skipped": skipped,
            "missing_videos": missing,
        }
        records = {name: list(map(asdict, found)) for name, found in lists.items()}
        print_json({"event": "eval", **counts, "baseline": results[baseline].label, **records})
    else:
        header, *lines = cells_of(results, baseline)
        print_table(lines, header, wraps=False)
    for result in results:
        for reason, count in result.unanswered.items():
            note(f"warning: {result.label}: {count} unanswered and not scored: {reason}")
    if options.answers:
        for label, row in zip(labels(rows), rows, strict=True):
            own = [run for run in runs if key_of(run.row) == key_of(row)]
            for path in answer_files.write(Path(options.answers), label, scored, own):
                note(f"Wrote {path}")
    if options.report:
        title = ", ".join(Path(name).name for name in options.questions)
        write_evaluation(Path(options.report), title, results, baseline, skipped, missing)


def _chosen(questions: list[Question], options: Eval) -> list[Question]:
    tasks = sorted({question.task for question in questions})
    if unknown := sorted(set(options.task or ()) - set(tasks)):
        raise InputError(f"there is no task {unknown[0]!r}; choose from {', '.join(tasks)}")
    if options.shard:
        match = re.fullmatch(r"(\d{1,6})/(\d{1,6})", options.shard)
        if not match or not 1 <= int(match[1]) <= int(match[2]):
            raise InputError(f"--shard must look like 1/4, counting from 1, not {options.shard!r}")
        questions = shard_of(questions, int(match[1]), int(match[2]))
    return [question for question in questions if not options.task or question.task in options.task]


def _values(texts: Sequence[str] | None, default: object) -> list[str]:
    return [value.strip() for text in texts or [str(default)] for value in text.split(",")]


@contextlib.contextmanager
def _under_preset(options: Eval) -> Iterator[tuple[Eval, Mapping[str, list[str]]]]:
    """Give the options with any preset's in place of those not given, and its policy options."""
    if options.preset is None:
        yield options, {}
        return
    preset = pick("preset", options.preset, PRESETS)
    if options.archive:
        raise InputError("a preset turns the archive off, so it cannot have --archive")
    chosen = {name: getattr(options, name) or value for name, value in preset.flags.items()}
    with upstream_kernels():
        yield replace(options, **chosen, every_frame=True, no_subtitles=True), preset.options


def _sweep(options: Eval, defaults: Mapping[str, list[str]]) -> list[Row]:
    budgets = _values(options.budget, config.BUDGET)
    if bad := [value for value in budgets if not value.isdecimal()]:
        raise InputError(f"the budget must be a whole number, not {bad[0]!r}")
    values: dict[str, list[str]] = collections.defaultdict(list)
    for key, text in policy_options(options):
        values[key] += text.split(",")
    return Sweep(
        _values(options.policy, config.POLICY),
        _values(options.signal, config.SIGNAL),
        [int(value) for value in budgets],
        _values(options.layout, config.LAYOUT),
        values,
        defaults,
    ).rows()


def _run(
    options: Eval,
    rows: list[Row],
    every: list[Question],
    questions: list[Question],
    missing: list[Skipped],
) -> tuple[list[Row], list[journal.Run]]:
    """Add to `missing` each video that cannot be found or read."""
    if not options.videos:
        raise InputError("name the folder of videos with --videos, or results with --merge")
    check_language(options.language)
    jobs, missing[:] = plan(every, questions, Path(options.videos))
    _list("videos left out", missing)
    name = hashlib.sha256("".join(question.id for question in every).encode()).hexdigest()[:16]
    results = Path(options.results or cache_home() / "eval" / f"{name}.jsonl")
    cache = Path(options.cache or cache_home() / "eval")
    try:
        cache.mkdir(parents=True, exist_ok=True)
        if options.restart and results.exists():
            journal.read_runs(results)  # refuses a file that is not ours to delete
            results.unlink()
    except OSError as error:
        raise StorageError(f"cannot write {error.filename}: {error.strerror}") from None

    longest = config.MAX_TOKENS if options.max_tokens is None else options.max_tokens
    longest = longest if any(not question.options for question in every) else 1
    with open_model(options) as model, Bar(quiet=False) as bar:
        status = _Status(bar)
        chosen = given(options, "fps every_frame speech_model language system cache_type")
        settings = Settings(**{"fps": model.family.fps, "max_tokens": longest, **chosen})
        # No paper gave a model that cannot hear the words that another wrote down.
        is_deaf = options.preset and not model.family.unit_seconds
        runner = Runner(
            model,
            settings,
            not (options.no_audio or is_deaf),
            not options.no_subtitles,
            cache,
            bar.warn,
            status.at,
            model.index.get(_refuse) if options.archive else None,
            options.preset,
        )
        evaluation = Evaluation(runner, rows, results, keep_tapes=bool(options.cache))
        choose_baseline(labels(evaluation.rows), options.baseline)
        note(f"Results are kept in {results}")
        _work(evaluation, jobs, missing, status)
    return evaluation.rows, evaluation.runs(jobs)


def _refuse(message: str) -> None:
    raise InputError(f"--archive needs the index model, and {message}")


@dataclass
class _Status:
    bar: Bar
    label: str = ""
    done: int = 0
    total: int = 0

    def at(self, time: float) -> None:
        place = f"{self.done + 1}/{self.total}  {self.label}  {clock(time)}"
        self.bar.show(place, self.done, self.total)


def _work(
    evaluation: Evaluation, jobs: Sequence[Job], missing: list[Skipped], status: _Status
) -> None:
    names, status.total = labels(evaluation.rows), len(jobs) * len(evaluation.rows)
    left = sum(len(evaluation.left(job)) for job in jobs)
    if left < status.total:
        there = f"{status.total - left} of {status.total} runs are there already"
        status.bar.note(f"{there}; --restart discards them")
    for job in jobs:
        try:
            for row in evaluation.work(job):
                status.label = f"{job.name}  {names[evaluation.rows.index(row)]}"
                status.done, left = status.total - left, left - 1
        except InputError as error:
            status.bar.warn(f"{job.name} is left out: {error}")
            missing.append(Skipped(job.name, str(error)))


def _list(what: str, entries: Sequence[Skipped]) -> None:
    places = collections.defaultdict(list)
    for entry in entries:
        places[entry.reason].append(entry.where)
    for reason, found in places.items():
        more = f"; and {len(found) - _SHOWN} more, which --json lists" * (len(found) > _SHOWN)
        note(f"warning: {len(found)} {what}, as {reason}: {'; '.join(found[:_SHOWN])}{more}")


def _show_questions(
    questions: Sequence[Question], skipped: Sequence[Skipped], as_json: bool
) -> None:
    if as_json:
        for question in questions:
            print_json({"event": "question", **asdict(question)})
        for entry in skipped:
            print_json({"event": "skipped", **asdict(entry)})
        return
    lines = [
        (q.video, "end" if q.time is None else f"{q.time:g}", q.task, q.text, q.reference)
        for q in questions
    ]
    lines += [(entry.where, "", "", f"skipped: {entry.reason}", "") for entry in skipped]
    print_table(lines, ("video", "time", "task", "question", "answer"))
