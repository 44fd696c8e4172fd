"""A world of plain colours, in which the index and the model's checks are known to be right.

A frame shows "a red box" if it has a red square. So the code that searches, times and counts can
be tested apart from how well any model sees.
"""

import os
import time
from pathlib import Path

import numpy as np
import pytest

from tests.glossary import know_synonyms
from tide_edge.alerts.rules import Alerts
from tide_edge.archive.reader import Still
from tide_edge.cli import main as cli
from tide_edge.encoding import vision
from tide_edge.vlm.verifier import ENCODING, GLANCE, Verifier

COLOURS = {"red": (255, 0, 0), "green": (0, 255, 0), "blue": (0, 0, 255), "yellow": (255, 255, 0)}


def scene(*names, grey=128, shift=0):
    """Return a wall with a square for each name. Another `grey` is another place."""
    frame = np.full((96, 192, 3), grey, np.uint8)
    for place, name in enumerate(names):
        frame[8 + shift : 40 + shift, 16 + 64 * place : 48 + 64 * place] = COLOURS[name]
    return frame


def squares(pixels):
    near = {
        name: np.abs(pixels.astype(int) - rgb).max(axis=2) < 60 for name, rgb in COLOURS.items()
    }
    return {name: round(mask.sum() / 32**2) for name, mask in near.items()}


class ColourIndex:
    """Its cosines are in the ranges of SigLIP's."""

    def of_picture(self, pixels):
        place = np.eye(8)[int(pixels[-1, -1, 0]) // 32]
        vector = np.concatenate([0.6 * np.sign(list(squares(pixels).values())), place, [0]])
        return (vector / np.linalg.norm(vector)).astype(np.float32)

    def of_text(self, text):
        named = [0.25 * (name in text or text == "a box") for name in COLOURS]
        vector = np.concatenate([named, np.zeros(8), [1]])
        return (vector / np.linalg.norm(vector)).astype(np.float32)

    def of_texts(self, texts):
        return np.stack([self.of_text(text) for text in texts])


def see_colours(monkeypatch):
    """Return the list to which each check's phrase and time are added."""
    checks = []

    def chance_of(verifier, phrase, still):
        yield None
        is_encoded = isinstance(still, Still) and verifier.reader.encoding(still)
        verifier.spent += GLANCE + ENCODING * (not is_encoded)
        checks.append((phrase, still.t0))
        seen = squares(verifier.pixels(still))
        wanted = [name for name in COLOURS if name in phrase] or list(COLOURS) * ("box" in phrase)
        return 0.9 if sum(seen[name] for name in wanted) > ("two or more" in phrase) else 0.05

    def ask(verifier, question, still, most_tokens):
        yield None
        seen = squares(verifier.pixels(still))
        names = " and ".join(name for name in seen if seen[name]) or "nothing"
        return str(sum(seen.values())) if question.startswith("How many") else f"{names}."

    monkeypatch.setattr("tide_edge.perception.embedder.SharedIndex.get", lambda *_: ColourIndex())
    know_synonyms(monkeypatch)
    monkeypatch.setattr(Verifier, "chance_of", chance_of)
    monkeypatch.setattr(Verifier, "ask", ask)
    return checks


def raise_alerts_by_colour(monkeypatch, is_held_up=lambda: False):
    """An alert holds while its colour is in view. The encoder waits while it `is_held_up`."""
    seen, encode = {}, vision.encode_frames

    def noting(model, frames, serial=0):
        while is_held_up():
            time.sleep(0.01)
        picture = encode(model, frames, serial)
        seen[picture.embeddings.tobytes()] = [
            name
            for name, rgb in COLOURS.items()
            if (np.abs(frames[-1].pixels.astype(int) - rgb).max(axis=2) < 60).any()
        ]
        return picture

    def confidences(alerts, segment):
        names = [
            name for one in segment.pictures for name in seen.get(one.embeddings.tobytes(), ())
        ]
        return {text: 0.1 + 0.8 * any(name in text for name in names) for text in alerts.conditions}

    monkeypatch.setattr(vision, "encode_frames", noting)
    monkeypatch.setattr(Alerts, "confidences", confidences)


def main():
    """The command line in this world. The encoder waits while the file `$HOLD_UP` exists."""
    see_colours(patch := pytest.MonkeyPatch())
    raise_alerts_by_colour(patch, Path(os.environ.get("HOLD_UP", "/nonexistent")).exists)
    cli.main()


def visits(session, timetable, seconds):
    """Push a frame each second, with the squares whose (start, end, name) covers it."""
    for second in range(seconds):
        names = [name for start, end, name in timetable if start <= second < end]
        session.push(scene(*names, shift=second % 2 * 12), time=second)


if __name__ == "__main__":
    main()
