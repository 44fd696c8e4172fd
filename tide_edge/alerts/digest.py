"""One message in place of many, for a person whose notices have piled up."""

import contextlib
import math
import textwrap
from collections import Counter
from collections.abc import Sequence

import numpy as np

from tide_edge.alerts.notices import Message, Notice
from tide_edge.archive.blobs import jpeg_of, pixels_of
from tide_edge.errors import DamageError
from tide_edge.events import AlertEvent
from tide_edge.sources.frames import fit, resize

_PICTURES, _TILE = 9, 426  # at most, and the pixels of each one's longer side
_SUBJECTS, _LINES, _WIDTH = 5, 8, 56  # so that it fits a Telegram caption of 1,024 characters


def pictured(notices: Sequence[Notice]) -> list[int]:
    """Return the places of the alerts whose pictures are to be shown, spread over all of them."""
    places = [place for place, one in enumerate(notices) if isinstance(one.event, AlertEvent)]
    picks = np.linspace(0, len(places) - 1, min(len(places), _PICTURES))
    return [places[round(pick)] for pick in picks]


def digest(notices: Sequence[Notice]) -> Message:
    first, last = notices[0], notices[-1]
    counts = Counter(one.subject for one in notices).most_common()
    tally = [f"{_short(subject)} ({count})" for subject, count in counts[:_SUBJECTS]]
    tally += [f"others ({sum(count for _, count in counts[_SUBJECTS:])})"] * bool(
        counts[_SUBJECTS:]
    )
    lines = [f"From {first.label} to {last.label}: {', '.join(tally)}. {first.lateness()}".strip()]
    lines += [f"The last {_LINES}:"] * (len(notices) > _LINES)
    lines += (_short(f"{one.label} {one.subject}") for one in notices[-_LINES:])
    jpegs = [one.jpeg for one in notices if one.jpeg]
    return Message(f"{first.stream}: {len(notices)} notices", "\n".join(lines), _sheet(jpegs))


def _short(text: str) -> str:
    return textwrap.shorten(text, _WIDTH, placeholder="...")


def _sheet(jpegs: Sequence[bytes]) -> bytes | None:
    """Lay the pictures out in rows, oldest first."""
    tiles = []
    for jpeg in jpegs:
        with contextlib.suppress(DamageError):
            tiles.append(fit(pixels_of(jpeg), _TILE, _TILE))
    if not tiles:
        return None
    columns, (height, width) = math.ceil(math.sqrt(len(tiles))), tiles[0].shape[:2]
    sheet = np.zeros((math.ceil(len(tiles) / columns), height, columns, width, 3), np.uint8)
    for place, tile in enumerate(tiles):
        sheet[place // columns, :, place % columns] = resize(tile, height, width)
    return jpeg_of(sheet.reshape(-1, columns * width, 3))
