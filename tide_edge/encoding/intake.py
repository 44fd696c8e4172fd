"""Reads a source in the way that a model and a session's settings call for."""

from tide_edge.config import Settings
from tide_edge.encoding.speech import Voices
from tide_edge.engine.whisper import check_language
from tide_edge.families.base import Family
from tide_edge.sources.source import Reading, Source
from tide_edge.sources.track_choice import Listening


def read_for(
    family: Family,
    settings: Settings,
    source: Source,
    start: float,
    end: float,
    skip: tuple[int, float] = (0, 0.0),
    *,
    shots: bool = False,
) -> Reading:
    return source.read(
        settings.fps,
        start,
        end,
        hears=bool(family.unit_seconds),
        side=family.frame_side,
        glimpses=settings.takes_glimpses,
        shots=shots,
        listening=Listening(check_language(settings.language), Voices().seconds_in),
        skip=skip,
    )
