"""`tide-edge eval`, on test models."""

import itertools
import json
import subprocess
from unittest.mock import Mock

import numpy as np
import pytest

from tests.colours import scene
from tests.commands import PROGRAM, assert_refused, model_flags
from tests.footage import hiss, noise, wait_until, write_media
from tide_edge import MarkEvent, Session
from tide_edge.encoding.vision import VisionEncoder
from tide_edge.evaluation import journal, statistics
from tide_edge.evaluation.questions import load_questions

SWEEP = ["--policy", "tide,fifo", "--budget", "200", "--budget", "300"]
TIMES = (2, 4.5, 7, None)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("videos"), []
    for number in range(4):
        frames = map(noise, range(100 * number, 100 * number + 40))
        write_media(folder / f"{number}.mkv", frames, sound=hiss(number, 160_000))
        for index, time in enumerate(TIMES):
            asked = {"video": f"{number}.mkv", "question": f"<b>Which {index}?", "time": time}
            task = {"task": "now" if time else "<i>end", "evidence": [0, 1]}
            rows.append(asked | task | {"options": ["x", "y", "z"], "answer": (number + index) % 3})
    (folder / "broken.mp4").write_text("no video")
    rows += [rows[0] | {"video": "broken.mp4"}, rows[0] | {"video": "<gone>"}, {"question": "Why?"}]
    (folder / "q.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return folder


def command(folder, *words, twin="smolvlm2-small"):
    return ["eval", folder / "q.jsonl", "--videos", folder, *model_flags(twin), *words]


def outcome(record):
    """Return what does not depend on the machine's speed."""
    steady = ("score", "tasks", "kept", "peak_cells", "peak_span")
    return {result["label"]: [result[key] for key in steady] for result in record["results"]}


def test_a_sweep_encodes_once_and_accounts_for_every_row(records, cli, folder, monkeypatch):
    see = Mock(side_effect=VisionEncoder.encode)
    monkeypatch.setattr(VisionEncoder, "encode", lambda *arguments: see(*arguments))
    (record,) = records(*command(folder, *SWEEP, "--baseline", "fifo 300"))
    assert see.call_count == 40
    labels = [f"{policy} budget={budget}" for policy in ("tide", "fifo") for budget in (200, 300)]
    assert (list(outcome(record)), record["baseline"]) == (labels, labels[3])
    assert (record["rows_read"], record["questions"], len(record["skipped"])) == (19, 16, 1)
    assert [video["where"] for video in record["missing_videos"]] == ["<gone>", "broken.mp4"]
    first = record["results"][0]
    assert (first["score"]["versus_baseline"]["questions"], first["tasks"]["now"]["questions"]) == (
        16,
        12,
    )
    assert 0 < first["peak_cells"] <= 200
    assert min(first[key] for key in ("unit_ms", "first_token_ms", "memory_mib")) > 0

    code, out, err = cli(*command(folder, *SWEEP))
    assert (code, see.call_count) == (0, 40)
    assert f"{100 * first['score']['accuracy']:.1f} (" in out.splitlines()[1]
    assert "16 of 20 runs are there already" in err


@pytest.mark.parametrize(
    ("name", "twin"), [("qwen", "qwen3.5-small"), ("omni", "qwen2.5-omni-small")]
)
def test_each_question_is_asked_at_its_time_as_a_session_would(
    records, folder, name, twin, request, monkeypatch
):
    asked = []
    monkeypatch.setattr(
        "tide_edge.evaluation.asker.chances", lambda _, logits, __: asked.append(logits) or [1]
    )
    records(*command(folder, "--image-tokens", 12, "--budget", 200, "--shard", "1/9", twin=twin))
    session = Session(request.getfixturevalue(name), budget=200, archive=False)
    events = session.stream(folder / "0.mkv", marks=[time or 99 for time in TIMES])
    marks = (event for event in events if isinstance(event, MarkEvent))
    for index, (_, logits) in enumerate(zip(marks, asked, strict=True)):
        text = f"Question: <b>Which {index}?\nChoices:\nA. x\nB. y\nC. z\nAnswer with the letter."
        assert logits == pytest.approx(session.logits(text, "Answer:"), abs=1e-4)


def test_a_killed_run_resumes_and_shards_merge_to_the_same_result(records, folder, tmp_path):
    paths = [tmp_path / f"{name}.jsonl" for name in ("whole", "killed", "first", "second")]
    (whole,) = records(*command(folder, *SWEEP, "--results", paths[0]))
    words = command(folder, *SWEEP, "--results", paths[1])
    with subprocess.Popen([*PROGRAM, *map(str, words)], stderr=subprocess.DEVNULL) as process:
        wait_until(lambda: paths[1].exists() and paths[1].read_text().count("\n") >= 3)
        process.kill()
    paths[1].write_bytes(paths[1].read_bytes()[:-9])  # as if in the middle of a line
    assert 2 <= len(journal.read_runs(paths[1])) < 16
    assert outcome(records(*words)[0]) == outcome(whole)

    for shard, path in zip(("1/2", "2/2"), paths[2:], strict=True):
        records(*command(folder, *SWEEP, "--shard", shard, "--results", path))
        assert len(journal.read_runs(path)) == 8
    (merged,) = records("eval", folder / "q.jsonl", "--merge", *paths[:1:-1])
    assert outcome(merged) == outcome(whole)

    questions = {question.id: question for question in load_questions([folder / "q.jsonl"])[0]}
    runs = [
        run for run in journal.read_runs(paths[0]) if run.row == whole["results"][0]["settings"]
    ]
    right = [
        one.chosen == questions[key].answer for run in runs for key, one in run.outcomes.items()
    ]
    assert whole["results"][0]["score"]["accuracy"] == np.mean(right)


def test_signals_and_options_multiply_only_the_policies_that_have_them(records, folder):
    sweep = ["--policy", "deltas,window", "--signal", "drift,tar", "--policy-option", "buckets=1,2"]
    (record,) = records(*command(folder, *sweep, "--shard", "1/9", "--task", "now"))
    deltas = [f"deltas signal={signal} buckets={n}" for signal in ("drift", "tar") for n in (1, 2)]
    assert list(outcome(record)) == [*deltas, "window"]
    assert record["questions"] == 3


def test_questions_past_the_context_of_full_are_counted(records, folder, monkeypatch):
    monkeypatch.setattr("tide_edge.memory.budget._FULL_BUDGET", 200)
    (record,) = records(*command(folder, "--policy", "full", "--shard", "1/9"))
    assert record["results"][0]["unanswered"] == {"the context was used up": 3}


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--shard", "0/2"], "counting from 1"),
        (["--budget", "20"], "the least that works"),
        (["--budget", "big"], "whole number"),
        (["--baseline", "lru"], "must name one row of: tide"),
        (["--task", "later"], "there is no task"),
        (["--policy-option", "sinks=2"], "none of the policies"),
        (["--videos", "nowhere"], "does not exist"),
        (["--results", __file__, "--restart"], "is not a result"),
    ],
)
def test_bad_usage(cli, folder, words, cause):
    code, out, err = cli(*command(folder, *words))
    assert_refused((code, out, err.splitlines()[-1]), cause)


