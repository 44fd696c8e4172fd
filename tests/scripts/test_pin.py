import shutil

import pytest

from scripts import pin


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A pin folder of our own, over a copy of the patches."""
    (tmp_path / "clean").symlink_to(pin.clean())
    (tmp_path / "clean.sha256").write_text(pin.LLAMA.sha256)
    monkeypatch.setattr(pin, "PATCHES", shutil.copytree(pin.PATCHES, tmp_path / "patches"))
    return tmp_path


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def test_refreshing_changes_nothing_and_a_dropped_patch_rewrites_only_its_file(home):
    before = contents(pin.PATCHES)
    tree = pin.refresh(home)
    assert contents(pin.PATCHES) == before

    def stamps():
        return {path: path.stat().st_mtime_ns for path in tree.rglob("*") if path.is_file()}

    old = stamps()
    next(pin.PATCHES.glob("0003-*")).unlink()
    pin.patched(home)
    assert [path.name for path, stamp in stamps().items() if stamp != old[path]] == ["ggml-cpu.c"]


@pytest.mark.parametrize("which", [pin.LLAMA, pin.WHISPER], ids=lambda which: which.package)
def test_an_archive_with_another_hash_is_refused(which, tmp_path, monkeypatch):
    (tmp_path / "pin.tar.gz").write_bytes(b"something else")
    monkeypatch.setenv(which.variable, str(tmp_path / "pin.tar.gz"))
    with pytest.raises(pin.PinError, match="SHA-256"):
        pin.clean(tmp_path, which)


def test_each_patch_says_why_it_exists_and_what_retires_it():
    headers = [text.partition("diff --git")[0] for text in contents(pin.PATCHES).values()]
    assert headers
    assert all("\nWhy: " in header and "\nRetired by: " in header for header in headers)
