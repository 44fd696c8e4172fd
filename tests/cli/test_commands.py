"""The command line, on test models."""

import os
import pty
import select
import signal
import socket
import subprocess
import wave

import gguf
import pytest

from scripts.twins import folder_of
from tests.commands import PROGRAM, assert_refused, only, using
from tests.footage import write_noise
from tide_edge.cli.printable import printable
from tide_edge.retention.registry import POLICIES, SIGNALS

CONTRACT = {
    "unit": "t0 t1 cells span score encode_ms prefill_ms score_ms",
    "evict": "t removed moved cells span ms",
    "answer": "t question text first_token_ms",
    "summary": "model policy budget media_seconds wall_seconds units peak_cells evictions kept",
}


def test_json_follows_the_contract(records, video):
    lines = records(
        "run", video, *using(), "--budget", 300, "-q", "End?", "--ask-at", "0:03", "Now?"
    )
    for name, fields in CONTRACT.items():
        assert set(fields.split()) <= set(only(lines, name)[0])
    assert [(a["t"], a["question"]) for a in only(lines, "answer")] == [(3, "Now?"), (11, "End?")]
    summary = lines[-1]
    assert (summary["event"], summary["units"], summary["media_seconds"]) == ("summary", 12, 12)
    assert summary["policy"] == "tide"
    assert summary["evictions"] == len(only(lines, "evict"))
    assert summary["peak_cells"] == max(unit["cells"] for unit in only(lines, "unit")) <= 300
    assert set(summary["kept"][0]) == {"t0", "t1", "cells", "whole"}


def test_stdout_holds_only_answers(cli, records, video):
    words = ["run", video, *using(), "--start", "2", "--end", "4s", "--fps", "2"]
    lines = records(*words)
    assert [unit["t0"] for unit in only(lines, "unit")] == [2, 2.5, 3, 3.5]
    code, out, err = cli(*words)
    assert (code, out) == (0, printable(only(lines, "answer")[0]["text"]) + "\n")
    assert "llama" not in err
    assert "llama" in cli(*words, "--verbose")[2]


@pytest.fixture(scope="module")
def long_video(tmp_path_factory):
    return write_noise(tmp_path_factory.mktemp("long") / "long.mp4", seconds=110, fps=2)


@pytest.mark.parametrize(
    ("policy", "signal_name"),
    [(name, "drift") for name in POLICIES if name not in ("full", "deltas")]
    + [("deltas", name) for name in SIGNALS],
)
def test_the_qwen_test_model_streams_twenty_budgets(records, long_video, policy, signal_name):
    asks = [word for time in (20, 50, 80) for word in ("--ask-at", time, "What now?")]
    choice = ["--policy", policy, "--signal", signal_name, "--budget", 110, "--image-tokens", 12]
    lines = records("run", long_video, *using("qwen3.5-small"), *choice, *asks)
    summary = lines[-1]
    assert sum(e["removed"] for e in only(lines, "evict")) >= 20 * 110
    assert summary["peak_cells"] <= 110
    assert [answer["t"] for answer in only(lines, "answer")] == [20, 50, 80]


def test_full_answers_on_the_way_and_stops_with_a_message(cli, long_video):
    choice = [
        "--policy",
        "full",
        "--budget",
        300,
        "--image-tokens",
        12,
        "--ask-at",
        2,
        "Now?",
        "--json",
    ]
    code, out, err = cli("run", long_video, *using("qwen3.5-small"), *choice)
    assert (code, out.count('"answer"')) == (1, 1)
    assert "300 cells is used up" in err


def test_a_source_that_is_no_video(cli, tmp_path):
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "notes.txt").write_text("Some notes.\n" * 500)
    (tmp_path / "fake.mp4").write_text("Some notes.\n" * 500)
    with wave.open(str(tmp_path / "sound.wav"), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(16000))
    causes = {
        "missing.mp4": "No such file",
        "empty.mp4": "is empty",
        "notes.txt": "not a video",
        "fake.mp4": "not a video",
        "folder": "holds no videos, sound files or pictures",
    }
    (tmp_path / "folder").mkdir()
    for name, cause in causes.items():
        assert_refused(cli("run", tmp_path / name), cause)
    assert_refused(cli("run", tmp_path / "sound.wav", "--no-audio"), "holds only sound")


