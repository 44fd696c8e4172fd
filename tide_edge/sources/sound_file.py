"""Reads WAV, FLAC and other lossless sound files with soundfile."""

import os
from collections.abc import Iterator
from pathlib import Path

import av
import soundfile

from tide_edge.sources.tracks import Item, SoundTrack, Timeline

# By FFmpeg's names. Lossy formats stay with FFmpeg: libsndfile stops at the first link of a chained
# Ogg file, and its MP3 decoder writes to stderr.
_FORMATS = {"wav", "w64", "flac", "aiff", "au", "caf"}
_BLOCKS = 10  # in a second
_UNKNOWN = 2**63 - 1  # libsndfile's length for a file that was written as a stream


def is_sound_file(path: Path, stream: av.AudioStream) -> bool:
    """Whether soundfile can read all of it, which it cannot of Dolby sound inside a WAV, say."""
    if stream.container.format.name not in _FORMATS:
        return False
    try:
        with soundfile.SoundFile(os.fsencode(path)) as file:
            channels = stream.codec_context.layout.nb_channels
            return bool(0 < file.frames < _UNKNOWN and file.channels == channels)
    except soundfile.LibsndfileError:
        return False


class SoundFileTrack(SoundTrack):
    """`stream` only says how the channels are laid out, so that they are mixed as a video's are."""

    def __init__(self, path: Path, stream: av.AudioStream, timeline: Timeline) -> None:
        super().__init__(stream, timeline, leads=True)
        self._path = os.fsencode(path)
        self._position = 0  # in samples

    def items(self) -> Iterator[Item]:
        with soundfile.SoundFile(self._path) as file:
            length, rate = file.frames, file.samplerate
        self.timeline.origin = -self.timeline.offset
        start = self.timeline.start - self.timeline.offset
        # A whole second before the start, so that the resampler has settled.
        self._position = max(0, min(int(start), length // rate) - 1) * rate
        skip = block = max(1, rate // _BLOCKS)
        while self._position < length and not self.is_past_the_end:
            before = self._position
            try:
                yield from self._read_on(block)
                break
            except soundfile.LibsndfileError:  # look for the far side of the damage
                self.damaged = max(2, self.damaged + 1)  # one alone would pass as a tag at the end
                skip = block if self._position > before else 2 * skip
                self._position += skip
        yield from self.finish()

    def _read_on(self, block: int) -> Iterator[Item]:
        layout = self.stream.codec_context.layout.name
        with soundfile.SoundFile(self._path) as file:
            file.seek(self._position)
            while not self.is_past_the_end and len(samples := file.read(block, "float32")):
                frame = av.AudioFrame.from_ndarray(samples.reshape(1, -1), "flt", layout)
                frame.sample_rate = rate = file.samplerate
                yield from self.add(self._position / rate, frame)
                self._position += len(samples)
