"""What is masked is in nothing that is stored, shown or sent, at any resolution."""

from unittest.mock import Mock

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.footage import named, wait_until, watching
from tide_edge import Feed, Session
from tide_edge.archive.blobs import pixels_of
from tide_edge.cli.screen import Screen
from tide_edge.cli.watcher import Plan, Watcher
from tide_edge.sources.frames import Frame
from tide_edge.sources.masks import Masks

MASK = "64,36,128,72"  # of 640 x 360


def window(height, seed=0):
    """A view whose only red is where the mask belongs."""
    frame = np.zeros((height, height * 16 // 9, 3), np.uint8)
    frame[..., 2] = 60 + 40 * (seed % 4)
    (top, bottom), (left, right) = ((side // 10, 3 * side // 10) for side in frame.shape[:2])
    frame[top:bottom, left:right] = (255, 0, 0)
    return frame


def shows_red(pixels):
    return bool(((pixels[..., 0] > 180) & (pixels[..., 1] < 90)).any())


def pictures_in(session):
    return [pixels_of(session.archive.jpeg(still)) for still in session.archive.stills()]


@pytest.mark.parametrize("height", [180, 720])
def test_a_mask_in_pixels_follows_a_change_of_resolution(smol, height):
    with Session(smol, masks=[MASK]) as session:
        events = session.push(window(360)) + session.push(window(height, 1))
        assert [shows_red(one) for one in pictures_in(session)] == [False, False]
        assert (session.frame_at(1) == 128).all(axis=2).mean() == pytest.approx(0.04, abs=0.002)
    (warning,) = named(events, "warning")
    assert warning.message.endswith(f"the mask {MASK} is scaled from 640 x 360")


@pytest.mark.parametrize("kept", ["both", "memory", "archive", "an older memory"])
def test_it_does_so_across_a_restart(smol, tmp_path, kept):
    path = tmp_path / "a.tide"
    with Session(smol, archive=kept != "memory") as session:
        session.autosave(path, 3600)
        session.push(0 * window(360))
        session.set_masks([MASK])
        session.push(window(360))
        if kept != "an older memory":
            session.save(path)
    if kept == "archive":
        path.unlink()
        (session := Session(smol)).adopt_archive(path)
    else:
        session = Session.load(path, smol)
    with session:
        session.push(window(720, 1), time=9)
        assert not shows_red(session.frame_at(9))


def test_a_mask_that_only_the_memory_knows_of_holds_too(smol, tmp_path):
    with Session(smol) as session:
        session.push(window(360))
        session.save(path := tmp_path / "a.tide")
    with Session.load(path, smol, archive=False, masks=[MASK]) as session:
        session.save(path)
    with Session.load(path, smol) as session:
        session.push(window(360, 1))
        assert [shows_red(one) for one in pictures_in(session)] == [False, False]


@given(st.integers(0, 300), st.integers(0, 170), st.integers(4, 200), st.integers(4, 200))
def test_a_view_that_is_cropped_or_stretched_to_another_shape_stays_covered(x, y, w, h):
    wide = np.zeros((180, 320, 3), np.uint8)
    wide[y : y + h, x : x + w] = (255, 0, 0)
    masks = Masks().replaced([f"{x},{y},{w},{h}"]).meeting(Frame(0, wide))
    for other in (wide[:, 40:280], wide[:, ::2], np.pad(wide, ((30, 30), (0, 0), (0, 0)))):
        assert not shows_red(masks.cover(Frame(1, other)).pixels)


def test_a_new_mask_hides_the_past_too_until_it_is_removed(smol, cli, tmp_path):
    path = tmp_path / "a.tide"
    with Session(smol) as session:
        session.push(window(360)), session.push(window(360, 1))
        session.set_masks([MASK])
        assert not any(map(shows_red, [*pictures_in(session), session.frame_at(0)]))
        assert session.archive.encoding(session.archive.first()) is None
        session.save(path)
        session.set_masks([])
        assert all(map(shows_red, pictures_in(session)))
    for name in ("a.jpg", "a.mp4"):
        assert cli("export", path, tmp_path / name)[0] == 0
        with av.open(tmp_path / name) as exported:
            assert {shows_red(one.to_ndarray(format="rgb24")) for one in exported.decode()} == {
                False
            }


@pytest.mark.parametrize("masks", [[], [MASK]])
def test_the_terminals_preview(smol, masks, monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    session, live = Session(smol, masks=masks), Feed()
    screen = Screen(Watcher(session, Plan(), Mock(), "door"), "door", print)
    with watching(session, live) as events:
        live.put(window(360))
        wait_until(lambda: named(events, "unit"))
        live.put(window(720))
        assert ("#ff0000" in str(screen._preview())) == (not masks)
