"""Makes footage of fixed cameras in which something always moves, from the photographs in FOLDER.

In `wind.mp4` a photograph sways and flickers. In `path.mp4` small cut-outs cross another. In each,
a larger cut-out visits for three seconds, which a gate must not miss. They are written to OUT.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import av
import cv2
import numpy as np

from tide_edge.sources.frames import resize
from tide_edge.units import Pixels

Scene = Callable[[float], Pixels]

HEIGHT, WIDTH, FPS, SECONDS = 480, 640, 10, 60
VISIT = (37, 40)


def paste(picture: Pixels, piece: Pixels, x: float, y: float) -> None:
    """Put the oval middle of `piece` at this share of the room that the picture has for it."""
    height, width = piece.shape[:2]
    top, left = round(y * (HEIGHT - height)), round(x * (WIDTH - width))
    down, across = np.ogrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
    inside = down**2 + across**2 < 1
    picture[top : top + height, left : left + width][inside] = piece[inside]


def wind(photograph: Pixels, rng: np.random.Generator) -> Scene:
    def waves() -> np.ndarray:
        return cv2.resize(rng.uniform(0, 2 * np.pi, (9, 12)).astype(np.float32), (WIDTH, HEIGHT))

    background, phases = resize(photograph, HEIGHT, WIDTH), [waves() for _ in range(3)]
    down, across = np.mgrid[:HEIGHT, :WIDTH].astype(np.float32)

    def scene(time: float) -> Pixels:
        x, y, light = (np.sin(p + r * time) for p, r in zip(phases, (2.3, 1.7, 0.9), strict=True))
        moved = cv2.remap(
            background, across + 7 * x, down + 4 * y, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT
        )
        return np.asarray(np.clip(moved * (1 + 0.12 * light[..., None]), 0, 255), np.uint8)

    return scene


def path(photograph: Pixels, others: list[Pixels], rng: np.random.Generator) -> Scene:
    background = resize(photograph, HEIGHT, WIDTH)
    walkers = [(resize(other, 70, 32), rng.random(2), rng.uniform(-0.1, 0.1)) for other in others]

    def scene(time: float) -> Pixels:
        picture = background.copy()
        for piece, (x, y), speed in walkers:
            paste(picture, piece, (x + speed * time) % 1, 0.4 + 0.6 * y)
        return picture

    return scene


def write(target: Path, scene: Scene, visitor: Pixels) -> None:
    with av.open(str(target), "w") as container:
        stream = container.add_stream("libx264", FPS, {"preset": "veryfast"})
        assert isinstance(stream, av.VideoStream)
        stream.codec_context.height, stream.codec_context.width = HEIGHT, WIDTH
        for time in np.arange(SECONDS * FPS) / FPS:
            picture = scene(float(time))
            if VISIT[0] <= time < VISIT[1]:
                paste(picture, resize(visitor, 200, 200), (time - VISIT[0]) / 3, 0.8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        container.mux(stream.encode())


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng, files = np.random.default_rng(options.seed), sorted(options.folder.glob("*.jpg"))
    chosen = [files[index] for index in rng.permutation(len(files))[:11]]
    swaying, still, visitor, *others = (np.asarray(cv2.imread(str(f)))[..., ::-1] for f in chosen)
    options.out.mkdir(parents=True, exist_ok=True)
    write(options.out / "wind.mp4", wind(swaying, rng), visitor)
    write(options.out / "path.mp4", path(still, others, rng), visitor)


if __name__ == "__main__":
    main()