def test_the_interval_and_the_paired_test_go_by_group():
    right = np.repeat([1, 0] * 10, 10)
    assert statistics.accuracy_interval(right, np.arange(200)) == pytest.approx(
        (0.43, 0.57), abs=0.01
    )
    assert statistics.accuracy_interval(right, np.arange(200) // 10) == pytest.approx(
        (0.3, 0.7), abs=0.051
    )
    assert statistics.accuracy_interval([1] * 10, [0] * 10) == pytest.approx((0.7225, 1), abs=1e-4)
    # The exact sign test: 2 / 2**6 for six groups that all gain, and no evidence from one group.
    assert statistics.paired_p([1] * 6, range(6)) == pytest.approx(1 / 32, abs=0.006)
    assert statistics.paired_p([1] * 6, [0] * 6) == 1


def test_the_archive_is_used_only_when_asked_for(records, tmp_path, checks):
    frames = [scene(*["blue"] * (t == 2), shift=t % 2 * 12) for t in range(4)]
    write_media(tmp_path / "a.mkv", frames + [noise(t) // 4 + 96 for t in range(12)], 1)
    asked = {"video": "a.mkv", "question": "Which of these appears in the video?"}
    orders = itertools.permutations(["red box", "green box", "blue box"])
    rows = (asked | {"options": order, "answer": "blue box"} for order in orders)
    (tmp_path / "q.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    words = command(tmp_path, "--budget", 200, "--policy", "fifo")
    assert records(*words)[0]["results"][0]["score"]["accuracy"] < 1 and not checks
    assert records(*words, "--archive")[0]["results"][0]["score"]["accuracy"] == 1
