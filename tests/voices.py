"""Speech for the tests, and films with several tracks of sound and subtitles."""

import functools
import io
import subprocess
from fractions import Fraction

import av
import numpy as np
import soundfile

from scripts import pin
from tests.conftest import required
from tests.footage import noise, read

GERMAN = "Guten Morgen, das Paket liegt vor der Tür und ich komme morgen wieder."


def samples_of(path):
    return np.concatenate([sound.samples for sound in read(path)])


@functools.cache
def jfk():
    """Eleven seconds of real speech, which come with whisper.cpp's source."""
    return samples_of(pin.clean(pin=pin.WHISPER) / "samples/jfk.wav")


@functools.cache
def german():
    command = [required("espeak-ng"), "-v", "de", "-s", "150", "--stdout", GERMAN]
    wave = subprocess.run(command, capture_output=True, check=True).stdout
    samples, rate = soundfile.read(io.BytesIO(wave), dtype="float32")
    times = np.arange(0, len(samples), rate / 16000)
    return np.interp(times, np.arange(len(samples)), samples).astype(np.float32)


def write_film(path, seconds, sounds=(), subtitles=(), *, codec="pcm_s16le", **kind):
    """Each track is its samples or its (t0, t1, text) cues, with a dictionary of tags.

    The tag "flags" is a disposition, and "at" is when sound begins.
    """

    def tagged(stream, tags):
        stream.disposition = av.stream.Disposition[tags["flags"]] if "flags" in tags else 0
        stream.metadata.update({key: tags[key] for key in ("language", "title") if key in tags})
        return stream

    with av.open(f"file:{path}", "w", **kind) as container:
        picture, packets = container.add_stream("mpeg4", rate=2, width=128, height=96), []
        for frame in [av.VideoFrame.from_ndarray(noise(n // 2)) for n in range(2 * seconds)] + [
            None
        ]:
            packets += [(packet.dts / 2, packet) for packet in picture.encode(frame)]
        for samples, tags in sounds:
            track = tagged(container.add_stream(codec, rate=16000, layout="mono"), tags)
            for first in range(0, len(samples), 1600):
                part = np.float32(samples[None, first : first + 1600])
                piece = av.AudioFrame.from_ndarray(part, "fltp", "mono")
                piece.sample_rate, piece.time_base = 16000, Fraction(1, 16000)
                piece.pts = first + round(16000 * tags.get("at", 0))
                packets += [(first / 16000, packet) for packet in track.encode(piece)]
        for cues, tags in subtitles:
            track = tagged(container.add_mux_stream("subrip"), tags)
            for t0, t1, text in cues:
                packet = av.Packet(text.encode())
                packet.stream, packet.time_base = track, Fraction(1, 1000)
                packet.pts = packet.dts = round(1000 * t0)
                packet.duration = round(1000 * (t1 - t0))
                packets.append((t0, packet))
        for _, packet in sorted(packets, key=lambda timed: timed[0]):
            container.mux(packet)
    return path
