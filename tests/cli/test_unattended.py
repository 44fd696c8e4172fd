"""Running as a service: restarts, closed streams, kills and a container's limits."""

import subprocess
import sys
from datetime import datetime

import pytest

from tests.colours import scene
from tests.commands import PROGRAM, assert_refused, only, using
from tests.conftest import load_test_model
from tests.footage import noise
from tests.sources.test_media import write_greys
from tide_edge import InputError, Session
from tide_edge.support import cgroups
from tide_edge.support.atomic_files import replacing


def test_one_command_line_starts_and_restarts(records, video, tmp_path):
    run = ["run", video, *using(), "--every-frame", "--policy-option", "recent=2"]
    run += ["--save", tmp_path / "a.tide", "--resume", tmp_path / "a.tide", "--end"]
    times = [[unit["t0"] for unit in only(records(*run, end), "unit")] for end in (2, 4, 4)]
    assert times == [[0, 1], [2, 3], []]
    assert [path.name for path in tmp_path.glob("*.tide")] == ["a.tide"]


def test_another_runs_memory_is_kept_aside_with_its_archive(cli, smol, video, tmp_path):
    for end in (2, 3, 4):
        code, _, err = cli("run", video, *using(), "--end", end, "--save", tmp_path / "a.tide")
        assert (code, "is kept as" in err) == (0, end > 2)
    for name, end in (("a.1.tide", 2), ("a.2.tide", 3), ("a.tide", 4)):
        with Session.load(tmp_path / name, smol) as session:
            assert session.summary().media_seconds == len(list(session.archive.stills())) == end


def test_a_memory_that_is_being_written_is_refused_and_so_is_watching_one(
    cli, smol, video, tmp_path
):
    with Session(smol) as session:
        session.autosave(memory := tmp_path / "a.tide")
        session.push(noise(0))
        assert_refused(cli("run", video, "--save", memory), "another run is saving")
    assert_refused(cli("run", memory), "tide-edge ask")
    assert_refused(cli("run", video, "--resume", tmp_path / "b.tide"), "No such file")


@pytest.mark.parametrize("flags", [[], ["--json"], ["--realtime"]])
def test_closed_stdin_is_like_an_empty_one(video, flags):
    def run(source, redirection):
        words = [*PROGRAM, "run", source, *using(), "--end", "1", *flags]
        done = subprocess.run(
            ["sh", "-c", f'"$@" {redirection}', "sh", *words], capture_output=True
        )
        return done.returncode, len(done.stdout.splitlines()), b"error" in done.stderr

    code, lines, has_error = run(video, "<&-")
    assert (code, has_error) == (0, False) and lines
    assert run("-", "<&-") == (2, 0, True)


@pytest.mark.parametrize("word", ["exit", "Quit", "exit()"])
def test_exit_ends_a_conversation(video, word):
    command = [*PROGRAM, "webcam", "--camera", video, *using(), "--json"]
    done = subprocess.run(command, input=f"{word}\n", capture_output=True, text=True, timeout=120)
    assert done.returncode == 0 and '"answer"' not in done.stdout


KILLED = """
import os, pathlib, sys
from tide_edge.support.atomic_files import replacing
kill, own, os.getpid = os.kill, os.getpid(), lambda: 1
with replacing(pathlib.Path(sys.argv[1])):
    kill(own, 9)
"""


def test_partial_files_go_though_their_process_id_lives_but_one_in_use_stays(tmp_path):
    for _ in range(3):
        assert subprocess.run([sys.executable, "-c", KILLED, tmp_path / "a"]).returncode == -9
        assert len(list(tmp_path.glob(".a.1-*.partial"))) == 1
    with replacing(tmp_path / "a") as slow:
        with replacing(tmp_path / "a") as quick:
            quick.write(b"first")
        slow.write(b"last")
    assert (tmp_path / "a").read_bytes() == b"last"
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize(
    ("line", "folder", "names"),
    [
        ("0::/pods/one", "pods", ("memory.max", "memory.current")),
        ("0::/", "", ("memory.max", "memory.current")),
        ("4:memory:/docker/f00", "memory", ("memory.limit_in_bytes", "memory.usage_in_bytes")),
    ],
)
def test_the_budget_is_checked_against_the_groups_limit(
    smol, tmp_path, monkeypatch, line, folder, names
):
    (tmp_path / "cgroup").write_text(f"{line}\n")
    (group := tmp_path / "fs" / folder).mkdir(parents=True)
    for name, mebibytes in zip(names, (500, 480), strict=True):
        (group / name).write_text(f"{mebibytes * 2**20}\n")
    monkeypatch.setattr(cgroups, "MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr(cgroups, "ROOT", tmp_path / "fs")
    assert Session(smol, budget=500).budget == 500
    with pytest.raises(InputError, match=r"0\.02 GiB is free under this container's"):
        Session(smol, budget=200_000)
    (group / "memory.stat").write_text(f"inactive_file {2**20}\ntotal_inactive_file {2**20}\n")
    assert cgroups.free_memory() == (21 * 2**20, True)


@pytest.mark.parametrize(
    ("line", "files", "threads"),
    [
        ("0::/", {"cpu.max": "200000 100000"}, 2),
        ("0::/", {"cpu.max": "50000 100000"}, 1),
        ("0::/", {"cpu.max": "max 100000"}, 8),
        ("0::/a/b", {"a/cpu.max": "250000 100000", "a/b/cpu.max": "max 100000"}, 3),
        ("3:cpu,cpuacct:/f00", {"cpu/cpu.cfs_quota_us": "9", "cpu/cpu.cfs_period_us": "3"}, 3),
        ("3:cpu,cpuacct:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "3"}, 8),
    ],
)
def test_the_threads_keep_to_the_groups_quota(tmp_path, monkeypatch, line, files, threads):
    (tmp_path / "cgroup").write_text(f"{line}\n")
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(cgroups, "MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr(cgroups, "ROOT", tmp_path)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(16), raising=False)
    monkeypatch.setattr("psutil.cpu_count", lambda logical: 8)
    with load_test_model("smolvlm2-small", threads=None) as model:
        assert model.threads == threads


def test_only_its_owner_can_read_a_new_memory(records, video, tmp_path):
    records("run", video, *using(), "--end", 1, "--save", tmp_path / "a.tide")
    assert [path.stat().st_mode & 0o077 for path in tmp_path.glob("a.tide*")] == [0, 0]


def test_times_past_an_hour_and_unix_times(cli, smol, checks, tmp_path):
    long = write_greys(tmp_path / "long.mkv", [0, 6300, 32111])
    _, *shown = cli("run", long, *using(), "--ask-at", "1:45:00", "A?", "--ask-at", 32111, "B?")
    assert "[1:45:00] A?" in str(shown) and "[8:55:11] B?" in str(shown)
    with Session(smol) as session:
        noon = datetime(2026, 3, 1, 12).timestamp()
        for second, names in enumerate([[], ["red"], []]):
            session.push(scene(*names), time=noon + second)
        assert "2026-03-01 12:00:01" in session.ask("When did the red box appear?").text
