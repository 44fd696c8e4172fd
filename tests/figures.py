"""A yard with figures in it, which a stand-in detector finds by their colours.

So the code that follows, records and alerts can be tested apart from how well any model sees.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from tide_edge.alerts.rules import Alerts
from tide_edge.perception.objects.detector import Candidates, SharedDetector

HEIGHT, WIDTH, FPS = 288, 384, 10
COLOURS = {"red": (230, 30, 30), "green": (30, 200, 30), "blue": (30, 30, 230)}
COLOURS["yellow"] = (230, 230, 30)
CLASSES = {"red": "person", "green": "person", "blue": "car", "yellow": "car"}
SIZES = {"person": (24, 60), "car": (80, 44)}


def texture(seed, height, width, spread):
    coarse = np.random.default_rng(seed).uniform(-spread, spread, (height // 4 + 1, width // 4 + 1))
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)[..., None]


GROUND = np.clip(120 + texture(0, HEIGHT, WIDTH, 40), 0, 255).astype(np.uint8).repeat(3, axis=2)


@dataclass(frozen=True)
class Figure:
    """It goes straight between `stops` of (time, left, top), and is absent before and after."""

    colour: str
    stops: tuple
    size: tuple | None = None

    def box(self, time):
        times, lefts, tops = np.transpose(self.stops)
        if times[0] <= time <= times[-1]:
            corner = (round(float(np.interp(time, times, values))) for values in (lefts, tops))
            return (*corner, *(self.size or SIZES[CLASSES[self.colour]]))
        return None

    def draw(self, picture, time):
        if box := self.box(time):
            left, top, width, height = box
            rows, columns = np.mgrid[top : top + height, left : left + width]
            shown = (rows >= 0) & (rows < len(picture)) & (columns >= 0)
            shown &= columns < picture.shape[1]
            skin = COLOURS[self.colour] + texture(len(self.colour), height, width, 22)
            picture[rows[shown], columns[shown]] = np.clip(skin, 0, 255)[shown]


def crossing(colour, t0, t1, top=150, backwards=False):
    ends = (-SIZES[CLASSES[colour]][0], WIDTH)[:: -1 if backwards else 1]
    return Figure(colour, ((t0, ends[0], top), (t1, ends[1], top)))


def standing(colour, t0, t1, left=150, top=100):
    return Figure(colour, ((t0, left, top), (t1, left, top)))


def picture(figures, time, ground=GROUND):
    pixels = ground.copy()
    for figure in figures:
        figure.draw(pixels, time)
    return pixels


def frames(figures, seconds):
    return (picture(figures, index / FPS) for index in range(round(seconds * FPS)))


def play(session, figures, start, end, after=lambda pixels, time: pixels):
    """Push the yard's frames, each as `after` leaves it, and return the events."""
    times = (index / FPS for index in range(round(start * FPS), round(end * FPS)))
    pushed = (session.push(after(picture(figures, time), time), time=time) for time in times)
    return [event for events in pushed for event in events]


def where(pixels, colour):
    return (np.abs(pixels.astype(np.int16) - COLOURS[colour]).max(axis=2) < 60).astype(np.uint8)


class ColourDetector:
    labels = ("person", "car", "truck", "cell phone")

    def __init__(self):
        self.looks = []  # the shapes of the pictures

    def detect(self, pixels):
        self.looks.append(pixels.shape[:2])
        boxes, chances = [], []
        for colour, label in CLASSES.items():
            for x, y, w, h, area in cv2.connectedComponentsWithStats(where(pixels, colour))[2][1:]:
                if area >= 250:  # as a real one overlooks what is small
                    boxes.append((x, y, x + w, y + h))
                    chances.append([0.999 * (label == one) for one in self.labels])
        return Candidates(np.float32(boxes).reshape(-1, 4), np.float32(chances).reshape(-1, 4))

    def seconds_for(self, pixels):
        return 0.012 + pixels * 3.2e-7

    def close(self):
        pass


def see_figures(monkeypatch):
    """Return the detector. The model finds a colour that a condition names, if the crop has it."""
    from tide_edge.runtime import pipeline

    detector, encode = ColourDetector(), pipeline.encode_frames
    detector.crops = []

    def noting(model, shown, serial=0):
        detector.crops.append(shown[-1].pixels)
        return encode(model, shown, serial)

    def chances(alerts, segment, phrases):
        crop = detector.crops[-1] if detector.crops else GROUND
        seen = [colour for colour in COLOURS if where(crop, colour).mean() > 0.1]
        return {text: 0.1 + 0.8 * any(one in phrases[text] for one in seen) for text in phrases}

    monkeypatch.setattr(SharedDetector, "get", lambda *_: detector)
    monkeypatch.setattr(pipeline, "encode_frames", noting)
    monkeypatch.setattr(Alerts, "chances", chances)
    return detector