def test_model_files_that_are_wrong(cli, video, tmp_path):
    model, projector = (
        folder_of("smolvlm2-small") / name for name in ("model.gguf", "mmproj.gguf")
    )
    for name, source in {"model": model, "projector": projector}.items():
        (tmp_path / f"cut-{name}.gguf").write_bytes(source.read_bytes()[:-5000])
    (tmp_path / "noise.gguf").write_bytes(b"GGUF" + bytes(range(256)))
    (tmp_path / "page.gguf").write_text("<html>")
    cases = [
        (tmp_path / "missing.gguf", projector, "does not exist"),
        (model, tmp_path / "missing.gguf", "cannot read the projector"),
        (model, folder_of("qwen3.5-small") / "mmproj.gguf", "belongs to another model"),
        (model, model, "cannot use the projector"),
        (projector, projector, "cannot load the model"),
        (tmp_path / "cut-model.gguf", projector, "corrupted or incomplete"),
        (model, tmp_path / "cut-projector.gguf", "cannot use the projector"),
        (tmp_path / "noise.gguf", projector, "cannot load the model"),
        (tmp_path / "page.gguf", projector, "not a GGUF file"),
    ]
    for first, second, cause in cases:
        assert_refused(cli("run", video, "--model", first, "--mmproj", second), cause)
    assert_refused(cli("run", video, "--model", model), "name it with --mmproj")


@pytest.mark.parametrize("file", ["model.gguf", "mmproj.gguf"])
def test_no_number_in_a_files_metadata_can_abort_the_process(cli, video, tmp_path, file):
    source, outcomes = folder_of("smolvlm2-small") / file, set()
    fields = gguf.GGUFReader(source).fields
    for key in [k for k, f in fields.items() if f.types == [gguf.GGUFValueType.UINT32]][1:]:
        for value in (0, 3, 100_000):
            (tmp_path / file).write_bytes(source.read_bytes())
            field = gguf.GGUFReader(tmp_path / file, "r+").fields[key]
            field.parts[field.data[0]][0] = value
            flag = "--model" if file == "model.gguf" else "--mmproj"
            code, _, err = cli("run", video, *using(), flag, tmp_path / file, "--end", 1)
            assert code == 0 or err.splitlines()[-1].startswith("error: ")
            outcomes.add(code)
    assert {0, 2} <= outcomes


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--budget", "20"], "the least that works is"),
        (["--budget", "many"], "valid integer"),
        (["--policy", "lru"], "choose from tide, omnipick"),
        (["--policy", "nowhere:Mine"], "No module named"),
        (["--policy-option", "low"], "expected KEY=VALUE"),
        (["--signal", "luck"], "unknown signal"),
        (["--layout", "tidy"], "unknown layout"),
        (["--cache-type", "q2"], "unknown cache type"),
        (["--device", "TPU9"], "no device named 'TPU9'"),
        (["--quant", "Q4_0"], "--quant is for catalogue models"),
        (["--model", "llava"], "unknown model"),
        (["--fps", "0"], "fps must be at least"),
        (["--threads", "0"], "threads must be at least 1"),
        (["--start", "5", "--end", "3"], "must be after the start"),
        (["--start", "1:00"], "before the start"),
        (["--ask-at", "soon", "Why?"], "must look like 90"),
        (["-q", ""], "the question is empty"),
        (["--detail", "fine"], "unknown detail"),
        (["--model", "whisper-base"], "only transcribes"),
        (["--speech-model", "parrot"], "unknown speech model"),
        (["--language", "klingon"], "unknown language"),
        (["--every", "5"], "give at least one"),
        (["--alert", " "], "the alert is empty"),
        (["--save", "nowhere/a.tide"], "folder is missing"),
        (["--report", "."], "not a plain file"),
        (["--audio", "missing.wav"], "No such file"),
        (["--subtitles", "missing.srt"], "No such file"),
        (["--colour"], "No such option: --colour"),
    ],
)
def test_bad_usage(cli, video, words, cause):
    assert_refused(cli("run", video, *using(), *words), cause)


