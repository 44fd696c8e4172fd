"""Alerts that fire at known times, whatever a test model makes of a picture."""

import pytest

from tide_edge.alerts import conditions
from tide_edge.alerts.rules import Alerts

SURE, UNSURE = 0.9, 0.1


def by_time(alerts, segment):
    """Every condition holds from 2 s to 4 s, from 6 s to 8 s, and so on."""
    return dict.fromkeys(alerts.conditions, SURE if segment.t0 % 4 >= 2 else UNSURE)


def judge_whole_pictures(monkeypatch):
    """No condition names an object, not even "a cat"."""
    conditions.condition_of.cache_clear()
    monkeypatch.setattr(conditions, "subject_of", lambda _: None)


def main():
    """The command line with these alerts, for a process of its own."""
    from tide_edge.cli.main import main
    from tide_edge.perception.gate import Gate

    Alerts.confidences, Gate._is_novel = by_time, lambda *_: True
    judge_whole_pictures(pytest.MonkeyPatch())
    main()


if __name__ == "__main__":
    main()
