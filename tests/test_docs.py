"""The manual against the code."""

import asyncio
import re
import runpy

from scripts import cli_reference, pin
from tide_edge.config import CACHE_TYPES, LAYOUTS
from tide_edge.retention.registry import POLICIES, SIGNALS

PAGES = [
    pin.ROOT / "README.md",
    pin.ROOT / "CHANGELOG.md",
    *sorted((pin.ROOT / "docs").glob("*.md")),
]


def test_the_cli_reference_is_current_and_names_every_choice():
    reference = cli_reference.reference()
    assert (pin.ROOT / "docs" / "cli.md").read_text() == reference
    options = {option for policy in POLICIES.values() for option in vars(policy())}
    wanted = {*POLICIES, *SIGNALS, *LAYOUTS, *CACHE_TYPES, *options}
    assert wanted <= set(re.findall(r"[\w-]+", reference))


def test_links_and_paths_lead_somewhere():
    for page in PAGES:
        text = page.read_text()
        for link in re.findall(r"\]\(([^):#]+)[)#]", text):
            assert (page.parent / link).exists(), f"{page.name}: {link}"
        for path in re.findall(r"`((?:tide_edge|ggml_kernels|scripts|tests)/[\w./-]*)`", text):
            assert (pin.ROOT / path).exists(), f"{page.name}: {path}"


def test_links_to_headings_lead_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
        return {re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings}

    for page in PAGES:
        for link, anchor in re.findall(r"\]\(([^):#]*)#([^)]+)\)", page.read_text()):
            assert anchor in anchors(page.parent / link if link else page), f"{page.name}: {anchor}"


def test_the_example_programs_run(video, small_default, capsys):
    def main_of(name):
        return runpy.run_path(str(pin.ROOT / "examples" / f"{name}.py"))["main"]

    main_of("opencv_loop")(str(video))
    assert capsys.readouterr().out.strip()
    main_of("two_cameras")([str(video)] * 2, 1.5)
    assert capsys.readouterr().out.count(str(video)) >= 2
    asyncio.run(main_of("with_asyncio")(str(video), 1.5))
    assert capsys.readouterr().out.strip()


def test_the_python_examples_run(video, small_default, monkeypatch, tmp_path, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "video.mp4").symlink_to(video)
    examples = [
        code
        for page in PAGES
        for code in re.findall(r"```python\n(.*?)```", page.read_text(), re.S)
    ]
    assert examples
    for code in examples:
        exec(compile(code, "example", "exec", dont_inherit=True), {"__name__": __name__})
        assert capsys.readouterr().out