def test_a_failed_download_is_a_short_error(video):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        hub = {
            "HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}",
            "NO_PROXY": "127.0.0.1",
        }
        command = [*PROGRAM, "run", video, "--model", "qwen3.5-0.8b"]
        done = subprocess.run(
            command, env=os.environ | hub, capture_output=True, text=True, check=False
        )
    assert done.returncode == 1
    assert len(done.stderr.splitlines()) <= 2
    assert "cannot download qwen3.5-0.8b" in done.stderr
    assert "refused" in done.stderr


def test_text_cannot_steer_the_terminal(cli, video, monkeypatch):
    assert "\x1b" not in cli("run", "\x1b[2J.mp4")[2]
    monkeypatch.setattr("tide_edge.engine.vocabulary.Vocabulary._read_piece", _escape_for_all())
    _, out, err = cli("run", video, *using(), "--end", 1, "-q", "\x1b[31m[bold]a", "-q", "b")
    assert "[bold]a" in err
    assert "]0;x" in out
    assert "\x1b" not in out + err


def _escape_for_all():
    from tide_edge.engine.vocabulary import Vocabulary

    original = Vocabulary._read_piece

    def read(self, token, buffer):
        if token > 256:
            return original(self, token, buffer)
        buffer.value = b"\x1b]0;x"
        return len(buffer.value)

    return read


def test_ctrl_c_and_a_closed_pipe_are_quiet(long_video):
    for stop, code in (
        (lambda p: p.send_signal(signal.SIGINT), 130),
        (lambda p: p.stdout.close(), 141),
    ):
        command = [*PROGRAM, "run", long_video, *using(), "--json", "--fps", "2"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
            process.stdout.readline()
            stop(process)
            assert (process.wait(60), process.stderr.read()) == (code, b"")


def test_on_a_terminal_it_shows_progress_describes_and_takes_questions(video):
    ours, theirs = pty.openpty()
    screen = b""

    def read_until(text, count=1):
        nonlocal screen
        while screen.count(text) < count:
            assert select.select([ours], [], [], 60)[0], screen
            screen += os.read(ours, 4096)

    ends = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "80"}
    with subprocess.Popen([*PROGRAM, "run", video, *using()], env=environment, **ends) as process:
        try:
            read_until(b"An empty line quits")
            os.write(ours, b"What else?\n")
            read_until(b"cut short", 2)
            os.write(ours, b"\n")
            assert process.wait(60) == 0
        finally:
            process.kill()
    assert b"x real time" in screen
    assert b"/2,500 cells" in screen


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_completion_and_version(cli, shell):
    code, script, _ = cli("completion", shell)
    assert code == 0
    assert all(word in script for word in ("webcam", "--policy-option", "--shard"))
    assert subprocess.check_output([*PROGRAM, "--version"], text=True).startswith("tide-edge 0.")


def test_demo_bench_doctor_and_models(cli, records):
    assert len(only(records("demo", *using()), "answer")) == 1

    (bench,) = records("bench", *using(), "--budget", 300)
    assert bench["evictions"] > 0
    for name in (
        "encode_ms",
        "prefill_ms",
        "first_token_ms",
        "decode_tokens_per_second",
        "peak_memory_mib",
    ):
        assert bench[name] > 0
    assert "peak memory" in cli("bench", *using(), "--units", 2)[1]

    (doctor,) = records("doctor")
    assert {"name": "CPU", "kernels": "fused"}.items() <= doctor["devices"][-1].items()
    for name in ("siglip-base", "minilm-multilingual", "tinyroberta-squad2", "detr-r50"):
        assert cli("models", "rm", name)[0] == 0
    assert "none stored" in cli("doctor")[1]

    assert {"smolvlm2-500m", "qwen3.5-9b"} < {entry["name"] for entry in records("models", "list")}
    assert "(default)" in cli("models")[1]
    assert_refused(cli("models", "rm", "smolvlm2-500m"), "is not stored")
    assert_refused(cli("models", "rm", "../.."), "unknown model")
    assert_refused(cli("models", "pull", "--quant", "Q1"), "unknown quantisation")
