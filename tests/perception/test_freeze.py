"""A camera that repeats its last picture, against sources that do so by nature."""

import numpy as np

from tests.footage import noise
from tide_edge.perception.freeze import Freeze
from tide_edge.sources.frames import Frame


def grainy(seed):
    return noise(0) // 2 + np.random.default_rng(seed).integers(0, 4, (96, 128, 3), np.uint8)


def frozen_in(pictures):
    freeze = Freeze()
    return {t: since for t, one in enumerate(pictures) if (since := freeze.since(Frame(t, one)))}


def test_a_sensors_picture_that_repeats_to_the_bit_is_frozen_from_its_first_showing():
    seeds = [*range(15), *[14] * 11, 99, *[99] * 10]
    assert frozen_in(map(grainy, seeds)) == {24: 14, 25: 14, 36: 26}


def test_a_screen_and_an_encoder_that_removes_noise_are_never_frozen():
    assert frozen_in(map(noise, [*range(30), *[29] * 60])) == {}
    assert frozen_in(map(grainy, [*(t // 4 for t in range(200)), *[49] * 60])) == {}
