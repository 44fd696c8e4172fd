"""Telling new frames from old, and choosing their resolution."""

import cv2
import numpy as np
import pytest

from tests.conftest import load_test_model
from tests.footage import named, noise
from tide_edge import Session
from tide_edge.perception.motion import Change, ChangeDetector
from tide_edge.retention import Kind
from tide_edge.sources import demo_video


def scene():
    """Return a picture with both flat areas and texture."""
    picture = demo_video.field(1.0).astype(float)
    picture[300:] += cv2.GaussianBlur(
        np.random.default_rng(0).normal(0, 60, (84, 512, 1)), (5, 5), 0
    )[..., None]
    return 0.75 * picture + 20


def taken(frames):
    detector, indices = ChangeDetector.fresh(1), []
    for index, frame in enumerate(frames):
        detector = detector.after(np.clip(frame, 0, 255).astype(np.uint8))
        indices += [index] * (detector.change > Change.USUAL)
    return indices


def grain(seed, sigma):
    return np.random.default_rng(seed).normal(0, sigma, (384, 512, 3))


def test_noise_flicker_and_slow_light_are_not_new():
    still = scene()
    assert taken(still + grain(seed, 10) for seed in range(12)) == [0]
    assert taken(still * (1 + 0.01 * n) + grain(n, 3) for n in range(15)) == [0]

    def compressed(seed):
        noisy = np.clip(still + grain(seed, 3), 0, 255).astype(np.uint8)
        jpeg = cv2.imencode(".jpg", noisy, [cv2.IMWRITE_JPEG_QUALITY, 40 + 10 * (seed % 4)])[1]
        return cv2.imdecode(jpeg, cv2.IMREAD_COLOR)

    assert taken(map(compressed, range(12))) == [0]


@pytest.mark.parametrize(("top", "left"), [(0, 0), (150, 401), (201, 303), (340, 100)])
def test_a_small_object_that_enters_is_new(top, left):
    entered = scene()
    entered[top : top + 8, left : left + 8] -= 60
    assert taken([scene() + grain(0, 4), scene() + grain(1, 4), entered + grain(2, 4)]) == [0, 2]


def test_a_small_object_that_differs_only_in_colour_is_new():
    grey = np.full((384, 512, 3), 120.0)
    entered = grey.copy()
    entered[201:209, 303:311] = (170, 95, 120)
    assert taken([grey, grey, entered]) == [0, 2]


def test_slow_change_adds_up_and_a_light_switch_counts():
    def fading(step):
        picture = scene()
        picture[150:180, 350:380] -= step
        return picture

    assert 2 <= len(taken(map(fading, range(60)))) <= 5
    assert len(taken(np.roll(scene(), shift, axis=1) for shift in range(20))) >= 3
    assert taken([scene(), scene(), 0.8 * scene()]) == [0, 2]


@pytest.mark.parametrize("name", ["smolvlm2-small", "qwen3.5-small", "minicpm-o-small"])
def test_detail_trades_tokens_or_pixels(name):
    sizes = []
    for detail in ("low", "normal", "high"):
        model = load_test_model(name, detail=detail)
        session = Session(model)
        events = [e for n in range(3) for e in session.push(noise(n, 720, 1280))]
        assert named(events, "unit")
        cells = session.context.ledger.cells
        tokens = np.isin(cells["kind"][cells["unit"] == 0], (Kind.IMAGE, Kind.SLICE)).sum()
        assert tokens <= model.family.image_tokens
        sizes.append((tokens, np.prod(model.family.picture_size(720, 1280))))
    assert sizes[0] < sizes[1] < sizes[2]
