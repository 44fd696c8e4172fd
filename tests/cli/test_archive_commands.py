"""search, timeline and export, and the evidence that ask shows."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.colours import scene
from tests.commands import assert_refused, model_flags
from tests.footage import write_media
from tide_edge.cli.word_wrap import WordWrap


@pytest.fixture
def memory(cli, tmp_path, checks):
    frames = [scene(*["red"] * (3 <= t < 6), shift=t % 2 * 12) for t in range(9)]
    video = write_media(tmp_path / "a.mkv", frames, 1, cues=[(7, 8, "Mind the \x1b[2Jgap.")])
    code, out, err = cli(
        "run",
        video,
        *model_flags(),
        "--save",
        path := tmp_path / "a.tide",
        "-q",
        "When did a red box come?",
    )
    assert (code, out) == (0, "At 0:03, until 0:06.\n") and "evidence: seen 0:03-0:06" in err
    return path


def test_search(cli, records, memory):
    (match,) = records("search", memory, "red")
    assert match | {"score": 1} == {
        "event": "match",
        "object": None,
        "t0": 3,
        "t1": 6,
        "kind": "picture",
        "score": 1,
        "text": "",
    }
    assert cli("search", memory, "mind")[1].split("\n")[1].split()[:2] == ["0:07-0:08", "words"]
    assert "\x1b" not in cli("search", memory, "mind")[1]
    assert cli("search", memory, "red", "--start", "7") == (0, "", "Nothing was found\n")


def test_timeline_and_export(cli, records, memory, tmp_path):
    assert cli("timeline", memory)[1] == "0:00-0:03  nothing.\n0:03-0:06  red.\n"
    assert records("timeline", memory)[1] == {
        "event": "scene",
        "t0": 3,
        "t1": 6,
        "kind": "event",
        "text": "red.",
    }
    assert cli("export", memory, tmp_path / "a.vtt")[0] == 0
    assert "00:00:07.000 -->" in (tmp_path / "a.vtt").read_text()


def test_ask_about_a_period_with_a_report(records, memory, tmp_path):
    question, page = ("-q", "Was there a red box?"), tmp_path / "a.html"
    assert records("ask", memory, *question, "--start", "6")[0]["evidence"] == []
    answer = records("ask", memory, *question, "--report", page)[0]
    assert answer["evidence"] == [{"t0": 3, "t1": 6, "kind": "picture"}]
    text = page.read_text()
    assert text.index('alt="The evidence at 0:03-0:06"') < text.index('alt="The frame at')
    assert records("ask", memory, *question, "--no-archive", "--max-tokens", 2)[0]["tokens"] == 2


def test_refusals(cli, memory, video, tmp_path):
    run = ("run", video, *model_flags(), "--end", 1, "--max-tokens", 1)
    bare = tmp_path / "b.tide"
    assert cli(*run, "--no-archive", "--save", bare)[0] == 0
    for words, cause in [
        (("search", bare, "a"), "without an archive"),
        (("timeline", bare), "without an archive"),
        (("ask", bare, "-q", "Who?", "--start", 1), "without an archive"),
        (("search", video, "a"), "not a saved memory"),
        (("search", memory.rename(tmp_path / "c.tide"), "a"), "is missing"),
        (("export", bare, tmp_path / "a.pdf"), "must end in"),
        ((*run, "--archive-size", "lots"), "must look like 500MB"),
        ((*run, "--archive-size", "5kB"), "at least 1000000"),
        ((*run, "--temperature", "-1"), "at least 0"),
    ]:
        assert_refused(cli(*words), cause)


@given(st.lists(st.text("abc", min_size=1, max_size=12), min_size=1), st.integers(1, 9))
def test_a_terminals_lines_break_between_words(monkeypatch, capsys, words, piece):
    monkeypatch.setenv("COLUMNS", "20")
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    text, out = " ".join(words) + "\n", WordWrap()
    for first in range(0, len(text), piece):
        out.write(text[first : first + piece])
    printed = capsys.readouterr().out
    assert printed.split() == words and max(map(len, printed.splitlines())) <= 20
