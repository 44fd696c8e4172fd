"""When a trouble is reported, and when its end is."""

import pytest

from tide_edge.alerts.troubles import Troubles


def notices_of(is_down, seconds, reported=None):
    troubles = Troubles({} if reported is None else reported, 0)
    return [
        (second, notice.event.event)
        for second in range(seconds)
        for notice in troubles.follow(
            {"camera": "stalled"} if is_down(second) else {}, second, second, 1
        )
    ]


def test_an_outage_is_reported_once_and_so_is_its_end():
    assert notices_of(lambda t: 100 <= t < 5000, 9000) == [(109, "trouble"), (5014, "trouble_end")]


def test_a_blip_is_not_reported():
    assert notices_of(lambda t: t % 600 < 5, 9000) == []


@pytest.mark.parametrize("down", [2, 12, 40])
@pytest.mark.parametrize("up", [3, 12, 20, 100, 600])
def test_a_camera_that_flaps_for_a_day_makes_few_notices_and_the_last_is_true(down, up):
    kinds = [
        kind for _, kind in notices_of(lambda t: t < 86_400 and t % (down + up) < down, 88_000)
    ]
    assert kinds == ["trouble", "trouble_end"] * (len(kinds) // 2)
    assert (2 if down > 10 or up < 15 else 0) <= len(kinds) <= 8


def test_what_an_earlier_run_reported_is_not_repeated_but_is_ended():
    reported = {"camera": "camera lost"}
    assert notices_of(lambda t: t < 50, 100, reported) == [(64, "trouble_end")]
    assert reported == {}
