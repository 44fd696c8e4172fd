"""Questions, from our own files and the public benchmarks'. Every row is accounted for."""

import collections
import contextlib
import hashlib
import json
import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tide_edge.errors import InputError
from tide_edge.evaluation import choices
from tide_edge.evaluation.choices import text_of
from tide_edge.evaluation.records import MAX_BYTES, Record, read_records
from tide_edge.support.text_files import read_text
from tide_edge.support.times import seconds

# The first of each that a record has is used.
_VIDEO = ("videoid", "video_path", "video", "video_idx", "q_uid", "key", "video_id")
_TIME = ("time_stamp", "realtime", "time", "timestamp")
_TASK = ("task", "task_type", "question_type", "question_category", "third_head")

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Question:
    id: str  # of its content, so it is the same in any file or order
    video: str
    text: str
    options: tuple[str, ...]
    answer: int
    time: float | None  # None is the video's end
    task: str
    group: str  # questions in one group are not independent
    evidence: tuple[float, float] | None


@dataclass(frozen=True)
class Skipped:
    where: str
    reason: str


def load_questions(
    paths: Sequence[Path], encoding: str | None = None
) -> tuple[list[Question], list[Skipped]]:
    questions, skipped = [], []
    repeats: collections.Counter[str] = collections.Counter()
    for path in paths:
        usable, answers = [], _answer_key(path)
        for where, record in read_records(path, encoding):
            try:
                if isinstance(record, str):
                    raise InputError(record)
                record = {"answer": answers.get(text_of(record.get("q_uid")))} | record
                usable.append(
                    (f"{path.name}, {where}", record, *choices.question_and_options(record))
                )
            except InputError as error:
                skipped.append(Skipped(f"{path.name}, {where}", str(error)))
        from_one = choices.counts_from_one(
            [(record, options) for _, record, _, options, _ in usable]
        )
        for where, record, text, options, had_letters in usable:
            try:
                if from_one and choices.is_numbered(record, options):
                    raise InputError(
                        "the answers seem to count from 1; count from 0, or use letters"
                    )
                answer = choices.right_option(record, options, had_letters)
                questions.append(_question(record, text.strip(), options, answer, repeats))
            except InputError as error:
                skipped.append(Skipped(where, str(error)))
    return questions, skipped


def _question(
    record: Record, text: str, options: list[str], answer: int, repeats: collections.Counter[str]
) -> Question:
    video, time = _video(record), _time(_first(record, _TIME))
    content = json.dumps([video, text, options, answer, time])
    repeats[content] += 1
    name = hashlib.sha256(f"{content}{repeats[content]}".encode()).hexdigest()[:16]
    task, group = _first(record, _TASK), text_of(record.get("group")) or video
    return Question(name, video, text, tuple(options), answer, time, task, group, _evidence(record))


def _first(record: Record, names: Sequence[str]) -> str:
    value = next((record[name] for name in names if text_of(record.get(name))), None)
    return ", ".join(map(text_of, value)) if isinstance(value, list) else text_of(value)


def _video(record: Record) -> str:
    # Video-MME's files are named after YouTube's id, which its nested form has only in the URL.
    if "sub_category" in record and (link := re.search(r"v=([\w-]+)", text_of(record.get("url")))):
        return link[1]
    if name := _first(record, _VIDEO):
        return name.replace("\\", "/").removeprefix("./")
    # StreamingBench's tables name the video only in the question's id.
    if sample := re.fullmatch(r"(.+)_(sample_\d+)_\d+", text_of(record.get("question_id"))):
        return f"{sample[1]}/{sample[2]}/video.mp4"
    raise InputError("it names no video")


def _time(text: str) -> float | None:
    if not text:
        return None
    try:
        return seconds(re.sub(r"^([\d:]+),(\d{1,2})$", r"\1.\2", text))
    except InputError:
        raise InputError(f"its time, {text[:40]!r}, is unclear") from None


def _evidence(record: Record) -> tuple[float, float] | None:
    """Return when the answer is on show. It only adds a column, so its question is kept anyway."""
    given = record.get("evidence")
    text = ", ".join(map(text_of, given)) if isinstance(given, list) else text_of(given)
    times = re.split(r"\s*(?:-+>|[-,;\u2013]|\bto\b)\s*|\s+", text.strip("[]() "))
    with contextlib.suppress(ValueError):
        t0, t1 = (seconds(time.strip("\"'")) for time in times)
        return t0, t1
    if re.search(r"\d", text):
        _log.warning(
            "warning: the evidence %r is not a start and an end, and is left out", text[:40]
        )
    return None


def _answer_key(path: Path) -> Record:
    """EgoSchema publishes the answers to a part of its questions in a file beside them."""
    key = path.with_name("subset_answers.json")
    with contextlib.suppress(ValueError, TypeError):
        return dict(json.loads(read_text("the answers", key, MAX_BYTES))) if key.exists() else {}
    raise InputError(f"cannot read the answers in {key}")
