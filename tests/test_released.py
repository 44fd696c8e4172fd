"""What was released keeps working: its names, calls, records, flags and example programs.

`tests/data/released/` lists them, and is only ever added to. The released saved memory is opened by
`test_the_sample_of_each_version_opens_and_goes_on`, in `tests/memory/test_saving.py`.
"""

import asyncio
import dataclasses
import importlib
import inspect
import json
import operator
import re
from pathlib import Path

import pytest

import tide_edge
from tests.commands import assert_refused, model_flags
from tide_edge.cli import app

FOLDER = Path(__file__).with_name("data") / "released"
RELEASED = json.loads((FOLDER / "interface.json").read_text())
PROGRAMS = dict(
    re.findall(r"## (\S+)\n\n```python\n(.*?)```", (FOLDER / "programs.md").read_text(), re.S)
)
OPERANDS = {"run": "a", "ask": "a", "eval": "a", "models rm": "a", "completion": "bash"}


@pytest.mark.parametrize("module", RELEASED["names"])
def test_names(module):
    imported = importlib.import_module(module)
    assert all(getattr(imported, name) for name in RELEASED["names"][module].split())


@pytest.mark.parametrize("call", RELEASED["calls"])
def test_calls_take_what_they_took_and_need_no_more(call):
    """A star marks an argument that can only be given by name."""
    now = [
        "*" * (one.kind is one.KEYWORD_ONLY)
        + one.name
        + f"={one.default!r}" * (one.default is not one.empty)
        for one in inspect.signature(operator.attrgetter(call)(tide_edge)).parameters.values()
    ]
    then = RELEASED["calls"][call].split(", ")
    if then[-1] == "model_options":  # which takes all other names, and so stays last
        assert now.pop() == then.pop()
    assert now[: len(then)] == then
    assert all("=" in added for added in now[len(then) :])


@pytest.mark.parametrize("name", RELEASED["records"])
def test_records(name):
    event, *fields = RELEASED["records"][name].split()
    record = getattr(tide_edge, name)
    assert getattr(record, "event", "kept") == event
    assert [field.name for field in dataclasses.fields(record)][: len(fields)] == fields


@pytest.mark.parametrize("command", RELEASED["json"])
def test_the_other_commands_json(records, command):
    options = [*model_flags(), "--units", "2"] if command == "bench" else []
    assert set(RELEASED["json"][command].split()) <= set(records(*command.split(), *options)[0])


@pytest.fixture
def parsed(cli, monkeypatch):
    """Return the options that a command would be run with."""
    seen = []
    monkeypatch.setattr(app, "_run", lambda _, options: seen.append(options))

    def parse(*words):
        assert cli(*words) == (0, "", ""), words
        return seen.pop()

    return parse


@pytest.mark.parametrize("command", RELEASED["flags"])
def test_every_flag_is_taken_and_changes_the_options(parsed, command):
    words = [*command.split(), *OPERANDS.get(command, "").split()]
    plain = parsed(*words)
    for usage in filter(None, RELEASED["flags"][command].split(", ")):
        flag, *values = usage.split()
        assert parsed(*words, flag, *values) != plain, usage
        if len(values) == 1:
            assert parsed(*words, f"{flag}=1") == parsed(*words, flag, "1")


@pytest.mark.parametrize(
    ("words", "field", "wanted"),
    [
        (
            ["run", "--ask-at", "5", "A?", "a", "--ask-at", "9", "B?"],
            "ask_at",
            ["5", "A?", "9", "B?"],
        ),
        (
            ["run", "-", "-q", "- Is it?", "-qWhy?", "-q=x=y"],
            "question",
            ["- Is it?", "Why?", "x=y"],
        ),
        (["run", "a", "-q", ""], "question", [""]),
        (["run", "a", "--gpu-layers", "-1"], "gpu_layers", -1),
        (["run", "a", "--budget", "1", "--budget", "2"], "budget", 2),
        (["run", "--json", "--", "--odd.mp4"], "source", "--odd.mp4"),
        (["run", "a", "--system=--mic"], "system", "--mic"),
        (["webcam", "--mic"], "mic", app.NO_VALUE),
        (["webcam", "--mic", "--json"], "mic", app.NO_VALUE),
        (["webcam", "--mic", "USB Audio", "--json"], "mic", "USB Audio"),
        (["eval", "q", "r", "--merge", "a", "b", "--json"], "merge", ["a", "b"]),
        (["eval", "--merge=a", "q"], "questions", ["q"]),
        (["models", "pull"], "name", "smolvlm2-500m"),
    ],
)
def test_flags_keep_their_forms(parsed, words, field, wanted):
    assert getattr(parsed(*words), field) == wanted


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["run", "a", "--ask-at", "5"], "--ask-at must be followed by TIME TEXT"),
        (["run", "a", "-q", "--json"], "-q must be followed by TEXT"),
        (["eval", "q", "--merge"], "--merge must be followed by FILE"),
        (["run", "a", "--audio", "b", "--no-audio"], "not allowed with"),
        (["run", "a", "--subtitles", "b", "--no-subtitles"], "not allowed with"),
        (["run", "a", "--budg", "5"], "No such option"),
        (["run"], "Missing argument"),
        ([], "Missing command"),
    ],
)
def test_what_was_refused_still_is(cli, words, cause):
    assert_refused(cli(*words), cause)


@pytest.mark.parametrize("name", PROGRAMS)
def test_programs(name, video, small_default, monkeypatch, tmp_path, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "video.mp4").symlink_to(video)
    program = {"__name__": __name__}
    exec(compile(PROGRAMS[name], name, "exec", dont_inherit=True), program)
    if name == "examples/opencv_loop.py":
        program["main"]("video.mp4")
    elif name == "examples/two_cameras.py":
        program["main"](["video.mp4"] * 2, 1.5)
    elif name == "examples/with_asyncio.py":
        asyncio.run(program["main"]("video.mp4", 1.5))
    assert capsys.readouterr().out.strip()
