"""Whole-picture alerts' hits and false alarms on the clips in FOLDER, as model-labelled."""

import argparse
from pathlib import Path

from tide_edge import AlertEvent, Model, Session, Source

_PASSES = [(5, 8), (15, 19), (26, 27)]
_VISITS = [(6, 19), (23, 44), (51, 69)]
_HANDS = [(6, 7), (12, 13), (16, 17), (22, 24), (28, 28), (31, 32), (35, 36)]
# For each clip: where to stop, and for each condition the first and last second of each occurrence.
_CLIPS: dict[str, tuple[int, dict[str, list[tuple[int, int]]]]] = {
    "car-detection": (31, {"a car": _PASSES, "a car is on the road": _PASSES, "a person": []}),
    "one-by-one-person-detection": (
        72,
        {"a person": _VISITS, "a person is at the table": _VISITS, "a dog": []},
    ),
    "bottle-detection": (40, {"a hand": _HANDS, "a car": []}),
    "cockatoo": (14, {"a bird": [(0, 14)], "a cat": []}),
    "nasa_13013": (13, {"a person": [(0, 13)], "a fire": []}),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    options, model = parser.parse_args(), Model()
    print("| Clip | Alert | Occurrences | Hits | False alarms or repeats |\n|---|---|---|---|---|")
    for clip, (end, conditions) in _CLIPS.items():
        with Session(model, budget=100, alerts=conditions, objects=False) as session:
            events = session.stream(Source(options.folder / f"{clip}.mp4", audio=False), end=end)
            alerts = [event for event in events if isinstance(event, AlertEvent)]
        for condition, spans in conditions.items():
            times = [alert.t for alert in alerts if alert.condition == condition]
            hits = sum(any(first <= time <= last for time in times) for first, last in spans)
            cells = (f"`{clip}`, {end} s", condition, len(spans), hits, len(times) - hits)
            print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main()
