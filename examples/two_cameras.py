"""Watch two cameras with one loaded model, and ask each.

python examples/two_cameras.py 0 1
"""

import sys
from concurrent.futures import ThreadPoolExecutor

from tide_edge import AlertEvent, Camera, Model, Session


def watch(model: Model, device: str, seconds: float) -> str:
    with Session(model, alerts=["a person"]) as session:
        for event in session.stream(Camera(device), end=seconds):
            if isinstance(event, AlertEvent):
                print(f"{device}: {event.condition} at {event.t:.0f} s")
        return f"{device}: {session.ask('What did you see?').text}"


def main(devices: list[str], seconds: float = 30) -> None:
    with Model() as model, ThreadPoolExecutor(len(devices)) as pool:
        for answer in pool.map(lambda device: watch(model, device, seconds), devices):
            print(answer)


if __name__ == "__main__":
    main(sys.argv[1:])
