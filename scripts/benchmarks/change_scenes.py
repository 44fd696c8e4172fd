"""Footage of each kind that misleads a change detector, with the times at which there is news."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import av
import cv2
import numpy as np

from scripts.benchmarks.busy_footage import HEIGHT, WIDTH, Scene, paste, wind
from tide_edge.sources.frames import resize
from tide_edge.units import Pixels

Random = np.random.Generator

SECONDS = 30
_VISIT = (20.0, 23.0)
_WORDS = ("passed", "failed", "paused", "queued", "stopped", "running", "skipped", "blocked")
_LINES = ("Nightly build of the main branch", "Tests: 1,204 in 311 s", "Coverage: 91 percent")
_FONT = cv2.FONT_HERSHEY_SIMPLEX


@dataclass(frozen=True)
class Footage:
    scene: Scene
    news: Sequence[tuple[float, float]]  # when each thing may be reported: from, and until before
    fps: int = 10

    def write(self, path: Path, seconds: int = SECONDS) -> Path:
        with av.open(str(path), "w") as container:
            stream = container.add_stream("libx264", self.fps, {"preset": "veryfast", "g": "40"})
            assert isinstance(stream, av.VideoStream)
            stream.codec_context.height, stream.codec_context.width = self.scene(0).shape[:2]
            for index in range(seconds * self.fps):
                frame = av.VideoFrame.from_ndarray(self.scene(index / self.fps), "rgb24")
                container.mux(stream.encode(frame))
            container.mux(stream.encode())
        return path


def rain(photos: Sequence[Pixels], rng: Random) -> Footage:
    """Streaks that an infrared lamp lights up, from a few to a downpour."""
    night = cv2.cvtColor(resize(photos[0], HEIGHT, WIDTH), cv2.COLOR_RGB2GRAY) // 2
    drops, length, width = rng.choice([6, 15, 40, 120]), rng.integers(8, 40), rng.integers(1, 3)

    def scene(_: float) -> Pixels:
        picture = np.asarray(np.dstack([night] * 3), np.uint8)
        for x, y in rng.integers(0, (WIDTH, HEIGHT), (drops, 2)).tolist():
            end = (x + int(length) // 6, y + int(length))
            cv2.line(picture, (x, y), end, (210,) * 3, int(width), cv2.LINE_AA)
        return picture

    return _visited(scene, photos[1], rng)


def trees(photos: Sequence[Pixels], rng: Random) -> Footage:
    """From a third to all of the picture sways and flickers."""
    still, swaying = resize(photos[0], HEIGHT, WIDTH), wind(photos[0], rng)
    edge = round(WIDTH * rng.choice([0.35, 0.6, 1]))
    return _visited(lambda t: np.hstack([swaying(t)[:, :edge], still[:, edge:]]), photos[1], rng)


def clock(photos: Sequence[Pixels], rng: Random) -> Footage:
    still, size = resize(photos[0], HEIGHT, WIDTH), rng.uniform(0.4, 0.9)
    place = (int(rng.choice([10, 290])), int(rng.choice([30, HEIGHT - 14])))

    def scene(time: float) -> Pixels:
        picture, (minutes, seconds) = still.copy(), divmod(9 * 60 + 47 + int(time), 60)
        for colour, stroke in (((0, 0, 0), 4), ((255, 255, 255), 2)):
            text = f"2026-03-01 12:{minutes:02}:{seconds:02}"
            cv2.putText(picture, text, place, _FONT, size, colour, stroke, cv2.LINE_AA)
        return picture

    return _visited(scene, photos[1], rng)


def word(photos: Sequence[Pixels], rng: Random) -> Footage:
    """One word, 16 pixels high, changes every 4 s on a 1080p screen."""
    paper, ink = ((250, 250, 250), (30, 30, 30))[:: rng.choice([1, -1])]
    slide, size = np.full((1080, 1920, 3), paper, np.uint8), cv2.getFontScaleFromHeight(_FONT, 16)
    x, y = rng.integers((100, 200), (1000, 700)).tolist()
    for row, line in enumerate((*_LINES, "Status:")):
        cv2.putText(slide, line, (x, y + 28 * row), _FONT, size, ink, 1, cv2.LINE_AA)
    words = rng.permutation(_WORDS)

    def scene(time: float) -> Pixels:
        picture, text = slide.copy(), str(words[int(time // 4) % len(words)])
        cv2.putText(picture, text, (x + 90, y + 84), _FONT, size, ink, 1, cv2.LINE_AA)
        return picture

    return Footage(scene, [(t, t + 1) for t in range(4, SECONDS, 4)], fps=2)


def inset(photos: Sequence[Pixels], rng: Random) -> Footage:
    """The same screen, with a small picture in a corner that never keeps still."""
    slides, swaying, top = word(photos, rng), wind(photos[0], rng), int(rng.choice([20, 790]))

    def scene(time: float) -> Pixels:
        picture, shift = slides.scene(time), round(40 + 40 * np.sin(1.3 * time))
        picture[top : top + 270, 1540:1900] = resize(
            swaying(time)[:, shift : shift + 560], 270, 360
        )
        return picture

    return Footage(scene, slides.news, slides.fps)


def brief(photos: Sequence[Pixels], rng: Random) -> Footage:
    """Three visits of 0.7 s, each between two whole seconds."""
    still, visitor = resize(photos[0], HEIGHT, WIDTH), resize(photos[1], 220, 110)
    starts = [second + rng.choice([0.1, 0.2, 0.3]) for second in (6, 15, 24)]

    def scene(time: float) -> Pixels:
        picture = still.copy()
        for start in (one for one in starts if -1e-6 <= time - one < 0.7 - 1e-6):
            paste(picture, visitor, 0.2 + max(0, time - start) / 2, 0.7)
        return picture

    return Footage(scene, [(start, start + 0.7) for start in starts])


def small(photos: Sequence[Pixels], rng: Random) -> Footage:
    """Something a thirtieth as wide as the picture is put down, under a noisy sensor."""
    still, (x, y) = resize(photos[0], HEIGHT, WIDTH), rng.integers(60, 400, 2).tolist()
    colour = np.where(still[y : y + 20, x : x + 20].mean(axis=(0, 1)) > 128, 20, 235)

    def scene(time: float) -> Pixels:
        picture = still.copy()
        if time >= _VISIT[0]:
            picture[y : y + 20, x : x + 20] = colour
        grain = rng.integers(-8, 9, (HEIGHT, WIDTH, 1), np.int16)
        return np.asarray(np.clip(picture + grain, 0, 255), np.uint8)

    return Footage(scene, [(_VISIT[0], _VISIT[0] + 1)], fps=4)


def _visited(background: Scene, photo: Pixels, rng: Random) -> Footage:
    visitor, height = resize(photo, 160, 70), rng.uniform(0.3, 0.8)

    def scene(time: float) -> Pixels:
        picture = background(time)
        if _VISIT[0] <= time < _VISIT[1]:
            paste(picture, visitor, 0.1 + (time - _VISIT[0]) / 4, height)
        return picture

    return Footage(scene, [_VISIT], fps=4)


KINDS: dict[str, Callable[[Sequence[Pixels], Random], Footage]] = {
    kind.__name__: kind for kind in (rain, trees, clock, inset, word, brief, small)
}
