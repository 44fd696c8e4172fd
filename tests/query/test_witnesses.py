"""Where the tracker, the detector and the model disagree, the answer is mended or unknown."""

import numpy as np
import pytest

from tests.figures import HEIGHT, WIDTH, Figure, crossing, play
from tide_edge import ObjectEvent, Session
from tide_edge.archive.objects import ROW
from tide_edge.query import geometry
from tide_edge.vlm.verifier import Verifier

WALKER = [[0, 100, 80, 60, 160], [10, 200, 80, 60, 160]]  # time, left, top, width and height


@pytest.mark.parametrize(
    ("path", "ends"),
    [
        ([[1, 115, 85, 50, 70], [11, 205, 85, 50, 70]], [11]),  # the head and shoulders
        ([[4, 170, 80, 60, 160], [5, 180, 80, 60, 160]], [10]),  # a flicker beside them
        ([[1, 115, 85, 50, 70], [9, 20, 85, 50, 70]], [10, 9]),  # who steps out from behind
        ([[1, 140, 80, 60, 160], [9, 220, 80, 60, 160]], [10, 9]),  # arm in arm
    ],
)
def test_a_second_box_on_one_person_is_not_a_second_person(monkeypatch, path, ends):
    events = [
        ObjectEvent(key, "person", one[0][0], one[-1][0], True, None, [], one)
        for key, one in enumerate((WALKER, path))
    ]
    rows = np.zeros(2, ROW)
    for name in ("id", "t0", "t1"):
        rows[name] = [getattr(one, name) for one in events]
    figures = [geometry.Figure(one, (HEIGHT, WIDTH)) for one in events]
    monkeypatch.setattr(geometry, "figures", lambda *_: figures)
    assert geometry.undoubled(None, rows)["t1"].tolist() == ends


@pytest.fixture
def believer(smol, checks, detector, monkeypatch):
    """Its model sees whatever it is asked about."""

    def chance_of(*_):
        yield None
        return 0.95

    monkeypatch.setattr(Verifier, "chance_of", chance_of)
    with Session(smol, budget=200) as session:
        yield session


def test_what_only_the_model_sees_of_a_followed_class_is_unknown(believer):
    play(believer, [crossing("red", 1, 5)], 0, 7)
    assert believer.ask("Did a car come?").result.verdict == "unknown"


@pytest.mark.parametrize(("with_a_car", "verdict"), [(True, "yes"), (False, "unknown")])
def test_the_detector_must_see_what_a_person_has(believer, with_a_car, verdict):
    car = Figure("blue", ((1, -60, 190), (5, WIDTH - 36, 190)))
    play(believer, [crossing("red", 1, 5), *[car] * with_a_car], 0, 7)
    assert believer.ask("Was there someone pushing a car?").result.verdict == verdict
