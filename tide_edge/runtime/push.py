"""What `Session.push` does: the caller brings the frames, sound and words, and waits for them."""

from collections import deque

from tide_edge.errors import check_text
from tide_edge.events import Event
from tide_edge.hub.speech_models import despite_downloads
from tide_edge.runtime.clock import Incoming
from tide_edge.runtime.jobs import Steps
from tide_edge.runtime.lane import Lane
from tide_edge.runtime.pipeline import Flush, Pipeline
from tide_edge.sources.frames import Frame, Ticks, as_rgb
from tide_edge.sources.shots import Shot
from tide_edge.sources.sound import Sound, as_pcm, pieces
from tide_edge.support.times import seconds
from tide_edge.units import Floats, Pixels, Words

_LONGEST_PAUSE = 10.0  # seconds between two frames, over which the first is taken to have lasted


def push(
    lane: Lane, pipeline: Pipeline, frame: object, audio: object, text: object, time: float | None
) -> list[Event]:
    """Everything is checked before anything is taken."""
    pixels = None if frame is None else as_rgb(frame)
    samples = None if audio is None else as_pcm(audio)
    words = "" if text is None else check_text("the text", text)
    time = None if time is None else seconds(time, "the time")
    inbox: deque[Incoming | Flush] = deque()

    def take() -> Steps[None]:
        nonlocal time
        if not inbox:  # as it is unless a download broke off the first attempt
            time = _fill(inbox, pipeline, pixels, samples, words, time)
        yield from pipeline.take(inbox, len(inbox), _LONGEST_PAUSE)
        pipeline.clock.reach(time or 0.0, pushed=pixels is not None or bool(words))

    despite_downloads(lambda: lane.run(take()))
    return lane.drain()


def _fill(
    inbox: deque[Incoming | Flush],
    pipeline: Pipeline,
    pixels: Pixels | None,
    samples: Floats | None,
    text: str,
    given: float | None,
) -> float:
    """Put what was pushed into `inbox`, and return its time."""
    clock, ticks = pipeline.clock, Ticks(pipeline.settings.fps)
    if given is None and pipeline.perceiver.resumes_from is not None:
        clock.skip_to(pipeline.next_time)  # so that it replaces nothing that the record has
    time, sound_time = clock.times_for(
        given, frame=pixels is not None, sound=samples is not None, words=bool(text)
    )
    if text:
        words = Words(time, text, spoken=False)
        pipeline.memory.check_fits(words)
        inbox.append(Incoming(words, ticks))
    clock.keeps_time &= pixels is None
    is_due, glimpses = clock.is_frame_due(time), pipeline.glimpses
    if pixels is not None and not is_due and glimpses and glimpses.is_due(time):
        glimpses.keep(time, pixels.copy())
    if pixels is not None and is_due:
        for at, between in glimpses.before(time, pixels) if glimpses else ():
            inbox.appendleft(Incoming(Frame(at, between, is_glimpse=True), ticks))
        inbox.append(Incoming(Frame(time, pixels), ticks))
    elif text and not pipeline.model.family.unit_seconds:
        inbox.append(Flush())
    if pixels is not None and pipeline.perceiver.takes_shots and pipeline.shutter.takes(time):
        inbox.append(Incoming(Shot.of(Frame(time, pixels)), ticks))
    if samples is not None:
        inbox.extend(Incoming(piece, ticks) for piece in pieces(Sound(sound_time, samples)))
    return time
