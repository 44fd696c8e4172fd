"""The pages, in a real browser that has no network."""

import os
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import sync_playwright

from tests.commands import using
from tests.conftest import required
from tests.evaluation.test_eval import SWEEP, command, folder  # noqa: F401
from tests.footage import noise
from tide_edge import AnswerEvent, Session
from tide_edge.outputs.run_report import RunReport
from tide_edge.outputs.samples import Thinned

MARKUP = "<img src=x onerror=alert(1)><script>alert(2)&amp;"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def browse():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=required("chromium"), args=QUIET, chromium_sandbox=os.geteuid() != 0
        )

        def open_page(path):
            page, trouble = browser.new_context(offline=True).new_page(), []
            for event in ("console", "pageerror", "dialog", "requestfailed"):
                page.on(event, lambda what: trouble.append(what))
            page.on("request", lambda r: r.url[:5] in ("file:", "data:") or trouble.append(r))
            page.goto(path.as_uri())
            assert trouble == []
            assert page.locator("script, img[src=x]").count() == 0
            return page

        yield open_page


def test_the_page_of_a_run(browse, records, video, tmp_path):
    source = shutil.copy(video, tmp_path / f"{MARKUP}.mp4")
    memory = ["--budget", 300, "--policy", "omnipick", "--policy-option", "recent=2"]
    asked = ["-q", MARKUP, "-q", "What is happening now?"]
    lines = records("run", source, *using(), *memory, *asked, "--report", tmp_path / "a.html")
    page, kept = browse(tmp_path / "a.html"), lines[-1]["kept"]
    assert page.inner_text("h1").endswith(f"{MARKUP}.mp4")
    assert MARKUP in page.inner_text(".finding h3")
    assert page.locator(".finding img").count() >= 1
    assert "Understood as: a summary: now" in page.locator(".finding").last.inner_text()
    whole = sum(unit["whole"] for unit in kept)
    counts = [page.locator(f"figure.{state} img").count() for state in ("whole", "part", "gone")]
    assert counts == [whole, len(kept) - whole, 12 - len(kept)]
    assert min(counts) > 0
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert page.locator("svg").count() == 2
    assert page.locator(".pages .must-keep").count() >= 1
    assert "prefill" in page.inner_text(".stages")


def test_the_page_of_an_evaluation(browse, records, folder, tmp_path):  # noqa: F811
    records(*command(folder, *SWEEP, "--report", tmp_path / "a.html"))
    page = browse(tmp_path / "a.html")
    assert all(text in page.inner_text("body") for text in ("<i>end", "<gone>", "fifo budget=300"))
    assert page.locator("svg").first.locator("circle").count() == 4


def test_twelve_rows_each_have_a_look_of_their_own(browse, records, folder, tmp_path):  # noqa: F811
    sweep = ("--policy", "tide,deltas", "--signal", "drift,uniform,keydiff,key-norm,value-norm,tar")
    records(*command(folder, *sweep, "--budget", 300, "--report", tmp_path / "a.html"))
    marks = browse(tmp_path / "a.html").locator("svg").first.locator("circle")
    looks = marks.evaluate_all("all => all.map(getComputedStyle).map(s => s.fill + s.stroke)")
    assert len(set(looks)) == 12


@pytest.mark.usefixtures("ungated")
def test_a_pages_size_is_bounded(smol, tmp_path, monkeypatch):
    monkeypatch.setattr("tide_edge.outputs.run_report._POINTS", 32)
    session, sizes = Session(smol, budget=200), []
    report = RunReport(session, "long")
    report.write(tmp_path / "a.html")
    for seed in range(768):
        answer = AnswerEvent(seed, "Why?", "so " * 9, 0, 0, 0, False)
        for event in (*session.push(noise(seed)), answer, answer):
            report.add(event)
        if seed + 1 in (192, 768):
            report.write(tmp_path / "a.html")
            sizes.append((tmp_path / "a.html").stat().st_size)
    assert sizes[1] < 1.05 * sizes[0]
    assert len(report._pictures) < 9


@given(st.lists(st.integers(), min_size=1, max_size=99))
def test_thinning_keeps_the_order_and_the_peak(values):
    thinned = Thinned(8, key=lambda pair: pair[1])
    for pair in enumerate(values):
        thinned.add(pair)
    assert min(len(values), 5) <= len(thinned.items) <= 8
    assert thinned.items == sorted(thinned.items)
    assert max(value for _, value in thinned.items) == max(values)


def test_a_picture_that_is_gone_is_not_hidden_by_text_of_the_same_time(smol, tmp_path):
    session = Session(smol, budget=200, policy="fifo", max_tokens=2)
    report = RunReport(session, "")
    for event in session.push(noise(0)):
        report.add(event)
    session.ask("Why? " * 10, remember=True)
    session.push(noise(1))
    assert [unit.t1 for unit in session.summary().kept] == [0, 2]
    report.write(tmp_path / "a.html")
    assert "00:00 gone" in (tmp_path / "a.html").read_text()
